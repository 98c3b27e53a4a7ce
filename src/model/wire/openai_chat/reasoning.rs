//! Keeps the reasoning of a Chat reply, and gives it back under the names that it came by.
//! The opaque data is a list: first the message's reasoning fields, then each call's `extra_content`.

use serde_json::{Value, json};

use crate::model::fault::says_any;
use crate::model::message::Step;
use crate::model::wire::json::{extend, items, text};
use crate::model::wire::partial::Partial;

const USUAL_FIELD: &str = "reasoning_content";

pub fn absorb(reply: &mut Partial, delta: &Value) {
    if reply.native.is_empty() {
        reply.native.push(json!({}));
    }
    let field = text_field(delta);
    if let Some(field) = field {
        extend(&mut reply.native[0], field, text(&delta[field]));
        reply.reasoning += text(&delta[field]);
        reply.keeps_native = true;
    }
    for piece in items(&delta["reasoning_details"]) {
        add_detail(&mut reply.native[0]["reasoning_details"], piece);
        // Otherwise the details repeat that field's text.
        if field.is_none() {
            reply.reasoning += text(&piece["text"]);
        }
        reply.keeps_native = true;
    }
}

/// Servers that use both names send the same text twice. DeepSeek wants even an empty field back.
fn text_field(delta: &Value) -> Option<&'static str> {
    let has_text = |field: &str| !text(&delta[field]).is_empty();
    if !has_text(USUAL_FIELD) && has_text("reasoning") {
        return Some("reasoning");
    }
    if delta[USUAL_FIELD].is_string() {
        return Some(USUAL_FIELD);
    }
    None
}

/// A signed block streams in pieces, and is valid only when joined again.
fn add_detail(details: &mut Value, piece: &Value) {
    let Some(details) = details.as_array_mut() else {
        *details = json!([piece]);
        return;
    };
    match details.last_mut() {
        Some(last) if is_continued_by(last, piece) => {
            extend(last, "text", text(&piece["text"]));
            if !text(&piece["signature"]).is_empty() {
                last["signature"] = piece["signature"].clone();
            }
        }
        _ => details.push(piece.clone()),
    }
}

fn is_continued_by(detail: &Value, piece: &Value) -> bool {
    let is_same_block = detail["type"] == piece["type"] && detail["index"] == piece["index"];
    let is_unfinished = detail["text"].is_string() && detail["signature"].is_null();
    is_same_block && is_unfinished
}

pub fn keep_signature_of_call(reply: &mut Partial, place: usize, signature: &Value) {
    if reply.native.len() < place + 2 {
        reply.native.resize(place + 2, Value::Null);
    }
    reply.native[place + 1] = signature.clone();
    reply.keeps_native = true;
}

pub fn signature_of_call(step: &Step, place: usize) -> Option<&Value> {
    let signature = step.opaque.as_ref()?.data.get(place + 1);
    signature.filter(|signature| !signature.is_null())
}

pub fn give_back(step: &Step, message: &mut Value) {
    let Some(opaque) = &step.opaque else {
        return;
    };
    for (name, value) in opaque.data[0].as_object().into_iter().flatten() {
        message[name] = value.clone();
    }
}

/// What a server wants of reasoning, where taking it back as it came will not do.
#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    /// The field on every message of the model's, also where there is no reasoning to give back.
    Always,
    Never,
}

impl Echo {
    pub fn asked_by(rejection: &str) -> Option<Echo> {
        let says = |signs: &[&str]| says_any(rejection, signs);
        let is_named = says(&[USUAL_FIELD, "'reasoning'", "\"reasoning\"", ".reasoning:"]);
        let is_missed = is_named && says(&["missing", "Missing"]);
        if is_missed || says(&["must be passed back"]) {
            return Some(Echo::Always);
        }
        if is_named {
            return Some(Echo::Never);
        }
        None
    }

    pub fn apply(self, body: &mut Value) {
        let Some(messages) = body["messages"].as_array_mut() else {
            return;
        };
        for message in messages {
            if message["role"] != "assistant" {
                continue;
            }
            match (self, message.as_object_mut()) {
                (Echo::Never, Some(fields)) => {
                    fields.retain(|name, _| !name.starts_with("reasoning"));
                }
                _ => extend(message, USUAL_FIELD, ""),
            }
        }
    }
}
