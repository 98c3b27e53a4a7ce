//! `caveman show`: a run's ledger turn by turn, or its file changes as a patch.

use anyhow::Result;
use serde_json::{Value, json};

use super::console::{Console, print, print_data};
use super::report::{counts, dollars, name};
use crate::cache::ledger;
use crate::cache::ledger::{CacheResult, LedgerEntry};
use crate::config::Places;
use crate::config::sources::Sources;
use crate::context::history::History;
use crate::model::message::{Purpose, Usage};
use crate::state::event::Event;
use crate::state::store::Store;
use crate::state::{changes, journal};
use crate::tools::action::Action;

const BAR: u64 = 30;

type Includes = fn(&LedgerEntry) -> bool;

/// The three kinds of evidence, which are never added together.
const EVIDENCE: [(&str, Includes); 3] = [
    ("reported", |entry| {
        entry.purpose == Purpose::Turn && !entry.estimated
    }),
    ("estimated", |entry| {
        entry.purpose == Purpose::Turn && entry.estimated
    }),
    ("side", |entry| entry.purpose != Purpose::Turn),
];

pub fn show(sources: &Sources, progress: &Console, run: Option<&str>) -> Result<u8> {
    let state_dir = Places::resolve(sources)?.state_dir;
    let events = journal::read(&journal::find(
        &state_dir,
        &crate::config::workspace()?.root,
        run,
    )?)?;
    let mut history = History::of(events.clone());
    changes::settle(&history, std::path::Path::new(&history.start.project))
        .into_iter()
        .for_each(|result| history.apply(&result));
    let status = events.iter().rev().find_map(|event| match event {
        Event::End(ending) => Some(name(ending.status)),
        Event::Resume | Event::Start(_) => Some("unfinished".into()),
        _ => None,
    });
    let status = status.unwrap_or_default();
    if sources.has_flag("diff") {
        let mut patch = changes::patch(&history, &Store::new(&state_dir))?;
        // Patches end up in CI artifacts.
        let text = String::from_utf8_lossy(&patch).into_owned();
        let masked = progress.secrets.mask(text.clone());
        if masked != text {
            progress.note("warning: the patch touches a secret, which is masked, so those hunks will not apply");
            patch = masked.into();
        }
        let as_json = || {
            json!({"run": history.start.run, "diff": String::from_utf8_lossy(&patch)}).to_string()
                + "\n"
        };
        print_data(&if sources.has_flag("json") {
            as_json().into()
        } else {
            patch.clone()
        })?;
    } else if sources.has_flag("json") {
        print(format!("{}\n", as_json(&events, &history, &status)))?;
    } else {
        progress.say(&as_text(&events, &history, &status, progress))?;
    }
    Ok(0)
}

/// A hit with no hint behind it is the provider's doing.
fn is_organic(entry: &LedgerEntry) -> bool {
    entry.cache == CacheResult::Hit && !entry.plan.hinted()
}

/// What was decided about history at an event, and in which turn.
fn decision(event: &Event) -> Option<String> {
    match event {
        Event::Decision { reason, .. } | Event::Tripwire { reason, .. } => Some(reason.clone()),
        Event::Result(shown) => shown.shortened.as_ref().map(|shortened| {
            let how = if shortened.condensed {
                "condensed"
            } else {
                "cut"
            };
            format!(
                "output {how} on arrival; the original is {}",
                shortened.original
            )
        }),
        Event::DropReasoning => Some("dropped reasoning data that this model would refuse".into()),
        _ => None,
    }
}

fn as_json(events: &[Event], history: &History, status: &str) -> Value {
    let request = |entry: &LedgerEntry| {
        let mut request = json!(entry);
        request["organic"] = is_organic(entry).into();
        request
    };
    let (mut turn, mut decisions) = (0, Vec::new());
    for event in events {
        turn += u64::from(matches!(event, Event::Reply { .. }));
        let turn = if let Event::Decision { turn, .. } = event {
            *turn
        } else {
            turn
        };
        decisions.extend(decision(event).map(|reason| json!({"turn": turn, "reason": reason})));
    }
    let totals = EVIDENCE
        .iter()
        .map(|(kind, counts)| (*kind, json!(ledger::total(&history.ledger, counts).usage)));
    json!({
        "run": history.start.run, "task": history.start.request, "status": status, "turns": history.turns,
        "files_changed": history.files_changed(), "requests": history.ledger.iter().map(request).collect::<Value>(),
        "decisions": decisions, "totals": totals.collect::<Value>(), "cost_usd": cost(history),
    })
}

fn cost(history: &History) -> Option<f64> {
    ledger::cost(&history.ledger).filter(|_| !history.ledger.is_empty())
}

fn as_text(events: &[Event], history: &History, status: &str, progress: &Console) -> String {
    let widest = history
        .ledger
        .iter()
        .map(|entry| entry.usage.input() + entry.usage.output)
        .max()
        .unwrap_or(1)
        .max(1);
    let mut lines = vec![
        format!(
            "run {}, {status}: {}",
            history.start.run,
            progress.brief(&history.start.request)
        ),
        format!(
            "{:8}{:w$}   read   write   fresh  output  cache        plan",
            "turn",
            "░ read ▓ write █ fresh ▒ output",
            w = BAR as usize + 3
        ),
    ];
    for event in events {
        match event {
            Event::Request { entry, .. } => {
                let Usage {
                    fresh,
                    cache_read,
                    cache_write,
                    output,
                } = entry.usage;
                let parts = [
                    ("░", cache_read),
                    ("▓", cache_write),
                    ("█", fresh),
                    ("▒", output),
                ];
                let bar: String = parts
                    .map(|(mark, tokens)| mark.repeat((tokens * BAR).div_ceil(widest) as usize))
                    .concat();
                let label = if entry.purpose == Purpose::Turn {
                    entry.turn.to_string()
                } else {
                    entry.purpose.name().into()
                };
                let cache = if is_organic(entry) {
                    "hit, organic".into()
                } else {
                    name(entry.cache)
                };
                let plan = format!(
                    "{}{}",
                    entry.plan,
                    if entry.estimated {
                        " (counts estimated)"
                    } else {
                        ""
                    }
                );
                lines.push(format!(
                    "{label:8}{bar:w$}{cache_read:7} {cache_write:7} {fresh:7} {output:7}  {cache:13}{plan}",
                    w = BAR as usize + 3
                ));
            }
            Event::Reply { calls, .. } => {
                let actions = calls.iter().filter_map(|call| Action::of(call).ok());
                lines.extend(
                    actions
                        .map(|action| format!("{:8}{}", "", progress.brief(&action.to_string()))),
                );
            }
            event => lines.extend(decision(event).map(|reason| format!("{:8}* {reason}", ""))),
        }
    }
    for (kind, includes) in EVIDENCE
        .into_iter()
        .filter(|(_, includes)| history.ledger.iter().any(includes))
    {
        lines.push(format!(
            "{kind}: {}",
            counts(&ledger::total(&history.ledger, includes).usage)
        ));
    }
    lines.push(format!("{}\n", dollars(cost(history))));
    lines.join("\n")
}
