//! Reads a request's JSON in any wire format that takes cache marks: its layers, its settings and its size.
//! It changes nothing.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use crate::model::{items, text, tokens};

const STABLE_FIELDS: [&str; 6] = [
    "tools",
    "functions",
    "toolConfig",
    "system",
    "instructions",
    "systemInstruction",
];

/// Fields whose content is the user's or the model's own JSON, in which any key may stand.
const FREE_FORM_FIELDS: [&str; 6] = [
    "input_schema",
    "inputSchema",
    "parameters",
    "parametersJsonSchema",
    "args",
    "json",
];

const MEDIA_FIELDS: [&str; 6] = [
    "source",
    "image",
    "document",
    "file_id",
    "file_data",
    "input_audio",
];

/// A longer text is sized by its bytes alone.
const SCANNED_BYTES: usize = 32 * 1024;

pub struct MessageList<'a> {
    /// The body's field that holds it.
    pub field: &'static str,
    pub messages: &'a [Value],
    /// How many of the first messages are the system prompt.
    pub opening: usize,
}

pub fn message_list(body: &Value) -> MessageList<'_> {
    let field = if body["input"].is_array() {
        "input"
    } else {
        "messages"
    };
    let messages = items(&body[field]);
    let is_system = |message: &&Value| matches!(text(&message["role"]), "system" | "developer");
    MessageList {
        field,
        messages,
        opening: messages.iter().take_while(is_system).count(),
    }
}

/// The fixed and tool layers, wherever this wire keeps them.
pub fn stable_layers(body: &Value) -> impl Iterator<Item = &Value> {
    let list = message_list(body);
    let fields = STABLE_FIELDS.iter().filter_map(|field| body.get(field));
    fields.chain(&list.messages[..list.opening])
}

pub fn is_by_model(message: &Value) -> bool {
    let kind = text(&message["type"]);
    message["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call")
}

pub fn tier(body: &Value) -> Option<&str> {
    let on_bedrock = body["serviceTier"]["type"].as_str();
    body["service_tier"].as_str().or(on_bedrock)
}

pub fn model(body: &Value) -> Option<&str> {
    body["model"].as_str().or(body["modelId"].as_str())
}

pub fn has_media(body: &Value) -> bool {
    has_key(body, &MEDIA_FIELDS)
}

/// Whether a key that starts with one of `names` is set. Schemas and a call's arguments do not count.
pub fn has_key(value: &Value, names: &[&str]) -> bool {
    let Value::Object(fields) = value else {
        return items(value).iter().any(|item| has_key(item, names));
    };
    fields.iter().any(|(key, value)| {
        let is_named = names.iter().any(|name| key.starts_with(name));
        let is_set_here = is_named && !value.is_null();
        is_set_here || (!is_free_form(key, value) && has_key(value, names))
    })
}

/// `input` is a call's arguments on one wire, and the list of messages on another.
fn is_free_form(key: &str, value: &Value) -> bool {
    FREE_FORM_FIELDS.contains(&key) || (key == "input" && value.is_object())
}

/// Whether the text holds a time or a UUID, which the next request would not repeat.
pub fn is_volatile(text: &str) -> bool {
    const PATTERNS: [&str; 5] = [
        r"\d\d\d\d[-/]\d\d[-/]\d\d[T ]\d\d:\d\d",
        r"\d\d:\d\d:\d\d\b",
        r"\d:\d\d ?[AP]M",
        // Unix time, in seconds or milliseconds.
        r"\b1[6-9]\d{8}(\d{3})?\b",
        r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    ];
    static VOLATILE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){}", PATTERNS.join("|"))).unwrap());
    VOLATILE.is_match(text.as_bytes())
}

/// In tokens. Unless `closely`, a text counts as a quarter of its bytes.
pub fn weigh(value: &Value, closely: bool) -> u64 {
    match value {
        Value::String(text) if closely && text.len() <= SCANNED_BYTES => tokens::estimate(text),
        Value::String(text) => text.len() as u64 / 4,
        Value::Array(values) => values.iter().map(|value| weigh(value, closely)).sum(),
        Value::Object(fields) => fields.values().map(|value| 2 + weigh(value, closely)).sum(),
        _ => 1,
    }
}
