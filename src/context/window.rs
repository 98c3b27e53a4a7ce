//! Decides how the prompt stays inside the context window, and what an overflow error teaches. Pure.

use super::history::History;
use super::{ContextSettings, Mode};
use crate::model::{fault, tokens};
use crate::rewriter::cut::CutSizes;
use crate::state::event::Place;

/// A reply needs this much to say anything.
const LEAST_REPLY: u64 = 64;

/// Results below this size are not worth cutting, and none is cut to less than half of it.
const CUTTABLE_BYTES: usize = 1200;

/// The prompt's size is an estimate, so a twentieth of the window stays free.
fn usable(window: u64) -> u64 {
    window - window / 20
}

/// The size that the prompt must be brought under, if it has grown past it.
pub fn passed_limit(history: &History, settings: &ContextSettings) -> Option<u64> {
    let window = settings.window.filter(|_| settings.compact != Mode::Off)?;
    let limit = usable(window) - settings.max_output.min(window / 5);
    (history.prompt_size() > limit).then_some(limit)
}

/// The most output to ask for.
pub fn room_for_reply(history: &History, settings: &ContextSettings) -> u64 {
    let Some(window) = settings.window else {
        return settings.max_output;
    };
    let free = usable(window).saturating_sub(history.prompt_size());
    settings.max_output.min(free.max(LEAST_REPLY))
}

/// The tokens of history to keep: well under `limit`, so that the next turn does not have to compact again.
pub fn history_to_keep(history: &History, limit: u64) -> u64 {
    let steps = history.tokens_from(1);
    let fixed = history.prompt_size().saturating_sub(steps);
    (limit.saturating_sub(fixed) / 3).min(steps / 2)
}

/// Where a summary was not enough, the results that are left share the excess, each by its size.
pub fn cuts(history: &History, limit: u64) -> Vec<(Place, CutSizes)> {
    let excess = history.prompt_size().saturating_sub(limit);
    if excess == 0 {
        return Vec::new();
    }
    let large: Vec<_> = history
        .results()
        .filter(|result| result.outcome.text.len() > CUTTABLE_BYTES)
        .collect();
    let total: u64 = large
        .iter()
        .map(|result| tokens::estimate(&result.outcome.text))
        .sum();
    let mut cuts = Vec::new();
    for result in large {
        let text = &result.outcome.text;
        let share = text.len() as u64 * total.saturating_sub(excess) / total.max(1);
        // A quarter goes to spare, for the note and for the error of the estimate.
        let room = (share as usize * 3 / 4).max(CUTTABLE_BYTES / 2);
        let sizes = CutSizes {
            head: room / 2,
            tail: room / 4,
            failures: room / 4,
            context: 0,
        };
        if !sizes.fits(text) {
            cuts.push((result.place, sizes));
        }
    }
    cuts
}

/// A provider's refusal of a request as too large.
pub struct Overflow<'a> {
    pub message: &'a str,
    pub named_window: Option<u64>,
    /// The output that the request asked for.
    pub max_output: u64,
}

#[derive(Debug, PartialEq)]
pub enum Remedy {
    /// The window was known, and the reply's ceiling took too much of it.
    HalveReply,
    /// A smaller window explains the error, so fitting the next request to it is the cure.
    FitTo { window: u64 },
    /// The prompt itself was too large. `window` is the best guess from now on.
    Shrink { limit: u64, window: u64 },
}

pub fn remedy(history: &History, settings: &ContextSettings, overflow: &Overflow) -> Remedy {
    let size = history.prompt_size();
    let known = settings.window.unwrap_or(u64::MAX);
    let limit = size * 3 / 4;
    let Some(named) = overflow.named_window else {
        // An error with no figure still shows that this much was too much.
        return Remedy::Shrink {
            limit,
            window: known.min(size + overflow.max_output / 2),
        };
    };
    // A server's template can make a small prompt twice its estimate.
    let reply_is_roomy = overflow.max_output > named / 5;
    if named == known && reply_is_roomy && fault::is_about_output(overflow.message) {
        return Remedy::HalveReply;
    }
    let explains_it = named < known && size + overflow.max_output > named;
    let can_fit = size < named || settings.compact != Mode::Off;
    if explains_it && can_fit {
        return Remedy::FitTo { window: named };
    }
    Remedy::Shrink {
        limit,
        window: known.min(named),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;

    fn filled() -> History {
        let mut history = started();
        tested(&mut history, "make", &rows(400, "a"), false);
        history
    }

    fn windowed(window: Option<u64>) -> ContextSettings {
        ContextSettings {
            window,
            ..settings("local")
        }
    }

    #[test]
    fn a_prompt_must_leave_room_for_the_reply() {
        assert_eq!(passed_limit(&filled(), &windowed(None)), None);
        assert_eq!(passed_limit(&filled(), &windowed(Some(8000))), None);
        assert_eq!(passed_limit(&filled(), &windowed(Some(4000))), Some(3000));
        assert_eq!(
            room_for_reply(&filled(), &windowed(Some(6000))),
            5700 - filled().prompt_size()
        );
        assert_eq!(
            (cuts(&filled(), 9000).len(), cuts(&filled(), 2000).len()),
            (0, 1)
        );
    }

    #[test]
    fn an_overflow_gets_the_remedy_that_explains_it() {
        let size = filled().prompt_size();
        let limit = size * 3 / 4;
        for (known, named_window, expected) in [
            (None, Some(6000), Remedy::FitTo { window: 6000 }),
            (Some(6000), Some(6000), Remedy::HalveReply),
            (
                None,
                Some(90_000),
                Remedy::Shrink {
                    limit,
                    window: 90_000,
                },
            ),
            (
                None,
                None,
                Remedy::Shrink {
                    limit,
                    window: size + 2048,
                },
            ),
        ] {
            let overflow = Overflow {
                message: "too many completion tokens",
                named_window,
                max_output: 4096,
            };
            assert_eq!(remedy(&filled(), &windowed(known), &overflow), expected);
        }
    }
}
