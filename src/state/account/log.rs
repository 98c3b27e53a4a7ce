//! Folds a run's file changes into their net effect. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::file_state::{FileChange, ProjectPath, same};
use super::{Cause, Watch};
use crate::state::ending::Status;
use crate::state::event::Event;

/// From a path's first state to its last.
pub struct NetChange {
    pub change: FileChange,
    /// Something else changed the file between two of the run's changes, so going back would lose that too.
    pub is_shared: bool,
}

impl NetChange {
    pub fn of(change: &FileChange) -> NetChange {
        NetChange {
            change: change.clone(),
            is_shared: false,
        }
    }
}

#[derive(Default)]
pub struct ChangeLog {
    changes: Vec<FileChange>,
    /// A watch whose outcome is not known yet.
    pub open_watch: Option<Watch>,
    /// The changes that the last undo made, until they are redone.
    undo: Range<usize>,
    /// How many changes are settled: those of finished work, and the user's undo. No attempt's failure takes them back.
    settled: usize,
    settled_before_undo: usize,
    /// How many changes were made before the present guards.
    before_guards: usize,
    pub has_run_commands: bool,
    /// These count even if the project ignores them, whatever changes them later.
    pub written_by_tools: BTreeSet<ProjectPath>,
}

impl ChangeLog {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Watch(watch) => {
                self.has_run_commands |= *watch == Watch::Tree;
                self.open_watch = Some(watch.clone());
            }
            Event::Changed(changes) => self.close_watch(changes),
            Event::Guards(_) => self.before_guards = self.changes.len(),
            Event::Undo => {
                self.settled_before_undo = self.settled;
                self.settled = self.changes.len();
            }
            Event::Redo => {
                let follows_its_undo = self.undo.end == self.changes.len();
                self.settled = if follows_its_undo {
                    self.settled_before_undo
                } else {
                    self.changes.len()
                };
                self.undo = Range::default();
            }
            Event::End(ending) if ending.status == Status::Done => {
                self.settled = self.changes.len()
            }
            _ => {}
        }
    }

    pub fn net(&self) -> Vec<NetChange> {
        net_of(&self.changes)
    }

    pub fn net_of_attempt(&self) -> Vec<NetChange> {
        net_of(&self.changes[self.settled..])
    }

    pub fn net_under_guards(&self) -> Vec<NetChange> {
        net_of(&self.changes[self.before_guards..])
    }

    pub fn net_of_undo(&self) -> Vec<NetChange> {
        net_of(&self.changes[self.undo.clone()])
    }

    pub fn files_changed(&self) -> Vec<String> {
        names(self.net().iter().map(|net| &net.change))
    }

    fn close_watch(&mut self, changes: &[FileChange]) {
        let cause = match self.open_watch.take() {
            Some(Watch::Files { cause, .. }) => Some(cause),
            _ => None,
        };
        if cause == Some(Cause::Tool) {
            let files = changes.iter().filter(|change| change.is_of_a_file());
            self.written_by_tools
                .extend(files.map(|change| change.path.clone()));
        }
        // An undo or a redo may be cut short. What is left to redo is then the net of all of them.
        let follows_an_undo = !self.undo.is_empty() && self.undo.end == self.changes.len();
        let start = self.changes.len();
        self.changes.extend_from_slice(changes);
        match cause {
            Some(Cause::Undo | Cause::Redo) if follows_an_undo => {
                self.undo.end = self.changes.len()
            }
            Some(Cause::Undo) => self.undo = start..self.changes.len(),
            _ => {}
        }
    }
}

pub fn names<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> Vec<String> {
    let files = changes.into_iter().filter(|change| change.is_of_a_file());
    let mut names: Vec<_> = files.map(|change| change.path.to_string()).collect();
    names.sort();
    names
}

/// In the order of their paths, so a folder comes before what is in it.
fn net_of(changes: &[FileChange]) -> Vec<NetChange> {
    let mut by_path: BTreeMap<&ProjectPath, NetChange> = BTreeMap::new();
    for change in changes {
        match by_path.get_mut(&change.path) {
            // While a file is as it first was, nothing of the run's is in it, and its account starts afresh.
            Some(net) if !same(&net.change.before, &net.change.after) => {
                let follows_on = same(&net.change.after, &change.before)
                    || same(&net.change.before, &change.before);
                net.is_shared |= !follows_on;
                net.change.after = change.after.clone();
            }
            _ => {
                by_path.insert(&change.path, NetChange::of(change));
            }
        }
    }
    by_path
        .into_values()
        .filter(|net| !same(&net.change.before, &net.change.after))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::account::file_state::FileState;

    fn change(log: &mut ChangeLog, cause: Cause, paths: &[&str]) {
        let created = |path: &&str| FileChange {
            path: ProjectPath(path.into()),
            before: None,
            after: Some(FileState::Link {
                target: ProjectPath("x".into()),
            }),
        };
        let mut changes: Vec<_> = paths.iter().map(created).collect();
        if cause == Cause::Undo {
            changes = changes.iter().map(FileChange::reversed).collect();
        }
        log.apply(&Event::Watch(Watch::Files {
            cause,
            files: Vec::new(),
        }));
        log.apply(&Event::Changed(changes));
    }

    #[test]
    fn a_redo_that_was_cut_short_and_undone_can_still_be_made_in_full() {
        let mut log = ChangeLog::default();
        change(&mut log, Cause::Tool, &["a", "b"]);
        change(&mut log, Cause::Undo, &["a", "b"]);
        change(&mut log, Cause::Redo, &["a"]);
        change(&mut log, Cause::Undo, &["a"]);
        assert_eq!(
            names(log.net_of_undo().iter().map(|net| &net.change)),
            ["a", "b"]
        );
    }
}
