//! Folds a run's events into what is reported of it: its attempts, its bill, its changes and its last check. Pure.

use std::collections::BTreeMap;

use super::account::log::ChangeLog;
use super::ending::{Ending, Status};
use super::event::{Check, Denial, Event, Guards, Start};
use crate::cache::ledger::LedgerEntry;

#[derive(Default)]
pub struct RunRecord {
    pub start: Start,
    pub tally: Tally,
    pub changes: ChangeLog,
    /// None if none has run since the last resume, or files changed after it.
    pub check: Option<Check>,
    pub guards: Guards,
    /// None while the run is going, or after a kill.
    pub ending: Option<Ending>,
    /// How many attempts have failed since the run began, or was last done.
    pub rung: usize,
    /// An attempt has been given up, and the next has not begun.
    pub is_escalating: bool,
}

impl RunRecord {
    pub fn of(events: &[Event]) -> RunRecord {
        let mut record = RunRecord::default();
        for event in events {
            record.apply(event);
        }
        record
    }

    pub fn apply(&mut self, event: &Event) {
        self.tally.apply(event);
        self.changes.apply(event);
        match event {
            Event::Start(start) => self.start = start.clone(),
            // Anything may have changed meanwhile.
            Event::Resume => {
                self.ending = None;
                self.check = None;
            }
            Event::Guards(guards) => {
                let is_new_ladder = ["model", "escalate"]
                    .iter()
                    .any(|name| guards.get(*name) != self.guards.get(*name));
                if is_new_ladder {
                    self.rung = 0;
                }
                self.guards = guards.clone();
            }
            Event::Check(check) => self.check = Some(check.clone()),
            Event::Changed(changes) if changes.iter().any(|change| change.is_of_a_file()) => {
                self.check = None
            }
            Event::Escalate { .. } => {
                self.rung += 1;
                self.is_escalating = true;
            }
            Event::Attempt { .. } => self.is_escalating = false,
            Event::End(ending) => {
                if ending.status == Status::Done {
                    self.rung = 0;
                }
                self.ending = Some(ending.clone());
            }
            _ => {}
        }
    }

    pub fn status(&self) -> &'static str {
        self.ending
            .as_ref()
            .map_or("unfinished", |ending| ending.status.into())
    }
}

/// What was spent and refused, in a whole run or in one process's part of it.
#[derive(Default)]
pub struct Tally {
    pub attempts: Vec<AttemptTally>,
    pub ledger: Vec<LedgerEntry>,
    pub denials: Vec<Denial>,
    /// How often each verdict on a model's rewrite was given.
    pub verdicts: BTreeMap<String, u64>,
}

#[derive(Default)]
pub struct AttemptTally {
    pub model: String,
    pub effort: Option<String>,
    /// None until it ends.
    pub status: Option<Status>,
    pub turns: u64,
    pub ledger: Vec<LedgerEntry>,
    /// The handle of its patch, if it was given up and had changed files.
    pub patch: Option<String>,
    is_given_up: bool,
}

impl Tally {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Attempt { model, effort } => {
                let is_resumed_with_another = self
                    .attempts
                    .last()
                    .is_some_and(|last| last.model != *model || last.effort != *effort);
                if is_resumed_with_another {
                    self.attempts.push(AttemptTally::default());
                }
                let attempt = self.current();
                attempt.model = model.clone();
                attempt.effort = effort.clone();
                attempt.status = None;
            }
            Event::Request { entry, .. } => {
                self.ledger.push(entry.clone());
                let attempt = self.current();
                attempt.ledger.push(entry.clone());
                // A version 1 journal names its model only here.
                if attempt.model.is_empty() {
                    attempt.model = entry.model.clone();
                }
            }
            Event::Reply { .. } => self.current().turns += 1,
            Event::Result(shown) => self.denials.extend(shown.denial.clone()),
            Event::Decision {
                verdict: Some(verdict),
                ..
            } => *self.verdicts.entry(verdict.clone()).or_default() += 1,
            Event::Escalate { status, patch, .. } => {
                let attempt = self.current();
                attempt.status = Some(*status);
                attempt.patch = patch.clone();
                attempt.is_given_up = true;
            }
            Event::End(ending) => {
                if let Some(attempt) = self
                    .attempts
                    .last_mut()
                    .filter(|attempt| !attempt.is_given_up)
                {
                    attempt.status = Some(ending.status);
                }
            }
            _ => {}
        }
    }

    pub fn turns(&self) -> u64 {
        self.attempts.iter().map(|attempt| attempt.turns).sum()
    }

    fn current(&mut self) -> &mut AttemptTally {
        if self
            .attempts
            .last()
            .is_none_or(|attempt| attempt.is_given_up)
        {
            self.attempts.push(AttemptTally::default());
        }
        let last = self.attempts.len() - 1;
        &mut self.attempts[last]
    }
}
