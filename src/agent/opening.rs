//! Starts a run's journal, or takes an earlier one up again.

use anyhow::{Context, Result};

use super::RunSettings;
use super::recorder::{Recorder, Surroundings};
use crate::context::history::History;
use crate::context::layers::{self, Brief};
use crate::model::Endpoint;
use crate::model::message::Message;
use crate::state::event::Event;
use crate::state::journal::{self, Journal};
use crate::state::{changes, memory};

pub enum Job {
    Task(String),
    Resume {
        run: Option<String>,
        message: Option<String>,
    },
}

pub fn open(settings: &RunSettings, job: Job, world: Surroundings) -> Result<Recorder> {
    match job {
        Job::Task(request) => start(settings, &request, world),
        Job::Resume { run, message } => resume(settings, run.as_deref(), message, world),
    }
}

fn start(settings: &RunSettings, request: &str, world: Surroundings) -> Result<Recorder> {
    let workspace = &settings.shell.workspace;
    let remembered = if settings.remembers {
        memory::load(&settings.state_dir, &workspace.root)
    } else {
        String::new()
    };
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
    Ok(Recorder::new(vec![start], Some(journal), world))
}

fn resume(
    settings: &RunSettings,
    run: Option<&str>,
    message: Option<String>,
    world: Surroundings,
) -> Result<Recorder> {
    let root = &settings.shell.workspace.root;
    let (journal, events) = Journal::reopen(&journal::find(&settings.state_dir, root, run)?, root)?;
    let words =
        message.unwrap_or_default() + &layers::attachments(&settings.attached, &world.secrets)?;
    let mut recorder = Recorder::new(events, Some(journal), world);
    changes::sweep(&recorder.history, root);
    if let Some(result) = changes::settle(&recorder.history, root) {
        recorder.record(result);
    }
    recorder.record(Event::Resume);
    if has_foreign_reasoning(&recorder.history, &settings.attempt.main.endpoint) {
        recorder.record(Event::DropReasoning);
    }
    if !words.trim().is_empty() {
        recorder.record(Event::Instruction(words.trim().into()));
    } else if ends_with_an_answer(&recorder.history) {
        recorder.record(Event::Notice(
            "Go on with the task, or confirm that it is done.".into(),
        ));
    }
    Ok(recorder)
}

/// Reasoning goes back only to the model that made it.
fn has_foreign_reasoning(history: &History, endpoint: &Endpoint) -> bool {
    let mut reasoning = history.steps().filter_map(|(_, step)| step.opaque.as_ref());
    reasoning
        .any(|opaque| opaque.model != endpoint.model || opaque.provider != endpoint.provider.name)
}

/// A request may not end with the model's own words.
fn ends_with_an_answer(history: &History) -> bool {
    let last = history.messages.last().map(|kept| &kept.message);
    matches!(last, Some(Message::Step(step)) if step.calls.is_empty())
}
