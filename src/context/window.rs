//! Keeps the prompt inside the context window: learns its size, and summarises or cuts history to fit.

use super::{Context, Mode, compact, now};
use crate::agent::caller;
use crate::agent::caller::{Caller, side_call};
use crate::model::message::{Purpose, Reply, Stop};
use crate::model::{fault, tokens};
use crate::rewriter::cut::{CutSizes, cut};
use crate::rewriter::prompt;
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;

impl Context {
    /// Compacts if the window is nearly full, and gives the room that is left for the reply.
    pub(super) fn fit_window(&mut self, caller: &mut dyn Caller) -> Result<u64, Ending> {
        let Some(window) = self.options.window else {
            return Ok(self.options.max_output);
        };
        // The size is an estimate, so a twentieth of the window stays free.
        let usable = window - window / 20;
        let limit = usable - self.options.max_output.min(window / 5);
        if self.prompt_size() > limit && self.options.compact != Mode::Off {
            self.make_room(caller, limit, "the window is nearly full");
            if self.prompt_size() > window {
                let sizes = format!(
                    "about {} tokens in a window of {window}",
                    self.prompt_size()
                );
                return Err(
                    Status::ProviderError.because(format!("{sizes}: {}", caller::TOO_LARGE))
                );
            }
        }
        Ok(self
            .options
            .max_output
            .min(usable.saturating_sub(self.prompt_size()).max(64)))
    }

    /// Whether a request that was fitted to the window overflowed it with a reply's ceiling that can still be halved.
    /// A server's template can make a small prompt twice its estimate.
    pub(super) fn asked_too_much(
        &self,
        message: &str,
        named: Option<u64>,
        max_output: u64,
    ) -> bool {
        let is_roomy = named.is_some_and(|window| max_output > window / 5);
        named == self.options.window && is_roomy && fault::is_about_output(message)
    }

    /// Reacts to an overflow error, and says whether the next request will be smaller.
    pub(super) fn learn_window(
        &mut self,
        caller: &mut dyn Caller,
        named: Option<u64>,
        max_output: u64,
    ) -> bool {
        let size = self.prompt_size();
        if let Some(window) =
            named.filter(|window| self.options.window.is_none_or(|known| *window < known))
        {
            self.options.window = Some(window);
            self.watcher
                .note(&format!("the server's context window is {window} tokens"));
            // If that explains the error, fitting the window cures it.
            if size + max_output > window && (size < window || self.options.compact != Mode::Off) {
                return true;
            }
        }
        if self.options.compact != Mode::Off {
            self.make_room(caller, size * 3 / 4, "the provider reported an overflow");
        }
        // An error with no figure still shows that this much was too much.
        if named.is_none() {
            self.options.window =
                Some((size + max_output / 2).min(self.options.window.unwrap_or(u64::MAX)));
        }
        self.prompt_size() < size || named.is_none() && max_output > 1024
    }

    /// Summarises all but the last `keep` tokens. If it is `needed`, a list of the calls will do for a summary.
    pub(super) fn compact(&mut self, caller: &mut dyn Caller, keep: u64, needed: bool, why: &str) {
        let Some(through) = compact::boundary(&self.history, keep) else {
            return;
        };
        let Ok(handle) = self
            .store
            .put(&compact::transcript(&self.history, through, usize::MAX))
        else {
            return;
        };
        // Half the window at three bytes a token, so that the summary's own request fits.
        let room = self
            .options
            .window
            .map_or(usize::MAX, |window| window as usize * 3 / 2)
            .min(200_000);
        let task = prompt::ends(&self.history.start.request, room / 8);
        let text = format!(
            "Task: {task}\n\n{}",
            compact::transcript(&self.history, through, room)
        );
        let ceiling = if self.options.card.reasons { 4096 } else { 700 }
            .min(self.options.window.map_or(u64::MAX, |window| window / 4));
        let mut booked = Vec::new();
        let reply = side_call(
            caller,
            Purpose::Summary,
            self.history.turns + 1,
            (prompt::SUMMARY, text, ceiling),
            &mut booked,
        );
        self.book(booked, now());
        let usable = |reply: &Reply| {
            matches!(reply.stop, Stop::Complete | Stop::CutOff) && !reply.text.trim().is_empty()
        };
        let summary = match reply.ok().filter(usable) {
            Some(reply) => reply.text,
            None if needed => compact::calls_made(&self.history, through),
            None => return self.decide(format!("{why}, but no summary came"), None),
        };
        let before = self.history.tokens();
        self.record(Event::Compact {
            through,
            text: compact::note(&self.history, through, &summary) + &handle.pointer(),
        });
        let outcome = format!(
            "summarised steps up to {through}, from about {before} to {} tokens: {why}",
            self.history.tokens()
        );
        self.watcher.note(&outcome);
        self.decide(outcome, None);
    }

    /// Brings the prompt well under `limit`, so that the next turn does not have to do it again.
    fn make_room(&mut self, caller: &mut dyn Caller, limit: u64, why: &str) {
        let history = self.history.tokens_from(1);
        let fixed = self.prompt_size().saturating_sub(history);
        self.compact(
            caller,
            (limit.saturating_sub(fixed) / 3).min(history / 2),
            true,
            why,
        );
        let excess = self.prompt_size().saturating_sub(limit);
        let large = self
            .history
            .results()
            .filter(|(_, outcome, _)| excess > 0 && outcome.text.len() > 1200);
        let large: Vec<_> = large
            .map(|(place, outcome, _)| (place, outcome.text.clone()))
            .collect();
        // What is left is the latest step, whose results can still be cut down to their ends and their failures.
        let total = large
            .iter()
            .map(|(_, text)| tokens::estimate(text))
            .sum::<u64>()
            .max(1);
        for (place, text) in large {
            let room = text.len() as u64 * total.saturating_sub(excess) / total * 3 / 4;
            let room = (room as usize).max(600);
            let budget = CutSizes {
                head: room / 2,
                tail: room / 4,
                failures: room / 4,
                context: 0,
            };
            if let (false, Ok(handle)) = (budget.fits(&text), self.store.put(&text)) {
                self.decide(format!("step {}: cut to fit the window", place.0), None);
                self.record(Event::Rewrite {
                    place,
                    text: cut(&text, budget, &handle, true),
                });
            }
        }
    }
}
