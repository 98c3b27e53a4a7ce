//! Decides whether a request fits `--budget-tokens` and `--budget-usd`, and how long its reply may be. Pure.

use crate::cache::ledger::{self, LedgerEntry};
use crate::context::forecast::Forecast;
use crate::model::catalogue::ModelFacts;
use crate::model::message::{Request, Usage};
use crate::model::tokens;

/// A request that leaves less than this for its reply would be paid for in vain.
const LEAST_REPLY: u64 = 64;

#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Budget {
    /// The most output that the request may ask for, or why it may not be sent.
    pub fn admit(
        &self,
        spent: &[LedgerEntry],
        request: &Request,
        forecast: Forecast,
        facts: &ModelFacts,
    ) -> Result<u64, String> {
        if self.tokens.is_none() && self.usd.is_none() {
            return Ok(request.max_output);
        }
        // An earlier process may have used another effort, key or gateway, each with a cache of its own.
        let cached = if spent.is_empty() { 0 } else { forecast.cached };
        let room_after =
            |input| self.room_for_reply(spent, expected_usage(input, cached, facts), facts);
        // The tokenizer is slow to load, so the estimate decides where its error cannot change the answer.
        let may_fit = room_after(forecast.tokens * 3 / 4).is_ok();
        let surely_fits_whole =
            room_after(forecast.tokens * 4 / 3).is_ok_and(|room| room >= request.max_output);
        let mut input = forecast.tokens;
        if may_fit && !surely_fits_whole {
            input += tokens::of_request(request, &mut tokens::exact);
            input = input.saturating_sub(tokens::of_request(request, &mut tokens::estimate));
        }
        Ok(room_after(input)?.min(request.max_output))
    }

    fn room_for_reply(
        &self,
        spent: &[LedgerEntry],
        next: Usage,
        facts: &ModelFacts,
    ) -> Result<u64, String> {
        let mut room = u64::MAX;
        if let Some(most) = self.tokens {
            let total = ledger::total(spent, |_| true).usage;
            let (used, needed) = (total.input() + total.output, next.input());
            room = most.saturating_sub(used + needed);
            if room < LEAST_REPLY {
                return Err(format!(
                    "{used} tokens are used, and the next request needs about {needed}; raise --budget-tokens from {most}"
                ));
            }
        }
        if let (Some(most), Some(price)) = (self.usd, facts.price) {
            let used = ledger::cost(spent).unwrap_or(0.0);
            let needed = price.of(&next);
            let per_output_token = price.of(&Usage { output: 1, ..next }) - needed;
            room = room.min(((most - used - needed) / per_output_token) as u64);
            if room < LEAST_REPLY {
                return Err(format!(
                    "${used:.4} is spent, and the next request costs about ${needed:.4}; raise --budget-usd from {most}"
                ));
            }
        }
        Ok(room)
    }
}

fn expected_usage(input: u64, cached: u64, facts: &ModelFacts) -> Usage {
    let cache_read = cached.min(input);
    let rest = input - cache_read;
    if facts.cache.write > 1.0 {
        Usage {
            cache_write: rest,
            cache_read,
            ..Usage::default()
        }
    } else {
        Usage {
            fresh: rest,
            cache_read,
            ..Usage::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples;
    use crate::model::message::{Message, Purpose};

    #[test]
    fn a_reply_gets_what_is_left_after_the_counted_input_under_either_budget() {
        let message = Message::User("xqzvk ".repeat(20) + &"plain words ".repeat(200));
        let request = Request {
            system: "",
            tools: &[],
            messages: vec![&message],
            max_output: 4096,
            deterministic: false,
        };
        let forecast = Forecast::alone(Purpose::Turn, 1, &request);
        let input = tokens::of_request(&request, &mut tokens::exact);
        assert!(forecast.tokens < input, "the estimate must be low");

        let facts = samples::settings(samples::CLAUDE).facts;
        let price = facts.price.unwrap();
        let usage_with = |output| Usage {
            output,
            ..expected_usage(input, 0, &facts)
        };
        let in_tokens = Budget {
            tokens: Some(input + 1000),
            usd: None,
        };
        // Halfway to the next token, so that rounding cannot decide.
        let in_dollars = Budget {
            tokens: None,
            usd: Some(
                price
                    .of(&usage_with(1000))
                    .midpoint(price.of(&usage_with(1001))),
            ),
        };
        for budget in [in_tokens, in_dollars] {
            assert_eq!(budget.admit(&[], &request, forecast, &facts), Ok(1000));
        }
    }
}
