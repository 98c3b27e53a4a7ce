//! Decides whether to send the last request again during a long command, so that the cache does not expire. Pure.

use super::ContextSettings;
use super::history::History;
use crate::model::catalogue::Caching;

/// Before the cache would expire, so that the refresh arrives in time.
const MARGIN_SECONDS: u64 = 30;

/// The least reply that every wire format allows.
pub const REFRESH_OUTPUT: u64 = 16;

/// `refreshes` have been sent since the last turn. Nobody knows how long the command will still run, so they go on
/// until together they have cost as much as losing the cache would.
pub fn is_due(history: &History, settings: &ContextSettings, refreshes: u64, now: u64) -> bool {
    let rules = settings.facts.cache;
    let Some(last) = history
        .last_request
        .as_ref()
        .filter(|last| last.entry.model == settings.model)
    else {
        return false;
    };
    // Only these caches promise that a read renews them.
    let is_renewable =
        settings.marks && matches!(rules.caching, Caching::Explicit | Caching::ExplicitWithKey);
    let idle = now.saturating_sub(last.time);
    let is_expiring =
        idle < rules.lifetime_seconds && idle + MARGIN_SECONDS >= rules.lifetime_seconds;
    let usage = last.entry.usage;
    let cached = (usage.cache_read + usage.cache_write) as f64;
    let loss = cached * (rules.write - rules.read);
    let cost = cached * rules.read
        + usage.fresh as f64
        + REFRESH_OUTPUT as f64 * settings.facts.output_multiple();
    is_renewable && is_expiring && cost * (refreshes + 1) as f64 <= loss
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::samples::*;
    use crate::model::message::Usage;

    #[test]
    fn a_refresh_is_sent_just_before_expiry_and_only_while_it_pays() {
        for (model, cache_write, refreshes, now, expected) in [
            (CLAUDE, 20_000, 0, 269, false),
            (CLAUDE, 20_000, 0, 270, true),
            (CLAUDE, 20_000, 0, 300, false),
            (CLAUDE, 20_000, 30, 270, false),
            (CLAUDE, 0, 0, 270, false),
            ("gemini-3.8-flash", 20_000, 0, 590, false),
        ] {
            let mut history = started();
            sent(
                &mut history,
                model,
                0,
                Usage {
                    cache_write,
                    ..Usage::default()
                },
            );
            assert_eq!(
                is_due(&history, &settings(model), refreshes, now),
                expected,
                "{model} {refreshes} {now}"
            );
        }
    }
}
