//! Chooses the folder that holds everything stored, and makes it if need be.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sources::{Sources, user_folder};

/// The folder's real path, and a warning if it had to be a temporary one.
pub fn choose(sources: &Sources) -> Result<(PathBuf, Option<String>)> {
    if let Some(given) = sources.get("state-dir") {
        let folder = prepare(Path::new(&given.value)).with_context(|| {
            format!(
                "{} {} cannot be written; choose another folder",
                given.source, given.value
            )
        })?;
        return Ok((folder, None));
    }
    if let Some(usual) = user_folder("XDG_STATE_HOME", ".local/state")
        && let Ok(folder) = prepare(&usual)
    {
        return Ok((folder, None));
    }
    let spare = spare().context("no folder can hold the run's state; give one with --state-dir")?;
    let warning = format!(
        "the home folder cannot hold state, so it goes to {}; choose a place with --state-dir",
        spare.display()
    );
    Ok((spare, Some(warning)))
}

fn spare() -> Option<PathBuf> {
    // SAFETY: the call has no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    let spare = std::env::temp_dir().join(format!("caveman-{user}"));
    let real = prepare(&spare).ok()?;
    // Anyone can make that name first, and would then read the journals.
    let found = spare.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == user).then_some(real)
}

fn prepare(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    tempfile::tempfile_in(folder)?;
    folder.canonicalize()
}
