//! The settings of `caveman replay`, where five flags take lists and each combination is a row.

use anyhow::{Context, Result, bail};

use super::bill::{self, MODES};
use super::sources::Sources;
use crate::context::ContextSettings;
use crate::model::catalogue::{Caching, ModelFacts};

#[derive(Clone)]
pub struct GridRow {
    /// The row's tariff, rewrite, compact, cache and theta, as they were given.
    pub labels: Vec<String>,
    pub settings: ContextSettings,
}

pub fn resolve(sources: &Sources) -> Result<Vec<GridRow>> {
    let side = sources
        .text("rewrite-model")
        .map(|model| ModelFacts::of(&model, None));
    let mut rows = Vec::new();
    for tariff in values(sources, "tariff", "anthropic,responses,uncached") {
        // The three ways of charging for a prompt, each by a model that is charged so.
        let model = match tariff.as_str() {
            "anthropic" => "claude-sonnet-5-5",
            "responses" => "gpt-5.5",
            "uncached" => "",
            model => model,
        };
        let facts = bill::facts(sources, model)?;
        if !model.is_empty() && facts.cache.caching == Caching::Unknown {
            bail!(
                "--tariff must be anthropic, responses, uncached or a known model, not `{tariff}`"
            );
        }
        let settings = bill::limits(sources, model, facts, side.as_ref())?;
        rows.push(GridRow {
            labels: vec![tariff],
            settings,
        });
    }
    for (name, usual, wanted) in [
        ("rewrite", "auto,off", MODES),
        ("compact", "auto", MODES),
        ("cache", "auto", "auto or off"),
        ("theta", "500", "a whole number from 0"),
    ] {
        for row in std::mem::take(&mut rows) {
            for value in values(sources, name, usual) {
                let mut row = row.clone();
                set(&mut row.settings, name, &value)
                    .with_context(|| format!("--{name} must be {wanted}, not `{value}`"))?;
                row.labels.push(value);
                rows.push(row);
            }
        }
    }
    Ok(rows)
}

fn set(settings: &mut ContextSettings, name: &str, value: &str) -> Option<()> {
    match name {
        "rewrite" => settings.rewrite = value.parse().ok()?,
        "compact" => settings.compact = value.parse().ok()?,
        "cache" => settings.marks = bill::parse_marks(value)?,
        _ => settings.theta = value.parse().ok()?,
    }
    Some(())
}

fn values(sources: &Sources, name: &str, usual: &str) -> Vec<String> {
    let given = sources.list(name, &[',']).join(",");
    let list = if given.is_empty() { usual } else { &given };
    list.split(',')
        .map(|value| value.trim().to_owned())
        .collect()
}
