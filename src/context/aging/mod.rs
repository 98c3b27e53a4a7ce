//! Decides whether to shorten old history, by price. Pure.
//!
//! Shorter text saves a little on each call to come. But editing a message forfeits the cache from there on, and what
//! follows must be paid for in full once more. So edits come in batches: `candidates` lists what could be shortened,
//! and this file picks how far back to start, and whether even the best batch is worth it.

mod candidates;

use std::fmt;

use super::ContextSettings;
use super::forecast::warm_request;
use super::history::History;
use crate::cache::ledger::CacheResult;
use crate::cache::outlook::USUAL_CALLS;
use crate::model::catalogue::{CacheRules, Caching};
use crate::model::message::Purpose;
pub use candidates::{Candidate, Memo, RECENT_STEPS, Shortening};

pub enum AgingDecision {
    NothingToShorten,
    /// The best batch, which does not pay.
    Keep(Batch),
    Apply(Batch),
}

pub struct Batch {
    /// Oldest first.
    pub candidates: Vec<Candidate>,
    /// What it takes out of the prompt.
    pub tokens: u64,
    /// What it saves over the calls to come, less what it costs, in uncached input tokens.
    pub gain: f64,
    prospect: Prospect,
}

/// The terms on which the calls to come will be billed.
#[derive(Clone, Copy)]
struct Prospect {
    cache: CacheRules,
    is_warm: bool,
    /// The next one included.
    calls: u64,
}

pub fn decide(
    history: &History,
    settings: &ContextSettings,
    turns_left: u64,
    now: u64,
    memo: &mut Memo,
) -> AgingDecision {
    let prospect = Prospect {
        cache: observed_cache(history, settings),
        is_warm: warm_request(history, settings, now).is_some(),
        // A run that has gone on for n turns tends to go on for about as many, until the limit stops it.
        calls: history.turns.max(USUAL_CALLS).min(turns_left),
    };
    let candidates = candidates::find(history, settings, prospect, memo);
    match best_batch(history, candidates, prospect, settings.theta) {
        None => AgingDecision::NothingToShorten,
        // The margin is for the guess at the calls to come, and for the reasoning that an edit can cost.
        Some(batch) if batch.gain > settings.theta as f64 => AgingDecision::Apply(batch),
        Some(batch) => AgingDecision::Keep(batch),
    }
}

/// Tries each candidate as the oldest of the batch. Every later one then comes with no further loss of cache.
fn best_batch(
    history: &History,
    mut candidates: Vec<Candidate>,
    prospect: Prospect,
    theta: u64,
) -> Option<Batch> {
    let not_cached = history.tokens_from(history.intact);
    let mut best: Option<Batch> = None;
    let mut best_start = 0;
    let mut tokens = 0;
    let mut side_calls = 0.0;
    for (start, oldest) in candidates.iter().enumerate().rev() {
        tokens += oldest.saving;
        if let Shortening::ByModel { cost } = oldest.shortening {
            side_calls += cost;
        }
        let from_oldest_on = history.tokens_from(oldest.place.message);
        let cache_lost = from_oldest_on.saturating_sub(not_cached).max(tokens);
        let saving =
            prospect
                .cache
                .edit_saving(tokens, cache_lost, prospect.calls, prospect.is_warm);
        let gain = saving - side_calls;
        let is_best_yet = best.as_ref().is_none_or(|best| gain > best.gain);
        if tokens > theta && is_best_yet {
            best = Some(Batch {
                candidates: Vec::new(),
                tokens,
                gain,
                prospect,
            });
            best_start = start;
        }
    }
    Some(Batch {
        candidates: candidates.split_off(best_start),
        ..best?
    })
}

/// The catalogue's rules, unless the run shows otherwise: an unknown server has a cache only once it reports a hit.
fn observed_cache(history: &History, settings: &ContextSettings) -> CacheRules {
    let rules = settings.facts.cache;
    let no_cache = CacheRules {
        read: 1.0,
        write: 1.0,
        ..rules
    };
    let mut turns = history
        .ledger
        .iter()
        .filter(|entry| entry.purpose == Purpose::Turn);
    let has_hit = turns.any(|entry| entry.cache == CacheResult::Hit);
    match rules.caching {
        Caching::Unknown if !has_hit => no_cache,
        Caching::Unknown if rules.read >= 1.0 => CacheRules { read: 0.1, ..rules },
        Caching::Explicit if !settings.marks && !has_hit => no_cache,
        _ => rules,
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cache = if self.prospect.cache.read >= 1.0 {
            "no cache"
        } else if self.prospect.is_warm {
            "warm cache"
        } else {
            "cold cache"
        };
        let Batch { tokens, gain, .. } = self;
        let (places, calls) = (self.candidates.len(), self.prospect.calls);
        write!(
            f,
            "{tokens} tokens in {places} places; {cache}, {calls} calls expected, net {gain:+.0}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;
    use crate::model::message::Usage;

    /// A long log, then other commands, of which the last prints much.
    fn history(model: &str, first_fails: bool, later: [&str; 3]) -> History {
        let mut history = started();
        tested(&mut history, "pytest a", &rows(200, "a"), first_fails);
        for command in later {
            tested(&mut history, command, &rows(700, "later"), false);
        }
        sent(&mut history, model, 0, Usage::default());
        history
    }

    fn ages(history: &History, model: &str, now: u64) -> bool {
        let decision = decide(history, &settings(model), 15, now, &mut Memo::default());
        matches!(decision, AgingDecision::Apply(batch) if batch.candidates[0].place.message == 1)
    }

    #[test]
    fn an_old_log_goes_once_the_cache_is_cold_or_where_there_is_none() {
        let cached = history(CLAUDE, false, ["b", "c", "d"]);
        assert!(!ages(&cached, CLAUDE, 299));
        assert!(ages(&cached, CLAUDE, 300));
        assert!(ages(&history("local", false, ["b", "c", "d"]), "local", 0));
    }

    #[test]
    fn a_failure_stays_until_its_own_command_passes() {
        let others_pass = history("local", true, ["pytest b", "pytest c", "pytest d"]);
        assert!(!ages(&others_pass, "local", 0));
        let it_passes = history("local", true, ["pytest b", "pytest a", "pytest d"]);
        assert!(ages(&it_passes, "local", 0));
    }
}
