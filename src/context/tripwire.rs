//! Notices when condensing does harm: the model keeps going back for what was left out. Pure.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::history::History;
use crate::state::event::Place;
use crate::state::store;
use crate::tools::Output;
use crate::tools::action::Action;

const STRIKES: u32 = 3;

/// The last time that an action ran.
struct LastOutput {
    place: Place,
    output_hash: u64,
    /// The count of `Tripwire::disturbances` just after it.
    disturbances: usize,
}

#[derive(Default)]
pub struct Tripwire {
    last_outputs: HashMap<Action, LastOutput>,
    hasher: RandomState,
    /// Edits and commands so far: all that can change what a command prints.
    disturbances: usize,
    fetches: u32,
    repeats: u32,
}

impl Tripwire {
    /// Whether this action goes back for condensed text, in which case its output should be shown whole.
    pub fn observe(&mut self, action: &Action, output: &Output, history: &History) -> bool {
        if action.target().is_some() {
            self.disturbances += 1;
            return false;
        }
        let fetches = fetches_condensed(action, history);
        let repeats = self.repeats_condensed(action, output, history);
        self.fetches += u32::from(fetches);
        self.repeats += u32::from(repeats);
        self.remember(action, output, history);
        fetches || repeats
    }

    /// Why condensing should stop, once it should.
    pub fn reason(&self) -> Option<String> {
        let Tripwire {
            fetches, repeats, ..
        } = self;
        if fetches + repeats < STRIKES {
            return None;
        }
        Some(format!(
            "harm tripwire: the model fetched {fetches} originals and repeated {repeats} condensed calls, \
             so condensing has stopped"
        ))
    }

    fn repeats_condensed(&self, action: &Action, output: &Output, history: &History) -> bool {
        let Some(earlier) = self.last_outputs.get(action) else {
            return false;
        };
        let was_condensed = history
            .result(earlier.place)
            .is_some_and(|result| result.facts.condensed);
        // Running a test again after a change is work, not a repeat. Logs hold times, so they never match exactly.
        let nothing_changed = if output.kind.is_log() {
            earlier.disturbances == self.disturbances
        } else {
            earlier.output_hash == self.hasher.hash_one(&output.text)
        };
        was_condensed && nothing_changed
    }

    fn remember(&mut self, action: &Action, output: &Output, history: &History) {
        if output.kind.is_log() {
            self.disturbances += 1;
        }
        let Some(place) = history.pending() else {
            return;
        };
        let output_hash = self.hasher.hash_one(&output.text);
        self.last_outputs.insert(
            action.clone(),
            LastOutput {
                place,
                output_hash,
                disturbances: self.disturbances,
            },
        );
    }
}

fn fetches_condensed(action: &Action, history: &History) -> bool {
    let Action::Read { path, .. } = action else {
        return false;
    };
    store::name_in(path).is_some_and(|name| history.condensed.contains(name))
}
