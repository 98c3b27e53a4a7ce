//! Loads a project file whole, and replaces it so that it is never seen half-written.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// The largest file that can be edited, overwritten or copied for undo. Any size can be read.
pub const MAX_BYTES: u64 = 32 << 20;

/// Opens a regular file. Anything else, such as a FIFO, could block for ever.
pub fn open(path: &Path) -> io::Result<File> {
    match path.metadata()? {
        metadata if metadata.is_file() => File::open(path),
        metadata if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other(
            "it is a pipe, socket or device, not a regular file",
        )),
    }
}

/// None if there is no such file.
pub fn load(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut file = match open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    if file.metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is over {} MiB; use a command such as sed",
            MAX_BYTES >> 20
        )));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Why these first bytes of a file are not text that the tools can handle.
pub fn not_text(start: &[u8]) -> Option<&'static str> {
    match start {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Some("it is UTF-16; convert it to UTF-8 first"),
        _ => start
            .iter()
            .take(8192)
            .any(|byte| *byte == 0)
            .then_some("it is a binary file"),
    }
}

/// Where a run prepares a file's new bytes. The name is known, so that what a kill leaves can be cleared away.
pub fn draft_of(path: &Path, run: &str) -> PathBuf {
    path.with_file_name(format!(".caveman-{run}.tmp"))
}

/// Without a `mode`, the file keeps the one that it has.
pub fn save(path: &Path, bytes: &[u8], mode: Option<u32>, run: &str) -> io::Result<()> {
    let old = path.metadata().ok();
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let permissions = mode
        .map(Permissions::from_mode)
        .or(old.as_ref().map(Metadata::permissions));
    let draft = draft_of(path, run);
    let mut result = write_draft(&draft, bytes, old.as_ref(), permissions.clone());
    // A rename would cut a hard link.
    let is_linked = old.as_ref().is_some_and(|old| old.nlink() > 1);
    if result.is_ok() && !is_linked {
        result = fs::rename(&draft, path);
    }
    let _ = fs::remove_file(&draft);
    // Nor can it keep another's ownership or replace a mount point. All those are written in place, but only once
    // the draft has shown that the disk has room.
    let needs_writing_in_place = match &result {
        Ok(()) => is_linked,
        Err(error) => {
            old.is_some()
                && matches!(
                    error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
                )
        }
    };
    if !needs_writing_in_place {
        return result;
    }
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    match permissions
        .filter(|wanted| old.is_some_and(|old| old.mode() & 0o7777 != wanted.mode() & 0o7777))
    {
        Some(wanted) => file.set_permissions(wanted),
        None => Ok(()),
    }
}

fn write_draft(
    draft: &Path,
    bytes: &[u8],
    old: Option<&Metadata>,
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let _ = fs::remove_file(draft);
    // Private until it has its own mode.
    let first_mode = if permissions.is_some() { 0o600 } else { 0o666 };
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(first_mode)
        .open(draft)?;
    file.write_all(bytes)?;
    if let Some(old) = old {
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
    }
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))
}

/// Adds to a file that only its owner can read. One write, so that two processes cannot interleave.
pub fn append_private(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(text.as_bytes())
}
