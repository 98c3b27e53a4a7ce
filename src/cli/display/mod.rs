//! How a run looks while it goes on: to a person at a terminal, in a log, and to a program.

mod jsonl;
mod log;
mod screen;
pub mod style;
mod terminal;

use std::cell::RefCell;
use std::io::IsTerminal;

use anyhow::Result;

use super::console::Console;
use crate::agent::progress::{Progress, Watcher};
use crate::model::Endpoint;
use crate::state::account::file_state::{FileChange, FileState};
use crate::state::store::Store;
use crate::tools::Output;
use terminal::Terminal;

pub struct Display {
    console: Console,
    store: Store,
    /// None in a log.
    terminal: Option<RefCell<Terminal>>,
    /// With `--jsonl`: whether every event so far could be written.
    events: Option<RefCell<Result<()>>>,
    last_step: RefCell<String>,
}

/// Some CI services give their jobs a terminal, whose log would keep every frame.
pub fn is_interactive() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    std::io::stderr().is_terminal()
        && !is_set("CI")
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

impl Display {
    pub fn new(console: &Console, store: Store, streams_events: bool) -> Display {
        // Events on the same screen would land in the middle of the status line.
        let shares_the_screen = streams_events && std::io::stdout().is_terminal();
        let mut terminal = None;
        if is_interactive() && !shares_the_screen {
            terminal = Some(Terminal::new(console.clone(), store.clone()).into());
        }
        Display {
            console: console.clone(),
            store,
            terminal,
            events: streams_events.then(|| Ok(()).into()),
            last_step: String::from("none").into(),
        }
    }

    /// Clears the status line. An error says that events were lost.
    pub fn finish(&self) -> Result<()> {
        if let Some(terminal) = &self.terminal {
            terminal.borrow_mut().finish();
        }
        self.events
            .as_ref()
            .map_or(Ok(()), |events| events.replace(Ok(())))
    }

    pub fn is_on_a_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    /// Whether the person has just watched these words arrive.
    pub fn has_shown(&self, answer: &str) -> bool {
        self.terminal
            .as_ref()
            .is_some_and(|terminal| terminal.borrow().last_words.trim().ends_with(answer))
    }

    pub fn last_step(&self) -> String {
        self.last_step.borrow().clone()
    }
}

impl Watcher for Display {
    fn see(&self, progress: Progress) {
        if let Progress::Calling { step, .. } = progress {
            self.last_step
                .replace(self.console.brief(&step.to_string()));
        }
        match &self.terminal {
            Some(terminal) => terminal.borrow_mut().show(progress),
            None => log::show(&self.console, progress),
        }
        if let Some(written) = &self.events
            && let Err(error) = jsonl::show(&self.console, &self.store, progress)
        {
            *written.borrow_mut() = Err(error);
        }
    }
}

/// The words in which caveman says how a step failed.
fn verdict(output: &Output) -> &str {
    output
        .trailer
        .lines()
        .last()
        .or(output.text.lines().next())
        .unwrap_or_default()
}

pub fn verb(change: &FileChange) -> &'static str {
    let is_file =
        |state: &Option<FileState>| state.as_ref().is_some_and(|state| !state.is_folder());
    match (is_file(&change.before), is_file(&change.after)) {
        (false, _) => "created",
        (true, false) => "deleted",
        (true, true) => "changed",
    }
}

/// "claude-haiku-5-5@high (anthropic)", and which attempt it is if there are several.
fn attempt_line(run: &str, endpoint: &Endpoint, number: usize, of: usize) -> String {
    let effort = endpoint
        .effort
        .as_ref()
        .map(|effort| format!("@{effort}"))
        .unwrap_or_default();
    let place = if of > 1 {
        format!(", attempt {number} of {of}")
    } else {
        String::new()
    };
    format!(
        "run {run}: {}{effort} ({}){place}",
        endpoint.model, endpoint.provider.name
    )
}
