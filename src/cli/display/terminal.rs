//! A run as a person follows it: each step with its result and time, the lines that matter of a failure, and each
//! change as a short diff.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::screen::Screen;
use super::style::{Colour, fit, paint, width};
use super::{attempt_line, verb, verdict};
use crate::agent::progress::{Progress, StepKind};
use crate::cli::console::Console;
use crate::cli::report::line_counts;
use crate::rewriter::{facts, totals};
use crate::state::account::file_state::FileChange;
use crate::state::account::patch::line_diff;
use crate::state::store::Store;
use crate::tools::Output;
use crate::tools::action::Action;

const DIFF_LINES: usize = 8;
const FAILURE_LINES: usize = 6;
const SHOWN_FILES: usize = 6;

/// Failure lines are looked for in this much of an output's end.
const SEARCHED_LINES: usize = 5000;

/// A step that has begun. It is printed once its result is known.
struct OpenStep {
    label: String,
    is_command: bool,
    changes: Vec<FileChange>,
}

pub struct Terminal {
    console: Console,
    store: Store,
    screen: Screen,
    /// The model's unfinished line, held back in case it ends in part of a secret.
    open_line: String,
    open_step: Option<OpenStep>,
    /// The latest reply's words, all of which have been shown.
    pub last_words: String,
}

impl Terminal {
    pub fn new(console: Console, store: Store) -> Terminal {
        Terminal {
            console,
            store,
            screen: Screen::new(),
            open_line: String::new(),
            open_step: None,
            last_words: String::new(),
        }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Attempt {
                run,
                endpoint,
                number,
                of,
            } => self.line(Colour::Bold, &attempt_line(run, endpoint, number, of)),
            Progress::Asking { turn, of, cost_usd } => {
                let cost = cost_usd
                    .map(|cost| format!(", ${cost:.4} so far"))
                    .unwrap_or_default();
                self.line(Colour::Dim, &format!("turn {turn} of {of}{cost}"));
                self.screen.wait_for(Some("waiting for the model".into()));
            }
            Progress::Text(piece) => self.stream(piece),
            Progress::Replied(words) => {
                self.finish();
                self.last_words = self.console.secrets.mask(words.into());
            }
            Progress::Calling { step, .. } => {
                let label = self.console.safe(&step.to_string());
                let is_command =
                    matches!(step, StepKind::Action(Action::Run(_)) | StepKind::Verify(_));
                self.screen.wait_for(Some(label.clone()));
                self.open_step = Some(OpenStep {
                    label,
                    is_command,
                    changes: Vec::new(),
                });
            }
            Progress::Changed(changes) => match &mut self.open_step {
                Some(step) => step.changes.extend_from_slice(changes),
                None => self.changes(changes, false),
            },
            Progress::Returned { output, elapsed } => self.result(output, elapsed),
            Progress::Note(line) => self.remark(Colour::Dim, line),
            Progress::Warning(warning) => {
                self.remark(Colour::Yellow, &format!("warning: {warning}"))
            }
        }
    }

    /// Ends the streamed text and the wait.
    pub fn finish(&mut self) {
        self.end_line();
        self.screen.wait_for(None);
    }

    fn stream(&mut self, piece: &str) {
        self.open_line += piece;
        if let Some(end) = self.open_line.rfind('\n') {
            let lines: String = self.open_line.drain(..=end).collect();
            self.screen.print(&self.console.safe(&lines[..end]));
        }
    }

    fn end_line(&mut self) {
        let rest = std::mem::take(&mut self.open_line);
        if !rest.trim().is_empty() {
            self.screen.print(&self.console.safe(&rest));
        }
    }

    /// Never cut, since it may name a cure.
    fn remark(&mut self, colour: Colour, text: &str) {
        self.end_line();
        self.screen.print(&paint(colour, &self.console.safe(text)));
    }

    fn line(&self, colour: Colour, text: &str) {
        self.screen
            .print(&paint(colour, &fit(&self.console.safe(text), width())));
    }

    fn result(&mut self, output: &Output, elapsed: Duration) {
        let Some(step) = self.open_step.take() else {
            return;
        };
        self.screen.wait_for(None);
        let mark = if output.failed {
            paint(Colour::Red, "✗")
        } else {
            paint(Colour::Green, "✓")
        };
        let time = if step.is_command {
            format!("  {:.1} s", elapsed.as_secs_f64())
        } else {
            String::new()
        };
        let label = fit(&step.label, width().saturating_sub(4 + time.width()));
        self.screen
            .print(&format!("  {mark} {label}{}", paint(Colour::Dim, &time)));
        if output.failed {
            self.failure(output);
        } else if totals::TOTALS.is_match(output.text.as_bytes()) && output.kind.is_log() {
            self.line(
                Colour::Dim,
                &format!("      {}", totals::summary(&output.text)),
            );
        }
        self.changes(&step.changes, !step.is_command);
    }

    /// The last lines that report a failure, or else the last lines of all, and then the exit code.
    fn failure(&self, output: &Output) {
        let mut lines: Vec<_> = Vec::new();
        if !output.trailer.is_empty() {
            let from_the_end = || {
                output
                    .text
                    .lines()
                    .rev()
                    .take(SEARCHED_LINES)
                    .filter(|line| line.contains(char::is_alphanumeric))
            };
            lines = from_the_end()
                .filter(|line| {
                    facts::reports_failure(line) || facts::LOCATION.is_match(line.as_bytes())
                })
                .take(FAILURE_LINES)
                .collect();
            if lines.is_empty() {
                lines = from_the_end().take(FAILURE_LINES).collect();
            }
        }
        for line in lines.iter().rev().chain([&verdict(output)]) {
            self.line(Colour::Red, &format!("      {}", line.trim()));
        }
        if let Some(flag) = output
            .denial
            .as_ref()
            .and_then(|denial| denial.flag.as_ref())
        {
            self.line(Colour::Dim, &format!("      it would run with {flag}"));
        }
    }

    /// A file tool's step names its file already.
    fn changes(&self, changes: &[FileChange], is_named: bool) {
        let files: Vec<_> = changes
            .iter()
            .filter(|change| change.is_of_a_file())
            .collect();
        for change in files.iter().take(SHOWN_FILES) {
            let diff = line_diff(change, &self.store);
            if !is_named {
                self.line(
                    Colour::Dim,
                    &format!(
                        "      {} {}  {}",
                        verb(change),
                        change.path,
                        line_counts(diff.as_ref())
                    ),
                );
            }
            if let Some(diff) = diff.filter(|_| files.len() == 1 && change.after.is_some()) {
                self.diff(&diff.lines);
            }
        }
        if files.len() > SHOWN_FILES {
            self.line(
                Colour::Dim,
                &format!("      and {} more files", files.len() - SHOWN_FILES),
            );
        }
    }

    fn diff(&self, lines: &[String]) {
        for line in lines.iter().take(DIFF_LINES) {
            self.line(
                if line.starts_with('+') {
                    Colour::Green
                } else {
                    Colour::Red
                },
                &format!("      {line}"),
            );
        }
        if lines.len() > DIFF_LINES {
            self.line(
                Colour::Dim,
                &format!("      and {} more lines", lines.len() - DIFF_LINES),
            );
        }
    }
}
