//! The account of what a run does to the project's files, with or without git.
//!
//! One mechanism serves tools, commands and undo alike. Before anything may change, a `Watch` goes into the journal
//! and says how things stand. Afterwards they are looked at again, and the differences follow it. If the process is
//! killed in between, the next one looks in its place.

pub mod file_state;
mod git;
mod ignores;
pub mod log;
pub mod patch;
pub mod restore;
mod scan;
pub mod snapshot;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::store::Store;
use file_state::{FileChange, FileState, ProjectPath};
pub use ignores::Exceptions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Watch {
    /// A command may change anything. The run's snapshot file says how the tree stood.
    Tree,
    /// Caveman itself is about to change these paths.
    Files {
        cause: Cause,
        files: Vec<WatchedFile>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Tool,
    /// A protected file is put back.
    Protect,
    /// A failed attempt is taken back.
    Escalation,
    Undo,
    Redo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchedFile {
    pub path: ProjectPath,
    pub before: Option<FileState>,
}

impl WatchedFile {
    /// For a change that is about to be made.
    pub fn before(change: &FileChange) -> WatchedFile {
        WatchedFile {
            path: change.path.clone(),
            before: change.before.clone(),
        }
    }
}

/// How these files differ now from how they stood.
pub fn differences(files: &[WatchedFile], root: &Path, store: &Store) -> Vec<FileChange> {
    let mut changes = Vec::new();
    for WatchedFile { path, before } in files {
        let after = file_state::read(root, path, store);
        if !file_state::same(before, &after) {
            changes.push(FileChange {
                path: path.clone(),
                before: before.clone(),
                after,
            });
        }
    }
    changes
}
