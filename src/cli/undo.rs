//! `caveman undo`.

use anyhow::Result;

use super::console::Console;
use crate::config::Places;
use crate::config::sources::Sources;
use crate::context::history::History;
use crate::state::changes;
use crate::state::event::Event;
use crate::state::journal::{self, Journal};
use crate::state::store::Store;

pub fn undo(sources: &Sources, console: &Console, run: Option<&str>) -> Result<u8> {
    let Places {
        state_dir,
        workspace,
        ..
    } = Places::resolve(sources)?;
    let root = &workspace.root;
    let (mut journal, events) = Journal::reopen(&journal::find(&state_dir, root, run)?, root)?;
    let mut history = History::of(events);
    changes::sweep(&history, root);
    if let Some(result) = changes::settle(&history, root) {
        journal.append(&result)?;
        history.apply(&result);
    }
    if history.files_changed().is_empty() {
        console.note(&format!(
            "run {} has no file changes to undo",
            history.start.run
        ));
        return Ok(0);
    }
    match changes::undo(&history, &workspace, &Store::new(&state_dir)) {
        Ok(files) => {
            journal.append(&Event::Undo)?;
            console.note(&format!(
                "undid run {}: {}",
                history.start.run,
                files.join(", ")
            ));
            Ok(0)
        }
        Err(error) => {
            console.note(&format!("error: {error:#}"));
            Ok(1)
        }
    }
}
