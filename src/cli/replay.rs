//! `caveman replay`: prices recorded runs over a grid of settings, offline.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::progress::print;
use crate::cache::ledger;
use crate::config::settings;
use crate::config::settings::MODES;
use crate::config::sources::Sources;
use crate::context::Options;
use crate::model::catalogue::{Caching, ModelFacts};
use crate::model::message::Purpose;
use crate::replay::Recording;
use crate::state::journal;
use crate::state::store::Store;

/// The three ways of charging for a prompt, each by a model that is charged so.
const TARIFFS: [(&str, &str); 3] = [
    ("anthropic", "claude-sonnet-5-5"),
    ("responses", "gpt-5.5"),
    ("uncached", ""),
];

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
    let recordings = load(sources, names)?;
    let scratch = tempfile::tempdir().context("no temporary folder can be made; set TMPDIR")?;
    let (mut counts, mut rows) = (HashMap::new(), Vec::new());
    for (n, (mut row, options)) in grid(sources)?.into_iter().enumerate() {
        // A store for each row, so that none gets another's rewrites for free.
        let store = Store::new(&scratch.path().join(n.to_string()));
        let mut entries = Vec::new();
        for recording in &recordings {
            // The recorded model did not stop at the turn limit. Where it passed it, it is taken to have had room.
            let max_turns = if recording.turns() > options.max_turns {
                recording.turns().max(100)
            } else {
                options.max_turns
            };
            entries.extend(recording.replay(
                Options {
                    max_turns,
                    ..options.clone()
                },
                &store,
                &mut counts,
            )?);
        }
        let [turns, side] = [true, false].map(|turn| {
            ledger::total(&entries, |entry| (entry.purpose == Purpose::Turn) == turn).usage
        });
        let (card, (side_input, side_output)) = (
            &options.card,
            options
                .rewriter_price
                .unwrap_or((1.0, options.card.output_multiple())),
        );
        let input = |usage: &crate::model::message::Usage| {
            usage.fresh as f64
                + usage.cache_read as f64 * card.cache.read
                + usage.cache_write as f64 * card.cache.write
        };
        let bill = input(&turns) + input(&side) * side_input + side.output as f64 * side_output;
        let cost = card.price.map(|price| {
            ((bill * price.input + turns.output as f64 * price.output) / 100.0).round() / 1e4
        });
        let figures = [
            json!(entries.len()),
            json!(turns.input() + side.input()),
            json!(turns.cache_read + side.cache_read),
            json!(bill.round() as u64),
            json!(cost),
        ];
        row.extend(figures);
        rows.push(row);
    }
    if sources.has_flag("json") {
        let rows: Vec<Value> = rows
            .into_iter()
            .map(|row| COLUMNS.into_iter().zip(row).collect())
            .collect();
        return print(format!(
            "{}\n",
            json!({"estimated": true, "runs": recordings.len(), "rows": rows})
        ))
        .map(|()| 0);
    }
    let cell = |value: &Value| {
        format!(
            "{:>13}",
            value
                .as_str()
                .map_or(value.to_string().replace("null", "unknown"), String::from)
        )
    };
    let table: String = [COLUMNS.map(Value::from).to_vec()]
        .iter()
        .chain(&rows)
        .map(|row| row.iter().map(cell).collect::<String>() + "\n")
        .collect();
    print(format!(
        "Estimates for {} runs, from a simulated cache. context_bill is in uncached input tokens.\n{table}",
        recordings.len()
    ))?;
    Ok(0)
}

/// Every combination of the values given, each with its row's first cells.
fn grid(sources: &Sources) -> Result<Vec<(Vec<Value>, Options)>> {
    let values = |name: &str, usual: &str| {
        let given = Some(sources.list(name, &[',']).join(",")).filter(|given| !given.is_empty());
        given
            .as_deref()
            .unwrap_or(usual)
            .split(',')
            .map(|value| value.trim().to_owned())
            .collect::<Vec<_>>()
    };
    let rewriter = sources
        .text("rewrite-model")
        .map(|model| ModelFacts::of(&model, None));
    let mut grid = Vec::new();
    for tariff in values("tariff", "anthropic,responses,uncached") {
        let model = TARIFFS
            .iter()
            .find(|(name, _)| *name == tariff)
            .map_or(tariff.as_str(), |(_, model)| model);
        let card = Some(settings::card(sources, model)?)
            .filter(|card| model.is_empty() || card.cache.caching != Caching::Unknown);
        let card = card.with_context(|| {
            format!(
                "--tariff must be anthropic, responses, uncached or a known model, not `{tariff}`"
            )
        })?;
        grid.push((
            vec![json!(tariff)],
            settings::base_options(sources, card, rewriter.as_ref())?,
        ));
    }
    type Axis = (
        &'static str,
        &'static str,
        &'static str,
        fn(&mut Options, &str) -> Option<()>,
    );
    let axes: [Axis; 4] = [
        ("rewrite", "auto,off", MODES, |options, value| {
            settings::mode(value).map(|mode| options.rewrite = mode)
        }),
        ("compact", "auto", MODES, |options, value| {
            settings::mode(value).map(|mode| options.compact = mode)
        }),
        ("cache", "auto", "auto or off", |options, value| {
            settings::marks(value).map(|marks| options.marks = marks)
        }),
        ("theta", "500", "a whole number from 0", |options, value| {
            value.parse().ok().map(|theta| options.theta = theta)
        }),
    ];
    for (name, usual, wanted, set) in axes {
        for (cells, options) in std::mem::take(&mut grid) {
            for value in values(name, usual) {
                let mut options = options.clone();
                set(&mut options, &value)
                    .with_context(|| format!("--{name} must be {wanted}, not `{value}`"))?;
                let cell = value.parse::<u64>().map_or(json!(value), Value::from);
                grid.push(([&cells[..], &[cell]].concat(), options));
            }
        }
    }
    Ok(grid)
}

/// A source is a file, a folder of them, or a run's id.
fn load(sources: &Sources, names: &[String]) -> Result<Vec<Recording>> {
    let (state_dir, project) = (settings::state_dir(sources)?.0, settings::workspace()?.root);
    let mut paths: Vec<PathBuf> = Vec::from_iter(
        names
            .is_empty()
            .then(|| journal::find(&state_dir, &project, None))
            .transpose()?,
    );
    for name in names {
        match std::fs::read_dir(name) {
            Ok(folder) => {
                let is_run = |path: &PathBuf| {
                    path.extension()
                        .is_some_and(|extension| extension == "json" || extension == "jsonl")
                };
                paths.extend(std::collections::BTreeSet::from_iter(
                    folder.flatten().map(|entry| entry.path()).filter(is_run),
                ));
            }
            Err(_) if Path::new(name).exists() => paths.push(name.into()),
            Err(_) => paths.push(
                journal::find(&state_dir, &project, Some(name))
                    .with_context(|| format!("{name} is no file"))?,
            ),
        }
    }
    anyhow::ensure!(
        !paths.is_empty(),
        "there is no .json or .jsonl file to replay in {}",
        names.join(", ")
    );
    let read = |path: &PathBuf| {
        let bytes = std::fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        match text.trim_start_matches('\u{feff}') {
            text if text.starts_with("{\"version\":") => {
                Recording::of_journal(journal::parse(text.as_bytes())?, &Store::new(&state_dir))
            }
            text => {
                Recording::of_trajectory(&serde_json::from_str(text).context("it is not JSON")?)
            }
        }
    };
    paths
        .iter()
        .map(|path| read(path).with_context(|| format!("cannot replay {}", path.display())))
        .collect()
}
