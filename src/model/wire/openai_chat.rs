//! The Chat Completions wire format, and its legacy `functions` dialect. No I/O.

use serde_json::{Value, json};

use super::partial::{Partial, Reported, arguments, count, extend, items, text};
use crate::model::message::{Call, Message, Request, Step, Stop};

/// Parts of the finish reasons with which servers give up on a reply.
const BROKEN_OFF: [&str; 6] = [
    "error",
    "abort",
    "cancel",
    "timeout",
    "insufficient",
    "malformed",
];

/// Where servers put reasoning text. It goes back under the name that it came by.
const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];

pub fn encode(model: &str, request: &Request) -> Value {
    let tools = request
        .tools
        .iter()
        .map(|tool| json!({"type": "function", "function": tool}));
    body(
        model,
        request,
        ("tools", tools.collect()),
        |step, messages| {
            let mut message = assistant(step);
            // `native` holds the message's reasoning fields, then one entry for each call's `extra_content`.
            let native = step
                .opaque
                .as_ref()
                .map_or(&Value::Null, |opaque| &opaque.data);
            let calls = step.calls.iter().enumerate().map(|(n, (call, _))| {
                let mut entry =
                    json!({"id": call.id, "type": "function", "function": function(call)});
                if !native[n + 1].is_null() {
                    entry["extra_content"] = native[n + 1].clone();
                }
                entry
            });
            if !step.calls.is_empty() {
                message["tool_calls"] = calls.collect();
            }
            messages.push(message);
            for (call, outcome) in &step.calls {
                messages.push(
                    json!({"role": "tool", "tool_call_id": call.id, "content": outcome.text}),
                );
            }
        },
    )
}

/// The legacy dialect has one call to a message, so a step with several becomes several messages.
pub fn encode_functions(model: &str, request: &Request) -> Value {
    body(
        model,
        request,
        (
            "functions",
            request.tools.iter().map(|tool| json!(tool)).collect(),
        ),
        |step, messages| {
            let mut opening = Some(assistant(step));
            for (call, outcome) in &step.calls {
                let mut message = opening
                    .take()
                    .unwrap_or_else(|| assistant(&Step::default()));
                message["function_call"] = function(call);
                messages.extend([
                    message,
                    json!({"role": "function", "name": call.name, "content": outcome.text}),
                ]);
            }
            messages.extend(opening);
        },
    )
}

fn body(
    model: &str,
    request: &Request,
    tools: (&str, Vec<Value>),
    push: impl Fn(&Step, &mut Vec<Value>),
) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in &request.messages {
        match (
            message,
            messages.last_mut().filter(|last| last["role"] == "user"),
        ) {
            // Some chat templates refuse two user messages in a row.
            (Message::User(more), Some(last)) => extend(last, "content", &format!("\n\n{more}")),
            (Message::User(text), None) => messages.push(json!({"role": "user", "content": text})),
            (Message::Step(step), _) => push(step, &mut messages),
        }
    }
    let mut body = json!({"model": model});
    body["messages"] = messages.into();
    if !tools.1.is_empty() {
        body[tools.0] = tools.1.into();
    }
    body["max_tokens"] = request.max_output.into();
    body["stream"] = true.into();
    body["stream_options"] = json!({"include_usage": true});
    if request.deterministic {
        body["temperature"] = 0.into();
    }
    body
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
        let says = |signs: &[&str]| signs.iter().any(|sign| rejection.contains(sign));
        let is_named = says(&[REASONING[0], "'reasoning'", "\"reasoning\"", ".reasoning:"]);
        let is_wanted = says(&["must be passed back"]) || is_named && says(&["missing", "Missing"]);
        if is_wanted {
            Some(Echo::Always)
        } else {
            is_named.then_some(Echo::Never)
        }
    }

    pub fn apply(self, body: &mut Value) {
        let messages = body
            .get_mut("messages")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for message in messages.filter(|message| message["role"] == "assistant") {
            match (self, message.as_object_mut()) {
                (Echo::Never, Some(fields)) => {
                    fields.retain(|name, _| !name.starts_with("reasoning"))
                }
                _ => extend(message, REASONING[0], ""),
            }
        }
    }
}

fn assistant(step: &Step) -> Value {
    let mut message =
        json!({"role": "assistant", "content": (!step.text.is_empty()).then_some(&step.text)});
    for (name, value) in step
        .opaque
        .iter()
        .filter_map(|opaque| opaque.data[0].as_object())
        .flatten()
    {
        message[name] = value.clone();
    }
    message
}

fn function(call: &Call) -> Value {
    json!({"name": call.name, "arguments": call.arguments})
}

/// Takes one chunk of a stream, or a whole reply.
pub fn absorb(reply: &mut Partial, event: &Value) {
    let choice = &event["choices"][0];
    let whole = choice["message"].is_object() && !choice["delta"].is_object();
    let delta = &choice[if whole { "message" } else { "delta" }];
    reply.text += text(&delta["content"]);
    reply.text.extend(
        items(&delta["content"])
            .iter()
            .map(|part| text(&part["text"])),
    );
    reasoning(reply, delta);
    for piece in items(&delta["tool_calls"]) {
        let place = place(reply, piece, whole);
        fill(&mut reply.calls[place], &piece["function"]);
        if piece["extra_content"].is_object() {
            reply
                .native
                .resize(reply.native.len().max(place + 2), Value::Null);
            (reply.native[place + 1], reply.reasoned) = (piece["extra_content"].clone(), true);
        }
    }
    if delta["function_call"].is_object() {
        reply
            .calls
            .resize_with(reply.calls.len().max(1), Call::default);
        fill(&mut reply.calls[0], &delta["function_call"]);
    }
    let refusal = text(&delta["refusal"]);
    let finish = text(&choice["finish_reason"]).to_lowercase();
    reply.promised_call |= finish == "tool_calls" || finish == "function_call";
    match (&mut reply.stop, finish.as_str()) {
        (Some(Stop::Refused(reason)), _) => *reason += refusal,
        (stop, _) if !refusal.is_empty() => *stop = Some(Stop::Refused(refusal.into())),
        (stop, "length" | "model_length" | "max_tokens" | "max_output_tokens") => {
            *stop = Some(Stop::CutOff)
        }
        (stop, "content_filter" | "sensitive") => *stop = Some(Stop::Refused(finish)),
        (stop, _) if BROKEN_OFF.iter().any(|sign| finish.contains(sign)) => {
            *stop = Some(Stop::Faulty(finish))
        }
        (stop @ None, _) if whole || !finish.is_empty() => *stop = Some(Stop::Complete),
        _ => {}
    }
    if let Some(usage) = [&event["usage"], &choice["usage"]]
        .into_iter()
        .find(|usage| usage.is_object())
    {
        let details = &usage["prompt_tokens_details"];
        let first = |names: &[&Value]| {
            names
                .iter()
                .find(|value| !value.is_null())
                .map_or(Value::Null, |value| (*value).clone())
        };
        let read = first(&[&details["cached_tokens"], &usage["prompt_cache_hit_tokens"]]);
        let write = first(&[
            &details["cache_write_tokens"],
            &details["cache_creation_input_tokens"],
            &usage["cache_creation_input_tokens"],
        ]);
        // Some servers leave thinking out of the completion, though it is billed and in the total.
        let beyond = count(&usage["total_tokens"])
            .zip(count(&usage["prompt_tokens"]))
            .map_or(0, |(all, input)| all.saturating_sub(input));
        let output = count(&usage["completion_tokens"]).map(|output| output.max(beyond));
        reply.usage = Reported::within(&usage["prompt_tokens"], &read, &write, output);
    }
}

fn reasoning(reply: &mut Partial, delta: &Value) {
    if reply.native.is_empty() {
        reply.native.push(json!({}));
    }
    let fields = &mut reply.native[0];
    // Servers that use both names send the same text twice. DeepSeek wants even an empty field back.
    let name = REASONING
        .into_iter()
        .find(|name| !text(&delta[name]).is_empty());
    if let Some(name) = name.or(delta[REASONING[0]].is_string().then_some(REASONING[0])) {
        extend(fields, name, text(&delta[name]));
        reply.reasoned = true;
    }
    for piece in items(&delta["reasoning_details"]) {
        let mut details = fields["reasoning_details"]
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        // A signed block streams in pieces, and is valid only when joined again.
        let same =
            |last: &&mut Value| last["type"] == piece["type"] && last["index"] == piece["index"];
        match details
            .last_mut()
            .filter(same)
            .filter(|last| last["text"].is_string() && last["signature"].is_null())
        {
            Some(last) => {
                extend(last, "text", text(&piece["text"]));
                if !text(&piece["signature"]).is_empty() {
                    last["signature"] = piece["signature"].clone();
                }
            }
            None => details.push(piece.clone()),
        }
        (fields["reasoning_details"], reply.reasoned) = (details.into(), true);
    }
}

/// Which call a piece belongs to. Servers omit the index, repeat it, omit the id, and interleave calls.
fn place(reply: &mut Partial, piece: &Value, whole: bool) -> usize {
    let (id, index) = (text(&piece["id"]), piece["index"].as_u64());
    let named = !text(&piece["function"]["name"]).is_empty();
    let known = match index {
        _ if whole => None,
        // Some servers give every call one id.
        Some(index) if named && !reply.slots.contains_key(&index) => None,
        Some(index)
            if reply
                .slots
                .get(&index)
                .is_some_and(|place| reply.calls[*place].id == id) =>
        {
            reply.slots.get(&index).copied()
        }
        _ if !id.is_empty() => reply.calls.iter().rposition(|call| call.id == id),
        Some(index) => reply.slots.get(&index).copied(),
        None => reply.calls.len().checked_sub(1),
    };
    // A name after a finished call opens another, even where the id and the index fail to say so.
    let opens = named && (id.is_empty() || !arguments(&piece["function"]["arguments"]).is_empty());
    let finished = |call: &Call| {
        call.arguments.ends_with('}') && serde_json::from_str::<Value>(&call.arguments).is_ok()
    };
    // A nameless piece of an unfinished call belongs to it, even under a new id.
    let open = index.map_or(reply.calls.len().checked_sub(1), |index| {
        reply.slots.get(&index).copied()
    });
    let known = known.or(open.filter(|place| !whole && !named && !finished(&reply.calls[*place])));
    let place = known
        .filter(|place| !(opens && finished(&reply.calls[*place])))
        .unwrap_or_else(|| {
            reply.calls.push(Call {
                id: id.into(),
                ..Call::default()
            });
            reply.calls.len() - 1
        });
    reply.slots.extend(index.map(|index| (index, place)));
    place
}

fn fill(call: &mut Call, function: &Value) {
    // Some servers repeat the name with each piece, and some stream it in parts.
    let name = text(&function["name"]);
    if call.name.is_empty() || call.arguments.is_empty() && call.name != name {
        call.name += name;
    }
    call.arguments += &arguments(&function["arguments"]);
}
