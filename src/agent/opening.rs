//! Starts a run's journal, or takes an earlier one up again.

use std::path::Path;

use anyhow::{Context, Result};

use super::RunSettings;
use super::account::Account;
use super::recorder::{Recorder, Surroundings};
use super::stored::{StoredRun, own_paths};
use crate::context::layers::{self, Brief};
use crate::model::message::Message;
use crate::state::ending::Status;
use crate::state::event::Event;
use crate::state::journal::{self, Journal};
use crate::state::memory;

pub enum Job {
    Task(String),
    Resume {
        run: Option<String>,
        message: Option<String>,
    },
}

/// `scratch` is the commands' `$TMPDIR`.
pub fn open(
    settings: &RunSettings,
    job: Job,
    scratch: &Path,
    world: Surroundings,
) -> Result<(Recorder, Account)> {
    let workspace = &settings.shell.workspace;
    settle_killed_runs(settings, &world);
    let (journal, events) = match &job {
        Job::Task(request) => start(settings, request, &world)?,
        Job::Resume { run, .. } => {
            let path = journal::find(&settings.state_dir, &workspace.root, run.as_deref())?;
            StoredRun::open(&path, &settings.state_dir, workspace, world.clone())?
                .enforce_guards()?;
            Journal::reopen(&path, &workspace.root)?
        }
    };
    let mut own = own_paths(&settings.state_dir);
    own.push(scratch.into());
    let account = Account::new(
        workspace.clone(),
        settings.protected.clone(),
        journal.snapshot_file(),
        own,
    );
    let mut recorder = Recorder::new(events, Some(journal), world);
    if let Job::Resume { message, .. } = job {
        let words = message.unwrap_or_default()
            + &layers::attachments(&settings.attached, &recorder.world.secrets)?;
        resume(&mut recorder, words.trim());
    }
    recorder.record(Event::Guards(settings.guards.clone()));
    Ok((recorder, account))
}

/// Otherwise they would later claim what this run changes.
fn settle_killed_runs(settings: &RunSettings, world: &Surroundings) {
    let workspace = &settings.shell.workspace;
    for path in journal::killed(&settings.state_dir, &workspace.root) {
        // One that cannot be opened says why when it is asked for.
        let _ = StoredRun::open(&path, &settings.state_dir, workspace, world.clone());
    }
}

fn start(
    settings: &RunSettings,
    request: &str,
    world: &Surroundings,
) -> Result<(Journal, Vec<Event>)> {
    let workspace = &settings.shell.workspace;
    let mut remembered = String::new();
    if settings.remembers {
        remembered = memory::load(&settings.state_dir, &workspace.root);
    }
    let brief = Brief {
        request,
        attached: &settings.attached,
        instructions: settings.instructions.as_deref(),
        remembered: &remembered,
    };
    let run = journal::new_run_id();
    let mut start = Event::Start(layers::start(&run, &brief, workspace, &world.secrets)?);
    start.mask(&world.secrets);
    let journal = Journal::create(&settings.state_dir, &workspace.root, &run, &start)
        .context("the journal cannot be written; check --state-dir")?;
    Ok((journal, vec![start]))
}

fn resume(recorder: &mut Recorder, words: &str) {
    let ran_out_of_turns = recorder
        .run
        .ending
        .as_ref()
        .is_some_and(|ending| ending.status == Status::TurnLimit);
    let last = recorder.history.messages.last().map(|kept| &kept.message);
    // A request may not end with the model's own words.
    let ends_with_an_answer = matches!(last, Some(Message::Step(step)) if step.calls.is_empty());
    recorder.record(Event::Resume);
    if !words.is_empty() {
        recorder.record(Event::Instruction(words.into()));
    } else if ran_out_of_turns {
        recorder.record(Event::Notice(
            "You have more turns now. Go on with the task.".into(),
        ));
    } else if ends_with_an_answer {
        recorder.record(Event::Notice(
            "Go on with the task, or confirm that it is done.".into(),
        ));
    }
}
