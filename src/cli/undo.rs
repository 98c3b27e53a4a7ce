//! `caveman undo`, and `undo --redo`.

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::console::Console;
use super::run::surroundings;
use crate::agent::progress::{Progress, Watcher};
use crate::agent::stored::StoredRun;
use crate::base::halt::Halt;
use crate::base::text::listed;
use crate::config::Places;
use crate::config::sources::Sources;
use crate::state::account::log;
use crate::state::journal;

const NAMED_FILES: usize = 40;

struct OnlyWarnings(Console);

impl Watcher for OnlyWarnings {
    fn see(&self, progress: Progress) {
        if let Progress::Warning(warning) = progress {
            self.0.warn(warning);
        }
    }
}

pub fn open(places: &Places, journal: &Path, console: &Console) -> Result<StoredRun> {
    let world = surroundings(
        &places.state_dir,
        &Halt::default(),
        console,
        Rc::new(OnlyWarnings(console.clone())),
    );
    StoredRun::open(journal, &places.state_dir, &places.workspace, world)
}

pub fn undo(sources: &Sources, console: &Console, run: Option<&str>) -> Result<u8> {
    let places = Places::resolve(sources)?;
    let mut stored = open(
        &places,
        &journal::find(&places.state_dir, &places.workspace.root, run)?,
        console,
    )?;
    let is_redo = sources.has_flag("redo");
    let result = if is_redo {
        stored.redo()
    } else {
        stored.undo()
    };
    let restoration = match result {
        Ok(restoration) => restoration,
        Err(error) => {
            console.note(&format!(
                "error: {error:#}; `caveman show --diff` has the run's changes"
            ));
            return Ok(1);
        }
    };
    let run = &stored.recorder.run;
    let id = &run.start.run;
    let files = listed(&log::names(&restoration.steps), NAMED_FILES);
    console.note(&match (is_redo, restoration.steps.is_empty()) {
        (false, true) => format!("run {id} has no file changes to undo"),
        (false, false) => {
            format!("undid run {id}: {files}\nto take that back: caveman undo {id} --redo")
        }
        (true, true) => format!("run {id} has no undo to take back"),
        (true, false) => format!("redid run {id}: {files}"),
    });
    for warning in restoration.warnings() {
        console.warn(&warning);
    }
    if !is_redo && run.changes.has_run_commands {
        console.note(
            "not undone, if commands changed them: commits and other git state, and ignored files",
        );
    }
    Ok(0)
}
