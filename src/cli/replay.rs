//! `caveman replay`: prices recorded runs over a grid of settings, offline.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::console::{print, print_json};
use crate::config::sources::Sources;
use crate::config::{Places, grid};
use crate::replay::{self, Estimate, Recording, TokenCounts};
use crate::state::journal;
use crate::state::store::Store;

const COLUMNS: [&str; 10] = [
    "tariff",
    "rewrite",
    "compact",
    "cache",
    "theta",
    "requests",
    "tokens",
    "cached",
    "context_bill",
    "cost_usd",
];

pub fn replay(sources: &Sources, names: &[String]) -> Result<u8> {
    let places = Places::resolve(sources)?;
    let mut recordings = Vec::new();
    for path in paths(&places, names)? {
        let recording = Recording::load(&path, &Store::new(&places.state_dir));
        recordings.push(recording.with_context(|| format!("cannot replay {}", path.display()))?);
    }
    let mut counts = TokenCounts::default();
    let mut rows = Vec::new();
    for row in grid::resolve(sources)? {
        // A store for each row, so that none gets another's rewrites for free.
        let scratch = tempfile::tempdir().context("no temporary folder can be made; set TMPDIR")?;
        let estimate = replay::estimate(
            &recordings,
            &row.settings,
            &Store::new(scratch.path()),
            &mut counts,
        )?;
        rows.push(cells(&row.labels, &estimate));
    }
    if sources.has_flag("json") {
        let rows: Vec<Value> = rows
            .into_iter()
            .map(|row| COLUMNS.into_iter().zip(row).collect())
            .collect();
        print_json(&json!({"estimated": true, "runs": recordings.len(), "rows": rows}))?;
    } else {
        let runs = recordings.len();
        print(format!(
            "Estimates for {runs} runs, from a simulated cache. context_bill is in uncached input tokens.\n"
        ))?;
        print(line(&COLUMNS.map(Value::from)))?;
        rows.iter().try_for_each(|row| print(line(row)))?;
    }
    Ok(0)
}

fn cells(labels: &[String], estimate: &Estimate) -> Vec<Value> {
    let mut cells: Vec<_> = labels
        .iter()
        .map(|label| label.parse::<u64>().map_or(json!(label), Value::from))
        .collect();
    cells.extend([
        json!(estimate.requests),
        json!(estimate.tokens),
        json!(estimate.cached),
        json!(estimate.context_bill.round() as u64),
        json!(
            estimate
                .cost_usd
                .map(|dollars| (dollars * 1e4).round() / 1e4)
        ),
    ]);
    cells
}

fn line(cells: &[Value]) -> String {
    let mut line = String::new();
    for cell in cells {
        let text = match cell {
            Value::Null => "unknown".into(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        line += &format!("{text:>13}");
    }
    line + "\n"
}

/// A source is a file, a folder of them, or a run's id. With none, it is the project's latest run.
fn paths(places: &Places, names: &[String]) -> Result<Vec<PathBuf>> {
    let find = |run| journal::find(&places.state_dir, &places.workspace.root, run);
    if names.is_empty() {
        return Ok(vec![find(None)?]);
    }
    let mut paths = Vec::new();
    for name in names {
        if let Ok(folder) = std::fs::read_dir(name) {
            let mut inside: Vec<_> = folder.flatten().map(|entry| entry.path()).collect();
            inside.retain(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "json" || extension == "jsonl")
            });
            inside.sort();
            paths.extend(inside);
        } else if Path::new(name).exists() {
            paths.push(name.into());
        } else {
            paths.push(find(Some(name)).with_context(|| format!("{name} is no file"))?);
        }
    }
    if paths.is_empty() {
        bail!(
            "there is no .json or .jsonl file to replay in {}",
            names.join(", ")
        );
    }
    Ok(paths)
}
