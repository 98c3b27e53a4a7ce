//! `--jsonl`: a run as events on standard output, one JSON object to a line.

use anyhow::Result;
use serde_json::{Value, json};

use super::{verb, verdict};
use crate::agent::progress::{Progress, StepKind};
use crate::cli::console::{Console, print_json};
use crate::rewriter::totals;
use crate::state::account::patch::line_diff;
use crate::state::store::Store;
use crate::tools::action::Action;

pub fn show(console: &Console, store: &Store, progress: Progress) -> Result<()> {
    for mut event in events(store, progress) {
        console.secrets.mask_json(&mut event);
        print_json(&event)?;
    }
    Ok(())
}

fn events(store: &Store, progress: Progress) -> Vec<Value> {
    vec![match progress {
        Progress::Attempt {
            run,
            endpoint,
            number,
            of,
        } => json!({
            "type": "attempt", "run": run, "number": number, "of": of,
            "model": endpoint.model, "effort": endpoint.effort,
        }),
        Progress::Asking { turn, of, cost_usd } => {
            json!({"type": "turn", "turn": turn, "of": of, "cost_usd": cost_usd})
        }
        // Whole, since a secret could be split between two pieces.
        Progress::Text(_) | Progress::Replied("") => return Vec::new(),
        Progress::Replied(text) => json!({"type": "text", "text": text}),
        Progress::Calling { turn, step } => {
            let (tool, subject) = tool_and_subject(step);
            json!({"type": "call", "turn": turn, "tool": tool, "subject": subject})
        }
        Progress::Changed(changes) => {
            let event = |change| {
                let diff = line_diff(change, store);
                json!({
                    "type": "change", "path": change.path.to_string(), "change": verb(change),
                    "added": diff.as_ref().map(|diff| diff.added), "removed": diff.map(|diff| diff.removed),
                })
            };
            return changes
                .iter()
                .filter(|change| change.is_of_a_file())
                .map(event)
                .collect();
        }
        Progress::Returned { output, elapsed } => json!({
            "type": "call_result", "ok": !output.failed, "seconds": elapsed.as_millis() as f64 / 1000.0,
            "error": output.failed.then(|| verdict(output)),
            "summary": output.kind.is_log().then(|| totals::summary(&output.text)),
        }),
        Progress::Note(text) => json!({"type": "note", "text": text}),
        Progress::Warning(text) => json!({"type": "warning", "text": text}),
    }]
}

fn tool_and_subject(step: StepKind<'_>) -> (&str, &str) {
    match step {
        StepKind::Action(Action::Read { path, .. }) => ("read_file", path),
        StepKind::Action(Action::Write { path, .. }) => ("write_file", path),
        StepKind::Action(Action::Edit { path, .. }) => ("edit_file", path),
        StepKind::Action(Action::Run(command)) => ("run_command", &command.line),
        StepKind::Verify(command) => ("verify", command),
        StepKind::BadCall(fault) => ("bad_call", fault),
    }
}
