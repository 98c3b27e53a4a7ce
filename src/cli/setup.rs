//! Assembles a run from the settings. Every fault here is found before a model is called.

use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, Result, bail};

use super::progress::Progress;
use super::run::Run;
use crate::agent::caller::{Link, Live, Watcher};
use crate::base::halt::Halt;
use crate::cache::Planner;
use crate::config::sources::Sources;
use crate::config::{endpoints, settings};
use crate::context::history::History;
use crate::context::{Context, Options, layers, masked};
use crate::model::catalogue::ModelFacts;
use crate::model::message::Message;
use crate::model::{Endpoint, Model};
use crate::state::event::Event;
use crate::state::journal;
use crate::state::journal::Journal;
use crate::state::store::Store;
use crate::state::{changes, memory};
use crate::tools::Tools;

use crate::tools::files::Files;

pub enum Job {
    Task(String),
    Resume {
        run: Option<String>,
        message: Option<String>,
    },
}

/// Joins the words. A `-` stands for standard input, which is otherwise never read.
pub fn text_of(words: &[String]) -> Result<String> {
    let expand = |word: &String| {
        if word != "-" {
            return Ok(word.clone());
        }
        let mut bytes = Vec::new();
        if std::io::stdin()
            .take(layers::ATTACHED_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?
            > layers::ATTACHED_BYTES
        {
            bail!(
                "standard input is over 1 MiB; save it in the project and name the file in the task"
            );
        }
        if let Some(cause) = crate::base::disk::not_text(&bytes) {
            bail!("standard input cannot be the task: {cause}");
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n"))
    };
    let text = words
        .iter()
        .map(expand)
        .collect::<Result<Vec<_>>>()?
        .join(" ");
    if text.trim().is_empty() {
        bail!("there is no task; give one, as in: caveman \"add /health endpoint\"");
    }
    Ok(text.trim().into())
}

/// The models, with the settings that depend on them.
pub fn connect(sources: &Sources, progress: &Rc<Progress>, halt: &Halt) -> Result<(Live, Options)> {
    let budget = settings::budget(sources)?;
    // Once without the model, so that a bad flag is named before the server is asked for anything.
    settings::options(sources, settings::card(sources, "")?, None)?;
    let link = |endpoint: Endpoint, card: ModelFacts| {
        if budget.usd.is_some() && card.price.is_none() {
            bail!(
                "--budget-usd needs the price of `{}`; give the main model's with --price, or use --budget-tokens",
                endpoint.model
            );
        }
        Ok(Link {
            model: Model::new(endpoint, halt)?,
            card,
        })
    };
    let endpoint = endpoints::main(sources, halt)?;
    let card = settings::card(sources, &endpoint.model)?;
    let card_of = |side: &Endpoint| {
        if side.model == endpoint.model {
            card.clone()
        } else {
            ModelFacts::of(&side.model, None)
        }
    };
    let side = endpoints::side(sources, &endpoint)?
        .map(|side| link(side.clone(), card_of(&side)))
        .transpose()?;
    let options = settings::options(sources, card.clone(), side.as_ref().map(|side| &side.card))?;
    let project = settings::workspace()?.root;
    let planner = Planner::new(
        endpoint.provider.name,
        &endpoint.model,
        &project.to_string_lossy(),
        !options.marks,
    );
    let (halt, watcher) = (halt.clone(), progress.clone());
    Ok((
        Live {
            main: link(endpoint, card)?,
            side,
            planner,
            budget,
            halt,
            watcher,
            spent: Vec::new(),
        },
        options,
    ))
}

pub fn run(sources: &Sources, progress: &Rc<Progress>, job: Job) -> Result<Run> {
    let halt = Halt::arm(settings::seconds(sources, "deadline")?)?;
    let (secrets, remembers) = (settings::secrets(sources), sources.switch("memory")?);
    let (state_dir, warning) = settings::state_dir(sources)?;
    let policy = settings::shell(sources)?;
    let (shell, warnings) =
        crate::shell::Shell::new(&policy, &state_dir, secrets.clone(), halt.clone())?;
    let (live, options) = connect(sources, progress, &halt)?;
    warning
        .iter()
        .chain(&warnings)
        .for_each(|warning| progress.note(&format!("warning: {warning}")));

    let (workspace, store, attached) = (
        policy.workspace.clone(),
        Store::new(&state_dir),
        sources.flags("file"),
    );
    let (journal, history, opening) = match job {
        Job::Task(request) => {
            let remembered = if remembers {
                memory::load(&state_dir, &workspace.root)
            } else {
                String::new()
            };
            let task = layers::task(&request, &attached, &remembered, &workspace, &secrets)?;
            let start = layers::start(&journal::new_run_id(), &workspace.root, &request, task);
            let (run, start) = (start.run.clone(), masked(Event::Start(start), &secrets));
            let journal = Journal::create(&state_dir, &workspace.root, &run, &start);
            (
                journal.context("the journal cannot be written; check --state-dir")?,
                History::of([start]),
                Vec::new(),
            )
        }
        Job::Resume { run, message } => {
            let (journal, events) =
                Journal::reopen(&journal::find(&state_dir, &workspace.root, run.as_deref())?)?;
            let history = History::of(events);
            require_project(&history, &workspace.root)?;
            changes::sweep(&history);
            let words = message.unwrap_or_default() + &layers::attachments(&attached, &secrets)?;
            let opening = resumption(&history, &live.main.model.endpoint, words.trim());
            (journal, history, opening)
        }
    };

    let Endpoint {
        model, provider, ..
    } = &live.main.model.endpoint;
    progress.note(&format!(
        "run {}: {model} ({})",
        history.start.run, provider.name
    ));
    let mut files = Files::new(
        workspace.clone(),
        store.clone(),
        secrets.clone(),
        &history.start.run,
    );
    attached.iter().for_each(|path| files.note_known(path));
    let mut context = Context::new(
        history,
        Some(journal),
        options,
        store,
        secrets.clone(),
        progress.clone(),
    );
    opening.into_iter().for_each(|event| context.record(event));
    let tools = Tools {
        files,
        shell,
        secrets,
        read_only: policy.read_only,
    };
    Ok(Run::new(
        context,
        live,
        tools,
        sources,
        progress.clone(),
        state_dir,
        remembers,
    ))
}

pub fn require_project(history: &History, root: &Path) -> Result<()> {
    if history.start.project != root.to_string_lossy() {
        bail!(
            "this run belongs to {}; go there first",
            history.start.project
        );
    }
    Ok(())
}

/// The events with which a run goes on.
fn resumption(history: &History, endpoint: &Endpoint, words: &str) -> Vec<Event> {
    let mut opaque = history.steps().filter_map(|(_, step)| step.opaque.as_ref());
    let is_foreign = opaque
        .any(|opaque| opaque.model != endpoint.model || opaque.provider != endpoint.provider.name);
    let has_answered = matches!(history.entries.last().map(|entry| &entry.message), Some(Message::Step(step)) if step.calls.is_empty());
    let said = match words {
        "" => has_answered
            .then(|| Event::Notice("Go on with the task, or confirm that it is done.".into())),
        words => Some(Event::Instruction(words.into())),
    };
    [
        changes::settle(history),
        Some(Event::Resume),
        is_foreign.then_some(Event::DropReasoning),
        said,
    ]
    .into_iter()
    .flatten()
    .collect()
}
