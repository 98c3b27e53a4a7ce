//! Chooses the part of history that a summary replaces, and words both the request and the result. Pure.

use std::collections::HashSet;

use super::history::{History, KeptMessage};
use crate::base::text::{ends, listed, one_line};
use crate::model::message::Message;
use crate::rewriter::{facts, prompt};
use crate::tools::action::Action;

const SUMMARY_WORDS: usize = 300;
const SUMMARY_BYTES: usize = 3000;

/// Replacing less than this gains nothing over the summary itself.
const MIN_TOKENS: u64 = 600;

/// Room beside the summary for the commands that still fail. The handle below it leads to the rest.
const FAILURE_BYTES: usize = 1200;
const NAMED_FAILURES: usize = 4;
const NAMED_FILES: usize = 40;

/// The last message to replace, so that about `keep` tokens of history stay. The latest step always stays whole.
pub fn boundary(history: &History, keep: u64) -> Option<usize> {
    let (first_step, _) = history.steps().next()?;
    let (latest_step, _) = history.steps().next_back()?;
    let total = history.tokens_from(1);
    let mut replaced = 0;
    let mut through = 0;
    for (index, kept) in history.live().skip(1) {
        let is_enough = index > first_step && total - replaced <= keep;
        if index == latest_step || is_enough {
            break;
        }
        replaced += kept.tokens;
        through = index;
    }
    (through >= first_step && replaced >= MIN_TOKENS).then_some(through)
}

fn replaced(history: &History, through: usize) -> impl Iterator<Item = &KeptMessage> {
    let after_task = history.live().skip(1);
    after_task
        .take_while(move |(index, _)| *index <= through)
        .map(|(_, kept)| kept)
}

/// The replaced part as text, within about `room` bytes.
pub fn transcript(history: &History, through: usize, room: usize) -> String {
    let parts: usize = replaced(history, through)
        .map(|kept| 1 + kept.results.len())
        .sum();
    let each = room / parts.max(1);
    let mut text = String::new();
    for kept in replaced(history, through) {
        text += &match &kept.message {
            // This may be an earlier summary, which should not be cut.
            Message::User(words) => format!("Note:\n{}\n", ends(words, each.max(SUMMARY_BYTES))),
            Message::Step(step) => prompt::transcript(step, each / 2, |_| each),
        };
    }
    ends(&text, room)
}

/// What stands in for a summary when the window is full and no model gives one.
pub fn calls_made(history: &History, through: usize) -> String {
    let mut text = "No summary could be made. The calls were:\n".to_owned();
    for result in history
        .results()
        .filter(|result| result.place.message <= through)
    {
        let Ok(action) = Action::of(result.call) else {
            continue;
        };
        let mark = if result.outcome.failed {
            " (failed)"
        } else {
            ""
        };
        text += &format!("- {}{mark}\n", one_line(&action.to_string(), 80));
    }
    text
}

/// The model's summary, and what must not depend on it: the user's words, the changed files and the open failures.
pub fn note(history: &History, through: usize, summary: &str, files_changed: &[String]) -> String {
    let mut note = format!("[Summary of earlier steps]\n{}\n", first_words(summary));
    for instruction in history
        .instructions
        .iter()
        .filter(|instruction| instruction.message <= through)
    {
        note += &format!("The user added: {}\n", instruction.words);
    }
    if !files_changed.is_empty() {
        note += &format!(
            "Files changed so far: {}\n",
            listed(files_changed, NAMED_FILES)
        );
    }
    note + &open_failures(history, through)
}

fn first_words(summary: &str) -> &str {
    let summary = summary.trim();
    let mut end = 0;
    let mut words = 0;
    for piece in summary.split_inclusive(char::is_whitespace) {
        if !piece.trim().is_empty() {
            words += 1;
        }
        if words > SUMMARY_WORDS {
            break;
        }
        end += piece.len();
    }
    summary[..summary.floor_char_boundary(end.min(SUMMARY_BYTES))].trim_end()
}

/// The latest failure of each command that has not passed since, newest first, unless it is still in the prompt.
fn open_failures(history: &History, through: usize) -> String {
    let mut commands = HashSet::new();
    let mut lost = Vec::new();
    for open in history.open_failures.iter().rev() {
        let is_latest = commands.insert(&open.command);
        if is_latest && open.place.message <= through && lost.len() < NAMED_FAILURES {
            lost.push(open);
        }
    }
    let mut text = String::new();
    for open in &lost {
        let lines: String = facts::lines(&open.output)
            .filter(|line| facts::reports_failure(line))
            .collect();
        let lines = ends(lines.trim_end(), FAILURE_BYTES / lost.len());
        text += &format!(
            "`{}` failed, and has not passed since:\n{lines}\n",
            one_line(&open.command, 120)
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;

    #[test]
    fn the_latest_step_stays_and_too_little_is_not_summarised() {
        let mut history = started();
        tested(&mut history, "a", "short", false);
        tested(&mut history, "b", &rows(200, "b"), false);
        assert_eq!(boundary(&history, 0), None);
        tested(&mut history, "c", &rows(200, "c"), false);
        tested(&mut history, "d", &rows(200, "d"), false);
        assert_eq!(boundary(&history, 0), Some(3));
        assert_eq!(boundary(&history, history.tokens_from(3)), Some(2));
    }

    #[test]
    fn a_summary_keeps_the_failure_of_each_command_that_has_not_passed() {
        let mut history = started();
        tested(&mut history, "pytest a", "noise\nFAILED a.py::one\n", true);
        tested(&mut history, "pytest b", "FAILED b.py::two\n", true);
        tested(&mut history, "pytest b", "1 passed\n", false);
        let note = note(&history, 3, "All is well.", &[]);
        assert!(
            note.ends_with(
                "well.\n`pytest a` failed, and has not passed since:\nFAILED a.py::one\n"
            ),
            "{note}"
        );
    }
}
