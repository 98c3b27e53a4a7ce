//! Owns a run, from its first event to its ending. `attempt.rs` has the turn loop.

mod attempt;
mod breaker;
pub mod budget;
pub mod caller;
pub mod conversation;
mod editor;
pub mod models;
mod opening;
pub mod progress;
pub mod recorder;
pub mod replies;
mod retry;
mod turn_limit;
mod workbench;

use std::path::PathBuf;

use anyhow::Result;

use crate::cache::ledger::LedgerEntry;
use crate::context::history::History;
use crate::shell::{Shell, ShellSettings};
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;
use crate::state::memory;
use crate::tools::Reach;
use crate::tools::files::Files;
use attempt::Attempt;
use budget::Budget;
use caller::Caller;
use conversation::Conversation;
use models::{AttemptSettings, LiveModels};
pub use opening::Job;
use progress::Progress;
use recorder::Surroundings;
use workbench::Workbench;

pub struct RunSettings {
    pub state_dir: PathBuf,
    pub shell: ShellSettings,
    pub attempt: AttemptSettings,
    pub budget: Budget,
    pub verify: Option<String>,
    /// From `-f`.
    pub attached: Vec<String>,
    /// A file to add to the system prompt.
    pub instructions: Option<String>,
    pub remembers: bool,
}

/// How a run ended, and what this process spent on it.
pub struct Conclusion {
    pub ending: Ending,
    pub history: History,
    pub turns: u64,
    pub spent: Vec<LedgerEntry>,
}

/// An error is a fault of the settings, and is found before any model is called.
pub fn run(settings: &RunSettings, job: Job, world: Surroundings) -> Result<Conclusion> {
    let workspace = &settings.shell.workspace;
    let (shell, warnings) = Shell::new(
        &settings.shell,
        &settings.state_dir,
        world.secrets.clone(),
        world.halt.clone(),
    )?;
    let mut models = LiveModels::new(
        &settings.attempt,
        &workspace.root.to_string_lossy(),
        &world.halt,
    )?;
    let mut recorder = opening::open(settings, job, world.clone())?;
    let run = recorder.history.start.run.clone();
    for warning in &warnings {
        recorder.show(Progress::Warning(warning));
    }
    let endpoint = &settings.attempt.main.endpoint;
    recorder.show(Progress::Started {
        run: &run,
        model: &endpoint.model,
        provider: endpoint.provider.name,
    });
    let reach = Reach {
        workspace: workspace.clone(),
        scratch: shell.scratch_folders(),
        read_only: settings.shell.read_only,
    };
    let mut files = Files::new(reach, world.store.clone(), world.secrets.clone(), &run);
    settings
        .attached
        .iter()
        .for_each(|path| files.note_shown(path.as_ref()));
    let mut tools = Workbench { files, shell };

    let earlier_turns = recorder.history.turns;
    let caller = Caller {
        models: &mut models,
        budget: settings.budget,
    };
    let conversation = Conversation::new(&mut recorder, caller, settings.attempt.context.clone());
    let mut ending = Attempt::new(conversation, &mut tools, settings.verify.as_deref()).run();
    ending.mask(&world.secrets);
    recorder.record(Event::End(ending.clone()));
    if settings.remembers && ending.status == Status::Done {
        let history = &recorder.history;
        let files: Vec<_> = history
            .files_changed()
            .into_iter()
            .map(String::from)
            .collect();
        if let Err(error) = memory::save(
            &settings.state_dir,
            &workspace.root,
            &history.start,
            &ending.answer,
            &files,
        ) {
            recorder.show(Progress::Warning(&format!(
                "this task could not be remembered: {error}"
            )));
        }
    }
    Ok(Conclusion {
        ending,
        turns: recorder.history.turns - earlier_turns,
        history: recorder.history,
        spent: recorder.spent,
    })
}

#[cfg(test)]
mod tests;
