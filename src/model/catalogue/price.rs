//! A model's prices, and what a request costs at them.

use crate::model::message::Usage;

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PriceList {
    pub input: f64,
    pub output: f64,
    pub read: f64,
    pub write: f64,
    pub long: Option<LongPrompt>,
}

/// The whole request costs more once its input passes a size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LongPrompt {
    pub above_tokens: u64,
    pub input_factor: f64,
    pub output_factor: f64,
}

impl PriceList {
    /// In dollars.
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cache_read as f64 * self.read + usage.cache_write as f64 * self.write;
        let mut input = usage.fresh as f64 * self.input + cached;
        let mut output = usage.output as f64 * self.output;
        if let Some(long) = self.long
            && usage.input() > long.above_tokens
        {
            input *= long.input_factor;
            output *= long.output_factor;
        }
        (input + output) / 1e6
    }

    pub(super) fn times(self, factor: f64) -> PriceList {
        PriceList {
            input: self.input * factor,
            output: self.output * factor,
            read: self.read * factor,
            write: self.write * factor,
            long: self.long,
        }
    }
}
