//! Finds where a wire format's JSON can carry cache hints, and writes them there. Nothing else changes.

use std::ops::Range;

use serde_json::{Value, json};

use super::body::{self, MessageList, is_by_model, weigh};
use crate::model::catalogue::Caching;
use crate::model::{items, text};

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

/// Past every cache's minimum, a size feeds only the reported saving, and is not worth a scan.
const WEIGHED_CLOSELY: u64 = 8192;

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
        let list = body::message_list(body);
        let mut tokens = body::stable_layers(body)
            .map(|layer| weigh(layer, true))
            .sum();
        let in_opening = self.last_pointer(&list, 0..list.opening);
        let pointer = in_opening.or_else(|| self.pointer_in_fields(body));
        let mut spots = vec![Spot { pointer, tokens }];
        let mut stretch_start = list.opening;
        for (at, message) in list.messages.iter().enumerate().skip(list.opening) {
            tokens += weigh(message, tokens < WEIGHED_CLOSELY);
            if is_by_model(message) {
                stretch_start = at + 1;
                continue;
            }
            let ends_stretch = list.messages.get(at + 1).is_none_or(is_by_model);
            if ends_stretch {
                let pointer = self.last_pointer(&list, stretch_start..at + 1);
                spots.push(Spot { pointer, tokens });
            }
        }
        spots
    }

    /// To the last of these messages that can take a mark.
    fn last_pointer(self, list: &MessageList, range: Range<usize>) -> Option<String> {
        for at in range.rev() {
            let message = &list.messages[at];
            // A legacy function result must stay a string.
            if message["role"] == "function" {
                continue;
            }
            for key in ["content", "output"] {
                if self.markable_block(&message[key]).is_some() {
                    return Some(format!("/{}/{at}/{key}", list.field));
                }
            }
        }
        None
    }

    /// To the end of the stable layers, on the wires that keep them outside the messages.
    fn pointer_in_fields(self, body: &Value) -> Option<String> {
        for pointer in ["/system", "/toolConfig/tools"] {
            let content = body.pointer(pointer).unwrap_or(&Value::Null);
            if self.markable_block(content).is_some() {
                return Some(pointer.into());
            }
        }
        let has_anthropic_tools = body["tools"][0].get("name").is_some();
        if self == Driver::Control && has_anthropic_tools {
            return Some("/tools".into());
        }
        None
    }

    /// The index of the last block that may carry a mark. A string counts as one block.
    fn markable_block(self, content: &Value) -> Option<usize> {
        if !content.is_string() {
            return items(content)
                .iter()
                .rposition(|block| self.may_mark(block));
        }
        if is_blank(content) || self == Driver::Point {
            return None;
        }
        Some(0)
    }

    fn may_mark(self, block: &Value) -> bool {
        let is_of_its_kind = match self {
            Driver::Control => !text(&block["type"]).ends_with("thinking"),
            Driver::OpenAi { part } => block["type"] == part,
            Driver::Point => true,
        };
        is_of_its_kind && block.is_object() && !is_blank(&block["text"])
    }

    pub fn mark(self, body: &mut Value, pointer: &str) {
        let Some(content) = body.pointer_mut(pointer) else {
            return;
        };
        let Some(place) = self.markable_block(content) else {
            return;
        };
        if content.is_string() {
            *content = json!([{"type": self.text_part(), "text": content.take()}]);
        }
        let Some(blocks) = content.as_array_mut() else {
            return;
        };
        match self {
            Driver::Control => blocks[place]["cache_control"] = json!({"type": "ephemeral"}),
            Driver::OpenAi { .. } => {
                blocks[place]["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
            }
            Driver::Point => blocks.insert(place + 1, json!({"cachePoint": {"type": "default"}})),
        }
    }

    fn text_part(self) -> &'static str {
        match self {
            Driver::OpenAi { part } => part,
            _ => "text",
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}
