//! The Bedrock Converse wire format, unstreamed. No I/O.

use serde_json::{Value, json};

use super::partial::{Partial, Reported, call, count, items, push_turn, text};
use crate::model::message::{Message, Request, Step, Stop};

pub fn encode(_model: &str, request: &Request) -> Value {
    let mut messages = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(text) => push_turn(
                &mut messages,
                "user",
                "content",
                vec![json!({"text": text})],
            ),
            Message::Step(step) => push_step(&mut messages, step),
        }
    }
    let mut body = json!({"system": [{"text": request.system}], "inferenceConfig": {"maxTokens": request.max_output}});
    if request.deterministic {
        body["inferenceConfig"]["temperature"] = 0.into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(
            |t| json!({"toolSpec": {"name": t.name, "description": t.description, "inputSchema": {"json": t.parameters}}}),
        );
        body["toolConfig"] = json!({"tools": tools.collect::<Value>()});
    }
    body["messages"] = messages.into();
    body
}

fn push_step(messages: &mut Vec<Value>, step: &Step) {
    let mut blocks: Vec<Value> = match &step.opaque {
        Some(opaque) => items(&opaque.data).to_vec(),
        None => [json!({"text": step.text})]
            .into_iter()
            .chain(step.calls.iter().map(|_| json!({"toolUse": {}})))
            .collect(),
    };
    blocks.retain(|block| {
        block["text"]
            .as_str()
            .is_none_or(|text| !text.trim().is_empty())
    });
    for (slot, (call, _)) in blocks
        .iter_mut()
        .filter_map(|block| block.get_mut("toolUse"))
        .zip(&step.calls)
    {
        *slot = json!({"toolUseId": call.id, "name": call.name, "input": call.input()});
    }
    push_turn(messages, "assistant", "content", blocks);
    // `status` is left out: only some models take it, and a failed result says so in words.
    let results = step.calls.iter();
    let results = results
        .map(|(call, outcome)| json!({"toolResult": {"toolUseId": call.id, "content": [{"text": outcome.text}]}}));
    push_turn(messages, "user", "content", results.collect());
}

pub fn absorb(reply: &mut Partial, event: &Value) {
    for block in items(&event["output"]["message"]["content"]) {
        reply.text += text(&block["text"]);
        reply.reasoned |= block.get("reasoningContent").is_some();
        let asked = block.get("toolUse");
        reply
            .calls
            .extend(asked.map(|asked| call(&asked["toolUseId"], &asked["name"], &asked["input"])));
        reply.native.push(if asked.is_some() {
            json!({"toolUse": {}})
        } else {
            block.clone()
        });
    }
    reply.promised_call = event["stopReason"] == "tool_use";
    reply.stop = event["stopReason"].as_str().map(|reason| match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
        "guardrail_intervened" | "content_filtered" => Stop::Refused(reason.into()),
        "malformed_model_output" | "malformed_tool_use" => Stop::Faulty(reason.into()),
        _ => Stop::Complete,
    });
    let usage = &event["usage"];
    let (read, write) = (
        &usage["cacheReadInputTokens"],
        &usage["cacheWriteInputTokens"],
    );
    reply.usage = Reported::apart(
        &usage["inputTokens"],
        read,
        write,
        count(&usage["outputTokens"]),
    );
}
