//! Lists the old text that could be shortened, and how. Whether that pays is not decided here. Pure.

use std::collections::{HashMap, HashSet};

use super::Prospect;
use crate::context::ContextSettings;
use crate::context::history::{AnsweredCall, History};
use crate::model::message::Step;
use crate::model::tokens::estimate;
use crate::rewriter::condense::{FoldRules, condense};
use crate::state::event::{OutputKind, Place};
use crate::state::store::POINTER;
use crate::tools::action::{Action, WriteMode};

/// The task and this many of the latest steps are never shortened.
pub const RECENT_STEPS: usize = 2;

/// Steps after which a log, or the wording of an edit, counts as acted on.
const ACTED_ON: usize = 3;

/// The line that leads to the original.
const POINTER_TOKENS: u64 = 36;

/// The least that a shortening must save beyond its pointer.
const MIN_SAVING: u64 = 30;

/// What a rewrite model reads besides its target: its instructions and the neighbouring steps.
const NEIGHBOUR_TOKENS: f64 = 1500.0;

#[derive(Clone)]
pub enum Shortening {
    /// New text for one result.
    ByRule { rule: &'static str, text: String },
    /// A note in place of a whole step.
    StepToNote { note: String },
    /// A rewrite to ask for. Its cost is in uncached input tokens of the main model.
    ByModel { cost: f64 },
}

#[derive(Clone)]
pub struct Candidate {
    pub place: Place,
    pub shortening: Shortening,
    /// In tokens.
    pub saving: u64,
}

/// What earlier turns found out, so that each works only on what has just grown old.
#[derive(Default)]
pub struct Memo {
    by_rule: HashMap<Place, Option<Candidate>>,
    /// Results that a model was asked to rewrite. None is asked about twice.
    pub asked: HashSet<Place>,
}

/// Oldest first.
pub(super) fn find(
    history: &History,
    settings: &ContextSettings,
    prospect: Prospect,
    memo: &mut Memo,
) -> Vec<Candidate> {
    let pinned = pinned(history);
    let last_writes = last_writes(history);
    let steps: Vec<_> = history.steps().collect();
    let mut found = Vec::new();
    for (position, &(message, step)) in steps.iter().enumerate() {
        let age = steps.len() - 1 - position;
        if age < RECENT_STEPS {
            break;
        }
        let is_acted_on = age >= ACTED_ON;
        let is_pinned = pinned.iter().any(|place| place.message == message);
        if is_acted_on && is_applied_edit(step) && !is_pinned {
            let place = Place { message, call: 0 };
            let tokens = history.messages[message].tokens;
            found.extend(
                memo.by_rule
                    .entry(place)
                    .or_insert_with(|| edit_as_note(place, step, tokens))
                    .clone(),
            );
            continue;
        }
        for result in history.results_of(message) {
            if result.facts.rewritten || pinned.contains(&result.place) {
                continue;
            }
            let mut candidate = expired_read(result, &last_writes);
            if is_acted_on && result.facts.kind.is_log() {
                candidate = memo
                    .by_rule
                    .entry(result.place)
                    .or_insert_with(|| old_log(result))
                    .clone();
            }
            if candidate.is_none() && !memo.asked.contains(&result.place) {
                candidate = by_model(result, settings, prospect);
            }
            found.extend(candidate);
        }
    }
    found
}

/// What must stay as it is: open failures, text that a later result points to, and originals that the model went
/// back for and would only fetch again.
fn pinned(history: &History) -> HashSet<Place> {
    let mut pinned: HashSet<_> = history
        .open_failures
        .iter()
        .map(|open| open.place)
        .collect();
    for result in history.results() {
        pinned.extend(&result.facts.leans_on);
        if result.facts.kind == OutputKind::Original {
            pinned.insert(result.place);
        }
    }
    pinned
}

/// For each file that the model wrote whole, the message in which it last did.
fn last_writes(history: &History) -> HashMap<String, usize> {
    let mut writes = HashMap::new();
    for result in history.results() {
        if result.call.name == "write_file"
            && !result.outcome.failed
            && let Ok(Action::Write { path, mode, .. }) = Action::of(result.call)
            && mode != WriteMode::Append
        {
            writes.insert(
                path.trim_start_matches("./").to_owned(),
                result.place.message,
            );
        }
    }
    writes
}

fn expired_read(result: AnsweredCall, last_writes: &HashMap<String, usize>) -> Option<Candidate> {
    if result.facts.kind != OutputKind::File || last_writes.is_empty() {
        return None;
    }
    let written_in = *last_writes.get(&result.call.path()?)?;
    if written_in <= result.place.message {
        return None;
    }
    by_rule(
        result,
        "expired read",
        "[the file has been written anew since this read]".into(),
    )
}

fn old_log(result: AnsweredCall) -> Option<Candidate> {
    // Lines that it has "as shown above" would lose their note, and they may be failures.
    if !result.facts.leans_on.is_empty() {
        return None;
    }
    let text = &result.outcome.text;
    // The new pointer leads to this text, and so on to its own original.
    let body = match text.rsplit_once(POINTER) {
        Some((body, _)) if result.facts.condensed => body,
        _ => text,
    };
    by_rule(
        result,
        "old log",
        condense(body, FoldRules::OldLog, &[])?.text,
    )
}

fn by_rule(result: AnsweredCall, rule: &'static str, text: String) -> Option<Candidate> {
    let saving = saving(estimate(&result.outcome.text), &text)?;
    Some(Candidate {
        place: result.place,
        shortening: Shortening::ByRule { rule, text },
        saving,
    })
}

/// Expects a model to halve an output, which is worth a call only if that alone would repay it.
fn by_model(
    result: AnsweredCall,
    settings: &ContextSettings,
    prospect: Prospect,
) -> Option<Candidate> {
    let price = settings.rewriter_price?;
    let size = estimate(&result.outcome.text);
    let saving = size / 2;
    let cost = (size as f64 + NEIGHBOUR_TOKENS) * price.input + saving as f64 * price.output;
    let worth = prospect
        .cache
        .edit_saving(saving, saving, prospect.calls, false);
    if saving <= settings.theta || worth <= cost {
        return None;
    }
    Some(Candidate {
        place: result.place,
        shortening: Shortening::ByModel { cost },
        saving,
    })
}

fn is_applied_edit(step: &Step) -> bool {
    let mut calls = step.calls.iter();
    !step.calls.is_empty()
        && calls.all(|(call, outcome)| call.name == "edit_file" && !outcome.failed)
}

/// An applied edit says its context twice, in JSON. The note keeps the model's words and every changed line.
/// Shortened arguments are never replayed, because models copy their shape into new calls.
fn edit_as_note(place: Place, step: &Step, tokens: u64) -> Option<Candidate> {
    let mut note = String::new();
    if !step.text.is_empty() {
        note += &format!("[You said] {}\n", step.text.trim());
    }
    for (call, _) in &step.calls {
        let Ok(Action::Edit { path, edits }) = Action::of(call) else {
            return None;
        };
        for edit in edits {
            let scope = if edit.all { ", for all matches" } else { "" };
            let old = edit
                .to
                .map_or(edit.old.clone(), |to| format!("{}…{to}", edit.old));
            note += &format!("[You called edit_file on {path}{scope}]\n");
            note += &changed_lines(&old, &edit.new);
        }
    }
    let saving = saving(tokens, &note)?;
    Some(Candidate {
        place,
        shortening: Shortening::StepToNote { note },
        saving,
    })
}

fn changed_lines(old: &str, new: &str) -> String {
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff = similar::TextDiff::from_lines(&old, &new);
    let mut hunks = Vec::new();
    for hunk in diff.unified_diff().context_radius(1).iter_hunks() {
        let lines = hunk
            .iter_changes()
            .map(|change| format!("{}{}", change.tag(), change.value()));
        hunks.push(lines.collect::<String>());
    }
    hunks.join("@@\n")
}

fn saving(tokens_before: u64, after: &str) -> Option<u64> {
    let saving = tokens_before.saturating_sub(estimate(after) + POINTER_TOKENS);
    (saving >= MIN_SAVING).then_some(saving)
}
