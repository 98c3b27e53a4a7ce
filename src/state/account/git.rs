//! Uses git's objects as copies that are there already. It only reads, and asks nothing of git that would start a
//! filter or a hook, since a command could have planted one. Any failure just means that files are copied.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

use sha1::{Digest, Sha1};

use super::file_state::{Content, nanoseconds};
use crate::base::disk;
use crate::state::store::Store;

/// A file in git's index.
pub struct Tracked {
    blob: String,
    /// The blob's size. A file of another size has had its line ends converted, or has been through a filter.
    bytes: Option<u64>,
    /// The file's time when git last found it equal to the blob. None where git itself would not trust it.
    modified: Option<i64>,
}

impl Tracked {
    /// The blob, if it has the very bytes of the file at `path`.
    pub fn content_of(&self, path: &Path, seen: &Content) -> Option<Content> {
        let Content::Unsaved { bytes, modified } = *seen else {
            return None;
        };
        let is_equal = self.bytes == Some(bytes)
            && (self.modified == Some(modified) || holds(&self.blob, path));
        is_equal.then(|| Content::InGit(self.blob.clone()))
    }
}

pub fn blob_id(bytes: &[u8]) -> String {
    hex::encode(
        Sha1::new()
            .chain_update(format!("blob {}\0", bytes.len()))
            .chain_update(bytes)
            .finalize(),
    )
}

pub fn holds(blob: &str, path: &Path) -> bool {
    matches!(disk::load(path), Ok(Some(bytes)) if blob_id(&bytes) == blob)
}

/// The files that git tracks under `root`, by their paths from there.
pub fn tracked_files(root: &Path) -> HashMap<PathBuf, Tracked> {
    let index_time = index_time(root).unwrap_or(0);
    let mut files = Vec::new();
    ask(
        root,
        &["ls-files", "-z", "--stage", "--debug"],
        "",
        |output| {
            while let Some(file) = read_index_entry(output, index_time) {
                files.push(file);
            }
        },
    );
    let blobs: String = files
        .iter()
        .flat_map(|(_, file)| [&file.blob, "\n"])
        .collect();
    ask(
        root,
        &["cat-file", "--buffer", "--batch-check=%(objectsize)"],
        &blobs,
        |output| {
            for ((_, file), size) in files.iter_mut().zip(output.lines().map_while(Result::ok)) {
                file.bytes = size.parse().ok();
            }
        },
    );
    files.into_iter().collect()
}

/// `MODE BLOB STAGE\tPATH\0`, and then five lines, of which one is `  mtime: SECONDS:NANOSECONDS`.
fn read_index_entry(output: &mut impl BufRead, index_time: i64) -> Option<(PathBuf, Tracked)> {
    let mut entry = Vec::new();
    output.read_until(0, &mut entry).ok()?;
    entry.pop()?;
    let path = entry.split_off(entry.iter().position(|byte| *byte == b'\t')? + 1);
    let blob = str::from_utf8(&entry).ok()?.split(' ').nth(1)?.to_owned();
    let mut modified = None;
    let mut is_smudged = false;
    for line in output.lines().take(5).map_while(Result::ok) {
        if let Some((seconds, fraction)) = line
            .strip_prefix("  mtime: ")
            .and_then(|time| time.split_once(':'))
        {
            modified = Some(nanoseconds(seconds.parse().ok()?, fraction.parse().ok()?));
        }
        is_smudged |= line.starts_with("  size: 0\t");
    }
    // A file written in the same tick as the index may have changed again unseen.
    let modified = modified.filter(|modified| *modified < index_time && !is_smudged);
    Some((
        OsString::from_vec(path).into(),
        Tracked {
            blob,
            bytes: None,
            modified,
        },
    ))
}

fn index_time(root: &Path) -> Option<i64> {
    let mut path = String::new();
    ask(root, &["rev-parse", "--git-path", "index"], "", |output| {
        drop(output.read_line(&mut path))
    });
    let index = root.join(path.strip_suffix('\n')?).metadata().ok()?;
    Some(nanoseconds(index.mtime(), index.mtime_nsec()))
}

/// Copies blobs into the store, and gives each one's digest there. One that is gone or too large is left out.
pub fn back_up(root: &Path, blobs: &[String], store: &Store) -> HashMap<String, String> {
    let mut digests = HashMap::new();
    ask(
        root,
        &["cat-file", "--batch=%(objectsize)"],
        &(blobs.join("\n") + "\n"),
        |output| {
            for blob in blobs {
                if let Some(digest) =
                    read_blob(output).and_then(|bytes| store.put_backup(&bytes).ok())
                {
                    digests.insert(blob.clone(), digest);
                }
            }
        },
    );
    digests
}

/// A line with its size, its bytes, and a line end.
fn read_blob(output: &mut impl BufRead) -> Option<Vec<u8>> {
    let size: u64 = output.lines().next()?.ok()?.parse().ok()?;
    let mut rest = output.take(size + 1);
    if size > disk::MAX_BYTES {
        std::io::copy(&mut rest, &mut std::io::sink()).ok()?;
        return None;
    }
    let mut bytes = Vec::new();
    rest.read_to_end(&mut bytes).ok()?;
    bytes.pop();
    (bytes.len() as u64 == size).then_some(bytes)
}

fn ask(
    root: &Path,
    arguments: &[&str],
    input: &str,
    read: impl FnOnce(&mut BufReader<ChildStdout>),
) -> Option<()> {
    // From a file, so that git never waits for its output to be read while we wait for it to read its input.
    let mut stdin = Stdio::null();
    if !input.is_empty() {
        let mut file = tempfile::tempfile().ok()?;
        file.write_all(input.as_bytes()).ok()?;
        file.rewind().ok()?;
        stdin = file.into();
    }
    let mut git = Command::new("git")
        .args([
            "--no-optional-locks",
            "--no-replace-objects",
            "-c",
            "core.fsmonitor=false",
        ])
        .args(arguments)
        .current_dir(root)
        .env_clear()
        .envs(
            ["PATH", "HOME", "XDG_CONFIG_HOME"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        )
        // A partial clone would fetch what it lacks.
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    read(&mut BufReader::new(git.stdout.take()?));
    git.wait().ok().map(drop)
}
