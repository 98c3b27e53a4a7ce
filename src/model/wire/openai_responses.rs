//! The OpenAI Responses wire format, without stored state on the server. No I/O.

use serde_json::{Value, json};

use super::json::{count, items, text};
use super::partial::Partial;
use super::usage::{Counts, Reported};
use crate::model::message::{Message, Request, Step, Stop, ToolSpec};

pub fn encode(model: &str, request: &Request) -> Value {
    // Not `instructions`, which cannot carry a cache breakpoint.
    let mut input = vec![json!({"role": "developer", "content": request.system})];
    for message in &request.messages {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": text})),
            Message::Step(step) => push_step(&mut input, step),
        }
    }
    let mut body = json!({
        "model": model,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_output,
    });
    if !request.tools.is_empty() {
        body["include"] = json!(["reasoning.encrypted_content"]);
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body["input"] = input.into();
    body
}

fn tool(spec: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        // Without this, optional arguments can become required.
        "strict": false,
    })
}

fn push_step(input: &mut Vec<Value>, step: &Step) {
    let mut output = layout(step);
    // A reasoning item is refused without the item that followed it.
    while output.last().is_some_and(is_reasoning) {
        output.pop();
    }
    let call_items = output
        .iter_mut()
        .filter(|item| item["type"] == "function_call");
    for (item, (call, _)) in call_items.zip(&step.calls) {
        item["call_id"] = json!(call.id);
        item["name"] = json!(call.name);
        item["arguments"] = json!(call.arguments);
    }
    input.extend(output);
    for (call, outcome) in &step.calls {
        input.push(json!({
            "type": "function_call_output",
            "call_id": call.id,
            "output": outcome.text,
        }));
    }
}

/// The step's items in order, with its calls still to be filled in.
fn layout(step: &Step) -> Vec<Value> {
    if let Some(opaque) = &step.opaque {
        return items(&opaque.data).to_vec();
    }
    let mut layout = Vec::new();
    if !step.text.is_empty() {
        layout.push(json!({"role": "assistant", "content": step.text}));
    }
    layout.extend(vec![json!({"type": "function_call"}); step.calls.len()]);
    layout
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

/// Takes one event of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    match text(&event["type"]) {
        "response.output_text.delta" => reply.text += text(&event["delta"]),
        "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
            reply.reasoning += text(&event["delta"]);
        }
        "response.output_item.added" => reply.is_working_unseen = is_reasoning(&event["item"]),
        "response.output_item.done" => {
            reply.is_working_unseen = false;
            reply.native.push(event["item"].clone());
        }
        "response.completed" | "response.incomplete" | "response.failed" => {
            finish(reply, &event["response"]);
        }
        "" if event["output"].is_array() => finish(reply, event),
        _ => {}
    }
}

fn finish(reply: &mut Partial, response: &Value) {
    // Some servers leave the items out of the stream, and some out of its last event.
    let streamed = std::mem::take(&mut reply.native);
    let repeated = items(&response["output"]);
    let output = if repeated.len() > streamed.len() {
        repeated
    } else {
        &streamed
    };
    let parts = message_parts(output);
    if !parts.is_empty() {
        reply.text = parts.iter().map(|part| text(&part["text"])).collect();
    }
    for item in output.iter().filter(|item| item.is_object()) {
        keep(reply, item.clone());
    }
    reply.stop = Some(stop(response, &parts));
    reply.report_usage(usage(&response["usage"]));
    reply.report_tier(&response["service_tier"]);
    reply.ended = true;
}

fn message_parts(output: &[Value]) -> Vec<&Value> {
    let messages = output.iter().filter(|item| item["type"] == "message");
    messages.flat_map(|item| items(&item["content"])).collect()
}

fn keep(reply: &mut Partial, mut item: Value) {
    if item["type"] == "function_call" {
        let arguments = item["arguments"].take();
        reply.push_call(&item["call_id"], &item["name"], &arguments);
    }
    // With `store: false` the server cannot look up reasoning that comes back without its content.
    let has_content = item["encrypted_content"].is_string() || item["content"].is_array();
    if is_reasoning(&item) && !has_content {
        return;
    }
    reply.keeps_native |= is_reasoning(&item) || item["phase"].is_string();
    reply.native.push(item);
}

fn stop(response: &Value, parts: &[&Value]) -> Stop {
    if let Some(refusal) = parts.iter().find_map(|part| part["refusal"].as_str()) {
        return Stop::Refused(refusal.into());
    }
    if response["incomplete_details"]["reason"] == "content_filter" {
        return Stop::Refused("content_filter".into());
    }
    match text(&response["status"]) {
        "incomplete" => Stop::CutOff,
        status @ ("failed" | "cancelled") => Stop::Faulty(status.into()),
        _ => Stop::Complete,
    }
}

fn usage(usage: &Value) -> Option<Reported> {
    let details = &usage["input_tokens_details"];
    let counts = Counts {
        input: &usage["input_tokens"],
        cache_read: details
            .get("cached_tokens")
            .unwrap_or(&usage["cached_tokens"]),
        cache_write: &details["cache_write_tokens"],
        output: count(&usage["output_tokens"]),
    };
    counts.with_cache_included()
}
