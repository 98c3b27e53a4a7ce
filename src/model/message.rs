//! The one shape of a conversation. Provider JSON appears here only as opaque reasoning data.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Step(Step),
}

/// One reply of the model. A call and its result share a value, so no edit of history can part them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub text: String,
    pub opaque: Option<Opaque>,
    pub calls: Vec<(Call, Outcome)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON text as the model wrote it, which may be broken.
    pub arguments: String,
}

impl Call {
    /// The arguments as an object; an empty one if they are anything else.
    pub fn input(&self) -> Value {
        serde_json::from_str(&self.arguments)
            .ok()
            .filter(Value::is_object)
            .unwrap_or_else(|| json!({}))
    }

    /// The file that it names, if it names one.
    pub fn path(&self) -> Option<String> {
        let input = self.input();
        let path = input["path"].as_str()?;
        Some(path.trim_start_matches("./").to_owned())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub text: String,
    pub failed: bool,
}

/// Reasoning data, which goes back untouched and only to the model that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    pub provider: String,
    pub model: String,
    /// Signed over everything before it, so an edit further up makes it invalid.
    pub bound: bool,
    pub data: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: Vec<&'a Message>,
    pub max_output: u64,
    /// Asks for temperature 0.
    pub deterministic: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub opaque: Option<Opaque>,
    pub stop: Stop,
}

impl Reply {
    /// Servers without a reasoning parser leave the thinking in the text, and some templates open its tag themselves.
    pub fn without_thinking(&self) -> &str {
        match self.text.trim_start().strip_prefix("<think>") {
            Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer),
            None => self
                .text
                .split_once("\n</think>\n")
                .map_or(&self.text, |(_, answer)| answer),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stop {
    #[default]
    Complete,
    CutOff,
    Refused(String),
    /// The provider itself says that the reply is unusable.
    Faulty(String),
}

/// Token counts that never overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn input(&self) -> u64 {
        self.fresh + self.cache_read + self.cache_write
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.fresh += other.fresh;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
    }
}

/// Why a request is made. It travels in a header, so that a gateway can account for each kind apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Turn,
    Rewrite,
    Summary,
    /// The last turn again, to keep its cache.
    Refresh,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its prompt is one of its own, which a side model can take.
    pub fn stands_alone(self) -> bool {
        matches!(self, Purpose::Rewrite | Purpose::Summary)
    }
}
