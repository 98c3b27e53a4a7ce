//! Deletes old runs, and whatever in the store no other run refers to. Nothing else ever deletes stored data.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::journal::{self, files_in};
use super::store::FOLDERS;

/// A stored file's name starts with this much of its content's hash, in every folder of the store.
const KEY_DIGITS: usize = 32;

#[derive(Default)]
pub struct Freed {
    pub runs: u64,
    pub bytes: u64,
    /// Old enough, but still going.
    pub live_runs: u64,
}

pub fn prune(state_dir: &Path, older_than: Duration) -> io::Result<Freed> {
    let now = SystemTime::now();
    let mut freed = Freed::default();
    let mut referred_to = HashSet::new();
    // A live run may have stored something that its journal does not name yet.
    let mut safe_before = now;
    for path in files_in(&state_dir.join("runs")).flat_map(|project| journal::all_in(&project)) {
        let file = File::open(&path)?;
        let is_live = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let is_old = now
            .duration_since(file.metadata()?.modified()?)
            .is_ok_and(|age| age >= older_than);
        if is_live {
            safe_before = safe_before.min(journal::before_its_files(&path));
            freed.live_runs += u64::from(is_old);
        }
        let parts = [journal::snapshot_file(&path), path];
        for part in parts.iter().filter(|part| part.exists()) {
            if is_old && !is_live {
                freed.bytes += remove(part)?;
            } else {
                referred_to.extend(keys_in(part)?);
            }
        }
        freed.runs += u64::from(is_old && !is_live);
    }
    follow_originals(state_dir, &mut referred_to)?;
    for path in FOLDERS
        .iter()
        .flat_map(|folder| files_in(&state_dir.join(folder)))
    {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let key = name
            .trim_start_matches("ccr_")
            .get(..KEY_DIGITS)
            .unwrap_or_default();
        let is_settled = path
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|stored| stored < safe_before);
        if is_settled && !referred_to.contains(key) {
            freed.bytes += remove(&path)?;
        }
    }
    Ok(freed)
}

/// A summary's original holds the handles of earlier ones.
fn follow_originals(state_dir: &Path, keys: &mut HashSet<String>) -> io::Result<()> {
    let mut unread: Vec<_> = keys.iter().cloned().collect();
    while let Some(key) = unread.pop() {
        let original = state_dir.join("originals").join(format!("ccr_{key}"));
        if original.is_file() {
            unread.extend(
                keys_in(&original)?
                    .into_iter()
                    .filter(|inner| keys.insert(inner.clone())),
            );
        }
    }
    Ok(())
}

/// Goes by the look of a hash, so that it also keeps what a damaged or newer journal refers to.
fn keys_in(path: &Path) -> io::Result<HashSet<String>> {
    let mut keys = HashSet::new();
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        for digits in line?.split(|byte| !byte.is_ascii_hexdigit()) {
            keys.extend(
                digits
                    .get(..KEY_DIGITS)
                    .map(|key| String::from_utf8_lossy(key).into_owned()),
            );
        }
    }
    Ok(keys)
}

fn remove(path: &Path) -> io::Result<u64> {
    let bytes = path.metadata()?.len();
    fs::remove_file(path)?;
    Ok(bytes)
}

/// The bytes that a folder holds.
pub fn size(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build()
        .flatten();
    let files = entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|found| found.is_file());
    files.map(|found| found.len()).sum()
}
