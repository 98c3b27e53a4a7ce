//! How a run's ending reads: the closing lines for a person, and the JSON for a script.

use serde_json::{Map, Value, json};

use crate::cache::ledger;
use crate::cache::ledger::{CacheResult, LedgerEntry, Total};
use crate::context::history::History;
use crate::model::message::{Purpose, Usage};
use crate::state::ending::{Ending, Status};

pub struct Report<'a> {
    pub ending: &'a Ending,
    pub history: &'a History,
    /// The turns and requests of this process. `caveman show` has those of the whole run.
    pub turns: u64,
    pub spent: &'a [LedgerEntry],
    pub priced: bool,
    pub last_step: &'a str,
    pub resume: String,
}

pub fn name(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or("cost unknown".into(), |cost| format!("${cost:.4}"))
}

pub fn counts(usage: &Usage) -> String {
    let Usage {
        fresh,
        cache_read,
        cache_write,
        output,
    } = usage;
    format!("{fresh} fresh, {cache_read} cache read, {cache_write} cache write, {output} output")
}

/// The JSON of a run that never began.
pub fn usage_error(reason: &str) -> Value {
    let none = Total::default();
    json!({"run": null, "status": "usage", "answer": "", "turns": 0, "files_changed": [], "denied": [], "usage": none,
        "side_usage": none, "rewrites": {"accepted": 0}, "cost_usd": null, "reason": reason})
}

impl Report<'_> {
    fn total(&self, turns: bool) -> Total {
        ledger::total(self.spent, |entry| {
            (entry.purpose == Purpose::Turn) == turns
        })
    }

    fn cost(&self) -> Option<f64> {
        ledger::cost(self.spent).filter(|_| self.priced)
    }

    pub fn json(&self) -> Value {
        let Report {
            ending, history, ..
        } = self;
        let mut rewrites = Map::from_iter([("accepted".into(), json!(0))]);
        rewrites.extend(
            history
                .verdicts
                .iter()
                .map(|(verdict, count)| (verdict.clone(), json!(count))),
        );
        json!({
            "run": history.start.run, "status": ending.status, "answer": ending.answer, "turns": self.turns,
            "files_changed": history.files_changed(), "denied": history.denials,
            "usage": self.total(true), "side_usage": self.total(false), "rewrites": rewrites, "cost_usd": self.cost(),
            "reason": ending.reason,
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let Report {
            ending, history, ..
        } = self;
        let files = Vec::from_iter(history.files_changed());
        let mut lines = Vec::from_iter(
            (!ending.reason.is_empty()).then(|| format!("stopped: {}", ending.reason)),
        );
        lines.push(format!(
            "files changed: {}",
            if files.is_empty() {
                "none".into()
            } else {
                files.join(", ")
            }
        ));
        if ending.status != Status::Done {
            let flags = std::collections::BTreeSet::from_iter(
                history
                    .denials
                    .iter()
                    .filter_map(|denial| denial.flag.as_deref()),
            );
            lines.extend((!flags.is_empty()).then(|| {
                format!(
                    "refused commands would run with: {}",
                    Vec::from_iter(flags).join(" ")
                )
            }));
        }
        lines.push(format!(
            "last step: {}; to go on: {}",
            self.last_step, self.resume
        ));

        let (main, side) = (self.total(true), self.total(false).usage);
        let mut closing = format!(
            "{}: {} turn{}, {} tokens in, {} out",
            name(ending.status),
            self.turns,
            if self.turns == 1 { "" } else { "s" },
            main.usage.input(),
            main.usage.output
        );
        closing += if main.estimated { " (estimated)" } else { "" };
        closing += &match self
            .spent
            .iter()
            .any(|entry| entry.cache != CacheResult::Unavailable)
        {
            true => format!(
                ", {}% cache hits",
                100 * main.usage.cache_read / main.usage.input().max(1)
            ),
            false => ", cache hits unavailable".into(),
        };
        if side.input() > 0 {
            closing += &format!(", side requests {} in, {} out", side.input(), side.output);
        }
        lines.push(format!("{closing}, {}", dollars(self.cost())));
        lines
    }
}
