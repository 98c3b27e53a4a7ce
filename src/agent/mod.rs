//! Owns a run, from its first event to its ending. A run is one or more attempts (`ladder.rs`), and an attempt is
//! the turn loop (`attempt.rs`).

mod account;
mod attempt;
mod breaker;
pub mod budget;
pub mod caller;
pub mod conversation;
mod editor;
mod ladder;
pub mod models;
mod opening;
pub mod progress;
pub mod recorder;
pub mod replies;
mod retry;
pub mod stored;
mod turn_limit;
mod workbench;

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::protected::Protected;
use crate::shell::{Shell, ShellSettings};
use crate::state::ending::{Ending, Status};
use crate::state::event::{Event, Guards};
use crate::state::memory;
use crate::state::record::{RunRecord, Tally};
use crate::tools::Reach;
use crate::tools::files::Files;
use budget::Budget;
use models::{AttemptSettings, LiveModels};
pub use opening::Job;
use progress::Progress;
use recorder::{Recorder, Surroundings};
use workbench::Workbench;

const UNCHECKED_LADDER: &str = "without --verify, a wrong answer will not be noticed, and --escalate acts only when an attempt gives up";

pub struct RunSettings {
    pub state_dir: PathBuf,
    pub shell: ShellSettings,
    /// The main model first, and then each of `--escalate`.
    pub attempts: Vec<AttemptSettings>,
    pub budget: Budget,
    pub verify: Option<String>,
    pub protected: Protected,
    /// What a bare `resume` takes up again.
    pub guards: Guards,
    /// From `-f`.
    pub attached: Vec<String>,
    /// A file to add to the system prompt.
    pub instructions: Option<String>,
    pub remembers: bool,
}

pub struct Conclusion {
    pub ending: Ending,
    pub run: RunRecord,
    /// This process's part of the run.
    pub sitting: Tally,
}

/// An error is a fault of the settings or of the stored run, and is found before any model is called.
pub fn run(settings: &RunSettings, job: Job, world: Surroundings) -> Result<Conclusion> {
    let workspace = &settings.shell.workspace;
    let (shell, mut warnings) = Shell::new(
        &settings.shell,
        &settings.state_dir,
        world.secrets.clone(),
        world.halt.clone(),
    )?;
    let mut models = Vec::new();
    for attempt in &settings.attempts {
        models.push(LiveModels::new(
            attempt,
            &workspace.root.to_string_lossy(),
            &world.halt,
        )?);
    }
    if models.len() > 1 && settings.verify.is_none() {
        warnings.push(UNCHECKED_LADDER.into());
    }
    let scratch = shell.scratch_folders();
    let (mut recorder, account) = opening::open(settings, job, &scratch[0], world.clone())?;
    for warning in &warnings {
        recorder.show(Progress::Warning(warning));
    }
    let reach = Reach {
        workspace: workspace.clone(),
        scratch,
        read_only: settings.shell.read_only,
        protected: settings.protected.clone(),
    };
    let mut files = Files::new(
        reach,
        world.store.clone(),
        world.secrets.clone(),
        &recorder.run.start.run,
    );
    for path in &settings.attached {
        files.note_shown(path.as_ref());
    }
    let mut workbench = Workbench {
        files,
        shell,
        account,
    };
    if recorder.run.is_escalating {
        ladder::finish_giving_up(&mut recorder, &mut workbench)
            .context("the failed attempt cannot be taken back")?;
    }
    workbench.account.begin_survey();

    let mut ending = ladder::climb(settings, &mut models, &mut recorder, &mut workbench);
    ending.mask(&world.secrets);
    recorder.record(Event::End(ending.clone()));
    workbench.account.close();
    if settings.remembers && ending.status == Status::Done {
        remember(settings, &recorder, &ending.answer);
    }
    Ok(Conclusion {
        ending,
        run: recorder.run,
        sitting: recorder.sitting,
    })
}

fn remember(settings: &RunSettings, recorder: &Recorder, answer: &str) {
    let project = &settings.shell.workspace.root;
    let files = recorder.run.changes.files_changed();
    if let Err(error) = memory::save(
        &settings.state_dir,
        project,
        &recorder.run.start,
        answer,
        &files,
    ) {
        recorder.show(Progress::Warning(&format!(
            "this task could not be remembered: {error}"
        )));
    }
}

#[cfg(test)]
mod tests;
