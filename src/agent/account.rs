//! Keeps the account of the project's files while a run goes on: watches each change, and guards `--protect`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::Result;

use super::progress::Progress;
use super::recorder::{Recorder, Surroundings};
use crate::base::disk;
use crate::base::protected::Protected;
use crate::base::text::listed;
use crate::base::workspace::Workspace;
use crate::state::account::file_state::{self, FileChange, ProjectPath};
use crate::state::account::log::{self, NetChange};
use crate::state::account::patch::patch;
use crate::state::account::restore::{self, Restoration};
use crate::state::account::snapshot::{COPY_BYTES, COPY_FILES, Snapshot};
use crate::state::account::{self, Cause, Exceptions, Watch, WatchedFile};
use crate::state::event::Event;
use crate::state::journal;
use crate::state::store::Handle;

pub struct Account {
    workspace: Workspace,
    snapshot_file: PathBuf,
    /// The first look at the tree, which goes on while the model thinks.
    survey: Option<JoinHandle<Snapshot>>,
    snapshot: Option<Snapshot>,
    exceptions: Exceptions,
    /// Nothing can have changed since the last look: a command has just ended, and the model has not been asked.
    is_current: bool,
}

/// What was done to protected files.
#[derive(Default)]
pub struct Breaches {
    pub put_back: Vec<FileChange>,
    /// These could not be put back.
    pub left: Vec<FileChange>,
}

impl Breaches {
    pub fn all(&self) -> impl Iterator<Item = &FileChange> {
        self.put_back.iter().chain(&self.left)
    }

    /// For the model. Empty if there were none.
    pub fn note(&self) -> String {
        let mut notes = Vec::new();
        for (changes, fate) in [
            (&self.put_back, "and so put back"),
            (&self.left, "and must be restored"),
        ] {
            if !changes.is_empty() {
                notes.push(format!(
                    "[protected by the user, {fate}: {}]",
                    listed(&log::names(changes), 10)
                ));
            }
        }
        notes.join("\n")
    }
}

impl Account {
    /// `own` are caveman's own files and folders, which are never the run's changes.
    pub fn new(
        workspace: Workspace,
        protected: Protected,
        snapshot_file: PathBuf,
        own: Vec<PathBuf>,
    ) -> Account {
        let exceptions = Exceptions { own, protected };
        Account {
            workspace,
            snapshot_file,
            survey: None,
            snapshot: None,
            exceptions,
            is_current: false,
        }
    }

    pub fn begin_survey(&mut self) {
        let (workspace, exceptions) = (self.workspace.clone(), self.exceptions.clone());
        self.survey = Some(std::thread::spawn(|| {
            Snapshot::survey(workspace, exceptions)
        }));
    }

    /// From here on, what changes may be the user's doing.
    pub fn look_away(&mut self) {
        self.is_current = false;
    }

    /// Whatever changes from now until `collect` is the run's.
    pub fn watch_tree(&mut self, recorder: &mut Recorder) {
        let mut snapshot = self
            .snapshot
            .take()
            .unwrap_or_else(|| self.first_snapshot(recorder));
        for path in &recorder.run.changes.written_by_tools {
            snapshot.watch_always(&path.0);
        }
        if !self.is_current {
            snapshot.catch_up(&recorder.world.store);
        }
        if let Err(error) = snapshot.write(&self.snapshot_file) {
            // Half of it would make the rest of the project look like the command's work.
            let _ = std::fs::remove_file(&self.snapshot_file);
            let warning = format!(
                "cannot write to the state directory ({error}); after a kill, changes may go unlisted"
            );
            recorder.warn_once("snapshot", &warning);
        }
        self.snapshot = Some(snapshot);
        recorder.record(Event::Watch(Watch::Tree));
    }

    /// Records what has changed under an open watch of the tree, and puts protected files back.
    pub fn collect(&mut self, recorder: &mut Recorder) -> Breaches {
        if !self.record_changes(recorder) {
            return Breaches::default();
        }
        self.put_back(recorder)
    }

    /// Says whether the tree was being watched.
    fn record_changes(&mut self, recorder: &mut Recorder) -> bool {
        let (Some(snapshot), Some(Watch::Tree)) =
            (&mut self.snapshot, &recorder.run.changes.open_watch)
        else {
            return false;
        };
        let changes = snapshot.changes(&recorder.world.store);
        self.is_current = true;
        recorder.record(Event::Changed(changes));
        true
    }

    /// Takes back what has been done to protected files under the present guards.
    pub fn put_back(&mut self, recorder: &mut Recorder) -> Breaches {
        let found = self.breaches(recorder);
        if found.is_empty() {
            return Breaches::default();
        }
        let restored = self
            .plan_restoring(recorder, Cause::Protect, &found)
            .and_then(|restoration| self.restore(recorder, Cause::Protect, &restoration.steps));
        let left = self.breaches(recorder);
        let mut breaches = Breaches::default();
        for NetChange { change, .. } in found.into_iter().filter(|net| net.change.is_of_a_file()) {
            if left.iter().any(|net| net.change.path == change.path) {
                breaches.left.push(change);
            } else {
                breaches.put_back.push(change);
            }
        }
        if !breaches.left.is_empty() {
            let names = listed(&log::names(&breaches.left), 10);
            let cause = restored
                .err()
                .map_or("there is no way back".into(), |error| format!("{error:#}"));
            recorder.warn_once(
                "protect",
                &format!("protected, but not put back: {names}; {cause}"),
            );
        }
        breaches
    }

    /// Has `write` change one file, which is done only if the journal and the store have the way back.
    pub fn change_file<T>(
        &mut self,
        recorder: &mut Recorder,
        path: &Path,
        write: impl FnOnce() -> Result<T, String>,
    ) -> Result<T, String> {
        let root = self.workspace.root.clone();
        let new_folders = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !root.join(folder).exists());
        let mut files = Vec::new();
        for path in [path].into_iter().chain(new_folders) {
            let path = ProjectPath(path.into());
            files.push(WatchedFile {
                before: file_state::read(&root, &path, &recorder.world.store),
                path,
            });
        }
        if files[0]
            .before
            .as_ref()
            .is_some_and(|before| before.unsaved_bytes().is_some())
        {
            return Err(format!(
                "cannot change {}: no copy can be kept for undo; check the space in --state-dir",
                path.display()
            ));
        }
        self.under_watch(recorder, Cause::Tool, files, write)
            .map_err(|error| format!("cannot change {}: {error}", path.display()))?
    }

    pub fn plan_restoring(
        &self,
        recorder: &Recorder,
        cause: Cause,
        changes: &[NetChange],
    ) -> Result<Restoration> {
        let root = &self.workspace.root;
        let mut restoration = restore::plan(changes, cause, root, &recorder.world.store)?;
        restoration.keep_what_was_moved_in(root, journal::before_its_files(&self.snapshot_file));
        Ok(restoration)
    }

    /// Stores changes as a patch, for the user to fetch once they have been taken back. None if it would be empty.
    pub fn keep_patch(
        &self,
        recorder: &Recorder,
        changes: &[FileChange],
    ) -> Result<Option<Handle>> {
        let Surroundings { store, secrets, .. } = &recorder.world;
        let bytes = patch(changes, &self.workspace.path_in_repository(), store)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        Ok(Some(store.put_bytes(&secrets.mask_bytes(&bytes))?))
    }

    pub fn restore(
        &mut self,
        recorder: &mut Recorder,
        cause: Cause,
        steps: &[FileChange],
    ) -> Result<()> {
        let root = self.workspace.root.clone();
        let store = recorder.world.store.clone();
        let run = recorder.run.start.run.clone();
        let files = steps.iter().map(WatchedFile::before).collect();
        self.under_watch(recorder, cause, files, || {
            restore::carry_out(steps, &root, &store, &run)
        })?
    }

    /// Finishes the account that a killed process left open. All that differs from before is taken as the run's.
    /// It changes nothing in the project, since some of that may be the user's.
    pub fn settle(&mut self, recorder: &mut Recorder) {
        let root = &self.workspace.root;
        match recorder.run.changes.open_watch.clone() {
            None => {}
            Some(Watch::Files { files, .. }) => {
                for file in &files {
                    let _ = std::fs::remove_file(disk::draft_of(
                        &root.join(&file.path.0),
                        &recorder.run.start.run,
                    ));
                }
                recorder.record(Event::Changed(account::differences(
                    &files,
                    root,
                    &recorder.world.store,
                )));
            }
            Some(Watch::Tree) => match Snapshot::read(
                &self.snapshot_file,
                self.workspace.clone(),
                self.exceptions.clone(),
            ) {
                Ok(snapshot) => {
                    self.snapshot = Some(snapshot);
                    self.record_changes(recorder);
                    self.snapshot = None;
                    self.look_away();
                }
                Err(error) => {
                    recorder.show(Progress::Warning(&format!(
                        "what the last command changed cannot be told: {error}"
                    )));
                    recorder.record(Event::Changed(Vec::new()));
                }
            },
        }
    }

    /// The snapshot's file serves only a run that is killed.
    pub fn close(&self) {
        let _ = std::fs::remove_file(&self.snapshot_file);
    }

    fn under_watch<T>(
        &mut self,
        recorder: &mut Recorder,
        cause: Cause,
        files: Vec<WatchedFile>,
        work: impl FnOnce() -> T,
    ) -> std::io::Result<T> {
        recorder.try_record(Event::Watch(Watch::Files {
            cause,
            files: files.clone(),
        }))?;
        self.look_away();
        let result = work();
        recorder.record(Event::Changed(account::differences(
            &files,
            &self.workspace.root,
            &recorder.world.store,
        )));
        Ok(result)
    }

    fn first_snapshot(&mut self, recorder: &mut Recorder) -> Snapshot {
        let surveyed = self.survey.take().and_then(|survey| survey.join().ok());
        let mut snapshot = surveyed
            .unwrap_or_else(|| Snapshot::survey(self.workspace.clone(), self.exceptions.clone()));
        let unsaved = snapshot.copy_the_rest(&recorder.world.store);
        if !unsaved.is_empty() {
            let names: Vec<_> = unsaved
                .iter()
                .rev()
                .map(|path| path.display().to_string())
                .collect();
            recorder.show(Progress::Warning(&format!(
                "what commands do to {} will be listed, but cannot be undone: of files that git does not hold, \
                 caveman copies at most {COPY_FILES} or {} MiB, and none over {} MiB",
                listed(&names, 3),
                COPY_BYTES >> 20,
                disk::MAX_BYTES >> 20,
            )));
        }
        snapshot
    }

    /// The net changes to protected paths, and to the folders that those must lie in.
    fn breaches(&self, recorder: &Recorder) -> Vec<NetChange> {
        let protected = &self.exceptions.protected;
        if protected.is_empty() {
            return Vec::new();
        }
        let mut changes = recorder.run.changes.net_under_guards();
        let mut needed = HashSet::new();
        for NetChange { change, .. } in &changes {
            if !protected.covers(&change.path.0, !change.is_of_a_file()) {
                continue;
            }
            needed.insert(change.path.0.clone());
            if change.before.is_some() {
                needed.extend(change.path.0.ancestors().map(PathBuf::from));
            }
        }
        changes.retain(|net| needed.contains(&net.change.path.0));
        changes
    }
}
