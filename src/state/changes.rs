//! A run's file changes after the fact: as a patch, and undone. Needs no git.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::event::Change;
use super::event::{Event, Shown};
use super::store::{Store, digest};
use crate::base::disk;
use crate::base::workspace::Workspace;
use crate::context::history::History;

/// The result of a change that a kill left without one, read off the disk.
pub fn settle(history: &History, root: &Path) -> Option<Event> {
    let change = history.changes.last().filter(|_| history.unsure)?;
    let now = disk::load(&root.join(&change.path)).ok().flatten();
    let failed = now.map(|bytes| digest(&bytes)) == change.before;
    let text = if failed {
        "interrupted before the file was changed"
    } else {
        "interrupted, but the change was made"
    };
    Some(Event::Result(Shown {
        text: text.into(),
        failed,
        ..Shown::default()
    }))
}

/// Clears away what a kill in the middle of the last change left in the project.
pub fn sweep(history: &History, root: &Path) {
    let Some(change) = history.changes.last().filter(|_| history.unsure) else {
        return;
    };
    let _ = fs::remove_file(disk::draft_of(&root.join(&change.path), &history.start.run));
    remove_folders(root, change);
}

/// Only empty ones go.
fn remove_folders(root: &Path, change: &Change) {
    change
        .folders
        .iter()
        .for_each(|folder| drop(fs::remove_dir(root.join(folder))));
}

fn by_file(history: &History) -> BTreeMap<&str, Vec<&Change>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    history
        .changes
        .iter()
        .for_each(|change| files.entry(change.path.as_str()).or_default().push(change));
    files
}

/// Reverts every file or none, and gives the names of those that it changed.
pub fn undo(history: &History, workspace: &Workspace, store: &Store) -> Result<Vec<String>> {
    let mut plan = Vec::new();
    for (path, changes) in by_file(history) {
        let file = workspace
            .locate(path)
            .map_err(|cause| anyhow!("nothing was undone: {cause}"))?;
        let now = disk::load(file.real())
            .with_context(|| format!("nothing was undone: cannot read {path}"))?;
        let (first, now) = (&changes[0].before, now.map(|bytes| digest(&bytes)));
        if now == *first {
            continue;
        }
        // Anything but the file tools that touched the file, also between two of their changes, would lose its work.
        let states = changes
            .iter()
            .skip(1)
            .map(|change| &change.before)
            .chain([&now]);
        if states
            .zip(&changes)
            .any(|(state, change)| state.as_ref() != Some(&change.after) && state != first)
        {
            bail!(
                "nothing was undone: {path} was changed by something else since; `caveman show --diff` has the run's changes"
            );
        }
        let bytes = first.as_ref().map(|name| store.backup(name)).transpose();
        plan.push((
            path,
            file,
            bytes.with_context(|| {
                format!("nothing was undone: the saved copy of {path} is missing")
            })?,
        ));
    }
    for (path, file, bytes) in &plan {
        let restored = match bytes {
            Some(bytes) => disk::save(file.real(), bytes, &history.start.run),
            None => fs::remove_file(file.real()),
        };
        restored.with_context(|| format!("cannot restore {path}; fix that and run undo again"))?;
    }
    history
        .changes
        .iter()
        .rev()
        .for_each(|change| remove_folders(&workspace.root, change));
    Ok(plan.into_iter().map(|(path, ..)| path.into()).collect())
}

/// From each file before its first change to after its last, in git's format. Bytes, since files need not be UTF-8.
pub fn patch(history: &History, store: &Store) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (path, changes) in by_file(history) {
        let (before, after) = (&changes[0].before, &changes[changes.len() - 1].after);
        let load = |name: &str| {
            store
                .backup(name)
                .with_context(|| format!("the saved copy of {path} is missing"))
        };
        let (old, new) = (
            before.as_deref().map(load).transpose()?.unwrap_or_default(),
            load(after)?,
        );
        if before.as_ref() == Some(after) {
            continue;
        }
        let (a, b) = (quoted(&format!("a/{path}")), quoted(&format!("b/{path}")));
        out.extend(
            format!(
                "diff --git {a} {b}\n{}",
                if before.is_none() {
                    "new file mode 100644\n"
                } else {
                    ""
                }
            )
            .bytes(),
        );
        if old != new {
            out.extend(
                format!(
                    "--- {}\n+++ {b}\n",
                    if before.is_none() { "/dev/null" } else { &a }
                )
                .bytes(),
            );
            hunks(&old, &new, &mut out);
        }
    }
    Ok(out)
}

fn hunks(old: &[u8], new: &[u8], out: &mut Vec<u8>) {
    // Split here: the library would end a line at a lone CR too, and git does not.
    let [old, new] = [old, new].map(|bytes| {
        bytes
            .split_inclusive(|byte| *byte == b'\n')
            .collect::<Vec<_>>()
    });
    for hunk in similar::group_diff_ops(
        similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new),
        3,
    ) {
        out.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&hunk)).bytes());
        for change in hunk
            .iter()
            .flat_map(|operation| operation.iter_changes(&old, &new))
        {
            let end: &[u8] = if change.value().ends_with(b"\n") {
                b""
            } else {
                b"\n\\ No newline at end of file\n"
            };
            out.extend([change.tag().to_string().as_bytes(), change.value(), end].concat());
        }
    }
}

fn quoted(path: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_control() || c == '"' || c == '\\' {
            format!("\\{:03o}", c as u8)
        } else {
            c.into()
        }
    };
    let escaped: String = path.chars().map(escape).collect();
    if escaped == path && !path.contains(' ') {
        escaped
    } else {
        format!("\"{escaped}\"")
    }
}
