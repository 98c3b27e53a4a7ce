//! Reads the file changes of a version 1 journal as today's events. Every other event means what it always did. Pure.

use serde::{Deserialize, Serialize};

use super::account::file_state::{Content, FileChange, FileState, ProjectPath};
use super::account::log::ChangeLog;
use super::account::{Cause, Watch, WatchedFile};
use super::event::Event;

/// Written before a file tool changed a file. The call's result said whether it then did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolChange {
    path: String,
    /// Digests of backups. None if the file was new.
    before: Option<String>,
    after: String,
    /// The folders made for it.
    folders: Vec<String>,
}

impl ToolChange {
    fn as_changes(&self) -> Vec<FileChange> {
        let file = |digest: &String| FileState::File {
            mode: None,
            content: Content::Saved(digest.clone()),
        };
        let mut changes = vec![FileChange {
            path: ProjectPath(self.path.clone().into()),
            before: self.before.as_ref().map(file),
            after: Some(file(&self.after)),
        }];
        for folder in &self.folders {
            changes.push(FileChange {
                path: ProjectPath(folder.into()),
                before: None,
                after: Some(FileState::Folder { mode: None }),
            });
        }
        changes
    }
}

/// A run that was resumed has events of both versions.
pub fn migrate(events: Vec<Event>) -> Vec<Event> {
    let mut migrated: Vec<Event> = Vec::new();
    let mut log = ChangeLog::default();
    let mut events = events.into_iter().peekable();
    while let Some(event) = events.next() {
        let follows_a_watch = matches!(
            &migrated[..],
            [
                ..,
                Event::Watch(Watch::Files {
                    cause: Cause::Undo,
                    ..
                }),
                Event::Changed(_)
            ]
        );
        let translated = match event {
            // Without a result, the run was killed. If the change was not made, undo finds nothing to do.
            Event::Change(change) => {
                let changes = change.as_changes();
                let has_failed =
                    matches!(events.peek(), Some(Event::Result(shown)) if shown.failed);
                let watch = watch(Cause::Tool, &changes);
                let made = if has_failed { Vec::new() } else { changes };
                vec![watch, Event::Changed(made)]
            }
            // An undo said only that it had happened.
            Event::Undo if !follows_a_watch => {
                let changes: Vec<_> = log.net().iter().map(|net| net.change.reversed()).collect();
                vec![
                    watch(Cause::Undo, &changes),
                    Event::Changed(changes),
                    Event::Undo,
                ]
            }
            event => vec![event],
        };
        for event in translated {
            log.apply(&event);
            migrated.push(event);
        }
    }
    migrated
}

fn watch(cause: Cause, changes: &[FileChange]) -> Event {
    Event::Watch(Watch::Files {
        cause,
        files: changes.iter().map(WatchedFile::before).collect(),
    })
}
