//! The provider's side of each wire format, written apart from the product's.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// One piece of a prompt: `system`, `user`, `assistant`, `call`, `result` or `reasoning`.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub kind: String,
    pub id: String,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<(String, String)>,
    pub cut_off: bool,
    /// Fresh, read, written and output tokens. By default a quarter of the prompt's bytes, all fresh.
    pub usage: Option<[u64; 4]>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(
        || {
            list(value)
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect()
        },
        String::from,
    )
}

pub fn blocks(body: &Value) -> Vec<Block> {
    let mut out = Vec::new();
    let mut push = |kind: &str, id: &Value, text: String| {
        if !text.is_empty() {
            out.push(Block {
                kind: kind
                    .replace("developer", "system")
                    .replace("model", "assistant"),
                id: id.to_string(),
                text,
            });
        }
    };
    let none = &Value::Null;
    push(
        "system",
        none,
        text(&body["system"]) + &text(&body["systemInstruction"]["parts"]),
    );
    for item in ["messages", "input", "contents"]
        .iter()
        .flat_map(|key| list(&body[key]))
    {
        match (
            item["role"].as_str().or(item["type"].as_str()).unwrap(),
            &item["content"],
        ) {
            ("tool", content) => push("result", &item["tool_call_id"], text(content)),
            ("function", content) => push("result", none, text(content)),
            ("function_call_output", _) => push("result", &item["call_id"], text(&item["output"])),
            ("function_call", _) => push("call", &item["call_id"], text(&item["arguments"])),
            ("reasoning", _) => push("reasoning", none, text(&item["encrypted_content"])),
            (role, content) => {
                push(role, none, content.as_str().unwrap_or_default().into());
                for part in list(content).iter().chain(list(&item["parts"])) {
                    assert_ne!(
                        part["text"].as_str().map(str::trim),
                        Some(""),
                        "an empty text block"
                    );
                    push(
                        "reasoning",
                        none,
                        text(&part["signature"]) + &text(&part["thoughtSignature"]),
                    );
                    push(role, none, text(&part["text"]));
                    let calls = [
                        (&part["id"], &part["input"]),
                        (&part["toolUse"]["toolUseId"], &part["toolUse"]["input"]),
                        (none, &part["functionCall"]["args"]),
                    ];
                    calls
                        .into_iter()
                        .filter(|(_, input)| input.is_object())
                        .for_each(|(id, input)| push("call", id, input.to_string()));
                    push("result", &part["tool_use_id"], text(&part["content"]));
                    push(
                        "result",
                        &part["toolResult"]["toolUseId"],
                        text(&part["toolResult"]["content"]),
                    );
                    push(
                        "result",
                        none,
                        ["output", "error"]
                            .map(|key| text(&part["functionResponse"]["response"][key]))
                            .concat(),
                    );
                }
                list(&item["tool_calls"]).iter().for_each(|call| {
                    push("call", &call["id"], text(&call["function"]["arguments"]))
                });
                push("call", none, text(&item["function_call"]["arguments"]));
            }
        }
    }
    out
}

/// As Claude signs thinking: over everything before it but other thinking.
pub fn signature(before: &[Block]) -> String {
    let signed: Vec<_> = before
        .iter()
        .filter(|block| block.kind != "reasoning")
        .collect();
    hex::encode(&Sha256::digest(format!("{signed:?}"))[..8])
}

/// The response's body. Every wire that has reasoning data sends some.
pub fn respond(path: &str, body: &Value, turn: &Turn, serial: usize) -> String {
    let prompt = blocks(body);
    let size = prompt
        .iter()
        .map(|block| block.text.len() as u64)
        .sum::<u64>()
        / 4
        + 200;
    let [fresh, read, written, output] = turn.usage.unwrap_or([size, 0, 0, 10]);
    let calls = turn
        .calls
        .iter()
        .enumerate()
        .map(|(n, (name, arguments))| (n, format!("c{serial}_{n}"), name, arguments));
    let object = |arguments: &str| serde_json::from_str::<Value>(arguments).unwrap_or_default();
    let stop = |cut: &str, whole: &str| {
        if turn.cut_off {
            json!(cut)
        } else {
            json!(whole)
        }
    };
    let said = || (!turn.text.is_empty()).then_some(&turn.text);
    let mut events = Vec::new();
    if path.contains("/converse") {
        let calls = calls.map(
            |(_, id, name, arguments)| json!({"toolUse": {"toolUseId": id, "name": name, "input": object(arguments)}}),
        );
        let content: Value = said()
            .map(|text| json!({"text": text}))
            .into_iter()
            .chain(calls)
            .collect();
        let usage = json!({"inputTokens": fresh, "cacheReadInputTokens": read, "cacheWriteInputTokens": written, "outputTokens": output});
        return json!({"output": {"message": {"content": content}}, "stopReason": stop("max_tokens", "end_turn"), "usage": usage}).to_string();
    } else if path.contains("enerateContent") {
        let calls = calls.map(|(_, _, name, arguments)| json!({"functionCall": {"name": name, "args": object(arguments)}, "thoughtSignature": "sig"}));
        let parts: Value = said()
            .map(|text| json!({"text": text}))
            .into_iter()
            .chain(calls)
            .collect();
        let usage = json!({"promptTokenCount": fresh + read + written, "cachedContentTokenCount": read, "candidatesTokenCount": output});
        events.push(json!({"candidates": [{"content": {"parts": parts}, "finishReason": stop("MAX_TOKENS", "STOP")}], "usageMetadata": usage}));
    } else if path.contains("/messages") {
        let usage = json!({"input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": 1});
        events.push(json!({"type": "message_start", "message": {"usage": usage}}));
        let thinking = (
            json!({"type": "thinking", "thinking": ""}),
            json!({"signature": signature(&prompt)}),
        );
        let text = said().map(|text| (json!({"type": "text", "text": ""}), json!({"text": text})));
        let calls = calls.map(|(_, id, name, arguments)| {
            (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"partial_json": arguments}),
            )
        });
        for (index, (block, delta)) in [thinking].into_iter().chain(text).chain(calls).enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop("max_tokens", "end_turn")}, "usage": {"output_tokens": output}}));
        events.push(json!({"type": "message_stop"}));
    } else if path.contains("/responses") {
        let reasoning = json!({"type": "reasoning", "id": format!("rs{serial}"), "summary": [], "encrypted_content": "sig"});
        let text = said().map(
            |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        );
        let calls = calls.map(|(_, id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
        events.extend(
            [reasoning]
                .into_iter()
                .chain(text)
                .chain(calls)
                .map(|item| json!({"type": "response.output_item.done", "item": item})),
        );
        let details = json!({"cached_tokens": read, "cache_write_tokens": written});
        let usage = json!({"input_tokens": fresh + read + written, "input_tokens_details": details, "output_tokens": output});
        events.push(json!({"type": "response.completed", "response": {"status": stop("incomplete", "completed"), "usage": usage}}));
    } else {
        let calls = calls.map(|(n, id, name, arguments)| {
            match (
                json!({"name": name, "arguments": arguments}),
                body.get("functions"),
            ) {
                (function, Some(_)) => json!({"function_call": function}),
                (function, None) => {
                    json!({"tool_calls": [{"index": n, "id": id, "function": function}]})
                }
            }
        });
        events.extend(
            [json!({"content": turn.text})]
                .into_iter()
                .chain(calls)
                .map(|delta| json!({"choices": [{"delta": delta}]})),
        );
        events.push(json!({"choices": [{"delta": {}, "finish_reason": stop("length", "stop")}]}));
        let details = json!({"cached_tokens": read, "cache_write_tokens": written});
        events.push(json!({"choices": [], "usage": {"prompt_tokens": fresh + read + written, "completion_tokens": output, "prompt_tokens_details": details}}));
    }
    events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}
