//! The OpenAI Responses wire format, without stored state on the server. No I/O.

use serde_json::{Value, json};

use super::partial::{Partial, Reported, call, count, items, text};
use crate::model::message::{Message, Request, Step, Stop};

pub fn encode(model: &str, request: &Request) -> Value {
    // Not `instructions`, which cannot carry a cache breakpoint.
    let mut input = vec![json!({"role": "developer", "content": request.system})];
    for message in &request.messages {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": text})),
            Message::Step(step) => push_step(&mut input, step),
        }
    }
    let mut body = json!({"model": model, "stream": true, "store": false, "max_output_tokens": request.max_output});
    if !request.tools.is_empty() {
        body["include"] = json!(["reasoning.encrypted_content"]);
        // Without `strict: false`, optional arguments can become required.
        let tools = request.tools.iter().map(|t| {
            json!({"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters, "strict": false})
        });
        body["tools"] = tools.collect();
    }
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body["input"] = input.into();
    body
}

fn push_step(input: &mut Vec<Value>, step: &Step) {
    let mut layout = match &step.opaque {
        Some(opaque) => items(&opaque.data).to_vec(),
        None => {
            let said =
                (!step.text.is_empty()).then(|| json!({"role": "assistant", "content": step.text}));
            said.into_iter()
                .chain(step.calls.iter().map(|_| json!({"type": "function_call"})))
                .collect()
        }
    };
    // A reasoning item is refused without the item that followed it.
    while layout.pop_if(|item| item["type"] == "reasoning").is_some() {}
    let slots = layout
        .iter_mut()
        .filter(|item| item["type"] == "function_call");
    for (item, (call, _)) in slots.zip(&step.calls) {
        (item["call_id"], item["name"], item["arguments"]) =
            (json!(call.id), json!(call.name), json!(call.arguments));
    }
    input.extend(layout);
    for (call, outcome) in &step.calls {
        input.push(
            json!({"type": "function_call_output", "call_id": call.id, "output": outcome.text}),
        );
    }
}

/// Takes one event of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    match text(&event["type"]) {
        "response.output_text.delta" => reply.text += text(&event["delta"]),
        "response.output_item.done" => reply.native.push(event["item"].clone()),
        "response.completed" | "response.incomplete" | "response.failed" => {
            finish(reply, &event["response"])
        }
        "" if event["output"].is_array() => finish(reply, event),
        _ => {}
    }
}

fn finish(reply: &mut Partial, response: &Value) {
    let streamed = std::mem::take(&mut reply.native);
    let output = if items(&response["output"]).len() > streamed.len() {
        items(&response["output"])
    } else {
        &streamed
    };
    let parts = || {
        output
            .iter()
            .filter(|item| item["type"] == "message")
            .flat_map(|item| items(&item["content"]))
    };
    if parts().next().is_some() {
        reply.text = parts().map(|part| text(&part["text"])).collect();
    }
    for item in output.iter().filter(|item| item.is_object()) {
        let mut item = item.clone();
        if item["type"] == "function_call" {
            let arguments = item["arguments"].take();
            reply
                .calls
                .push(call(&item["call_id"], &item["name"], &arguments));
        }
        // With `store: false` the server cannot look up reasoning that comes back without its content.
        if item["type"] != "reasoning"
            || item["encrypted_content"].is_string()
            || item["content"].is_array()
        {
            reply.reasoned |= item["type"] == "reasoning" || item["phase"].is_string();
            reply.native.push(item);
        }
    }
    let refusal = parts().find_map(|part| part["refusal"].as_str());
    reply.stop = Some(
        match (
            text(&response["status"]),
            text(&response["incomplete_details"]["reason"]),
            refusal,
        ) {
            (_, _, Some(reason)) | (_, reason @ "content_filter", _) => {
                Stop::Refused(reason.into())
            }
            ("incomplete", ..) => Stop::CutOff,
            (status @ ("failed" | "cancelled"), ..) => Stop::Faulty(status.into()),
            _ => Stop::Complete,
        },
    );
    let (usage, details) = (
        &response["usage"],
        &response["usage"]["input_tokens_details"],
    );
    let (read, write) = (&details["cached_tokens"], &details["cache_write_tokens"]);
    reply.usage = Reported::within(
        &usage["input_tokens"],
        read,
        write,
        count(&usage["output_tokens"]),
    );
    reply.ended = true;
}
