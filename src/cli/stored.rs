//! The commands that work on what a run left behind: `undo` and `retrieve`.

use anyhow::{Context, Result};

use super::progress::{Progress, print};
use super::setup;
use crate::agent::caller::Watcher;
use crate::config::settings;
use crate::config::sources::Sources;
use crate::context::history::History;
use crate::state::changes;
use crate::state::event::Event;
use crate::state::journal;
use crate::state::journal::Journal;
use crate::state::store;
use crate::state::store::Store;

pub fn undo(sources: &Sources, progress: &Progress, run: Option<&str>) -> Result<u8> {
    let (state_dir, workspace) = (settings::state_dir(sources)?.0, settings::workspace()?);
    let (mut journal, events) = Journal::reopen(&journal::find(&state_dir, &workspace.root, run)?)?;
    let mut history = History::of(events);
    setup::require_project(&history, &workspace.root)?;
    changes::sweep(&history);
    if let Some(result) = changes::settle(&history) {
        journal.append(&result)?;
        history.apply(result);
    }
    if history.files_changed().is_empty() {
        progress.note(&format!(
            "run {} has no file changes to undo",
            history.start.run
        ));
        return Ok(0);
    }
    match changes::undo(&history, &workspace, &Store::new(&state_dir)) {
        Ok(files) => {
            journal.append(&Event::Undo)?;
            progress.note(&format!(
                "undid run {}: {}",
                history.start.run,
                files.join(", ")
            ));
            Ok(0)
        }
        Err(error) => {
            progress.note(&format!("error: {error:#}"));
            Ok(1)
        }
    }
}

pub fn retrieve(sources: &Sources, handle: &str) -> Result<u8> {
    let name = store::name_in(handle)
        .context("a handle is ccr_ and 32 hex digits, bare or as <<ccr:ccr_…>>")?;
    let state_dir = settings::state_dir(sources)?.0;
    let missing = || {
        format!(
            "{name} is not in {}; check the handle and --state-dir",
            state_dir.display()
        )
    };
    print(std::fs::read(
        Store::new(&state_dir).path_of(name).with_context(missing)?,
    )?)?;
    Ok(0)
}
