//! Chooses which old text to shorten, by price: what an edit saves over the turns to come, against the cache
//! that it breaks and the call that it costs. Pure.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::history::{History, Standing};
use crate::model::catalogue::CacheRules;
use crate::model::message::Step;
use crate::model::tokens::estimate;
use crate::rewriter::condense::{Rules, condense};
use crate::state::event::OutputKind;
use crate::state::event::Place;
use crate::state::store::POINTER;
use crate::tools::action::Action;

/// The task and the two latest steps are never touched.
pub const RECENT: usize = 2;

/// Steps after which a log, or the wording of an edit, counts as acted on.
const OLD: usize = 3;

/// The tokens of a pointer line, and the least that an edit must save beyond it.
const POINTER_TOKENS: u64 = 36;
const MIN_SAVING: u64 = 30;

#[derive(Clone)]
pub enum Edit {
    /// New text for a result, made by a rule that has this name.
    Rule(&'static str, String),
    /// A note in place of a whole step.
    Fold(String),
    /// A rewrite to ask a model for, at this cost in uncached input tokens of the main model.
    Model(f64),
}

#[derive(Clone)]
pub struct Candidate {
    pub place: Place,
    pub edit: Edit,
    pub saving: u64,
}

pub struct Prices {
    pub profile: CacheRules,
    /// Calls that are expected to follow, the next one included.
    pub calls: u64,
    pub warm: bool,
    pub theta: u64,
    /// The rewrite model's input and output prices, in the main model's input tokens.
    pub rewriter: Option<(f64, f64)>,
}

pub struct Batch {
    pub candidates: Vec<Candidate>,
    pub tokens: u64,
    /// In uncached input tokens.
    pub gain: f64,
}

/// Remembers what the rules made of each place, so that a turn works only on what has just grown old.
#[derive(Default)]
pub struct Aging {
    by_rule: HashMap<Place, Option<Candidate>>,
    /// Results that a model was asked about. None is asked about twice.
    pub asked: HashSet<Place>,
}

impl Aging {
    /// The best batch. Editing one place forfeits the cache from there on, so every later edit comes free with it.
    pub fn best(&mut self, history: &History, prices: &Prices) -> Option<Batch> {
        let mut candidates = self.candidates(history, prices);
        let uncached = history.tokens_from(history.intact);
        let (mut best, mut tokens, mut cost) = (None::<(usize, u64, f64)>, 0, 0.0);
        let (mut entries, mut behind) = (history.live().rev().peekable(), 0);
        for (from, candidate) in candidates.iter().enumerate().rev() {
            while let Some((_, entry)) = entries.next_if(|(at, _)| *at >= candidate.place.0) {
                behind += entry.tokens;
            }
            tokens += candidate.saving;
            cost += if let Edit::Model(cost) = candidate.edit {
                cost
            } else {
                0.0
            };
            let cached = behind.saturating_sub(uncached).max(tokens);
            let gain = prices
                .profile
                .edit_saving(tokens, cached, prices.calls, prices.warm)
                - cost;
            if tokens > prices.theta && best.is_none_or(|best| gain > best.2) {
                best = Some((from, tokens, gain));
            }
        }
        best.map(|(from, tokens, gain)| Batch {
            candidates: candidates.split_off(from),
            tokens,
            gain,
        })
    }

    fn candidates(&mut self, history: &History, prices: &Prices) -> Vec<Candidate> {
        let leaned_on: HashSet<_> = history
            .results()
            .flat_map(|(_, _, standing)| &standing.leans_on)
            .collect();
        let (mut found, mut overwritten, mut later) = (Vec::new(), HashSet::new(), BTreeSet::new());
        for (age, (at, step)) in history.steps().rev().enumerate() {
            let results = &history.entries[at].results;
            if age >= OLD
                && step
                    .calls
                    .iter()
                    .all(|(call, outcome)| call.name == "edit_file" && !outcome.failed)
                && leaned_on.iter().all(|place| place.0 != at)
            {
                found.extend(
                    self.by_rule
                        .entry((at, 0))
                        .or_insert_with(|| fold(at, step, history.entries[at].tokens))
                        .clone(),
                );
                continue;
            }
            for (n, ((call, outcome), standing)) in step.calls.iter().zip(results).enumerate().rev()
            {
                let (place, text) = ((at, n), &outcome.text);
                if call.name == "write_file" && !outcome.failed {
                    overwritten.extend(call.path());
                }
                // A failure has not been acted on until a command of its kind has run again.
                let is_open = later.insert(standing.kind) && outcome.failed;
                if age < RECENT
                    || is_open
                    || standing.rewritten
                    || standing.kind == OutputKind::Original
                    || leaned_on.contains(&place)
                {
                    continue;
                }
                let is_read = standing.kind == OutputKind::File && !overwritten.is_empty();
                let by_rule =
                    if is_read && call.path().is_some_and(|path| overwritten.contains(&path)) {
                        by_rule(
                            place,
                            text,
                            "expired read",
                            "[the file has been written anew since this read]".into(),
                        )
                    } else if age >= OLD && standing.kind.is_log() {
                        self.by_rule
                            .entry(place)
                            .or_insert_with(|| old_log(place, text, standing))
                            .clone()
                    } else {
                        None
                    };
                found.extend(by_rule.or_else(|| {
                    by_model(place, text, prices).filter(|_| !self.asked.contains(&place))
                }));
            }
        }
        found.reverse();
        found
    }
}

fn candidate(place: Place, before: u64, after: &str, edit: Edit) -> Option<Candidate> {
    let saving = before.saturating_sub(estimate(after) + POINTER_TOKENS);
    (saving >= MIN_SAVING).then_some(Candidate {
        place,
        edit,
        saving,
    })
}

fn by_rule(place: Place, before: &str, name: &'static str, after: String) -> Option<Candidate> {
    candidate(
        place,
        estimate(before),
        &after,
        Edit::Rule(name, after.clone()),
    )
}

fn old_log(place: Place, text: &str, standing: &Standing) -> Option<Candidate> {
    // The new pointer leads to this text, and so on to its own original.
    let body = text
        .rsplit_once(POINTER)
        .filter(|_| standing.condensed)
        .map_or(text, |(body, _)| body);
    // Lines that it has "as shown above" would lose their note, and they may be failures.
    let condensed = condense(body, Rules::OldLog, &[]).filter(|_| standing.leans_on.is_empty())?;
    by_rule(place, text, "old log", condensed.text)
}

/// Expects a model to halve an output, which is worth a call only if that alone would repay it.
fn by_model(place: Place, text: &str, prices: &Prices) -> Option<Candidate> {
    const NEIGHBOURS: f64 = 1500.0;
    let (input, output) = prices.rewriter?;
    let saving = estimate(text) / 2;
    let cost = (2.0 * saving as f64 + NEIGHBOURS) * input + saving as f64 * output;
    let pays = saving > prices.theta
        && prices
            .profile
            .edit_saving(saving, saving, prices.calls, false)
            > cost;
    pays.then_some(Candidate {
        place,
        edit: Edit::Model(cost),
        saving,
    })
}

/// An applied edit says its context twice, in JSON. The note keeps the model's words and every changed line.
/// Shortened arguments are never replayed, because models copy their shape into new calls.
fn fold(at: usize, step: &Step, tokens: u64) -> Option<Candidate> {
    let mut note = if step.text.is_empty() {
        String::new()
    } else {
        format!("[You said] {}\n", step.text.trim())
    };
    for (call, _) in &step.calls {
        let Ok(Action::Edit {
            path,
            old,
            new,
            all,
        }) = Action::of(call)
        else {
            return None;
        };
        note += &format!(
            "[You called edit_file on {path}{}]\n",
            if all { ", for all matches" } else { "" }
        );
        let (old, new) = (old + "\n", new + "\n");
        let diff = similar::TextDiff::from_lines(&old, &new);
        for hunk in diff.unified_diff().context_radius(1).iter_hunks() {
            note.extend(
                hunk.iter_changes()
                    .map(|change| format!("{}{}", change.tag(), change.value())),
            );
            note += "@@\n";
        }
        note.truncate(note.trim_end_matches("@@\n").len());
    }
    candidate((at, 0), tokens, &note, Edit::Fold(note.clone())).filter(|_| !step.calls.is_empty())
}
