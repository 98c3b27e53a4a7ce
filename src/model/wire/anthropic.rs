//! The Anthropic Messages wire format. No I/O.

use serde_json::{Value, json};

use super::partial::{Partial, Reported, call, count, extend, items, push_turn, text};
use crate::model::message::{Message, Request, Step, Stop};

pub fn encode(model: &str, request: &Request) -> Value {
    let mut messages = Vec::new();
    for message in &request.messages {
        let blocks = match message {
            Message::User(text) => vec![json!({"type": "text", "text": text})],
            Message::Step(step) => {
                push_turn(&mut messages, "assistant", "content", assistant(step));
                let results = step.calls.iter().map(|(call, outcome)| {
                    let mut block = json!({"type": "tool_result", "tool_use_id": call.id, "content": outcome.text});
                    if outcome.failed {
                        block["is_error"] = true.into();
                    }
                    block
                });
                results.collect()
            }
        };
        push_turn(&mut messages, "user", "content", blocks);
    }
    let system = [json!({"type": "text", "text": request.system})];
    let mut body =
        json!({"model": model, "max_tokens": request.max_output, "stream": true, "system": system});
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|t| json!({"name": t.name, "description": t.description, "input_schema": t.parameters}))
            .collect();
    }
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body["messages"] = messages.into();
    body
}

/// Thinking blocks keep their places among the others, because their signatures cover what came before.
fn assistant(step: &Step) -> Vec<Value> {
    let mut calls = step
        .calls
        .iter()
        .map(|(c, _)| json!({"type": "tool_use", "id": c.id, "name": c.name, "input": c.input()}));
    let plain = [json!({"type": "text", "text": step.text})];
    let layout = step
        .opaque
        .as_ref()
        .map_or(&plain[..], |opaque| items(&opaque.data));
    let blocks = layout
        .iter()
        .filter_map(|block| match text(&block["type"]) {
            "tool_use" => calls.next(),
            "text" if text(&block["text"]).trim().is_empty() => None,
            // A block that was cut off has no signature, and would be refused.
            "thinking" if text(&block["signature"]).is_empty() => None,
            _ => Some(block.clone()),
        });
    let mut blocks: Vec<_> = blocks.collect();
    blocks.extend(calls);
    blocks
}

/// Takes one event of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    reply.promised_call |=
        event["stop_reason"] == "tool_use" || event["delta"]["stop_reason"] == "tool_use";
    let index = event["index"].as_u64().unwrap_or_default();
    match text(&event["type"]) {
        "message_start" => usage(reply, &event["message"]["usage"]),
        "content_block_start" => open(reply, index, &event["content_block"]),
        "content_block_delta" => grow(reply, index, &event["delta"]),
        "message_delta" => {
            usage(reply, &event["usage"]);
            reply.stop = stop(&event["delta"]).or(reply.stop.take());
        }
        "message_stop" => reply.ended = true,
        "message" => {
            items(&event["content"])
                .iter()
                .for_each(|block| open(reply, 0, block));
            usage(reply, &event["usage"]);
            (reply.stop, reply.ended) = (stop(event), true);
        }
        _ => {}
    }
}

fn open(reply: &mut Partial, index: u64, block: &Value) {
    reply.slots.insert(index, reply.native.len());
    if block["type"] == "tool_use" {
        // In a stream the input opens as `{}`, and the real one follows in pieces.
        let input = if block["input"] == json!({}) {
            &Value::Null
        } else {
            &block["input"]
        };
        reply
            .native
            .push(json!({"type": "tool_use", "call": reply.calls.len()}));
        reply.calls.push(call(&block["id"], &block["name"], input));
    } else {
        reply.text += text(&block["text"]);
        reply.reasoned |= text(&block["type"]).ends_with("thinking");
        reply.native.push(block.clone());
    }
}

fn grow(reply: &mut Partial, index: u64, delta: &Value) {
    let Some(block) = reply
        .slots
        .get(&index)
        .map(|place| &mut reply.native[*place])
    else {
        return;
    };
    if let Some(call) = block["call"]
        .as_u64()
        .and_then(|place| reply.calls.get_mut(place as usize))
    {
        call.arguments += text(&delta["partial_json"]);
    }
    for key in ["text", "thinking", "signature"]
        .into_iter()
        .filter(|key| delta[key].is_string())
    {
        extend(block, key, text(&delta[key]));
    }
    reply.text += text(&delta["text"]);
}

fn stop(message: &Value) -> Option<Stop> {
    Some(match message["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Stop::CutOff,
        "refusal" => Stop::Refused(
            message["stop_details"]["explanation"]
                .as_str()
                .unwrap_or("refusal")
                .into(),
        ),
        reason @ "schema_enforcement_failed" => Stop::Faulty(reason.into()),
        _ => Stop::Complete,
    })
}

/// Counts are cumulative: a later event overwrites the fields that it has.
fn usage(reply: &mut Partial, new: &Value) {
    let old = reply.usage.map(|old| old.usage);
    let cached = reply.usage.filter(|old| old.itemised).map(|old| old.usage);
    let latest = |name: &str, old: Option<u64>| {
        if new[name].is_null() {
            json!(old)
        } else {
            new[name].clone()
        }
    };
    reply.usage = Reported::apart(
        &latest("input_tokens", old.map(|old| old.fresh)),
        &latest("cache_read_input_tokens", cached.map(|old| old.cache_read)),
        &latest(
            "cache_creation_input_tokens",
            cached.map(|old| old.cache_write),
        ),
        count(&latest(
            "output_tokens",
            old.map(|old| old.output).or(Some(0)),
        )),
    );
}
