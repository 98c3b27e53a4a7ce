//! Loads a project file whole, and replaces it so that it is never seen half-written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// The largest file that can be edited or overwritten. Any size can be read.
const MAX_BYTES: u64 = 32 << 20;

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

pub fn save(path: &Path, bytes: &[u8], run: &str) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let draft = draft_of(path, run);
    let _ = fs::remove_file(&draft);
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let prepared = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&draft)
        .and_then(|mut file| {
            file.write_all(bytes)?;
            let Some(old) = &old else { return Ok(()) };
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
            file.set_permissions(old.permissions())
        });
    // A rename would cut a hard link, and cannot keep another's ownership or replace a mount point. Those are written
    // in place, but only once the draft has shown that the disk has room.
    let linked = old.as_ref().is_some_and(|old| old.nlink() > 1);
    let result = prepared.and_then(|()| {
        if linked {
            Err(io::ErrorKind::ResourceBusy.into())
        } else {
            fs::rename(&draft, path)
        }
    });
    let _ = fs::remove_file(&draft);
    match result.as_ref().map_err(io::Error::kind) {
        Err(io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy) if old.is_some() => {
            let mut file = OpenOptions::new().write(true).open(path)?;
            file.write_all(bytes)?;
            file.set_len(bytes.len() as u64)
        }
        _ => result,
    }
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
