//! What stands at a path of the project at one moment, and a change from one such state to another.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::disk;
use crate::state::store::Store;

/// A path from the project's root, or a link's target. It is stored as text, or as bytes if it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredPath", into = "StoredPath")]
pub struct ProjectPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Bytes { hex: String },
}

impl From<ProjectPath> for StoredPath {
    fn from(path: ProjectPath) -> StoredPath {
        match path.0.into_os_string().into_string() {
            Ok(text) => StoredPath::Text(text),
            Err(other) => StoredPath::Bytes {
                hex: hex::encode(other.into_vec()),
            },
        }
    }
}

impl From<StoredPath> for ProjectPath {
    fn from(stored: StoredPath) -> ProjectPath {
        ProjectPath(match stored {
            StoredPath::Text(text) => text.into(),
            StoredPath::Bytes { hex } => {
                OsString::from_vec(hex::decode(hex).unwrap_or_default()).into()
            }
        })
    }
}

impl std::fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

/// Pipes, sockets and devices have no state: they count as absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// A version 1 journal has no modes.
    File {
        mode: Option<u32>,
        content: Content,
    },
    Folder {
        mode: Option<u32>,
    },
    Link {
        target: ProjectPath,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// The digest of a backup in the store.
    Saved(String),
    /// The id of a blob that git holds. Only a snapshot has these: a change gets a backup of its own.
    InGit(String),
    /// Too large or unreadable. Its size and time tell whether it changes, but it cannot be brought back.
    Unsaved { bytes: u64, modified: i64 },
}

/// None stands for no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: ProjectPath,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

impl FileState {
    /// With no copy made. None if it is neither a file, a folder nor a link.
    pub fn describe(path: &Path, metadata: &Metadata) -> Option<FileState> {
        let mode = Some(metadata.mode() & 0o7777);
        if metadata.is_file() {
            let content = Content::Unsaved {
                bytes: metadata.len(),
                modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            };
            Some(FileState::File { mode, content })
        } else if metadata.is_dir() {
            Some(FileState::Folder { mode })
        } else {
            Some(FileState::Link {
                target: ProjectPath(path.read_link().ok()?),
            })
        }
    }

    pub fn content(&self) -> Option<&Content> {
        match self {
            FileState::File { content, .. } => Some(content),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            FileState::File { mode, .. } | FileState::Folder { mode } => *mode,
            FileState::Link { .. } => None,
        }
    }

    /// The size of a file that has no copy.
    pub fn unsaved_bytes(&self) -> Option<u64> {
        match self.content()? {
            Content::Unsaved { bytes, .. } => Some(*bytes),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, FileState::Folder { .. })
    }

    pub fn set_content(&mut self, new: Content) {
        if let FileState::File { content, .. } = self {
            *content = new;
        }
    }

    /// Copies the file at `path` into the store, if it has no copy and can have one.
    pub fn save(&mut self, path: &Path, store: &Store) {
        if self.unsaved_bytes().is_some()
            && let Ok(Some(bytes)) = disk::load(path)
            && let Ok(digest) = store.put_backup(&bytes)
        {
            self.set_content(Content::Saved(digest));
        }
    }
}

impl FileChange {
    /// Folders are accounted for so that undo is exact, but like git, the lists and the patch leave them out.
    pub fn is_of_a_file(&self) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .any(|state| !state.is_folder())
    }

    pub fn reversed(&self) -> FileChange {
        FileChange {
            path: self.path.clone(),
            before: self.after.clone(),
            after: self.before.clone(),
        }
    }

    /// Whether either side has content that was not copied, and that the other side does not share.
    pub fn lacks_a_copy(&self) -> bool {
        let [before, after] =
            [&self.before, &self.after].map(|state| state.as_ref().and_then(FileState::content));
        before != after
            && [before, after]
                .iter()
                .any(|content| matches!(content, Some(Content::Unsaved { .. })))
    }
}

/// An unknown mode matches any.
pub fn same(a: &Option<FileState>, b: &Option<FileState>) -> bool {
    match (a, b) {
        (Some(FileState::Link { .. }), _) | (_, Some(FileState::Link { .. })) => a == b,
        (Some(a), Some(b)) => {
            let modes_differ = a.mode().zip(b.mode()).is_some_and(|(a, b)| a != b);
            a.content() == b.content() && !modes_differ
        }
        _ => a == b,
    }
}

pub fn nanoseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds
        .wrapping_mul(1_000_000_000)
        .wrapping_add(nanoseconds)
}

/// Follows no link, not even in the folders on the way: what lies behind one is not at this path of the project.
pub fn metadata(root: &Path, path: &Path) -> Option<Metadata> {
    let is_real_folder = |folder: &Path| {
        root.join(folder)
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
    };
    if !path.ancestors().skip(1).all(is_real_folder) {
        return None;
    }
    root.join(path).symlink_metadata().ok()
}

/// The state now, with a copy of the content.
pub fn read(root: &Path, path: &ProjectPath, store: &Store) -> Option<FileState> {
    let full = root.join(&path.0);
    let mut state = FileState::describe(&full, &metadata(root, &path.0)?)?;
    state.save(&full, store);
    Some(state)
}
