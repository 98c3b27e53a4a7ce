//! Edits history before a request, on schedule or by price. Each edit is one more event.

use super::aging::{Candidate, Edit, Prices, RECENT};
use super::arrival::join;
use super::{Context, Mode, now};
use crate::agent::caller::{Caller, side_call};
use crate::cache::economics::USUAL_CALLS;
use crate::cache::ledger::CacheResult;
use crate::model::catalogue::{CacheRules, Caching};
use crate::model::message::{Message, Purpose};
use crate::rewriter;
use crate::rewriter::gate::Reason;
use crate::rewriter::prompt;
use crate::state::event::OutputKind;
use crate::state::event::{Event, Place};

impl Context {
    pub(super) fn tidy(&mut self, caller: &mut dyn Caller) {
        match self.options.rewrite {
            _ if self.history.tripped => {}
            Mode::Always => self.rewrite_on_schedule(caller),
            Mode::Auto => self.age_by_price(caller),
            Mode::Off => {}
        }
        let history = self.history.tokens_from(1);
        if self.options.compact == Mode::Always && history > self.options.history_limit {
            self.compact(caller, history / 2, false, "history passed --history-limit");
        }
    }

    fn rewrite_on_schedule(&mut self, caller: &mut dyn Caller) {
        let Some((at, _)) = self.history.steps().nth_back(RECENT) else {
            return;
        };
        for n in 0..self.history.entries[at].results.len() {
            let result = &self.history.entries[at].results[n];
            // An original that the model went back for would only be fetched again.
            if !result.rewritten && result.kind != OutputKind::Original {
                self.rewrite_by_model(caller, (at, n));
            }
        }
    }

    fn age_by_price(&mut self, caller: &mut dyn Caller) {
        // A run that has gone on for n turns tends to go on for about as many, until the limit stops it.
        let calls = self.history.turns.max(USUAL_CALLS).min(self.turns_left());
        let (profile, warm, theta) = (self.observed_profile(), self.is_warm(), self.options.theta);
        let prices = Prices {
            profile,
            calls,
            warm,
            theta,
            rewriter: self.options.rewriter_price,
        };
        let Some(batch) = self.aging.best(&self.history, &prices) else {
            return;
        };
        let cache = if profile.read >= 1.0 {
            "no cache"
        } else if warm {
            "warm cache"
        } else {
            "cold cache"
        };
        let figures = format!(
            "{} tokens in {} places; {cache}, {calls} calls expected, net {:+.0}",
            batch.tokens,
            batch.candidates.len(),
            batch.gain
        );
        // The margin is for the guess at the calls to come, and for the reasoning that an edit can cost.
        if batch.gain <= theta as f64 {
            if std::mem::replace(&mut self.deferred, batch.tokens) != batch.tokens {
                self.decide(format!("kept, since aging would not pay: {figures}"), None);
            }
            return;
        }
        self.decide(format!("aging pays: {figures}"), None);
        batch
            .candidates
            .into_iter()
            .for_each(|candidate| self.apply(caller, candidate));
    }

    /// A server that the table does not know is taken to have a cache only once it reports a hit.
    fn observed_profile(&self) -> CacheRules {
        let profile = self.options.card.cache;
        let has_hit = self
            .history
            .ledger
            .iter()
            .rev()
            .any(|entry| entry.purpose == Purpose::Turn && entry.cache == CacheResult::Hit);
        match profile.caching {
            Caching::Unknown if has_hit && profile.read >= 1.0 => CacheRules {
                read: 0.1,
                ..profile
            },
            Caching::Unknown if !has_hit => CacheRules {
                read: 1.0,
                write: 1.0,
                ..profile
            },
            Caching::Explicit if !self.options.marks && !has_hit => CacheRules {
                read: 1.0,
                write: 1.0,
                ..profile
            },
            _ => profile,
        }
    }

    fn apply(
        &mut self,
        caller: &mut dyn Caller,
        Candidate {
            place,
            edit,
            saving,
        }: Candidate,
    ) {
        let Message::Step(step) = &self.history.entries[place.0].message else {
            return;
        };
        let (rule, event) = match edit {
            Edit::Model(_) => return self.rewrite_by_model(caller, place),
            Edit::Rule(rule, text) => {
                let stored = self.store.put(&step.calls[place.1].1.text);
                (
                    rule,
                    stored.map(|handle| Event::Rewrite {
                        place,
                        text: join([&text, &handle.pointer()]),
                    }),
                )
            }
            Edit::Fold(text) => {
                let stored = self
                    .store
                    .put(&prompt::transcript(step, usize::MAX, |_| usize::MAX));
                (
                    "applied edit",
                    stored.map(|handle| Event::Fold {
                        message: place.0,
                        text: text + &handle.pointer(),
                    }),
                )
            }
        };
        if let Ok(event) = event {
            self.decide(
                format!("step {}: {rule}, about {saving} tokens", place.0),
                None,
            );
            self.record(event);
        }
    }

    fn rewrite_by_model(&mut self, caller: &mut dyn Caller, place: Place) {
        if !self.aging.asked.insert(place) {
            return;
        }
        let mut window: Vec<_> = self.history.steps().rev().take(RECENT + 2).collect();
        window.reverse();
        if window.iter().all(|(at, _)| *at != place.0) {
            window = self
                .history
                .steps()
                .filter(|(at, _)| *at == place.0)
                .collect();
        }
        let (turn, mut booked, mut failure) = (self.history.turns + 1, Vec::new(), String::new());
        let mut ask = |system: &str, text, ceiling| {
            let reply = side_call(
                caller,
                Purpose::Rewrite,
                turn,
                (system, text, ceiling),
                &mut booked,
            );
            reply.map_err(|cause| failure = format!(" ({cause})")).ok()
        };
        let result = rewriter::rewrite(&window, place, self.options.theta, &self.store, &mut ask);
        self.book(booked, now());
        let verdict = result
            .as_ref()
            .map_or_else(|reason| *reason, |_| "accepted");
        if verdict != Reason::BelowTheta.name() {
            self.watcher
                .note(&format!("rewrite of step {}: {verdict}{failure}", place.0));
            self.decide(
                format!("step {}: rewrite by model: {verdict}{failure}", place.0),
                Some(verdict),
            );
        }
        if let Ok(text) = result {
            self.record(Event::Rewrite { place, text });
        }
    }
}
