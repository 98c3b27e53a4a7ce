//! The settings that decide the bill: prices, limits, and how history is shortened.

use anyhow::Result;

use super::sources::Sources;
use super::{MOST, count};
use crate::base::clock::{Clock, SystemClock};
use crate::context::{ContextSettings, Mode, RelativePrice};
use crate::model::catalogue::{ModelFacts, PriceList, Terms};

pub const MODES: &str = "auto, always or off";
const THETA: u64 = 500;

/// The ceiling on a reply until one is cut off. Reasoning counts toward it, and unused room costs nothing.
const USUAL_OUTPUT: u64 = 4096;
const REASONING_OUTPUT: u64 = 64_000;

/// Whether `--price`, `--model-like` and `--context-window` are about a model. They describe the main one alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Described {
    Yes,
    No,
}

pub fn context(
    sources: &Sources,
    model: &str,
    facts: ModelFacts,
    side: Option<&ModelFacts>,
    described: Described,
) -> Result<ContextSettings> {
    let listed_window = facts.window;
    let mut limits = limits(sources, model, facts, side)?;
    if described == Described::No {
        limits.window = listed_window;
    }
    Ok(ContextSettings {
        marks: marks(sources)?,
        rewrite: sources.named("rewrite", MODES)?.unwrap_or(Mode::Auto),
        theta: theta(sources)?,
        compact: sources.named("compact", MODES)?.unwrap_or(Mode::Auto),
        ..limits
    })
}

/// The settings that do not vary within a replay's grid, with the defaults for those that do.
pub fn limits(
    sources: &Sources,
    model: &str,
    facts: ModelFacts,
    side: Option<&ModelFacts>,
) -> Result<ContextSettings> {
    let usual_output = if facts.reasons {
        REASONING_OUTPUT
    } else {
        USUAL_OUTPUT
    };
    let own_output = count(sources, "max-output-tokens")?;
    Ok(ContextSettings {
        model: model.into(),
        max_turns: count(sources, "max-turns")?.unwrap_or(20),
        max_output: own_output.unwrap_or(usual_output),
        max_output_after_cut: own_output.unwrap_or(facts.output_limit),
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

pub fn todays_terms() -> Terms {
    Terms::standard(SystemClock.now())
}

/// What the catalogue knows of the main model today, on the standard tier.
pub fn facts(sources: &Sources, model: &str) -> Result<ModelFacts> {
    described_facts(sources, model, todays_terms())
}

/// With `--model-like` and `--price` applied.
pub fn described_facts(sources: &Sources, model: &str, mut terms: Terms) -> Result<ModelFacts> {
    let wanted = "IN,OUT,READ,WRITE in dollars per million tokens, such as 2,10,0.1,2.5";
    terms.own_price = sources.parsed("price", wanted, parse_price)?;
    let known_name = sources.text("model-like").unwrap_or(model.into());
    Ok(ModelFacts::under(&known_name, &terms))
}

fn parse_price(text: &str) -> Option<PriceList> {
    let mut prices = Vec::new();
    for part in text.split(',') {
        let price: f64 = part.trim().parse().ok()?;
        if !(0.0..1e6).contains(&price) {
            return None;
        }
        prices.push(price);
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
