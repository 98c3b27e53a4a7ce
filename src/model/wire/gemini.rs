//! The Gemini generateContent wire format. No I/O.

use serde_json::{Value, json};

use super::partial::{Partial, Reported, call, count, extend, items, push_turn, text};
use crate::model::message::{Message, Request, Step, Stop};

/// The documented stand-in for a call that has no signature, such as one made by another model.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub fn encode(_model: &str, request: &Request) -> Value {
    let mut contents = Vec::new();
    for message in &request.messages {
        match message {
            // Text in the same content as function responses is refused.
            Message::User(text) => {
                contents.push(json!({"role": "user", "parts": [{"text": text}]}))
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
        let tools = request.tools.iter();
        let tools =
            tools.map(|t| json!({"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}));
        body["tools"] = json!([{"functionDeclarations": tools.collect::<Value>()}]);
    }
    body["contents"] = contents.into();
    body
}

fn push_step(contents: &mut Vec<Value>, step: &Step) {
    let parts: Vec<Value> = match &step.opaque {
        Some(opaque) => items(&opaque.data).to_vec(),
        None => {
            let calls = step.calls.iter().map(|(call, _)| {
                json!({"functionCall": {"name": call.name, "args": call.input()}, "thoughtSignature": UNSIGNED})
            });
            (!step.text.is_empty())
                .then(|| json!({"text": step.text}))
                .into_iter()
                .chain(calls)
                .collect()
        }
    };
    let asked = parts.iter().filter_map(|part| part.get("functionCall"));
    let results = asked.zip(&step.calls).map(|(asked, (call, outcome))| {
        let key = if outcome.failed { "error" } else { "output" };
        let mut response = json!({"name": call.name, "response": {key: outcome.text}});
        if let Some(id) = asked.get("id") {
            response["id"] = id.clone();
        }
        json!({"functionResponse": response})
    });
    let results = results.collect();
    push_turn(contents, "model", "parts", parts);
    push_turn(contents, "user", "parts", results);
}

/// Takes one piece of a stream, or a whole reply: they have one shape.
pub fn absorb(reply: &mut Partial, event: &Value) {
    let candidate = &event["candidates"][0];
    let bare_text = |part: &Value| {
        part["text"].is_string() && part.as_object().is_some_and(|part| part.len() == 1)
    };
    for part in items(&candidate["content"]["parts"]) {
        if part["thought"] != true {
            reply.text += text(&part["text"]);
        }
        if let Some(asked) = part.get("functionCall") {
            reply
                .calls
                .push(call(&asked["id"], &asked["name"], &asked["args"]));
        }
        // Parts always go back as they came: they alone say whether a call had an id. Signed ones are never merged.
        reply.reasoned = true;
        match reply.native.last_mut() {
            Some(last) if bare_text(last) && bare_text(part) => {
                extend(last, "text", text(&part["text"]))
            }
            _ if *part == json!({"text": ""}) => {}
            _ => reply.native.push(part.clone()),
        }
    }
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        reply.stop = Some(Stop::Refused(reason.into()));
    }
    if let Some(reason) = candidate["finishReason"].as_str() {
        reply.stop = Some(match reason {
            "STOP" => Stop::Complete,
            "MAX_TOKENS" | "CONTINUATION" => Stop::CutOff,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
                Stop::Refused(reason.into())
            }
            _ => Stop::Faulty(reason.into()),
        });
    }
    let usage = &event["usageMetadata"];
    if let Some(prompt) = count(&usage["promptTokenCount"]) {
        let [said, thought] =
            ["candidatesTokenCount", "thoughtsTokenCount"].map(|n| count(&usage[n]).unwrap_or(0));
        // Some replies count thoughts inside the candidates, which shows in the total.
        let output = if usage["totalTokenCount"] == prompt + said {
            said
        } else {
            said + thought
        };
        // This API leaves out any count that is zero.
        let read = usage
            .get("cachedContentTokenCount")
            .cloned()
            .unwrap_or(json!(0));
        reply.usage = Reported::within(&json!(prompt), &read, &Value::Null, Some(output));
    }
}
