//! What the model is sent. A request has four layers, most stable first: the system prompt, the tools, the task and
//! the history. Each module here is a function from history to a decision, which the agent carries out.

pub mod aging;
pub mod arrival;
pub mod compaction;
pub mod forecast;
pub mod guides;
pub mod history;
pub mod keep_alive;
pub mod layers;
pub mod outline;
pub mod top_up;
pub mod tripwire;
pub mod window;

use crate::model::catalogue::ModelFacts;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Auto,
    Always,
    Off,
}

/// A side model's prices, in uncached input tokens of the main model.
#[derive(Clone, Copy)]
pub struct RelativePrice {
    pub input: f64,
    pub output: f64,
}

/// All that the decisions here depend on, besides history and the time.
#[derive(Clone)]
pub struct ContextSettings {
    pub model: String,
    pub facts: ModelFacts,
    pub max_turns: u64,
    pub max_output: u64,
    /// What `max_output` becomes once a reply has been cut off. The same, if the user set it.
    pub max_output_after_cut: u64,
    /// In tokens. An overflow error can teach it.
    pub window: Option<u64>,
    /// False under `--cache off`.
    pub marks: bool,
    pub rewrite: Mode,
    /// `--theta`, in tokens: the least that a rewrite must take out, and that a batch of aging must gain in price.
    pub theta: u64,
    pub rewriter_price: Option<RelativePrice>,
    pub compact: Mode,
    pub history_limit: u64,
}

#[cfg(test)]
pub mod samples;
