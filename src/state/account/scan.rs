//! Compares the tree on disk with what is known of it, by `stat` alone. It reads no file and follows no link.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::file_state::{FileState, nanoseconds};
use super::ignores::{Exceptions, IgnoreRules};

/// How far a file system's clock may lag, in nanoseconds: FAT counts in steps of two seconds, and Linux in jiffies.
const COARSE_TICK: i64 = 2_000_000_000;
const FINE_TICK: i64 = 20_000_000;

/// What changes whenever a file does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp([i64; 4]);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        // A folder's times follow what is in it, which is compared by itself.
        if metadata.is_dir() {
            return Stamp([metadata.mode().into(), 0, 0, 0]);
        }
        let changed = nanoseconds(metadata.ctime(), metadata.ctime_nsec());
        let modified = nanoseconds(metadata.mtime(), metadata.mtime_nsec());
        Stamp([
            metadata.mode().into(),
            metadata.len() as i64,
            modified,
            changed,
        ])
    }

    /// None if the file changed so lately that another change could still get the same times.
    fn once_settled(metadata: &Metadata) -> Option<Stamp> {
        let has_whole_seconds = metadata.ctime_nsec() == 0;
        let tick = if has_whole_seconds {
            COARSE_TICK
        } else {
            FINE_TICK
        };
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos() as i64;
        let age = now.wrapping_sub(nanoseconds(metadata.ctime(), metadata.ctime_nsec()));
        (metadata.is_dir() || age.abs() > tick).then(|| Stamp::of(metadata))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownPath {
    /// It stays so even if the ignore rules change, or a command that deletes them would seem to create files.
    LeftOut,
    /// Without a stamp, the content is compared next time.
    Watched {
        stamp: Option<Stamp>,
        state: FileState,
    },
}

impl KnownPath {
    pub fn watching(path: &Path, metadata: &Metadata) -> Option<KnownPath> {
        Some(KnownPath::Watched {
            stamp: Stamp::once_settled(metadata),
            state: FileState::describe(path, metadata)?,
        })
    }

    pub fn state(&self) -> Option<&FileState> {
        match self {
            KnownPath::Watched { state, .. } => Some(state),
            KnownPath::LeftOut => None,
        }
    }

    pub fn is_current(&self, metadata: &Metadata) -> bool {
        matches!(self, KnownPath::Watched { stamp, .. } if *stamp == Some(Stamp::of(metadata)))
    }
}

/// For each folder, by its path from the root, the names in it.
pub type Folders = HashMap<PathBuf, HashMap<OsString, KnownPath>>;

/// A path that is new, is gone, or has another stamp.
pub struct Sighting {
    pub path: PathBuf,
    pub now: Option<KnownPath>,
}

pub struct Scan<'a> {
    pub root: &'a Path,
    pub known: &'a Folders,
    pub exceptions: &'a Exceptions,
    /// The full paths of the folders in which git tracks some file.
    pub tracked: &'a HashSet<PathBuf>,
}

impl Scan<'_> {
    /// A folder that cannot be read counts as unchanged.
    pub fn folder(&self, folder: &Path, rules: &IgnoreRules) -> Vec<Sighting> {
        let Ok(entries) = std::fs::read_dir(self.root.join(folder)) else {
            return Vec::new();
        };
        let known = self.known.get(folder);
        let mut sightings = Vec::new();
        let mut subfolders = Vec::new();
        let mut names_met = Vec::new();
        for entry in entries.flatten() {
            let name = entry.file_name();
            let before = known.and_then(|known| known.get_key_value(&name));
            names_met.extend(before.map(|(name, _)| name));
            let before = before.map(|(_, before)| before);
            if matches!(before, Some(KnownPath::LeftOut)) {
                continue;
            }
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            if before.is_none()
                && rules.leaves_out(
                    &entry.path(),
                    metadata.is_dir(),
                    self.exceptions,
                    self.tracked,
                )
            {
                sightings.push(Sighting {
                    path: folder.join(name),
                    now: Some(KnownPath::LeftOut),
                });
                continue;
            }
            if metadata.is_dir() {
                subfolders.push(folder.join(&name));
            }
            if !before.is_some_and(|before| before.is_current(&metadata)) {
                sightings.push(Sighting {
                    path: folder.join(name),
                    now: KnownPath::watching(&entry.path(), &metadata),
                });
            }
        }
        if let Some(known) = known.filter(|known| known.len() > names_met.len()) {
            let met: HashSet<_> = names_met.into_iter().collect();
            let gone = known.keys().filter(|name| !met.contains(name));
            sightings.extend(gone.map(|name| Sighting {
                path: folder.join(name),
                now: None,
            }));
        }
        let scan_inside =
            |subfolder: &PathBuf| self.folder(subfolder, &rules.inside(self.root.join(subfolder)));
        sightings.par_extend(subfolders.par_iter().flat_map_iter(scan_inside));
        sightings
    }
}
