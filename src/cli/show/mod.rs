//! `caveman show`: what a run did and what it cost, or its changes as a patch.

mod story;

use anyhow::Result;
use serde_json::{Value, json};

use super::console::{Console, print_data, print_json};
use super::report::{attempts_json, recorded_cost};
use super::undo;
use crate::base::workspace::Workspace;
use crate::cache::ledger::{self, CacheResult, LedgerEntry};
use crate::config::Places;
use crate::config::sources::Sources;
use crate::model::message::Purpose;
use crate::state::account::patch::patch;
use crate::state::event::Event;
use crate::state::journal;
use crate::state::record::RunRecord;
use crate::state::store::Store;

/// The three kinds of evidence, which are never added together.
const EVIDENCE: [&str; 3] = ["reported", "estimated", "side"];

fn evidence(entry: &LedgerEntry) -> &'static str {
    match entry.purpose {
        Purpose::Turn if entry.estimated => "estimated",
        Purpose::Turn => "reported",
        _ => "side",
    }
}

pub fn show(sources: &Sources, console: &Console, run: Option<&str>) -> Result<u8> {
    let places = Places::resolve(sources)?;
    let path = journal::find(&places.state_dir, &places.workspace.root, run)?;
    let mut events = journal::read(&path)?;
    // Opening a run that was killed finishes its account. One that is still going is shown as far as it has got.
    if RunRecord::of(&events).changes.open_watch.is_some()
        && undo::open(&places, &path, console).is_ok()
    {
        events = journal::read(&path)?;
    }
    let run = RunRecord::of(&events);
    let store = Store::new(&places.state_dir);
    if sources.has_flag("diff") {
        let is_here = journal::belongs_to(&path, &places.workspace.root);
        let project = if is_here {
            places.workspace
        } else {
            Workspace {
                root: run.start.project.clone().into(),
            }
        };
        let patch = masked_patch(&run, &project, &store, console)?;
        if sources.has_flag("json") {
            print_json(&json!({"run": run.start.run, "diff": String::from_utf8_lossy(&patch)}))?;
        } else {
            print_data(&patch)?;
        }
    } else if sources.has_flag("json") {
        print_json(&as_json(&events, &run))?;
    } else {
        console.say(&story::tell(&events, &run, &store, console))?;
    }
    Ok(0)
}

/// Patches end up in CI artefacts.
fn masked_patch(
    run: &RunRecord,
    project: &Workspace,
    store: &Store,
    console: &Console,
) -> Result<Vec<u8>> {
    let changes: Vec<_> = run
        .changes
        .net()
        .into_iter()
        .map(|net| net.change)
        .collect();
    for change in changes.iter().filter(|change| change.lacks_a_copy()) {
        console.warn(&format!(
            "the patch lacks {}, which was too large to copy or unreadable",
            change.path
        ));
    }
    let patch = patch(&changes, &project.path_in_repository(), store)?;
    let masked = console.secrets.mask_bytes(&patch);
    if masked != patch {
        console.warn("the patch touches a secret, which is masked, so those hunks will not apply");
    }
    Ok(masked)
}

/// A hit with no hint behind it is the provider's doing.
fn is_organic(entry: &LedgerEntry) -> bool {
    entry.cache == CacheResult::Hit && !entry.plan.hinted()
}

/// What was decided about the prompt at an event.
fn decision(event: &Event) -> Option<String> {
    match event {
        Event::Decision { reason, .. } | Event::Tripwire { reason, .. } => Some(reason.clone()),
        Event::Result(shown) => {
            let shortened = shown.shortened.as_ref()?;
            let how = if shortened.condensed {
                "condensed"
            } else {
                "cut"
            };
            Some(format!(
                "output {how} on arrival; the original is {}",
                shortened.original
            ))
        }
        Event::DropReasoning => Some("dropped reasoning data that this model would refuse".into()),
        _ => None,
    }
}

fn decisions(events: &[Event]) -> Vec<Value> {
    let mut decisions = Vec::new();
    let mut replies = 0;
    for event in events {
        let mut turn = replies;
        match event {
            Event::Reply { .. } => replies += 1,
            Event::Escalate { .. } => replies = 0,
            Event::Decision { turn: prepared, .. } => turn = *prepared,
            _ => {}
        }
        decisions.extend(decision(event).map(|reason| json!({"turn": turn, "reason": reason})));
    }
    decisions
}

fn as_json(events: &[Event], run: &RunRecord) -> Value {
    let entries = &run.tally.ledger;
    let mut requests = Vec::new();
    for entry in entries {
        let mut request = json!(entry);
        request["organic"] = is_organic(entry).into();
        requests.push(request);
    }
    let total = |kind| json!(ledger::total(entries, |entry| evidence(entry) == kind).usage);
    json!({
        "run": run.start.run,
        "task": run.start.request,
        "status": run.status(),
        "turns": run.tally.turns(),
        "files_changed": run.changes.files_changed(),
        "requests": requests,
        "decisions": decisions(events),
        "totals": EVIDENCE.into_iter().map(|kind| (kind, total(kind))).collect::<Value>(),
        "cost_usd": recorded_cost(entries),
        "answer": run.ending.as_ref().map_or("", |ending| &ending.answer),
        "check": run.check,
        "attempts": attempts_json(&run.tally.attempts),
    })
}
