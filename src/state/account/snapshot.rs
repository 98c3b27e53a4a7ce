//! How the whole tree stands, with a way back to each file's content, so that a command's changes can be found and
//! undone. Its file lets another process finish the account after a kill.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file_state::{self, Content, FileChange, FileState, ProjectPath};
use super::git;
use super::ignores::{Exceptions, IgnoreRules};
use super::scan::{Folders, KnownPath, Scan, Sighting};
use crate::base::disk;
use crate::base::workspace::Workspace;
use crate::state::store::Store;

/// The most that is copied at one time, smallest files first.
pub const COPY_BYTES: u64 = 256 << 20;
pub const COPY_FILES: usize = 20_000;

pub struct Snapshot {
    workspace: Workspace,
    exceptions: Exceptions,
    folders: Folders,
    /// Paths that are watched wherever they lie, ignored or not.
    always: BTreeSet<PathBuf>,
    /// The full paths of the folders in which git tracks some file.
    tracked: HashSet<PathBuf>,
    /// What its file does not have yet. None until that has been written whole.
    unwritten: Option<Vec<PathBuf>>,
}

/// A line of the snapshot's file. A later one for the same path replaces an earlier one.
#[derive(Serialize, Deserialize)]
struct StoredEntry {
    path: ProjectPath,
    known: Option<KnownPath>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    always: bool,
}

impl Snapshot {
    fn empty(workspace: Workspace, exceptions: Exceptions) -> Snapshot {
        Snapshot {
            workspace,
            exceptions,
            folders: Folders::new(),
            always: BTreeSet::new(),
            tracked: HashSet::new(),
            unwritten: None,
        }
    }

    /// Looks at the whole tree, and stores nothing.
    pub fn survey(workspace: Workspace, exceptions: Exceptions) -> Snapshot {
        let root = workspace.root.clone();
        let mut in_git = Default::default();
        if workspace.repository_root().is_some() {
            in_git = git::tracked_files(&root);
        }
        let mut snapshot = Snapshot::empty(workspace, exceptions);
        let parents: HashSet<_> = in_git
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        snapshot.tracked = parents
            .into_iter()
            .map(|folder| root.join(folder))
            .collect();
        for Sighting { path, now } in snapshot.scan() {
            snapshot.set(&path, now);
        }
        for (path, tracked) in in_git {
            let full = root.join(&path);
            // What git tracks is not ignored, whatever the rules say.
            if snapshot.state(&path).is_none()
                && let Some(metadata) = file_state::metadata(&root, &path)
            {
                snapshot.set(&path, KnownPath::watching(&full, &metadata));
                snapshot.always.insert(path.clone());
            }
            if let Some(state) = snapshot.state_mut(&path)
                && let Some(blob) = state
                    .content()
                    .and_then(|seen| tracked.content_of(&full, seen))
            {
                state.set_content(blob);
            }
        }
        snapshot
    }

    /// Copies what git does not hold, and gives the files that are left with no copy.
    pub fn copy_the_rest(&mut self, store: &Store) -> Vec<PathBuf> {
        let mut unsaved = Vec::new();
        for (folder, names) in &mut self.folders {
            for (name, known) in names {
                if let KnownPath::Watched { state, .. } = known
                    && state.unsaved_bytes().is_some()
                {
                    unsaved.push((folder.join(name), state));
                }
            }
        }
        copy(&self.workspace.root, &mut unsaved, store);
        unsaved.retain(|(_, state)| state.unsaved_bytes().is_some());
        unsaved.into_iter().map(|(path, _)| path).collect()
    }

    pub fn watch_always(&mut self, path: &Path) {
        if self.always.insert(path.into()) {
            self.mark_unwritten(path);
        }
    }

    /// Takes in what has changed since the last look, as someone else's doing.
    pub fn catch_up(&mut self, store: &Store) {
        self.refresh(store);
    }

    /// What has changed since the last look, with a backup of each side where there can be one.
    pub fn changes(&mut self, store: &Store) -> Vec<FileChange> {
        let mut changes = self.refresh(store);
        let states = || {
            changes
                .iter()
                .flat_map(|change| change.before.iter().chain(&change.after))
        };
        let blobs: Vec<_> = states().filter_map(blob_of).cloned().collect();
        if blobs.is_empty() {
            return changes;
        }
        let digests = git::back_up(&self.workspace.root, &blobs, store);
        for state in changes
            .iter_mut()
            .flat_map(|change| change.before.iter_mut().chain(&mut change.after))
        {
            if let Some(blob) = blob_of(state) {
                let lost = Content::Unsaved {
                    bytes: 0,
                    modified: 0,
                };
                state.set_content(digests.get(blob).cloned().map_or(lost, Content::Saved));
            }
        }
        changes
    }

    fn refresh(&mut self, store: &Store) -> Vec<FileChange> {
        let root = self.workspace.root.clone();
        let mut seen = self.look();
        let mut unsaved = Vec::new();
        for (path, now) in &mut seen {
            let Some(KnownPath::Watched { state, .. }) = now else {
                continue;
            };
            match self.unchanged_content(path, state) {
                Some(content) => state.set_content(content),
                None if state.unsaved_bytes().is_some() => unsaved.push((path.clone(), state)),
                None => {}
            }
        }
        copy(&root, &mut unsaved, store);
        let mut changes = Vec::new();
        for (path, now) in seen {
            let before = self.state(&path).cloned();
            let after = now.as_ref().and_then(KnownPath::state).cloned();
            self.set(&path, now);
            if before != after {
                changes.push(FileChange {
                    path: ProjectPath(path),
                    before,
                    after,
                });
            }
        }
        changes
    }

    fn scan(&self) -> Vec<Sighting> {
        let scan = Scan {
            root: &self.workspace.root,
            known: &self.folders,
            exceptions: &self.exceptions,
            tracked: &self.tracked,
        };
        scan.folder(Path::new(""), &IgnoreRules::of_root(&self.workspace))
    }

    /// Every path that may have changed, with what stands there now.
    fn look(&self) -> BTreeMap<PathBuf, Option<KnownPath>> {
        let root = &self.workspace.root;
        let mut seen = BTreeMap::new();
        for Sighting { path, now } in self.scan() {
            if !now
                .as_ref()
                .and_then(KnownPath::state)
                .is_some_and(FileState::is_folder)
            {
                self.mark_contents_gone(&path, &mut seen);
            }
            seen.insert(path, now);
        }
        for path in &self.always {
            let Some(metadata) = file_state::metadata(root, path) else {
                seen.insert(path.clone(), None);
                continue;
            };
            if !self
                .get(path)
                .is_some_and(|known| known.is_current(&metadata))
            {
                seen.insert(
                    path.clone(),
                    KnownPath::watching(&root.join(path), &metadata),
                );
            }
        }
        seen
    }

    fn mark_contents_gone(&self, folder: &Path, seen: &mut BTreeMap<PathBuf, Option<KnownPath>>) {
        if !self.state(folder).is_some_and(FileState::is_folder) {
            return;
        }
        for name in self
            .folders
            .get(folder)
            .into_iter()
            .flat_map(|names| names.keys())
        {
            let path = folder.join(name);
            self.mark_contents_gone(&path, seen);
            seen.insert(path, None);
        }
    }

    /// The known content, if a file has only been touched. One that is in the store is found equal by its digest.
    fn unchanged_content(&self, path: &Path, now: &FileState) -> Option<Content> {
        let known = self.state(path)?.content()?;
        let is_unchanged = match known {
            Content::InGit(blob) => {
                now.content().is_some() && git::holds(blob, &self.workspace.root.join(path))
            }
            _ => now.content() == Some(known),
        };
        is_unchanged.then(|| known.clone())
    }

    fn get(&self, path: &Path) -> Option<&KnownPath> {
        self.folders.get(path.parent()?)?.get(path.file_name()?)
    }

    fn state(&self, path: &Path) -> Option<&FileState> {
        self.get(path)?.state()
    }

    fn state_mut(&mut self, path: &Path) -> Option<&mut FileState> {
        match self
            .folders
            .get_mut(path.parent()?)?
            .get_mut(path.file_name()?)?
        {
            KnownPath::Watched { state, .. } => Some(state),
            KnownPath::LeftOut => None,
        }
    }

    fn set(&mut self, path: &Path, known: Option<KnownPath>) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return;
        };
        let names = self.folders.entry(folder.into()).or_default();
        match known {
            Some(known) => names.insert(name.into(), known),
            None => names.remove(name),
        };
        self.mark_unwritten(path);
    }

    fn mark_unwritten(&mut self, path: &Path) {
        if let Some(unwritten) = &mut self.unwritten {
            unwritten.push(path.into());
        }
    }

    /// Brings its file up to date.
    pub fn write(&mut self, file: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.create(true).mode(0o600);
        let paths = match self.unwritten.take() {
            Some(paths) => {
                options.append(true);
                paths
            }
            None => {
                options.write(true).truncate(true);
                let listed = self
                    .folders
                    .iter()
                    .flat_map(|(folder, names)| names.keys().map(|name| folder.join(name)));
                listed.chain(self.always.iter().cloned()).collect()
            }
        };
        let mut out = BufWriter::new(options.open(file)?);
        for path in paths {
            let line = StoredEntry {
                known: self.get(&path).cloned(),
                always: self.always.contains(&path),
                path: ProjectPath(path),
            };
            serde_json::to_writer(&mut out, &line)?;
            out.write_all(b"\n")?;
        }
        out.flush()?;
        self.unwritten = Some(Vec::new());
        Ok(())
    }

    pub fn read(file: &Path, workspace: Workspace, exceptions: Exceptions) -> io::Result<Snapshot> {
        let mut snapshot = Snapshot::empty(workspace, exceptions);
        for line in BufReader::new(disk::open(file)?).lines() {
            let StoredEntry {
                path: ProjectPath(path),
                known,
                always,
            } = serde_json::from_str(&line?)?;
            snapshot.set(&path, known);
            if always {
                snapshot.always.insert(path);
            }
        }
        Ok(snapshot)
    }
}

fn blob_of(state: &FileState) -> Option<&String> {
    match state.content()? {
        Content::InGit(blob) => Some(blob),
        _ => None,
    }
}

fn copy(root: &Path, files: &mut [(PathBuf, &mut FileState)], store: &Store) {
    files.sort_by_key(|(_, state)| state.unsaved_bytes());
    let mut copied = 0;
    for (path, state) in files.iter_mut().take(COPY_FILES) {
        copied += state.unsaved_bytes().unwrap_or(0);
        if copied > COPY_BYTES {
            break;
        }
        state.save(&root.join(path), store);
    }
}
