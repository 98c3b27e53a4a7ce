//! Each model's cache rules, window and list price, as data. An unknown model still runs, at an unknown cost.

use serde::{Deserialize, Serialize};

use super::message::Usage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caching {
    /// Only what a mark ends is cached.
    Explicit,
    /// Marks, and a key that keeps caches apart.
    ExplicitWithKey,
    /// Automatic, on the server that a key leads to.
    Affinity,
    /// Automatic, and no hint helps.
    Implicit,
    Unknown,
}

/// What a cache can do. `write` and `read` are multiples of the price of an uncached input token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheRules {
    pub caching: Caching,
    /// Shorter prefixes are never cached. None where only the model's family is known.
    pub minimum: Option<u64>,
    pub max_marks: usize,
    pub write: f64,
    pub read: f64,
    pub lifetime_seconds: u64,
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceList {
    pub input: f64,
    pub output: f64,
    pub read: f64,
    pub write: f64,
    /// Above this many input tokens, the factors on input and on output.
    pub long: Option<(u64, f64, f64)>,
}

impl PriceList {
    pub fn of(&self, usage: &Usage) -> f64 {
        let (_, on_input, on_output) = self
            .long
            .filter(|(from, ..)| usage.input() > *from)
            .unwrap_or((0, 1.0, 1.0));
        let cached = usage.cache_read as f64 * self.read + usage.cache_write as f64 * self.write;
        ((usage.fresh as f64 * self.input + cached) * on_input
            + usage.output as f64 * self.output * on_output)
            / 1e6
    }
}

/// All that is known of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFacts {
    pub cache: CacheRules,
    pub price: Option<PriceList>,
    pub window: Option<u64>,
    /// Reasons unasked, within the output cap.
    pub reasons: bool,
    pub takes_temperature: bool,
}

const OPENAI_LONG: Option<(u64, f64, f64)> = Some((272_000, 2.0, 1.5));

/// Name; input, output, read and write prices; window; cache minimum; long-prompt factors.
/// From litellm 1.114.2's price table: standard tier, shortest cache lifetime.
type Row = (&'static str, [f64; 4], u64, u64, Option<(u64, f64, f64)>);
const MODELS: &[Row] = &[
    (
        "claude-fable-5-2",
        [8.0, 40.0, 0.2, 10.0],
        1_000_000,
        512,
        None,
    ),
    (
        "claude-fable-5-1",
        [10.0, 50.0, 0.25, 12.5],
        1_000_000,
        512,
        None,
    ),
    (
        "claude-opus-5-5",
        [4.0, 20.0, 0.2, 5.0],
        1_000_000,
        512,
        None,
    ),
    (
        "claude-opus-5",
        [5.0, 25.0, 0.5, 6.25],
        1_000_000,
        512,
        None,
    ),
    (
        "claude-opus-4-8",
        [5.0, 25.0, 0.5, 6.25],
        1_000_000,
        1024,
        None,
    ),
    (
        "claude-opus-4-7",
        [5.0, 25.0, 0.5, 6.25],
        1_000_000,
        2048,
        None,
    ),
    (
        "claude-opus-4-6",
        [5.0, 25.0, 0.5, 6.25],
        1_000_000,
        4096,
        None,
    ),
    (
        "claude-opus-4-5",
        [5.0, 25.0, 0.5, 6.25],
        200_000,
        4096,
        None,
    ),
    (
        "claude-sonnet-5-5",
        [2.0, 10.0, 0.1, 2.5],
        1_000_000,
        512,
        None,
    ),
    (
        "claude-sonnet-5",
        [2.0, 10.0, 0.2, 2.5],
        1_000_000,
        1024,
        None,
    ),
    (
        "claude-sonnet-4-6",
        [3.0, 15.0, 0.3, 3.75],
        1_000_000,
        1024,
        None,
    ),
    (
        "claude-sonnet-4-5",
        [3.0, 15.0, 0.3, 3.75],
        200_000,
        1024,
        None,
    ),
    (
        "claude-haiku-5-5",
        [0.1, 0.5, 0.01, 0.125],
        1_000_000,
        512,
        Some((100_000, 5.0, 5.0)),
    ),
    (
        "claude-haiku-4-5",
        [1.0, 5.0, 0.1, 1.25],
        200_000,
        4096,
        None,
    ),
    (
        "gpt-6.2-astra",
        [8.0, 40.0, 0.4, 10.0],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6.2-sol",
        [2.0, 10.0, 0.1, 2.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6.1-terra",
        [1.0, 5.0, 0.05, 1.25],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6.1-sol",
        [2.0, 10.0, 0.1, 2.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6-astra",
        [10.0, 50.0, 1.0, 12.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6-sol",
        [2.0, 10.0, 0.2, 2.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-6-luna",
        [0.1, 0.5, 0.01, 0.125],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-5.6-sol",
        [5.0, 30.0, 0.5, 6.25],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-5.6-terra",
        [2.0, 12.0, 0.2, 2.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-5.6-luna",
        [0.2, 1.2, 0.02, 0.25],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0], 922_000, 1024, OPENAI_LONG),
    (
        "gpt-5.4",
        [2.5, 15.0, 0.25, 2.5],
        922_000,
        1024,
        OPENAI_LONG,
    ),
    (
        "gpt-5.4-mini",
        [0.75, 4.5, 0.075, 0.75],
        272_000,
        1024,
        None,
    ),
    (
        "gemini-3.1-pro-preview",
        [2.0, 12.0, 0.2, 2.0],
        1_048_576,
        4096,
        Some((200_000, 2.0, 1.5)),
    ),
    (
        "gemini-3.8-flash",
        [0.75, 3.75, 0.075, 0.75],
        1_048_576,
        4096,
        None,
    ),
    (
        "deepseek-v4-pro",
        [1.32, 3.96, 0.044, 1.32],
        1_000_000,
        64,
        None,
    ),
    (
        "deepseek-flash",
        [0.3, 1.2, 0.006, 0.3],
        1_000_000,
        64,
        None,
    ),
    (
        "deepseek-v4-flash",
        [0.3, 1.2, 0.006, 0.3],
        1_000_000,
        64,
        None,
    ),
];

impl ModelFacts {
    /// `price` is the user's, and replaces the table's in the cache's multipliers too.
    pub fn of(model: &str, price: Option<PriceList>) -> ModelFacts {
        let lower = model.to_lowercase();
        // Gateways put a vendor before the name, and Bedrock a region.
        let bare = lower.rsplit('/').next().unwrap_or_default();
        let (region, bare) = bare.split_once("anthropic.").unwrap_or(("", bare));
        let name = bare.replace('.', "-");
        let dated = |rest: &str| {
            rest.is_empty()
                || ["-20", "-v1", "-latest", "@"]
                    .iter()
                    .any(|mark| rest.starts_with(mark))
        };
        let row = MODELS.iter().find(|row| {
            name.strip_prefix(&row.0.replace('.', "-"))
                .is_some_and(dated)
        });

        let mut card = family(&name);
        if let Some(&(_, [input, output, read, write], window, minimum, long)) = row {
            (card.window, card.cache.minimum) = (Some(window), Some(minimum));
            (card.cache.read, card.cache.write) = (read / input, write / input);
            // Bedrock's regional profiles cost more than the list price.
            card.price = matches!(region, "" | "global.").then_some(PriceList {
                input,
                output,
                read,
                write,
                long,
            });
        }
        if let Some(price) = price.filter(|price| price.input > 0.0) {
            (card.cache.read, card.cache.write) =
                (price.read / price.input, price.write / price.input);
        }
        card.price = price.or(card.price);
        card
    }

    /// The price of an output token, in input tokens. Five is typical.
    pub fn output_multiple(&self) -> f64 {
        self.price
            .filter(|price| price.input > 0.0)
            .map_or(5.0, |price| price.output / price.input)
    }
}

/// What a name alone tells, so that a model newer than the table is still cached.
fn family(name: &str) -> ModelFacts {
    let mut numbers = name
        .split('-')
        .filter_map(|part| part.trim_end_matches('o').parse::<u32>().ok())
        .take_while(|n| *n < 100);
    // Azure writes GPT-3.5 as 35.
    let version = (
        numbers
            .next()
            .map_or(0, |major| if major == 35 { 3 } else { major }),
        numbers.next().unwrap_or(0),
    );
    let o_series = name
        .strip_prefix('o')
        .is_some_and(|rest| rest.starts_with(char::is_numeric));
    let openai = o_series
        || name
            .strip_prefix("gpt-")
            .is_some_and(|rest| rest.starts_with(char::is_numeric));
    // Qwen's hosted models take marks; the open ones, which people serve themselves, have a size in their names.
    let hosted_qwen = name.starts_with("qwen")
        && ["-max", "-plus", "-flash"]
            .iter()
            .any(|tier| name.contains(tier));
    let (caching, minimum, write, read, lifetime_seconds, reasons) = match name {
        _ if name.contains("claude") => (
            Caching::Explicit,
            None,
            1.25,
            0.1,
            300,
            version >= (4, 7) || version.0 == 0,
        ),
        _ if hosted_qwen => (Caching::Explicit, Some(1024), 1.25, 0.1, 300, false),
        _ if openai && version >= (5, 6) => {
            (Caching::ExplicitWithKey, Some(1024), 1.25, 0.1, 1800, true)
        }
        _ if openai => (
            Caching::Affinity,
            Some(1024),
            1.0,
            0.1,
            1800,
            o_series || version.0 >= 5,
        ),
        _ if name.starts_with("gemini-") => (Caching::Implicit, Some(4096), 1.0, 0.1, 600, true),
        _ if name.starts_with("deepseek-v4") || name.starts_with("deepseek-flash") => {
            (Caching::Implicit, None, 1.0, 0.1, 3600, true)
        }
        _ => (Caching::Unknown, None, 1.0, 1.0, u64::MAX, false),
    };
    let cache = CacheRules {
        caching,
        minimum,
        max_marks: 4,
        write,
        read,
        lifetime_seconds,
    };
    ModelFacts {
        cache,
        price: None,
        window: None,
        reasons,
        takes_temperature: !reasons || name.starts_with("deepseek"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_find_their_cards() {
        for (model, caching, input) in [
            ("claude-sonnet-5-5", Caching::Explicit, Some(2.0)),
            ("anthropic/claude-sonnet-5.5", Caching::Explicit, Some(2.0)),
            (
                "global.anthropic.claude-haiku-4-5-20251001-v1:0",
                Caching::Explicit,
                Some(1.0),
            ),
            ("eu.anthropic.claude-opus-5-5", Caching::Explicit, None),
            ("claude-opus-5-6", Caching::Explicit, None),
            ("gpt-6.3-astra", Caching::ExplicitWithKey, None),
            ("gpt-5.6-sol", Caching::ExplicitWithKey, Some(5.0)),
            ("gpt-5.5", Caching::Affinity, Some(5.0)),
            ("gpt-5.5-pro", Caching::Affinity, None),
            ("gpt-5-2025-08-07", Caching::Affinity, None),
            ("gpt-4o", Caching::Affinity, None),
            ("gpt-35-turbo", Caching::Affinity, None),
            ("gpt-oss-20b", Caching::Unknown, None),
            ("qwen3-coder-plus", Caching::Explicit, None),
            ("Qwen/Qwen3-32B", Caching::Unknown, None),
            ("gemini-3.8-flash", Caching::Implicit, Some(0.75)),
        ] {
            let card = ModelFacts::of(model, None);
            assert_eq!(
                (card.cache.caching, card.price.map(|price| price.input)),
                (caching, input),
                "{model}"
            );
        }
    }

    #[test]
    fn long_prompts_cost_more() {
        let price = ModelFacts::of("gpt-6.2-sol", None).price.unwrap();
        let usage = |cache_read| Usage {
            fresh: 100_000,
            cache_read,
            cache_write: 0,
            output: 10_000,
        };
        assert!((price.of(&usage(100_000)) - 0.31).abs() < 1e-9);
        assert!((price.of(&usage(200_000)) - 0.59).abs() < 1e-9);
    }
}
