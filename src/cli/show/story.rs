//! A run as text: its task, each turn with its bill and its steps, and how it ended.

use std::collections::VecDeque;

use super::{EVIDENCE, decision, evidence, is_organic};
use crate::base::text::ends;
use crate::cache::ledger::{self, LedgerEntry};
use crate::cli::console::Console;
use crate::cli::report::{check_line, dollars, files_table, recorded_cost};
use crate::model::message::{Call, Purpose, Usage};
use crate::state::event::{Event, OutputKind, Shown};
use crate::state::record::RunRecord;
use crate::state::store::{POINTER, Store};
use crate::tools::action::Action;

/// The widest request's bar, in columns, and the room for it with its rounding.
const BAR: u64 = 16;
const BAR_COLUMNS: usize = 20;
const TASK_BYTES: usize = 1500;
const INDENT: &str = "        ";

pub fn tell(events: &[Event], run: &RunRecord, store: &Store, console: &Console) -> String {
    let mut lines = vec![
        format!(
            "run {}, {}: {}",
            run.start.run,
            run.status(),
            ends(&run.start.request, TASK_BYTES)
        ),
        String::new(),
        format!(
            "{:8}{:BAR_COLUMNS$} ░ read ▓ write █ fresh ▒ output  cache",
            "turn", ""
        ),
    ];
    lines.extend(steps(events, run, console));
    lines.push(String::new());
    if let Some(ending) = &run.ending {
        if !ending.answer.is_empty() {
            lines.push(format!("answer: {}", ending.answer));
        }
        if !ending.reason.is_empty() {
            lines.push(format!("stopped: {}", ending.reason));
        }
    }
    lines.extend(run.check.as_ref().map(check_line));
    lines.extend(files_table(run, store));
    let entries = &run.tally.ledger;
    for kind in EVIDENCE
        .into_iter()
        .filter(|kind| entries.iter().any(|entry| evidence(entry) == *kind))
    {
        let Usage {
            fresh,
            cache_read,
            cache_write,
            output,
        } = ledger::total(entries, |entry| evidence(entry) == kind).usage;
        lines.push(format!("{kind}: {fresh} fresh, {cache_read} cache read, {cache_write} cache write, {output} output"));
    }
    lines.push(dollars(recorded_cost(entries)));
    lines.join("\n") + "\n"
}

fn steps(events: &[Event], run: &RunRecord, console: &Console) -> Vec<String> {
    let sizes = run
        .tally
        .ledger
        .iter()
        .map(|entry| entry.usage.input() + entry.usage.output);
    let widest = sizes.max().unwrap_or(1).max(1);
    let mut lines = Vec::new();
    let mut unanswered = VecDeque::new();
    for event in events {
        match event {
            Event::Request { entry, .. } => lines.push(request_line(entry, widest)),
            Event::Reply { calls, .. } => unanswered = calls.iter().collect(),
            Event::Result(shown) => {
                let call = unanswered.pop_front();
                lines.extend(call.map(|call| {
                    format!(
                        "{INDENT}{}{}",
                        console.brief(&label(call)),
                        failure(shown, console)
                    )
                }));
            }
            // A final check is one of the calls, and gets its line with its result.
            Event::Check(check) if unanswered.is_empty() => {
                lines.push(format!("{INDENT}{}", check_line(check)))
            }
            Event::Attempt { model, effort } if run.tally.attempts.len() > 1 => {
                let effort = effort
                    .as_ref()
                    .map(|effort| format!("@{effort}"))
                    .unwrap_or_default();
                lines.push(format!("attempt with {model}{effort}"));
            }
            Event::Escalate { status, patch, .. } => {
                let kept = patch
                    .as_ref()
                    .map(|patch| format!("; its patch: caveman retrieve {patch}"))
                    .unwrap_or_default();
                lines.push(format!("given up as {}{kept}", <&str>::from(status)));
            }
            Event::End(_) | Event::Resume => {
                lines.extend(unanswered.drain(..).map(|call| no_result(call, console)))
            }
            Event::Instruction(words) => {
                lines.push(format!("resumed with: {}", console.brief(words)))
            }
            Event::Undo => lines.push("undone".into()),
            Event::Redo => lines.push("redone".into()),
            _ => {}
        }
        lines.extend(decision(event).map(|reason| format!("{INDENT}* {reason}")));
    }
    lines.extend(unanswered.into_iter().map(|call| no_result(call, console)));
    lines
}

fn label(call: &Call) -> String {
    Action::of(call).map_or_else(
        |_| format!("bad call of {}", call.name),
        |action| action.to_string(),
    )
}

fn no_result(call: &Call, console: &Console) -> String {
    format!("{INDENT}{} -> no result", console.brief(&label(call)))
}

/// A command's exit code ends its result, and a tool's error opens it.
fn failure(shown: &Shown, console: &Console) -> String {
    if !shown.failed {
        return String::new();
    }
    let mut lines = shown.text.lines().filter(|line| !line.starts_with(POINTER));
    let is_from_caveman = shown.kind == OutputKind::Status;
    let cause = if is_from_caveman {
        lines.next()
    } else {
        lines.next_back()
    };
    format!(" -> {}", console.brief(cause.unwrap_or_default()))
}

fn request_line(entry: &LedgerEntry, widest: u64) -> String {
    let Usage {
        fresh,
        cache_read,
        cache_write,
        output,
    } = entry.usage;
    let mut bar = String::new();
    for (mark, tokens) in [
        ("░", cache_read),
        ("▓", cache_write),
        ("█", fresh),
        ("▒", output),
    ] {
        bar += &mark.repeat((tokens * BAR).div_ceil(widest) as usize);
    }
    let label = match entry.purpose {
        Purpose::Turn => entry.turn.to_string(),
        side => side.name().into(),
    };
    let cache = if is_organic(entry) {
        "hit, organic".into()
    } else {
        format!("{:?}", entry.cache).to_lowercase()
    };
    let estimated = if entry.estimated {
        " (counts estimated)"
    } else {
        ""
    };
    let counts = format!("{cache_read:7} {cache_write:7} {fresh:7} {output:8}");
    format!(
        "{label:8}{bar:BAR_COLUMNS$}{counts}  {cache}\n{INDENT}* {}{estimated}",
        entry.plan
    )
}
