//! The list prices and limits of known models, from the price table of litellm 1.114.2.

use super::name::ModelName;
use super::price::{LongPrompt, PriceList};
use FlexPrice::{Half, HalfButReads};

pub struct Day {
    pub text: &'static str,
    /// Unix seconds.
    pub start: u64,
}

impl Day {
    pub fn days_before(&self, now: u64) -> u64 {
        now.saturating_sub(self.start) / 86_400
    }
}

/// When the table was last compared with its source.
pub const PRICES_DATE: Day = Day {
    text: "2026-12-26",
    start: 1_798_243_200,
};

const NEW_YEAR_2027: u64 = 1_798_761_600;

const OPENAI_LONG: LongPrompt = LongPrompt {
    above_tokens: 272_000,
    input_factor: 2.0,
    output_factor: 1.5,
};
const GEMINI_PRO_LONG: LongPrompt = LongPrompt {
    above_tokens: 200_000,
    ..OPENAI_LONG
};
const HAIKU_LONG: LongPrompt = LongPrompt {
    above_tokens: 100_000,
    input_factor: 5.0,
    output_factor: 5.0,
};

/// Name; dollars per million tokens of input, output, cache reads and cache writes; window; cache minimum.
#[rustfmt::skip]
const MODELS: &[Row] = &[
    row("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0], 1_000_000, 512),
    row("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5], 1_000_000, 512),
    row("claude-fable-5", [10.0, 50.0, 1.0, 12.5], 1_000_000, 512),
    row("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0], 1_000_000, 512),
    row("claude-opus-5", [5.0, 25.0, 0.5, 6.25], 1_000_000, 512),
    row("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25], 1_000_000, 1024),
    row("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25], 1_000_000, 2048),
    row("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25], 1_000_000, 4096),
    row("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25], 200_000, 4096),
    row("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5], 1_000_000, 512),
    row("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5], 1_000_000, 1024),
    row("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75], 1_000_000, 1024),
    row("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75], 200_000, 1024),
    row("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125], 1_000_000, 512).long(HAIKU_LONG),
    row("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25], 200_000, 4096),
    row("gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0], 922_000, 1024).long(OPENAI_LONG),
    row("gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5], 922_000, 1024).long(OPENAI_LONG),
    row("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-6-astra", [10.0, 50.0, 1.0, 12.5], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-6-sol", [2.0, 10.0, 0.2, 2.5], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-6-luna", [0.1, 0.5, 0.01, 0.125], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.6", [5.0, 30.0, 0.5, 6.25], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.6-sol", [5.0, 30.0, 0.5, 6.25], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.5", [5.0, 30.0, 0.5, 5.0], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.4", [2.5, 15.0, 0.25, 2.5], 922_000, 1024).long(OPENAI_LONG).flex(Half),
    row("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75], 272_000, 1024).flex(Half),
    row("gemini-4-argon", [4.0, 20.0, 0.2, 4.0], 1_048_576, 4096).flex(Half),
    row("gemini-4-carbon", [4.0, 20.0, 0.2, 4.0], 1_048_576, 4096).flex(Half),
    row("gemini-4-neon", [3.0, 15.0, 0.15, 3.0], 1_048_576, 4096).flex(Half),
    row("gemini-4-hydrogen", [1.5, 7.5, 0.075, 1.5], 1_048_576, 4096).flex(Half),
    row("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0], 1_048_576, 4096).long(GEMINI_PRO_LONG).flex(HalfButReads),
    row("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75], 1_048_576, 4096).flex(Half).doubles_at(NEW_YEAR_2027),
    row("deepseek-v4-pro", [1.32, 3.96, 0.044, 1.32], 1_000_000, 64),
    row("deepseek-flash", [0.3, 1.2, 0.006, 0.3], 1_000_000, 64),
    row("deepseek-v4-flash", [0.3, 1.2, 0.006, 0.3], 1_000_000, 64),
];

pub fn find(name: &ModelName) -> Option<&'static Row> {
    MODELS.iter().find(|row| name.is(row.name))
}

#[derive(Clone, Copy)]
pub enum FlexPrice {
    NotOffered,
    Half,
    /// Cache reads cost what they do on the standard tier.
    HalfButReads,
}

impl FlexPrice {
    pub fn applied_to(self, standard: PriceList) -> Option<PriceList> {
        let half = standard.times(0.5);
        match self {
            FlexPrice::NotOffered => None,
            Half => Some(half),
            HalfButReads => Some(PriceList {
                read: standard.read,
                ..half
            }),
        }
    }
}

pub struct Row {
    name: &'static str,
    /// On the standard tier, with the shortest cache lifetime.
    price: PriceList,
    /// When an introductory half price ends, in Unix seconds.
    doubles_at: Option<u64>,
    pub flex: FlexPrice,
    pub window: u64,
    pub cache_minimum: u64,
}

const fn row(name: &'static str, prices: [f64; 4], window: u64, cache_minimum: u64) -> Row {
    let [input, output, read, write] = prices;
    Row {
        name,
        price: PriceList {
            input,
            output,
            read,
            write,
            long: None,
        },
        doubles_at: None,
        flex: FlexPrice::NotOffered,
        window,
        cache_minimum,
    }
}

impl Row {
    const fn long(mut self, long: LongPrompt) -> Row {
        self.price.long = Some(long);
        self
    }

    const fn flex(mut self, flex: FlexPrice) -> Row {
        self.flex = flex;
        self
    }

    const fn doubles_at(mut self, time: u64) -> Row {
        self.doubles_at = Some(time);
        self
    }

    pub fn price_at(&self, now: u64) -> PriceList {
        match self.doubles_at {
            Some(time) if now >= time => self.price.times(2.0),
            _ => self.price,
        }
    }
}
