//! What a run tells whoever watches it. How that looks is the watcher's business.

use std::time::Duration;

use crate::model::Endpoint;
use crate::state::account::file_state::FileChange;
use crate::tools::Output;
use crate::tools::action::Action;

#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// The first of these begins the run.
    Attempt {
        run: &'a str,
        endpoint: &'a Endpoint,
        number: usize,
        of: usize,
    },
    /// A request is about to be sent. The cost is that of all before it.
    Asking {
        turn: u64,
        of: u64,
        cost_usd: Option<f64>,
    },
    /// A piece of the model's words, as it arrives.
    Text(&'a str),
    /// All of them.
    Replied(&'a str),
    Calling {
        turn: u64,
        step: StepKind<'a>,
    },
    /// Before the step that made them has returned.
    Changed(&'a [FileChange]),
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
