//! The Bedrock Converse wire format, unstreamed. No I/O.

use serde_json::{Value, json};

use super::json::{count, items, push_turn, text};
use super::partial::Partial;
use super::usage::Counts;
use crate::model::message::{Call, Message, Outcome, Request, Step, Stop, ToolSpec};

pub fn encode(_model: &str, request: &Request) -> Value {
    let mut messages = Vec::new();
    for message in &request.messages {
        let user_blocks = match message {
            Message::User(text) => vec![json!({"text": text})],
            Message::Step(step) => {
                push_turn(&mut messages, "assistant", "content", assistant(step));
                step.calls.iter().map(tool_result).collect()
            }
        };
        push_turn(&mut messages, "user", "content", user_blocks);
    }
    let mut body = json!({
        "system": [{"text": request.system}],
        "inferenceConfig": {"maxTokens": request.max_output},
    });
    if request.deterministic {
        body["inferenceConfig"]["temperature"] = 0.into();
    }
    if !request.tools.is_empty() {
        body["toolConfig"]["tools"] = request.tools.iter().map(tool).collect();
    }
    body["messages"] = messages.into();
    body
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"toolSpec": {
        "name": spec.name,
        "description": spec.description,
        "inputSchema": {"json": spec.parameters},
    }})
}

/// `status` is left out: only some models take it, and a failed result says so in words.
fn tool_result((call, outcome): &(Call, Outcome)) -> Value {
    json!({"toolResult": {"toolUseId": call.id, "content": [{"text": outcome.text}]}})
}

fn assistant(step: &Step) -> Vec<Value> {
    let mut blocks = layout(step);
    blocks.retain(|block| !is_blank_text(block));
    let call_blocks = blocks
        .iter_mut()
        .filter_map(|block| block.get_mut("toolUse"));
    for (block, (call, _)) in call_blocks.zip(&step.calls) {
        *block = json!({"toolUseId": call.id, "name": call.name, "input": call.input()});
    }
    blocks
}

/// The step's blocks in order, with its calls still to be filled in.
fn layout(step: &Step) -> Vec<Value> {
    if let Some(opaque) = &step.opaque {
        return items(&opaque.data).to_vec();
    }
    let mut layout = vec![json!({"text": step.text})];
    layout.extend(vec![json!({"toolUse": {}}); step.calls.len()]);
    layout
}

fn is_blank_text(block: &Value) -> bool {
    block["text"].is_string() && text(&block["text"]).trim().is_empty()
}

/// Takes a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    for block in items(&event["output"]["message"]["content"]) {
        absorb_block(reply, block);
    }
    reply.promised_call = event["stopReason"] == "tool_use";
    reply.stop = event["stopReason"].as_str().map(stop);
    let usage = &event["usage"];
    let counts = Counts {
        input: &usage["inputTokens"],
        cache_read: &usage["cacheReadInputTokens"],
        cache_write: &usage["cacheWriteInputTokens"],
        output: count(&usage["outputTokens"]),
    };
    reply.report_usage(counts.with_cache_apart());
    reply.report_tier(&event["serviceTier"]["type"]);
}

fn absorb_block(reply: &mut Partial, block: &Value) {
    reply.text += text(&block["text"]);
    reply.keeps_native |= block.get("reasoningContent").is_some();
    match block.get("toolUse") {
        Some(call) => {
            reply.push_call(&call["toolUseId"], &call["name"], &call["input"]);
            reply.native.push(json!({"toolUse": {}}));
        }
        None => reply.native.push(block.clone()),
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
        "guardrail_intervened" | "content_filtered" => Stop::Refused(reason.into()),
        "malformed_model_output" | "malformed_tool_use" => Stop::Faulty(reason.into()),
        _ => Stop::Complete,
    }
}
