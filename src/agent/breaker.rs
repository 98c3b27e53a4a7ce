//! Tells a run that works from one that repeats itself. Pure.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use crate::rewriter::facts::pattern;
use crate::state::ending::{Ending, Status};
use crate::tools::Output;
use crate::tools::action::Action;

const LONGEST_CYCLE: usize = 4;

/// Replies whose edits of one file all failed, with no success between.
const MISSES_TO_ADVISE: usize = 3;
const MISSES_TO_STOP: usize = 6;

/// An action and what it gave. A poll whose output changes is not going round in circles.
#[derive(PartialEq)]
struct Move {
    action: Action,
    /// Not known before it has run.
    output_hash: Option<u64>,
}

#[derive(Default)]
pub struct Breaker {
    recent: Vec<Move>,
    /// For each file, the turns in which an edit of it missed. Several in one reply had no chance to learn.
    misses: HashMap<String, BTreeSet<u64>>,
    hasher: RandomState,
}

impl Breaker {
    /// Called before an action runs.
    pub fn admit(&self, action: &Action, turn: u64) -> Result<(), Ending> {
        if let Some(length) =
            (1..=LONGEST_CYCLE).find(|length| self.closes_third_round(action, *length))
        {
            let what = if length == 1 {
                "the same call".into()
            } else {
                format!("the same {length} calls")
            };
            return Err(Status::Loop.because(format!("the model made {what} three times in a row")));
        }
        let Some(path) = action.target() else {
            return Ok(());
        };
        let misses = self
            .misses
            .get(path)
            .map_or(0, |turns| turns.range(..turn).count());
        if misses >= MISSES_TO_STOP {
            return Err(Status::Loop.because(format!("{misses} edits of {path} failed in a row")));
        }
        Ok(())
    }

    /// Called after an action ran. May give a warning to send with its result.
    pub fn observe(&mut self, action: &Action, output: &Output, turn: u64) -> Option<&'static str> {
        let output_hash = Some(
            self.hasher
                .hash_one((without_durations(&output.text), output.failed)),
        );
        let latest = Move {
            action: action.clone(),
            output_hash,
        };
        let is_repeat = self.recent.last() == Some(&latest);
        self.recent.push(latest);
        if self.recent.len() > 3 * LONGEST_CYCLE {
            self.recent.remove(0);
        }
        let keeps_missing = self.count_miss(action, output.failed, turn) >= MISSES_TO_ADVISE;
        if is_repeat {
            Some("[warning: you repeated the same call; a third ends the run as a loop]")
        } else if keeps_missing {
            Some(
                "[warning: changes to this file keep failing; read it again, and copy old exactly]",
            )
        } else {
            None
        }
    }

    /// After an answer, doing the same again is a response to news.
    pub fn forget(&mut self) {
        self.recent.clear();
    }

    fn count_miss(&mut self, action: &Action, failed: bool, turn: u64) -> usize {
        let Some(path) = action.target() else {
            return 0;
        };
        let turns = self.misses.entry(path.into()).or_default();
        if failed {
            turns.insert(turn);
        } else {
            turns.clear();
        }
        turns.len()
    }

    /// Whether the last `length` moves have come twice with the same output, and `next` ends their third round.
    fn closes_third_round(&self, next: &Action, length: usize) -> bool {
        let Some(start) = (self.recent.len() + 1).checked_sub(3 * length) else {
            return false;
        };
        let moves = &self.recent[start..];
        let repeats = moves[length..]
            .iter()
            .zip(moves)
            .all(|(later, earlier)| later == earlier);
        repeats && moves[length - 1].action == *next
    }
}

/// A test run that fails alike each time still prints another duration.
fn without_durations(text: &str) -> std::borrow::Cow<'_, [u8]> {
    pattern!(
        DURATION = r"\bin [\d.]+ ?m?s\b|\([\d.]+ ?m?s\)|(?:duration_ms|Time):? +[\d.]+|\t[\d.]+s$"
    );
    DURATION.replace_all(text.as_bytes(), b"")
}
