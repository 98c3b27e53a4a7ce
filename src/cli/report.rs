//! How a run's ending reads: the closing lines for a person, and the JSON for a script.

use serde_json::{Map, Value, json};

use crate::agent::Conclusion;
use crate::base::text::{counted, listed, one_line};
use crate::cache::ledger::{self, CacheResult, LedgerEntry, Total};
use crate::model::message::Purpose;
use crate::state::account::patch::{LineDiff, line_diff};
use crate::state::ending::Status;
use crate::state::event::Check;
use crate::state::record::{AttemptTally, RunRecord};
use crate::state::store::Store;

/// The JSON has them all.
const NAMED_FILES: usize = 40;

pub struct Report<'a> {
    pub conclusion: &'a Conclusion,
    /// Whether the main model's price is known, so that no request means no cost.
    pub is_priced: bool,
}

impl Report<'_> {
    /// The turns and requests are those of this process. `caveman show` has those of the whole run.
    pub fn json(&self) -> Value {
        let Conclusion {
            ending,
            run,
            sitting,
        } = self.conclusion;
        let mut rewrites = Map::from_iter([("accepted".into(), json!(0))]);
        for (verdict, count) in &sitting.verdicts {
            rewrites.insert(verdict.clone(), json!(count));
        }
        json!({
            "run": run.start.run,
            "status": ending.status,
            "answer": ending.answer,
            "turns": sitting.turns(),
            "files_changed": run.changes.files_changed(),
            "denied": sitting.denials,
            "usage": self.turn_usage(),
            "side_usage": self.side_usage(),
            "rewrites": rewrites,
            "cost_usd": self.cost(),
            "reason": ending.reason,
            "check": run.check,
            "attempts": attempts_json(&sitting.attempts),
        })
    }

    /// The flags that would have let refused commands run, if the run may have needed them.
    pub fn refusals(&self) -> Option<String> {
        let Conclusion {
            ending, sitting, ..
        } = self.conclusion;
        let mut flags: Vec<_> = sitting
            .denials
            .iter()
            .filter_map(|denial| denial.flag.as_deref())
            .collect();
        flags.sort_unstable();
        flags.dedup();
        if ending.status == Status::Done || flags.is_empty() {
            return None;
        }
        Some(format!(
            "refused commands would run with: {}",
            flags.join(" ")
        ))
    }

    pub fn closing_line(&self) -> String {
        let Conclusion {
            ending, sitting, ..
        } = self.conclusion;
        let Total { usage, estimated } = self.turn_usage();
        let status: &str = ending.status.into();
        let mut line = format!("{status}: {}", counted(sitting.turns(), "turn"));
        if sitting.attempts.len() > 1 {
            line += &format!(" in {} attempts", sitting.attempts.len());
        }
        line += &format!(", {} tokens in, {} out", usage.input(), usage.output);
        if estimated {
            line += " (estimated)";
        }
        if sitting
            .ledger
            .iter()
            .any(|entry| entry.cache != CacheResult::Unavailable)
        {
            line += &format!(
                ", {}% cache hits",
                100 * usage.cache_read / usage.input().max(1)
            );
        } else {
            line += ", cache hits unavailable";
        }
        let side = self.side_usage().usage;
        if side.input() > 0 {
            line += &format!(", side requests {} in, {} out", side.input(), side.output);
        }
        format!("{line}, {}", dollars(self.cost()))
    }

    fn turn_usage(&self) -> Total {
        ledger::total(&self.conclusion.sitting.ledger, |entry| {
            entry.purpose == Purpose::Turn
        })
    }

    fn side_usage(&self) -> Total {
        ledger::total(&self.conclusion.sitting.ledger, |entry| {
            entry.purpose != Purpose::Turn
        })
    }

    fn cost(&self) -> Option<f64> {
        ledger::cost(&self.conclusion.sitting.ledger).filter(|_| self.is_priced)
    }
}

/// The JSON of a run that never began.
pub fn usage_error(reason: &str) -> Value {
    json!({
        "run": null,
        "status": "usage",
        "answer": "",
        "turns": 0,
        "files_changed": [],
        "denied": [],
        "usage": Total::default(),
        "side_usage": Total::default(),
        "rewrites": {"accepted": 0},
        "cost_usd": null,
        "reason": reason,
        "check": null,
        "attempts": [],
    })
}

/// The report as the last event of `--jsonl`.
pub fn as_event(mut report: Value) -> Value {
    if let Some(fields) = report.as_object_mut() {
        fields.shift_insert(0, "type".into(), "result".into());
    }
    report
}

pub fn attempts_json(attempts: &[AttemptTally]) -> Value {
    let row = |attempt: &AttemptTally| {
        let mut row = json!({
            "model": attempt.model,
            "effort": attempt.effort,
            "status": attempt.status.map_or("unfinished", Into::into),
            "turns": attempt.turns,
            "cost_usd": ledger::cost(&attempt.ledger),
        });
        if let Some(patch) = &attempt.patch {
            row["patch"] = json!(patch);
        }
        row
    };
    attempts.iter().map(row).collect()
}

/// None where nothing was sent, since the price is then not on record.
pub fn recorded_cost(entries: &[LedgerEntry]) -> Option<f64> {
    ledger::cost(entries).filter(|_| !entries.is_empty())
}

pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or("cost unknown".into(), |cost| format!("${cost:.4}"))
}

pub fn check_line(check: &Check) -> String {
    let verdict = if check.exit_code == 0 {
        "passed".into()
    } else {
        format!("failed with exit code {}", check.exit_code)
    };
    let mut line = format!("check {verdict}: {}", one_line(&check.command, 100));
    if !check.summary.is_empty() {
        line += &format!(" ({})", check.summary);
    }
    line
}

pub fn files_line(run: &RunRecord) -> String {
    let files = run.changes.files_changed();
    format!(
        "files changed: {}",
        if files.is_empty() {
            "none".into()
        } else {
            listed(&files, NAMED_FILES)
        }
    )
}

/// A heading, and each changed file with its line counts.
pub fn files_table(run: &RunRecord, store: &Store) -> Vec<String> {
    let mut changes = run.changes.net();
    changes.retain(|net| net.change.is_of_a_file());
    if changes.is_empty() {
        return vec![files_line(run)];
    }
    let mut lines = vec!["files changed:".to_owned()];
    for net in changes.iter().take(NAMED_FILES) {
        let counts = line_counts(line_diff(&net.change, store).as_ref());
        let fate = match super::display::verb(&net.change) {
            "changed" => String::new(),
            verb => format!("  ({verb})"),
        };
        lines.push(format!("  {}  {counts}{fate}", net.change.path));
    }
    if changes.len() > NAMED_FILES {
        lines.push(format!("  and {} more", changes.len() - NAMED_FILES));
    }
    lines
}

pub fn line_counts(diff: Option<&LineDiff>) -> String {
    diff.map_or("binary or large".into(), |diff| {
        format!("+{} -{}", diff.added, diff.removed)
    })
}
