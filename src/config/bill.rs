//! The settings that decide the bill: prices, limits, and how history is shortened.

use anyhow::Result;

use super::sources::Sources;
use super::{MOST, count};
use crate::context::{ContextSettings, Mode, RelativePrice};
use crate::model::catalogue::{ModelFacts, PriceList};

pub const MODES: &str = "auto, always or off";
const THETA: u64 = 500;

pub fn context(
    sources: &Sources,
    model: &str,
    facts: ModelFacts,
    side: Option<&ModelFacts>,
) -> Result<ContextSettings> {
    Ok(ContextSettings {
        marks: marks(sources)?,
        rewrite: sources.named("rewrite", MODES)?.unwrap_or(Mode::Auto),
        theta: theta(sources)?,
        compact: sources.named("compact", MODES)?.unwrap_or(Mode::Auto),
        ..limits(sources, model, facts, side)?
    })
}

/// The settings that do not vary within a replay's grid, with the defaults for those that do.
pub fn limits(
    sources: &Sources,
    model: &str,
    facts: ModelFacts,
    side: Option<&ModelFacts>,
) -> Result<ContextSettings> {
    let usual_output = if facts.reasons { 16_384 } else { 4096 };
    Ok(ContextSettings {
        model: model.into(),
        max_turns: count(sources, "max-turns")?.unwrap_or(20),
        max_output: count(sources, "max-output-tokens")?.unwrap_or(usual_output),
        window: count(sources, "context-window")?.or(facts.window),
        history_limit: count(sources, "history-limit")?.unwrap_or(8000),
        rewriter_price: side.map(|side| relative_price(side, &facts)),
        facts,
        marks: true,
        rewrite: Mode::Auto,
        theta: THETA,
        compact: Mode::Auto,
    })
}

fn relative_price(side: &ModelFacts, main: &ModelFacts) -> RelativePrice {
    match (side.price, main.price) {
        (Some(side), Some(main)) if main.input > 0.0 => RelativePrice {
            input: side.input / main.input,
            output: side.output / main.input,
        },
        // A rewrite model was chosen for being cheap, so a tenth is assumed.
        _ => RelativePrice {
            input: 0.1,
            output: 0.4,
        },
    }
}

/// Whether `--cache` lets marks be sent.
pub fn marks(sources: &Sources) -> Result<bool> {
    Ok(sources
        .parsed("cache", "auto or off", parse_marks)?
        .unwrap_or(true))
}

pub fn parse_marks(text: &str) -> Option<bool> {
    match text {
        "auto" => Some(true),
        "off" => Some(false),
        _ => None,
    }
}

pub fn theta(sources: &Sources) -> Result<u64> {
    Ok(sources
        .number("theta", "a whole number from 0", 0..=MOST)?
        .unwrap_or(THETA))
}

/// What the catalogue knows of the main model, with `--model-like` and `--price` applied.
pub fn facts(sources: &Sources, model: &str) -> Result<ModelFacts> {
    let wanted = "IN,OUT,READ,WRITE in dollars per million tokens, such as 2,10,0.1,2.5";
    let price = sources.parsed("price", wanted, parse_price)?;
    Ok(ModelFacts::of(
        &sources.text("model-like").unwrap_or(model.into()),
        price,
    ))
}

fn parse_price(text: &str) -> Option<PriceList> {
    let mut prices = Vec::new();
    for part in text.split(',') {
        prices.push(
            part.trim()
                .parse()
                .ok()
                .filter(|price: &f64| (0.0..1e6).contains(price))?,
        );
    }
    let [input, output, read, write] = prices[..] else {
        return None;
    };
    // Price lists write "no fee" as 0: the tokens then cost what any input does.
    let write = if write == 0.0 { input } else { write };
    Some(PriceList {
        input,
        output,
        read,
        write,
        long: None,
    })
}
