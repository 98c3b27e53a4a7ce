//! Finds where a wire format's JSON can carry cache hints, and writes them there. Nothing else changes.

use serde_json::{Value, json};

use crate::model::catalogue::Caching;
use crate::model::{items, text, tokens};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    /// `cache_control` on a block: Anthropic, and gateways to Claude and Qwen.
    Control,
    /// `prompt_cache_key`, and `prompt_cache_breakpoint` on a part of the given type if the model takes marks.
    OpenAi { part: &'static str },
    /// A `cachePoint` block of its own: Bedrock.
    Point,
}

/// A place where a prefix can end.
pub struct Spot {
    /// JSON pointer to the list of blocks, or the string, that would take the mark. None if nothing here can.
    pub pointer: Option<String>,
    pub tokens: u64,
}

const STABLE: [&str; 6] = [
    "tools",
    "functions",
    "toolConfig",
    "system",
    "instructions",
    "systemInstruction",
];
pub const HINTS: [&str; 5] = [
    "cache_control",
    "cachePoint",
    "prompt_cache",
    "cachedContent",
    "cached_content",
];

impl Driver {
    pub fn of(provider: &str, caching: Caching) -> Option<Driver> {
        match (provider, caching) {
            ("anthropic" | "chat" | "functions", Caching::Explicit) => Some(Driver::Control),
            ("bedrock", Caching::Explicit) => Some(Driver::Point),
            ("responses", Caching::ExplicitWithKey | Caching::Affinity) => {
                Some(Driver::OpenAi { part: "input_text" })
            }
            ("chat" | "functions", Caching::ExplicitWithKey | Caching::Affinity) => {
                Some(Driver::OpenAi { part: "text" })
            }
            _ => None,
        }
    }

    /// The end of the stable layers, then of each stretch of messages that the model answered or is to answer.
    pub fn spots(self, body: &Value) -> Vec<Spot> {
        let (list, messages) = conversation(body);
        let opening = opening(messages);
        let mut tokens = stable(body).map(|layer| weigh(layer, true)).sum();
        let in_message = |at: usize| {
            // A legacy function result must stay a string.
            let key = ["content", "output"]
                .into_iter()
                .find(|key| self.place(&messages[at][key]).is_some());
            key.filter(|_| messages[at]["role"] != "function")
                .map(|key| format!("/{list}/{at}/{key}"))
        };
        let top = ["/system", "/toolConfig/tools"]
            .into_iter()
            .find(|at| body.pointer(at).and_then(|v| self.place(v)).is_some());
        let tools =
            (self == Driver::Control && body["tools"][0].get("name").is_some()).then_some("/tools");
        let pointer = (0..opening)
            .rev()
            .find_map(in_message)
            .or(top.or(tools).map(String::from));
        let mut spots = vec![Spot { pointer, tokens }];
        let mut start = opening;
        for at in opening..messages.len() {
            // Past every cache's minimum, the size feeds only the reported saving, and is not worth a scan.
            tokens += weigh(&messages[at], tokens < 8192);
            if by_model(&messages[at]) {
                start = at + 1;
            } else if messages.get(at + 1).is_none_or(by_model) {
                spots.push(Spot {
                    pointer: (start..=at).rev().find_map(in_message),
                    tokens,
                });
            }
        }
        spots
    }

    /// The index of the last block that may carry a mark.
    fn place(self, content: &Value) -> Option<usize> {
        let blank = |text: &Value| text.as_str().is_some_and(|text| text.trim().is_empty());
        if content.is_string() {
            return (!blank(content) && self != Driver::Point).then_some(0);
        }
        items(content).iter().rposition(|block| {
            let fits = match self {
                Driver::Control => !text(&block["type"]).ends_with("thinking"),
                Driver::OpenAi { part } => block["type"] == part,
                Driver::Point => true,
            };
            fits && block.is_object() && !blank(&block["text"])
        })
    }

    pub fn mark(self, body: &mut Value, pointer: &str) {
        let Some(content) = body.pointer_mut(pointer) else {
            return;
        };
        let Some(place) = self.place(content) else {
            return;
        };
        if content.is_string() {
            let part = if let Driver::OpenAi { part } = self {
                part
            } else {
                "text"
            };
            *content = json!([{"type": part, "text": content.take()}]);
        }
        let Some(blocks) = content.as_array_mut() else {
            return;
        };
        match self {
            Driver::Control => blocks[place]["cache_control"] = json!({"type": "ephemeral"}),
            Driver::OpenAi { .. } => {
                blocks[place]["prompt_cache_breakpoint"] = json!({"mode": "explicit"})
            }
            Driver::Point => blocks.insert(place + 1, json!({"cachePoint": {"type": "default"}})),
        }
    }
}

/// The fixed and tool layers, wherever this wire keeps them.
pub fn stable(body: &Value) -> impl Iterator<Item = &Value> {
    let messages = conversation(body).1;
    STABLE
        .iter()
        .filter_map(|key| body.get(key))
        .chain(&messages[..opening(messages)])
}

/// Whether a key that starts with one of `names` is set. Schemas and a call's arguments are text, and do not count.
pub fn has_key(value: &Value, names: &[&str]) -> bool {
    let is_text = |key: &str, value: &Value| {
        matches!(
            key,
            "input_schema"
                | "inputSchema"
                | "parameters"
                | "parametersJsonSchema"
                | "args"
                | "json"
        ) || key == "input" && value.is_object()
    };
    match value {
        Value::Array(values) => values.iter().any(|value| has_key(value, names)),
        Value::Object(fields) => fields.iter().any(|(key, value)| {
            names.iter().any(|name| key.starts_with(name)) && !value.is_null()
                || !is_text(key, value) && has_key(value, names)
        }),
        _ => false,
    }
}

fn conversation(body: &Value) -> (&'static str, &[Value]) {
    let list = if body["input"].is_array() {
        "input"
    } else {
        "messages"
    };
    (list, items(&body[list]))
}

fn opening(messages: &[Value]) -> usize {
    messages
        .iter()
        .take_while(|message| message["role"] == "system" || message["role"] == "developer")
        .count()
}

fn by_model(message: &Value) -> bool {
    message["role"] == "assistant"
        || message["type"] == "reasoning"
        || text(&message["type"]).ends_with("_call")
}

fn weigh(value: &Value, closely: bool) -> u64 {
    match value {
        Value::String(text) if closely && text.len() <= 32 * 1024 => tokens::estimate(text),
        Value::String(text) => text.len() as u64 / 4,
        Value::Array(values) => values.iter().map(|value| weigh(value, closely)).sum(),
        Value::Object(fields) => fields.values().map(|value| 2 + weigh(value, closely)).sum(),
        _ => 1,
    }
}
