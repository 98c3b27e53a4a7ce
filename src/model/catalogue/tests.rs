use serde_json::{Value, json};

use super::*;
use crate::model::message::Usage;

#[test]
fn names_find_their_facts() {
    for (model, caching, input) in [
        ("claude-sonnet-5-5", Caching::Explicit, Some(2.0)),
        ("anthropic/claude-sonnet-5.5", Caching::Explicit, Some(2.0)),
        (
            "global.anthropic.claude-haiku-4-5-20251001-v1:0",
            Caching::Explicit,
            Some(1.0),
        ),
        ("eu.anthropic.claude-opus-5-5", Caching::Explicit, Some(4.4)),
        ("us-gov.anthropic.claude-opus-5-5", Caching::Explicit, None),
        ("claude-fable-5", Caching::Explicit, Some(10.0)),
        ("claude-fable-5-3", Caching::Explicit, None),
        ("gpt-5.6", Caching::ExplicitWithKey, Some(5.0)),
        ("gemini-4-neon", Caching::Implicit, Some(3.0)),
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
        let facts = ModelFacts::of(model, None);
        assert_eq!(
            (facts.cache.caching, facts.price.map(|price| price.input)),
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

fn prices(model: &str, terms: Terms) -> Option<[f64; 4]> {
    let price = ModelFacts::under(model, &terms).price?;
    Some([price.input, price.output, price.read, price.write])
}

fn unix_seconds(date: &str) -> u64 {
    let time = httpdate::parse_http_date(date).unwrap();
    time.duration_since(std::time::UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

#[test]
fn an_introductory_price_ends_on_its_day() {
    let new_year = unix_seconds("Fri, 01 Jan 2027 00:00:00 GMT");
    let at = |now| prices("gemini-3.8-flash", Terms::standard(now));
    assert_eq!(at(new_year - 1), Some([0.75, 3.75, 0.075, 0.75]));
    assert_eq!(at(new_year), Some([1.5, 7.5, 0.15, 1.5]));
}

#[test]
fn the_date_of_the_prices_is_the_same_in_words_and_in_seconds() {
    let start = std::time::UNIX_EPOCH + std::time::Duration::from_secs(PRICES_DATE.start);
    let [year, month, day] = PRICES_DATE.text.split('-').collect::<Vec<_>>()[..] else {
        panic!("{} is not a date", PRICES_DATE.text);
    };
    let month =
        &"JanFebMarAprMayJunJulAugSepOctNovDec"[month.parse::<usize>().unwrap() * 3 - 3..][..3];
    let expected = format!("{day} {month} {year} 00:00:00 GMT");
    assert!(httpdate::fmt_http_date(start).ends_with(&expected));
}

#[test]
fn what_the_extra_body_asks_for_is_priced_rightly_or_not_at_all() {
    let under = |model, body: Value| {
        let terms = Terms::standard(PRICES_DATE.start);
        prices(model, terms.with_extra_body(body.as_object().unwrap()))
    };
    #[rustfmt::skip]
    let rows = [
        ("gpt-6.1-sol", json!({"service_tier": "auto", "top_k": 1}), Some([2.0, 10.0, 0.1, 2.5])),
        ("gpt-6.1-sol", json!({"service_tier": "flex"}), Some([1.0, 5.0, 0.05, 1.25])),
        ("gemini-3.1-pro-preview", json!({"serviceTier": "flex"}), Some([1.0, 6.0, 0.2, 1.0])),
        ("gpt-6.2-sol", json!({"service_tier": "flex"}), None),
        ("gpt-6.1-sol", json!({"service_tier": "priority"}), None),
        ("global.anthropic.claude-opus-5-5", json!({"serviceTier": {"type": "reserved"}}), None),
        ("claude-opus-5-5", json!({"speed": "fast"}), None),
        ("claude-opus-5-5", json!({"inference_geo": "us"}), None),
        ("claude-opus-5-5", json!({"cache_control": {"ttl": "1h"}}), Some([4.0, 20.0, 0.2, 8.0])),
        ("gpt-6.1-sol", json!({"prompt_cache_options": {"ttl": "12h"}}), Some([2.0, 10.0, 0.1, 5.0])),
    ];
    for (model, body, expected) in rows {
        assert_eq!(under(model, body.clone()), expected, "{model} {body}");
    }
}

#[test]
fn only_models_known_to_take_no_effort_are_denied_one() {
    for (model, takes_effort) in [
        ("claude-haiku-4-5", false),
        ("claude-opus-4-5", true),
        ("claude-haiku-5-5", true),
        ("gpt-4o", false),
        ("o3", true),
        ("gemini-2.5-pro", false),
        ("gemini-3.8-flash", true),
        ("local", true),
    ] {
        assert_eq!(
            ModelFacts::of(model, None).takes_effort,
            takes_effort,
            "{model}"
        );
    }
}
