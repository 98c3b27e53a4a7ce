//! Notices when condensing does harm: the model keeps going back for what was left out. Pure.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::history::History;
use crate::state::event::Place;
use crate::state::store;
use crate::tools::Output;
use crate::tools::action::Action;

const STRIKES: u32 = 3;

#[derive(Default)]
pub struct Tripwire {
    /// Each action's last result: its place, a hash of its output, and the file changes and commands before it.
    earlier: HashMap<String, (Place, u64, usize, usize)>,
    hasher: RandomState,
    commands: usize,
    fetches: u32,
    repeats: u32,
}

impl Tripwire {
    /// Whether this action goes back for condensed text, in which case its output should be shown whole.
    pub fn observe(&mut self, action: &Action, output: &Output, history: &History) -> bool {
        let Some(place) = history.pending().filter(|_| action.target().is_none()) else {
            return false;
        };
        let fetches = matches!(action, Action::Read { path, .. } if store::name_in(path).is_some_and(|name| history.condensed.contains(name)));
        let (digest, changes, commands) = (
            self.hasher.hash_one(&output.text),
            history.changes.len(),
            self.commands,
        );
        self.commands += usize::from(output.kind.is_log());
        let earlier = self.earlier.insert(
            format!("{action:?}"),
            (place, digest, changes, self.commands),
        );
        // Running a test again after a change is work, not a repeat. A command may have made that change.
        let repeats = earlier.is_some_and(|((at, n), old_digest, old_changes, old_commands)| {
            let was_condensed = history.entries[at]
                .results
                .get(n)
                .is_some_and(|result| result.condensed);
            was_condensed
                && old_changes == changes
                && if output.kind.is_log() {
                    old_commands == commands
                } else {
                    old_digest == digest
                }
        });
        self.fetches += u32::from(fetches);
        self.repeats += u32::from(repeats);
        fetches || repeats
    }

    pub fn reason(&self) -> Option<String> {
        let (fetches, repeats) = (self.fetches, self.repeats);
        (fetches + repeats >= STRIKES).then(|| {
            format!("harm tripwire: the model fetched {fetches} originals and repeated {repeats} condensed calls, so condensing has stopped")
        })
    }
}
