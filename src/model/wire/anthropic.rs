//! The Anthropic Messages wire format. No I/O.

use serde_json::{Value, json};

use super::json::{count, extend, items, push_turn, text};
use super::partial::Partial;
use super::usage::Reported;
use crate::model::message::{Call, Message, Outcome, Request, Step, Stop, ToolSpec, Usage};

pub fn encode(model: &str, request: &Request) -> Value {
    let mut messages = Vec::new();
    for message in &request.messages {
        let user_blocks = match message {
            Message::User(text) => vec![text_block(text)],
            Message::Step(step) => {
                push_turn(&mut messages, "assistant", "content", assistant(step));
                step.calls.iter().map(tool_result).collect()
            }
        };
        push_turn(&mut messages, "user", "content", user_blocks);
    }
    let mut body = json!({
        "model": model,
        "max_tokens": request.max_output,
        "stream": true,
        "system": [text_block(request.system)],
    });
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body["messages"] = messages.into();
    body
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"name": spec.name, "description": spec.description, "input_schema": spec.parameters})
}

fn tool_use((call, _): &(Call, Outcome)) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input()})
}

fn tool_result((call, outcome): &(Call, Outcome)) -> Value {
    let mut block = json!({"type": "tool_result", "tool_use_id": call.id, "content": outcome.text});
    if outcome.failed {
        block["is_error"] = true.into();
    }
    block
}

/// Thinking blocks keep their places among the others, because their signatures cover what came before.
fn assistant(step: &Step) -> Vec<Value> {
    let plain = [text_block(&step.text)];
    let layout = match &step.opaque {
        Some(opaque) => items(&opaque.data),
        None => &plain,
    };
    let mut calls = step.calls.iter().map(tool_use);
    let mut blocks = Vec::new();
    for block in layout {
        match text(&block["type"]) {
            "tool_use" => blocks.extend(calls.next()),
            "text" if text(&block["text"]).trim().is_empty() => {}
            // A block that was cut off has no signature, and would be refused.
            "thinking" if text(&block["signature"]).is_empty() => {}
            _ => blocks.push(block.clone()),
        }
    }
    blocks.extend(calls);
    blocks
}

/// Takes one event of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    let index = event["index"].as_u64().unwrap_or_default();
    match text(&event["type"]) {
        "message_start" => absorb_usage(reply, &event["message"]["usage"]),
        "content_block_start" => open_block(reply, index, &event["content_block"]),
        "content_block_delta" => grow_block(reply, index, &event["delta"]),
        "content_block_stop" => reply.is_working_unseen = false,
        "message_delta" => {
            absorb_usage(reply, &event["usage"]);
            absorb_stop(reply, &event["delta"]);
        }
        "message_stop" => reply.ended = true,
        "message" => {
            for block in items(&event["content"]) {
                open_block(reply, 0, block);
            }
            absorb_usage(reply, &event["usage"]);
            absorb_stop(reply, event);
            reply.ended = true;
        }
        _ => {}
    }
}

fn open_block(reply: &mut Partial, index: u64, block: &Value) {
    let is_call = block["type"] == "tool_use";
    let is_thinking = text(&block["type"]).ends_with("thinking");
    // Thinking may not be shown at all, and a call's long argument comes only when it is whole.
    reply.is_working_unseen = is_thinking || is_call;
    reply.keeps_native |= is_thinking;
    reply.places.insert(index, reply.native.len());
    if !is_call {
        reply.text += text(&block["text"]);
        reply.reasoning += text(&block["thinking"]);
        reply.native.push(block.clone());
        return;
    }
    // In a stream the input opens as `{}`, and the real one follows in pieces.
    let input = match &block["input"] {
        input if *input == json!({}) => &Value::Null,
        input => input,
    };
    let stand_in = json!({"type": "tool_use", "call": reply.calls.len()});
    reply.native.push(stand_in);
    reply.push_call(&block["id"], &block["name"], input);
}

fn grow_block(reply: &mut Partial, index: u64, delta: &Value) {
    let Some(&place) = reply.places.get(&index) else {
        return;
    };
    let block = &mut reply.native[place];
    if let Some(call_place) = block["call"].as_u64()
        && let Some(call) = reply.calls.get_mut(call_place as usize)
    {
        call.arguments += text(&delta["partial_json"]);
    }
    for key in ["text", "thinking", "signature"] {
        if let Some(piece) = delta[key].as_str() {
            extend(block, key, piece);
        }
    }
    reply.text += text(&delta["text"]);
    reply.reasoning += text(&delta["thinking"]);
}

fn absorb_stop(reply: &mut Partial, message: &Value) {
    let Some(reason) = message["stop_reason"].as_str() else {
        return;
    };
    let explanation = message["stop_details"]["explanation"].as_str();
    reply.promised_call |= reason == "tool_use";
    reply.stop = Some(match reason {
        "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Stop::CutOff,
        "refusal" => Stop::Refused(explanation.unwrap_or(reason).into()),
        "schema_enforcement_failed" => Stop::Faulty(reason.into()),
        _ => Stop::Complete,
    });
}

/// Counts are cumulative: a later event overwrites those that it has. Gateways write 0 for those that they lack.
fn absorb_usage(reply: &mut Partial, counts: &Value) {
    let old = reply.usage.map(|old| old.usage).unwrap_or_default();
    let latest = |name: &str, old: u64| match count(&counts[name]) {
        None | Some(0) => old,
        Some(new) => new,
    };
    let mut usage = Usage {
        fresh: latest("input_tokens", old.fresh),
        cache_read: latest("cache_read_input_tokens", old.cache_read),
        cache_write: latest("cache_creation_input_tokens", old.cache_write),
        output: latest("output_tokens", old.output),
    };
    // This zero is true: the tokens that were counted as fresh turned out to be cached.
    let all_moved_to_cache = usage.cache_read + usage.cache_write >= old.input();
    if counts["input_tokens"] == 0 && all_moved_to_cache {
        usage.fresh = 0;
    }
    let names_cache = counts["cache_read_input_tokens"].is_number()
        || counts["cache_creation_input_tokens"].is_number();
    let itemised = names_cache || reply.usage.is_some_and(|old| old.itemised);
    // No real prompt is empty, so zero means unreported.
    if usage.input() > 0 {
        reply.usage = Some(Reported { usage, itemised });
    }
}
