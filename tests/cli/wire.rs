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

/// A string, or the text of a list of parts.
fn text(value: &Value) -> String {
    if let Some(text) = value.as_str() {
        return text.into();
    }
    list(value)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect()
}

const NO_ID: &Value = &Value::Null;

/// A request's prompt, in whichever wire format it came.
pub fn blocks(body: &Value) -> Vec<Block> {
    let mut prompt = Prompt::default();
    prompt.push("system", NO_ID, text(&body["system"]));
    prompt.push("system", NO_ID, text(&body["systemInstruction"]["parts"]));
    for field in ["messages", "input", "contents"] {
        for item in list(&body[field]) {
            prompt.push_item(item);
        }
    }
    prompt.0
}

#[derive(Default)]
struct Prompt(Vec<Block>);

impl Prompt {
    fn push(&mut self, kind: &str, id: &Value, text: String) {
        if !text.is_empty() {
            self.0.push(Block {
                kind: kind.into(),
                id: id.to_string(),
                text,
            });
        }
    }

    fn push_item(&mut self, item: &Value) {
        match item["role"].as_str().or(item["type"].as_str()).unwrap() {
            "tool" => self.push("result", &item["tool_call_id"], text(&item["content"])),
            "function" => self.push("result", NO_ID, text(&item["content"])),
            "function_call_output" => self.push("result", &item["call_id"], text(&item["output"])),
            "function_call" => self.push("call", &item["call_id"], text(&item["arguments"])),
            "reasoning" => self.push("reasoning", NO_ID, text(&item["encrypted_content"])),
            "developer" => self.push_message("system", item),
            "model" => self.push_message("assistant", item),
            role => self.push_message(role, item),
        }
    }

    fn push_message(&mut self, role: &str, message: &Value) {
        let content = &message["content"];
        self.push(role, NO_ID, content.as_str().unwrap_or_default().into());
        for part in list(content).iter().chain(list(&message["parts"])) {
            self.push_part(role, part);
        }
        for call in list(&message["tool_calls"]) {
            self.push("call", &call["id"], text(&call["function"]["arguments"]));
        }
        self.push("call", NO_ID, text(&message["function_call"]["arguments"]));
    }

    /// Tries the fields of Anthropic, Bedrock and Gemini in turn. Those that are absent add nothing.
    fn push_part(&mut self, role: &str, part: &Value) {
        assert_ne!(
            part["text"].as_str().map(str::trim),
            Some(""),
            "an empty text block"
        );
        self.push("reasoning", NO_ID, text(&part["signature"]));
        self.push("reasoning", NO_ID, text(&part["thoughtSignature"]));
        self.push(role, NO_ID, text(&part["text"]));

        self.push_call(&part["id"], &part["input"]);
        self.push_call(&part["toolUse"]["toolUseId"], &part["toolUse"]["input"]);
        self.push_call(NO_ID, &part["functionCall"]["args"]);

        self.push("result", &part["tool_use_id"], text(&part["content"]));
        let result = &part["toolResult"];
        self.push("result", &result["toolUseId"], text(&result["content"]));
        let response = &part["functionResponse"]["response"];
        self.push(
            "result",
            NO_ID,
            text(&response["output"]) + &text(&response["error"]),
        );
    }

    fn push_call(&mut self, id: &Value, input: &Value) {
        if input.is_object() {
            self.push("call", id, input.to_string());
        }
    }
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
    let response = Response::new(turn, &prompt, serial);
    let events = match path {
        _ if path.contains("/converse") => return response.bedrock().to_string(),
        _ if path.contains("enerateContent") => vec![response.gemini()],
        _ if path.contains("/messages") => response.anthropic(&signature(&prompt)),
        _ if path.contains("/responses") => response.responses(serial),
        _ => response.chat(body.get("functions").is_some()),
    };
    events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}

struct Call<'a> {
    id: String,
    name: &'a str,
    arguments: &'a str,
}

impl Call<'_> {
    fn input(&self) -> Value {
        serde_json::from_str(self.arguments).unwrap_or_default()
    }
}

/// A turn, ready to be written in any wire format.
struct Response<'a> {
    turn: &'a Turn,
    calls: Vec<Call<'a>>,
    fresh: u64,
    read: u64,
    written: u64,
    output: u64,
}

impl<'a> Response<'a> {
    fn new(turn: &'a Turn, prompt: &[Block], serial: usize) -> Response<'a> {
        let bytes: usize = prompt.iter().map(|block| block.text.len()).sum();
        let [fresh, read, written, output] =
            turn.usage.unwrap_or([bytes as u64 / 4 + 200, 0, 0, 10]);
        let mut calls = Vec::new();
        for (n, (name, arguments)) in turn.calls.iter().enumerate() {
            let id = format!("c{serial}_{n}");
            calls.push(Call {
                id,
                name,
                arguments,
            });
        }
        Response {
            turn,
            calls,
            fresh,
            read,
            written,
            output,
        }
    }

    fn said(&self) -> Option<&str> {
        Some(self.turn.text.as_str()).filter(|text| !text.is_empty())
    }

    fn stop(&self, if_cut: &'a str, if_whole: &'a str) -> &str {
        if self.turn.cut_off { if_cut } else { if_whole }
    }

    fn input(&self) -> u64 {
        self.fresh + self.read + self.written
    }

    fn openai_details(&self) -> Value {
        json!({"cached_tokens": self.read, "cache_write_tokens": self.written})
    }

    fn bedrock(&self) -> Value {
        let mut content = Vec::new();
        content.extend(self.said().map(|text| json!({"text": text})));
        for call in &self.calls {
            let tool_use = json!({"toolUseId": call.id, "name": call.name, "input": call.input()});
            content.push(json!({"toolUse": tool_use}));
        }
        json!({
            "output": {"message": {"content": content}},
            "stopReason": self.stop("max_tokens", "end_turn"),
            "usage": {
                "inputTokens": self.fresh,
                "cacheReadInputTokens": self.read,
                "cacheWriteInputTokens": self.written,
                "outputTokens": self.output,
            },
        })
    }

    fn gemini(&self) -> Value {
        let mut parts = Vec::new();
        parts.extend(self.said().map(|text| json!({"text": text})));
        for call in &self.calls {
            let function_call = json!({"name": call.name, "args": call.input()});
            parts.push(json!({"functionCall": function_call, "thoughtSignature": "sig"}));
        }
        let finish = self.stop("MAX_TOKENS", "STOP");
        json!({
            "candidates": [{"content": {"parts": parts}, "finishReason": finish}],
            "usageMetadata": {
                "promptTokenCount": self.input(),
                "cachedContentTokenCount": self.read,
                "candidatesTokenCount": self.output,
            },
        })
    }

    fn anthropic(&self, signature: &str) -> Vec<Value> {
        let usage = json!({
            "input_tokens": self.fresh,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written,
            "output_tokens": 1,
        });
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        let mut index = 0;
        let mut push_block = |block: Value, delta: Value| {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            index += 1;
        };
        push_block(
            json!({"type": "thinking", "thinking": ""}),
            json!({"signature": signature}),
        );
        if let Some(text) = self.said() {
            push_block(json!({"type": "text", "text": ""}), json!({"text": text}));
        }
        for call in &self.calls {
            let block = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
            push_block(block, json!({"partial_json": call.arguments}));
        }
        events.push(json!({
            "type": "message_delta",
            "delta": {"stop_reason": self.stop("max_tokens", "end_turn")},
            "usage": {"output_tokens": self.output},
        }));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn responses(&self, serial: usize) -> Vec<Value> {
        let mut events = Vec::new();
        let mut push_item =
            |item: Value| events.push(json!({"type": "response.output_item.done", "item": item}));
        let id = format!("rs{serial}");
        push_item(
            json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "sig"}),
        );
        if let Some(text) = self.said() {
            let content = json!([{"type": "output_text", "text": text}]);
            push_item(json!({"type": "message", "role": "assistant", "content": content}));
        }
        for call in &self.calls {
            push_item(json!({
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }));
        }
        let usage = json!({
            "input_tokens": self.input(),
            "input_tokens_details": self.openai_details(),
            "output_tokens": self.output,
        });
        let response = json!({"status": self.stop("incomplete", "completed"), "usage": usage});
        events.push(json!({"type": "response.completed", "response": response}));
        events
    }

    fn chat(&self, is_legacy: bool) -> Vec<Value> {
        let chunk = |delta: Value| json!({"choices": [{"delta": delta}]});
        let mut events = vec![chunk(json!({"content": self.turn.text}))];
        for (index, call) in self.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let delta = if is_legacy {
                json!({"function_call": function})
            } else {
                json!({"tool_calls": [{"index": index, "id": call.id, "function": function}]})
            };
            events.push(chunk(delta));
        }
        let finish = self.stop("length", "stop");
        events.push(json!({"choices": [{"delta": {}, "finish_reason": finish}]}));
        let usage = json!({
            "prompt_tokens": self.input(),
            "completion_tokens": self.output,
            "prompt_tokens_details": self.openai_details(),
        });
        events.push(json!({"choices": [], "usage": usage}));
        events
    }
}
