//! Takes changes back: first checks that nobody else's work would be lost, and then writes the earlier states.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::Cause;
use super::file_state::{self, Content, FileChange, FileState, ProjectPath, same};
use super::log::NetChange;
use crate::base::disk;
use crate::base::text::listed;
use crate::state::store::Store;

const NAMED_FILES: usize = 40;

#[derive(Default)]
pub struct Restoration {
    /// From how each path stands now to how it should, in the order of the paths.
    pub steps: Vec<FileChange>,
    /// These have no copy to go back to, or none to redo from, and stay as they are.
    pub beyond_reach: Vec<ProjectPath>,
    /// These were moved here from where the account does not look, and stay, since they cannot be moved back.
    pub moved_in: Vec<ProjectPath>,
}

impl Restoration {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (paths, why) in [
            (&self.beyond_reach, "being too large to copy or unreadable"),
            (
                &self.moved_in,
                "having been moved from an ignored or uncopied path",
            ),
        ] {
            let names: Vec<_> = paths.iter().map(ToString::to_string).collect();
            if !names.is_empty() {
                warnings.push(format!(
                    "not undone, {why}: {}",
                    listed(&names, NAMED_FILES)
                ));
            }
        }
        warnings
    }

    /// Takes out the steps that would delete a file which is older than the run, and which goes back nowhere else.
    pub fn keep_what_was_moved_in(&mut self, root: &Path, run_began: SystemTime) {
        let restored: HashSet<_> = self
            .steps
            .iter()
            .filter_map(|step| digest_of(&step.after))
            .cloned()
            .collect();
        let is_only_copy = |step: &mut FileChange| {
            step.after.is_none()
                && digest_of(&step.before).is_some_and(|digest| !restored.contains(digest))
                && is_older(&root.join(&step.path.0), run_began)
        };
        self.moved_in = self
            .steps
            .extract_if(.., is_only_copy)
            .map(|step| step.path)
            .collect();
    }
}

fn digest_of(state: &Option<FileState>) -> Option<&String> {
    match state.as_ref()?.content()? {
        Content::Saved(digest) => Some(digest),
        _ => None,
    }
}

/// A move keeps a file's birth and its time. A copy gets a new birth, and a hard link leaves the first name.
fn is_older(file: &Path, than: SystemTime) -> bool {
    let Ok(found) = file.symlink_metadata() else {
        return false;
    };
    let is_old = |time: io::Result<SystemTime>| time.is_ok_and(|time| time < than);
    found.nlink() == 1 && is_old(found.created()) && is_old(found.modified())
}

/// Changes nothing in the project. An error names a file that something else has changed.
pub fn plan(
    changes: &[NetChange],
    cause: Cause,
    root: &Path,
    store: &Store,
) -> Result<Restoration> {
    let mut restoration = Restoration::default();
    for NetChange { change, is_shared } in changes {
        let path = &change.path;
        // What a command wrote over a protected file need not be kept.
        let may_be_lost = cause == Cause::Protect && digest_of(&change.before).is_some();
        if change.lacks_a_copy() && !may_be_lost {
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
        if let Some(digest) = digest_of(&step.after) {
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
        } => {
            let replaced = path.metadata().ok();
            disk::save(&path, &store.backup(digest)?, *mode, run)?;
            if let Some(replaced) = replaced {
                // It is restored all the same.
                let _ = date_apart(&path, replaced.mtime());
            }
            Ok(())
        }
        // With no copy, only its mode can have changed.
        FileState::File { mode, .. } => mode.map_or(Ok(()), |mode| {
            fs::set_permissions(path, Permissions::from_mode(mode))
        }),
    }
}

/// Python goes by a source's size and whole second, and would run the bytecode of the text that was replaced.
fn date_apart(path: &Path, replaced_second: i64) -> io::Result<()> {
    let restored = path.metadata()?;
    if restored.mtime() != replaced_second {
        return Ok(());
    }
    let to_next_second = Duration::from_nanos(1_000_000_000 - restored.mtime_nsec() as u64);
    File::open(path)?.set_modified(restored.modified()? + to_next_second)
}
