//! Changes as a patch that `git apply` takes, with modes, links and binary files. Needs no git.
//! Bytes throughout, since neither files nor their names need be UTF-8.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::file_state::{Content, FileChange, FileState};
use super::git::blob_id;
use crate::state::store::Store;

/// Past this, a diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);
const CONTEXT_LINES: usize = 3;
const LINK_MODE: &str = "120000";

/// One side of a change, as git sees it.
#[derive(PartialEq)]
struct Side {
    mode: &'static str,
    bytes: Vec<u8>,
}

/// `prefix` leads from the repository's root to the project's, where git expects a patch's paths to start.
/// A change that lacks a copy is left out.
pub fn patch<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
    prefix: &Path,
    store: &Store,
) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for change in changes.into_iter().filter(|change| !change.lacks_a_copy()) {
        let (old, new) = sides(change, store)
            .with_context(|| format!("the saved copy of {} is missing", change.path))?;
        let path = prefix.join(&change.path.0);
        match (&old, &new) {
            _ if old == new => {}
            // Git has no form for a file that becomes a link.
            (Some(before), Some(after))
                if (before.mode == LINK_MODE) != (after.mode == LINK_MODE) =>
            {
                write_file(&path, Some(before), None, &mut out);
                write_file(&path, None, Some(after), &mut out);
            }
            _ => write_file(&path, old.as_ref(), new.as_ref(), &mut out),
        }
    }
    Ok(out)
}

/// A change of text, for a person.
pub struct LineDiff {
    pub added: usize,
    pub removed: usize,
    /// The changed lines, each after its `+` or `-`.
    pub lines: Vec<String>,
}

/// None for a binary file, or one that has no copy.
pub fn line_diff(change: &FileChange, store: &Store) -> Option<LineDiff> {
    let (old, new) = sides(change, store)
        .ok()
        .filter(|_| !change.lacks_a_copy())?;
    let (old, new) = (bytes_of(old.as_ref()), bytes_of(new.as_ref()));
    if is_binary(old) || is_binary(new) {
        return None;
    }
    let mut hunks = Vec::new();
    write_hunks(old, new, &mut hunks);
    let text = String::from_utf8_lossy(&hunks);
    let lines: Vec<String> = text
        .lines()
        .filter(|line| line.starts_with(['+', '-']))
        .map(String::from)
        .collect();
    let added = lines.iter().filter(|line| line.starts_with('+')).count();
    Some(LineDiff {
        added,
        removed: lines.len() - added,
        lines,
    })
}

fn sides(change: &FileChange, store: &Store) -> io::Result<(Option<Side>, Option<Side>)> {
    Ok((side(&change.before, store)?, side(&change.after, store)?))
}

fn side(state: &Option<FileState>, store: &Store) -> io::Result<Option<Side>> {
    Ok(match state {
        None | Some(FileState::Folder { .. }) => None,
        Some(FileState::Link { target }) => Some(Side {
            mode: LINK_MODE,
            bytes: target.0.as_os_str().as_bytes().into(),
        }),
        Some(FileState::File { mode, content }) => {
            let is_executable = mode.is_some_and(|mode| mode & 0o100 != 0);
            let bytes = match content {
                Content::Saved(digest) => store.backup(digest)?,
                // It is the same on both sides.
                _ => Vec::new(),
            };
            Some(Side {
                mode: if is_executable { "100755" } else { "100644" },
                bytes,
            })
        }
    })
}

fn bytes_of(side: Option<&Side>) -> &[u8] {
    side.map_or(&[], |side| &side.bytes)
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0)
}

fn write_file(path: &Path, old: Option<&Side>, new: Option<&Side>, out: &mut Vec<u8>) {
    let (old_name, new_name) = (quoted("a/", path), quoted("b/", path));
    let mut header = format!("diff --git {old_name} {new_name}\n");
    match (old, new) {
        (None, Some(new)) => header += &format!("new file mode {}\n", new.mode),
        (Some(old), None) => header += &format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            header += &format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        _ => {}
    }
    out.extend(header.bytes());
    let (old_bytes, new_bytes) = (bytes_of(old), bytes_of(new));
    if old_bytes == new_bytes {
        return;
    }
    if is_binary(old_bytes) || is_binary(new_bytes) {
        let id = |side: Option<&Side>| side.map_or("0".repeat(40), |side| blob_id(&side.bytes));
        out.extend(format!("index {}..{}\nGIT binary patch\n", id(old), id(new)).bytes());
        return write_literal(new_bytes, out);
    }
    let old_name = if old.is_some() {
        &old_name
    } else {
        "/dev/null"
    };
    let new_name = if new.is_some() {
        &new_name
    } else {
        "/dev/null"
    };
    out.extend(format!("--- {old_name}\n+++ {new_name}\n").bytes());
    write_hunks(old_bytes, new_bytes, out);
}

fn write_hunks(old: &[u8], new: &[u8], out: &mut Vec<u8>) {
    // Split here: the library would end a line at a lone CR too, and git does not.
    let old: Vec<_> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let new: Vec<_> = new.split_inclusive(|byte| *byte == b'\n').collect();
    let deadline = Some(Instant::now() + DIFF_TIME);
    let operations =
        similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, deadline);
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        out.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&hunk)).bytes());
        for line in hunk
            .iter()
            .flat_map(|operation| operation.iter_changes(&old, &new))
        {
            out.extend(line.tag().to_string().bytes());
            out.extend(line.value());
            if !line.value().ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// Git's binary form: zlib, then base 85 in lines of up to 52 bytes, each after a letter for its length.
fn write_literal(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    // A is 1, and z is 52.
    let length_letters = &DIGITS[10..62];
    out.extend(format!("literal {}\n", bytes.len()).bytes());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6).chunks(52) {
        out.push(length_letters[line.len() - 1]);
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            for place in (0..5).rev() {
                let digit = number / 85u32.pow(place) % 85;
                out.push(DIGITS[digit as usize]);
            }
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

fn quoted(side: &str, path: &Path) -> String {
    let name = [side.as_bytes(), path.as_os_str().as_bytes()].concat();
    let mut escaped = String::new();
    for chunk in name.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_ascii_control() || c == '"' || c == '\\' {
                escaped += &format!("\\{:03o}", c as u8);
            } else {
                escaped.push(c);
            }
        }
        escaped.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    if escaped.contains([' ', '\\']) {
        format!("\"{escaped}\"")
    } else {
        escaped
    }
}
