//! The Gemini generateContent wire format. No I/O.

use serde_json::{Value, json};

use super::json::{count, extend, items, push_turn, text};
use super::partial::Partial;
use super::usage::{Counts, Reported};
use crate::model::message::{Call, Message, Outcome, Request, Step, Stop, ToolSpec};

/// The documented stand-in for a call that has no signature, such as one made by another model.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn encode(_model: &str, request: &Request) -> Value {
    let mut contents = Vec::new();
    for message in &request.messages {
        match message {
            // Text in the same content as function responses is refused.
            Message::User(text) => {
                contents.push(json!({"role": "user", "parts": [{"text": text}]}));
            }
            Message::Step(step) => push_step(&mut contents, step),
        }
    }
    let mut body = json!({
        "systemInstruction": {"parts": [{"text": request.system}]},
        "generationConfig": {"maxOutputTokens": request.max_output},
    });
    if request.deterministic {
        body["generationConfig"]["temperature"] = 0.into();
    }
    if !request.tools.is_empty() {
        let tools: Value = request.tools.iter().map(tool).collect();
        body["tools"] = json!([{"functionDeclarations": tools}]);
    }
    body["contents"] = contents.into();
    body
}

fn tool(spec: &ToolSpec) -> Value {
    json!({
        "name": spec.name,
        "description": spec.description,
        "parametersJsonSchema": spec.parameters,
    })
}

fn push_step(contents: &mut Vec<Value>, step: &Step) {
    let parts = model_parts(step);
    let function_calls = parts.iter().filter_map(|part| part.get("functionCall"));
    let mut responses = Vec::new();
    for (function_call, (call, outcome)) in function_calls.zip(&step.calls) {
        responses.push(function_response(function_call, call, outcome));
    }
    push_turn(contents, "model", "parts", parts);
    push_turn(contents, "user", "parts", responses);
}

fn model_parts(step: &Step) -> Vec<Value> {
    if let Some(opaque) = &step.opaque {
        return items(&opaque.data).to_vec();
    }
    let mut parts = Vec::new();
    if !step.text.is_empty() {
        parts.push(json!({"text": step.text}));
    }
    for (call, _) in &step.calls {
        parts.push(json!({
            "functionCall": {"name": call.name, "args": call.input()},
            "thoughtSignature": UNSIGNED,
        }));
    }
    parts
}

fn function_response(function_call: &Value, call: &Call, outcome: &Outcome) -> Value {
    let key = if outcome.failed { "error" } else { "output" };
    let mut response = json!({"name": call.name, "response": {key: outcome.text}});
    if let Some(id) = function_call.get("id") {
        response["id"] = id.clone();
    }
    json!({"functionResponse": response})
}

/// Takes one piece of a stream, or a whole reply: they have one shape.
pub fn absorb(reply: &mut Partial, event: &Value) {
    let candidate = &event["candidates"][0];
    for part in items(&candidate["content"]["parts"]) {
        absorb_part(reply, part);
    }
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        reply.stop = Some(Stop::Refused(reason.into()));
    }
    if let Some(reason) = candidate["finishReason"].as_str() {
        reply.stop = Some(stop(reason));
    }
    reply.report_usage(usage(&event["usageMetadata"]));
    reply.report_tier(&event["usageMetadata"]["serviceTier"]);
}

fn absorb_part(reply: &mut Partial, part: &Value) {
    if part["thought"] == true {
        reply.reasoning += text(&part["text"]);
    } else {
        reply.text += text(&part["text"]);
    }
    if let Some(call) = part.get("functionCall") {
        reply.push_call(&call["id"], &call["name"], &call["args"]);
    }
    // Parts always go back as they came: they alone say whether a call had an id. Signed ones are never merged.
    reply.keeps_native = true;
    match reply.native.last_mut() {
        Some(last) if is_bare_text(last) && is_bare_text(part) => {
            extend(last, "text", text(&part["text"]));
        }
        _ if *part == json!({"text": ""}) => {}
        _ => reply.native.push(part.clone()),
    }
}

fn is_bare_text(part: &Value) -> bool {
    let has_one_field = part.as_object().is_some_and(|fields| fields.len() == 1);
    has_one_field && part["text"].is_string()
}

fn stop(reason: &str) -> Stop {
    match reason {
        "STOP" => Stop::Complete,
        "MAX_TOKENS" | "CONTINUATION" => Stop::CutOff,
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
            Stop::Refused(reason.into())
        }
        _ => Stop::Faulty(reason.into()),
    }
}

/// This API leaves out any count that is zero.
fn usage(usage: &Value) -> Option<Reported> {
    let prompt = count(&usage["promptTokenCount"])?;
    let said = count(&usage["candidatesTokenCount"]).unwrap_or(0);
    let thought = count(&usage["thoughtsTokenCount"]).unwrap_or(0);
    let said_includes_thought = usage["totalTokenCount"] == prompt + said;
    let output = if said_includes_thought {
        said
    } else {
        said + thought
    };
    let zero = json!(0);
    let counts = Counts {
        input: &usage["promptTokenCount"],
        cache_read: usage.get("cachedContentTokenCount").unwrap_or(&zero),
        cache_write: &Value::Null,
        output: Some(output),
    };
    counts.with_cache_included()
}
