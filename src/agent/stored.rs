//! A run that is over, opened again to finish its account or to take its changes back. No model is called.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::account::Account;
use super::progress::Progress;
use super::recorder::{Recorder, Surroundings};
use crate::base::protected::Protected;
use crate::base::text::listed;
use crate::base::workspace::Workspace;
use crate::state::account::restore::Restoration;
use crate::state::account::{Cause, log};
use crate::state::event::Event;
use crate::state::journal::Journal;

pub struct StoredRun {
    pub recorder: Recorder,
    account: Account,
}

impl StoredRun {
    /// Fails if the run is still going, or is another project's.
    pub fn open(
        journal: &Path,
        state_dir: &Path,
        workspace: &Workspace,
        world: Surroundings,
    ) -> Result<StoredRun> {
        let (journal, events) = Journal::reopen(journal, &workspace.root)?;
        let snapshot_file = journal.snapshot_file();
        let mut recorder = Recorder::new(events, Some(journal), world);
        let globs = recorder
            .run
            .guards
            .get("protect")
            .cloned()
            .unwrap_or_default();
        let protected = Protected::new(&workspace.root, &globs)?;
        let mut account = Account::new(
            workspace.clone(),
            protected,
            snapshot_file,
            own_paths(state_dir),
        );
        account.settle(&mut recorder);
        account.close();
        Ok(StoredRun { recorder, account })
    }

    /// Before a killed run goes on: puts back the protected files that its last command may have changed.
    pub fn enforce_guards(&mut self) -> Result<()> {
        let breaches = self.account.put_back(&mut self.recorder);
        if let Some(patch) = self
            .account
            .keep_patch(&self.recorder, &breaches.put_back)?
        {
            self.recorder.show(Progress::Warning(&format!(
                "protected files were changed since the run's last command began, and are put back: {}. \
                 If the change was yours: caveman retrieve {} | git apply",
                listed(&log::names(&breaches.put_back), 10),
                patch.name()
            )));
        }
        Ok(())
    }

    /// Restores every file or none.
    pub fn undo(&mut self) -> Result<Restoration> {
        let changes = self.recorder.run.changes.net();
        let restoration = self
            .account
            .plan_restoring(&self.recorder, Cause::Undo, &changes)
            .context("nothing was undone")?;
        self.carry_out(restoration, Cause::Undo, Event::Undo)
    }

    pub fn redo(&mut self) -> Result<Restoration> {
        let changes = self.recorder.run.changes.net_of_undo();
        let restoration = self
            .account
            .plan_restoring(&self.recorder, Cause::Redo, &changes)
            .context("nothing was redone")?;
        self.carry_out(restoration, Cause::Redo, Event::Redo)
    }

    fn carry_out(
        &mut self,
        restoration: Restoration,
        cause: Cause,
        done: Event,
    ) -> Result<Restoration> {
        if !restoration.steps.is_empty() {
            self.account
                .restore(&mut self.recorder, cause, &restoration.steps)
                .context("fix this and run it again")?;
            self.recorder.try_record(done)?;
        }
        Ok(restoration)
    }
}

/// The state directory, and the files that caveman's own output goes to. Any of them may lie in the project.
pub fn own_paths(state_dir: &Path) -> Vec<PathBuf> {
    let outputs = ["/dev/stdout", "/dev/stderr"]
        .into_iter()
        .filter_map(|stream| Path::new(stream).canonicalize().ok());
    outputs.chain([state_dir.into()]).collect()
}
