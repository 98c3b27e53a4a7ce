//! A reply while it arrives, which each wire format's `absorb` fills in.

use std::collections::HashMap;

use serde_json::Value;

use super::json::{arguments, text};
use super::usage::Reported;
use crate::model::message::{Call, Stop};

#[derive(Default)]
pub struct Partial {
    pub text: String,
    /// As much of the model's reasoning as the server shows.
    pub reasoning: String,
    pub calls: Vec<Call>,
    /// From the stream's own index of a call or block, to its place in `calls` or `native`.
    pub places: HashMap<u64, usize>,
    /// The reply in the provider's own blocks.
    pub native: Vec<Value>,
    /// `native` holds something that must go back, so it becomes the reply's opaque data.
    pub keeps_native: bool,
    pub usage: Option<Reported>,
    /// The service tier that the server says it used, if it says.
    pub tier: String,
    /// The model has begun a block whose content the server may hold back until it is whole.
    pub is_working_unseen: bool,
    /// The model has finished; usage may still follow.
    pub stop: Option<Stop>,
    /// The server says that the model stopped to call a tool.
    pub promised_call: bool,
    /// The stream's terminal event has come.
    pub ended: bool,
}

impl Partial {
    pub fn push_call(&mut self, id: &Value, name: &Value, input: &Value) {
        self.calls.push(Call {
            id: text(id).into(),
            name: text(name).into(),
            arguments: arguments(input),
        });
    }

    /// The latest usable counts win. Some gateways follow true counts with zeroes.
    pub fn report_usage(&mut self, usage: Option<Reported>) {
        self.usage = usage.or(self.usage);
    }

    pub fn report_tier(&mut self, tier: &Value) {
        if let Some(tier) = tier.as_str() {
            self.tier = tier.into();
        }
    }
}
