//! What to expect of the next request: its size, how much of it the cache holds, and how many will follow. Pure.

use super::ContextSettings;
use super::history::{History, LastRequest};
use crate::cache::Outlook;
use crate::cache::outlook::USUAL_CALLS;
use crate::model::message::{Message, Purpose, Request};
use crate::model::tokens;

#[derive(Clone, Copy)]
pub struct Forecast {
    pub purpose: Purpose,
    /// The turn that the request makes or prepares, from 1.
    pub turn: u64,
    pub outlook: Outlook,
    /// Estimates of the input, and of the part that the cache holds.
    pub tokens: u64,
    pub cached: u64,
}

impl Forecast {
    /// For a request that shares its prefix with no other.
    pub fn alone(purpose: Purpose, turn: u64, request: &Request) -> Forecast {
        Forecast {
            purpose,
            turn,
            outlook: Outlook {
                calls: 1,
                changed_turns: None,
            },
            tokens: tokens::of_request(request, &mut tokens::estimate),
            cached: 0,
        }
    }

    /// For the last turn's request, sent again to keep its cache.
    pub fn refresh(history: &History) -> Forecast {
        let usage = history
            .last_request
            .as_ref()
            .map(|last| last.entry.usage)
            .unwrap_or_default();
        Forecast {
            purpose: Purpose::Refresh,
            turn: history.turns + 1,
            outlook: Outlook {
                calls: USUAL_CALLS,
                changed_turns: Some(0),
            },
            tokens: usage.input(),
            cached: usage.cache_read + usage.cache_write,
        }
    }

    pub fn next_turn(
        history: &History,
        settings: &ContextSettings,
        turns_left: u64,
        now: u64,
    ) -> Forecast {
        let tokens = history.prompt_size();
        let unchanged = tokens.saturating_sub(history.tokens_from(history.intact));
        let held = match warm_request(history, settings, now) {
            Some(last) => last.entry.usage.cache_read + last.entry.usage.cache_write,
            None => 0,
        };
        Forecast {
            purpose: Purpose::Turn,
            turn: history.turns + 1,
            outlook: Outlook {
                calls: USUAL_CALLS.min(turns_left),
                changed_turns: history
                    .last_request
                    .as_ref()
                    .map(|_| changed_turns(history)),
            },
            tokens,
            cached: held.min(unchanged),
        }
    }
}

/// The last request, if the cache should still hold it. Each model has a cache of its own.
pub fn warm_request<'a>(
    history: &'a History,
    settings: &ContextSettings,
    now: u64,
) -> Option<&'a LastRequest> {
    let last = history.last_request.as_ref()?;
    let is_recent = now.saturating_sub(last.time) < settings.facts.cache.lifetime_seconds;
    (is_recent && last.entry.model == settings.model).then_some(last)
}

/// How many of the latest turns are new or edited since the last request.
fn changed_turns(history: &History) -> usize {
    let mut turns = 0;
    for (_, kept) in history.live().filter(|(index, _)| *index >= history.intact) {
        // A user's message belongs to the turn before it, so it counts only where it comes first.
        if turns == 0 || matches!(kept.message, Message::Step(_)) {
            turns += 1;
        }
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;
    use crate::model::message::Usage;

    #[test]
    fn the_cache_holds_the_last_request_only_for_its_model_and_its_lifetime() {
        let mut history = started();
        sent(
            &mut history,
            CLAUDE,
            1000,
            Usage {
                cache_write: 5000,
                ..Usage::default()
            },
        );
        tested(&mut history, "make", "ok", false);
        let cached = |model, now| Forecast::next_turn(&history, &settings(model), 9, now).cached;
        assert_eq!(cached(CLAUDE, 1299), 5000);
        assert_eq!(cached(CLAUDE, 1300), 0);
        assert_eq!(cached("claude-opus-5-5", 1001), 0);
    }
}
