//! Writes a Chat Completions request, with no field that a small server may not know.

use serde_json::{Value, json};

use super::reasoning;
use crate::model::message::{Call, Message, Request, Step};
use crate::model::wire::json::extend;

/// How one dialect writes tools and their calls.
struct Dialect {
    tools_field: &'static str,
    tool: fn(Value) -> Value,
    push_step: fn(&mut Vec<Value>, &Step),
}

pub fn encode(model: &str, request: &Request) -> Value {
    let dialect = Dialect {
        tools_field: "tools",
        tool: |function| json!({"type": "function", "function": function}),
        push_step,
    };
    body(model, request, &dialect)
}

pub fn encode_functions(model: &str, request: &Request) -> Value {
    let dialect = Dialect {
        tools_field: "functions",
        tool: |function| function,
        push_step: push_legacy_step,
    };
    body(model, request, &dialect)
}

fn body(model: &str, request: &Request, dialect: &Dialect) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in &request.messages {
        match message {
            Message::User(text) => push_user(&mut messages, text),
            Message::Step(step) => (dialect.push_step)(&mut messages, step),
        }
    }
    let mut body = json!({"model": model});
    body["messages"] = messages.into();
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| (dialect.tool)(json!(tool)));
        body[dialect.tools_field] = tools.collect();
    }
    body["max_tokens"] = request.max_output.into();
    body["stream"] = true.into();
    body["stream_options"] = json!({"include_usage": true});
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body
}

/// Some chat templates refuse two user messages in a row.
fn push_user(messages: &mut Vec<Value>, text: &str) {
    match messages.last_mut() {
        Some(last) if last["role"] == "user" => extend(last, "content", &format!("\n\n{text}")),
        _ => messages.push(json!({"role": "user", "content": text})),
    }
}

fn push_step(messages: &mut Vec<Value>, step: &Step) {
    let mut message = assistant(step);
    let mut calls = Vec::new();
    for (place, (call, _)) in step.calls.iter().enumerate() {
        let mut entry = json!({"id": call.id, "type": "function", "function": function(call)});
        if let Some(signature) = reasoning::signature_of_call(step, place) {
            entry["extra_content"] = signature.clone();
        }
        calls.push(entry);
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    messages.push(message);
    for (call, outcome) in &step.calls {
        messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": outcome.text}));
    }
}

/// The legacy dialect has one call to a message, so a step with several becomes several messages.
fn push_legacy_step(messages: &mut Vec<Value>, step: &Step) {
    if step.calls.is_empty() {
        messages.push(assistant(step));
    }
    for (place, (call, outcome)) in step.calls.iter().enumerate() {
        let mut message = match place {
            0 => assistant(step),
            _ => assistant(&Step::default()),
        };
        message["function_call"] = function(call);
        messages.push(message);
        messages.push(json!({"role": "function", "name": call.name, "content": outcome.text}));
    }
}

fn assistant(step: &Step) -> Value {
    let mut message = json!({"role": "assistant", "content": null});
    if !step.text.is_empty() {
        message["content"] = step.text.as_str().into();
    }
    reasoning::give_back(step, &mut message);
    message
}

fn function(call: &Call) -> Value {
    json!({"name": call.name, "arguments": call.arguments})
}
