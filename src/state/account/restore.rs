//! Takes changes back: first checks that nobody else's work would be lost, and then writes the earlier states.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::file_state::{self, Content, FileChange, FileState, ProjectPath, same};
use super::log::NetChange;
use crate::base::disk;
use crate::state::store::Store;

#[derive(Default)]
pub struct Restoration {
    /// From how each path stands now to how it should, in the order of the paths.
    pub steps: Vec<FileChange>,
    /// These have no copy to go back to, or none to redo from, and stay as they are.
    pub beyond_reach: Vec<ProjectPath>,
}

/// Changes nothing in the project. An error names a file that something else has changed.
pub fn plan(changes: &[NetChange], root: &Path, store: &Store) -> Result<Restoration> {
    let mut restoration = Restoration::default();
    for NetChange { change, is_shared } in changes {
        let path = &change.path;
        if change.lacks_a_copy() {
            restoration.beyond_reach.push(path.clone());
            continue;
        }
        let now = file_state::read(root, path, store);
        if same(&now, &change.before) {
            continue;
        }
        let step = FileChange {
            path: path.clone(),
            before: now,
            after: change.before.clone(),
        };
        // A folder holds no work of its own, and is removed only if it is empty.
        if step.is_of_a_file() && (*is_shared || !same(&step.before, &change.after)) {
            bail!("{path} was changed by something else since");
        }
        if let Some(Content::Saved(digest)) = step.after.as_ref().and_then(FileState::content) {
            store
                .backup(digest)
                .with_context(|| format!("the saved copy of {path} is missing"))?;
        }
        restoration.steps.push(step);
    }
    Ok(restoration)
}

/// Each file is replaced whole or not at all. `run` names the draft that a kill may leave beside it.
pub fn carry_out(steps: &[FileChange], root: &Path, store: &Store, run: &str) -> Result<()> {
    let cannot = |step: &FileChange| format!("cannot restore {}", step.path);
    for step in steps {
        unlock_folder(step, root).with_context(|| cannot(step))?;
    }
    for step in steps.iter().rev() {
        clear(step, root).with_context(|| cannot(step))?;
    }
    for step in steps {
        create(step, root, store, run).with_context(|| cannot(step))?;
    }
    // Last, since a folder may have been read-only.
    for step in steps.iter().rev() {
        if let Some(FileState::Folder { mode: Some(mode) }) = step.after {
            fs::set_permissions(root.join(&step.path.0), Permissions::from_mode(mode))
                .with_context(|| cannot(step))?;
        }
    }
    Ok(())
}

fn unlock_folder(step: &FileChange, root: &Path) -> io::Result<()> {
    match step.before {
        Some(FileState::Folder { mode: Some(mode) }) if mode & 0o700 != 0o700 => {
            fs::set_permissions(
                root.join(&step.path.0),
                Permissions::from_mode(mode | 0o700),
            )
        }
        _ => Ok(()),
    }
}

/// Removes what stands in the way.
fn clear(step: &FileChange, root: &Path) -> io::Result<()> {
    let path = root.join(&step.path.0);
    match (&step.before, &step.after) {
        (None, _) => Ok(()),
        (Some(FileState::File { .. }), Some(FileState::File { .. })) => Ok(()),
        (Some(FileState::Folder { .. }), Some(FileState::Folder { .. })) => Ok(()),
        // It may hold files that are not the run's.
        (Some(FileState::Folder { .. }), None) => fs::remove_dir(path).or(Ok(())),
        (Some(FileState::Folder { .. }), Some(_)) => fs::remove_dir(path),
        (Some(_), _) => fs::remove_file(path),
    }
}

fn create(step: &FileChange, root: &Path, store: &Store, run: &str) -> io::Result<()> {
    let Some(state) = &step.after else {
        return Ok(());
    };
    let path = root.join(&step.path.0);
    if step
        .path
        .0
        .ancestors()
        .skip(1)
        .any(|folder| root.join(folder).is_symlink())
    {
        return Err(io::Error::other("a folder on its way has become a link"));
    }
    match state {
        FileState::Folder { .. } => fs::create_dir_all(path),
        FileState::Link { target } => {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            symlink(&target.0, path)
        }
        FileState::File {
            mode,
            content: Content::Saved(digest),
        } => disk::save(&path, &store.backup(digest)?, *mode, run),
        // With no copy, only its mode can have changed.
        FileState::File { mode, .. } => mode.map_or(Ok(()), |mode| {
            fs::set_permissions(path, Permissions::from_mode(mode))
        }),
    }
}
