//! What a run tells whoever watches it. How that looks is the watcher's business.

use std::time::Duration;

use crate::tools::Output;
use crate::tools::action::Action;

pub enum Progress<'a> {
    Started {
        run: &'a str,
        model: &'a str,
        provider: &'a str,
    },
    /// A piece of the model's words, as it arrives.
    Text(&'a str),
    Calling {
        turn: u64,
        step: StepKind<'a>,
    },
    Returned {
        output: &'a Output,
        elapsed: Duration,
    },
    Note(&'a str),
    Warning(&'a str),
}

#[derive(Clone, Copy)]
pub enum StepKind<'a> {
    Action(&'a Action),
    /// The user's `--verify` command.
    Verify(&'a str),
    /// A call that cannot be run, and why.
    BadCall(&'a str),
}

impl std::fmt::Display for StepKind<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            StepKind::Action(action) => action.fmt(f),
            StepKind::Verify(command) => write!(f, "verify {command}"),
            StepKind::BadCall(fault) => write!(f, "bad call: {fault}"),
        }
    }
}

pub trait Watcher {
    fn see(&self, progress: Progress);
}

/// For a replay, which nobody watches.
pub struct Unwatched;

impl Watcher for Unwatched {
    fn see(&self, _: Progress) {}
}
