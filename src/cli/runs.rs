//! `caveman runs`: this project's runs, newest first.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::{Value, json};

use super::console::{Console, print_json};
use super::report::{dollars, recorded_cost};
use crate::base::text::{counted, one_line};
use crate::config::Places;
use crate::config::sources::Sources;
use crate::state::journal;
use crate::state::record::RunRecord;

const TASK_BYTES: usize = 60;

pub fn runs(sources: &Sources, console: &Console) -> Result<u8> {
    let places = Places::resolve(sources)?;
    let mut rows = Vec::new();
    let mut lines = String::new();
    for path in journal::of_project(&places.state_dir, &places.workspace.root)
        .iter()
        .rev()
    {
        let run = match journal::read(path) {
            Ok(events) => RunRecord::of(&events),
            Err(error) => {
                console.warn(&format!("{error:#}"));
                continue;
            }
        };
        let status = status(&run, path);
        let cost = recorded_cost(&run.tally.ledger);
        let started = journal::started(path);
        rows.push(json!({
            "run": run.start.run,
            "status": status,
            "task": run.start.request,
            "turns": run.tally.turns(),
            "cost_usd": cost,
            "started": started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs(),
        }));
        lines += &format!(
            "{}  {:>10}  {status:14} {:>8}  {:>12}  {}\n",
            run.start.run,
            age(started),
            counted(run.tally.turns(), "turn"),
            dollars(cost),
            one_line(&run.start.request, TASK_BYTES),
        );
    }
    if sources.has_flag("json") {
        print_json(&Value::Array(rows))?;
    } else if rows.is_empty() {
        console.note(&format!(
            "this project has no run in {}",
            places.state_dir.display()
        ));
    } else {
        console.say(&lines)?;
    }
    Ok(0)
}

fn status(run: &RunRecord, journal: &Path) -> &'static str {
    if run.ending.is_none() && journal::is_live(journal) {
        "running"
    } else {
        run.status()
    }
}

fn age(started: SystemTime) -> String {
    match started.elapsed().unwrap_or_default().as_secs() / 60 {
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
