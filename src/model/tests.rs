use std::time::Duration;

use serde_json::{Map, json};

use super::catalogue::Tier;
use super::message::{Call, Message, Outcome, Reply, Step, Stop};
use super::net::route::Trust;
use super::*;

fn endpoint(provider: &str) -> Endpoint {
    Endpoint {
        provider: provider::named(provider).unwrap(),
        url: "http://localhost/v1".parse().unwrap(),
        model: "m".into(),
        key: None,
        headers: Vec::new(),
        extra_body: Map::new(),
        effort: None,
        tier: Tier::Standard,
        trust: Trust::default(),
        idle: Duration::MAX,
    }
}

fn assemble(provider: &str, events: &[Value]) -> (Reply, Option<Reported>) {
    let endpoint = endpoint(provider);
    let mut reader = Reader::new(&endpoint, Purpose::Turn);
    for event in events {
        let _ = reader.take(&event.to_string(), &mut |_| {});
    }
    let received = reader.finish(None);
    (received.reply, received.usage)
}

/// The request that would follow this reply.
fn sent_back(provider: &str, reply: Reply) -> Value {
    let calls = reply
        .calls
        .into_iter()
        .map(|call| {
            (
                call,
                Outcome {
                    text: "out".into(),
                    failed: false,
                },
            )
        })
        .collect();
    let messages = [
        Message::User("u".into()),
        Message::Step(Step {
            text: reply.text,
            opaque: reply.opaque,
            calls,
        }),
    ];
    let request = Request {
        system: "s",
        tools: &[],
        messages: messages.iter().collect(),
        max_output: 9,
        deterministic: false,
    };
    (provider::named(provider).unwrap().encode)("m", &request)
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

#[test]
fn calls_are_told_apart_however_the_server_labels_them() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: &str| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    for events in [
        vec![piece(Some(0), "x", "a", one), piece(Some(0), "y", "b", two)],
        vec![
            piece(None, "x", "a", &one[..3]),
            piece(None, "", "", &one[3..]),
            piece(None, "y", "b", two),
        ],
        vec![piece(Some(0), "", "a", one), piece(Some(1), "", "b", two)],
        vec![piece(None, "", "a", one), piece(None, "", "b", two)],
        vec![
            piece(Some(0), "x", "a", &one[..3]),
            piece(Some(0), "z", "", &one[3..]),
            piece(Some(1), "y", "b", two),
        ],
        vec![
            piece(Some(0), "x", "a", ""),
            piece(Some(1), "y", "b", ""),
            piece(Some(0), "", "", one),
            piece(Some(1), "", "", two),
        ],
        vec![
            piece(Some(0), "x", "a", &one[..3]),
            piece(Some(0), "x", "a", &one[3..]),
            piece(Some(1), "y", "b", two),
        ],
        vec![
            piece(Some(0), "x", "a", &one[..3]),
            piece(Some(1), "x", "b", &two[..3]),
            piece(Some(0), "", "", &one[3..]),
            piece(Some(1), "", "", &two[3..]),
        ],
        vec![json!({"choices": [{"message": {"tool_calls": [
            {"function": {"name": "a", "arguments": {"n": 1}}}, {"function": {"name": "b", "arguments": two}}]}}]})],
    ] {
        let calls = assemble("chat", &events).0.calls;
        let seen: Vec<_> = calls
            .iter()
            .map(|call| (call.name.as_str(), call.arguments.as_str()))
            .collect();
        assert_eq!(seen, [("a", one), ("b", two)], "{events:?}");
    }
    assert_eq!(
        assemble(
            "chat",
            &[
                piece(Some(0), "x", "read_", ""),
                piece(Some(0), "", "file", one)
            ]
        )
        .0
        .calls[0]
            .name,
        "read_file"
    );
}

#[test]
fn reasoning_goes_back_under_the_name_that_it_came_by() {
    let call = delta(
        json!({"tool_calls": [{"id": "c", "function": {"name": "a"}, "extra_content": {"google": 1}}]}),
    );
    for name in ["reasoning_content", "reasoning"] {
        let reply = assemble(
            "chat",
            &[
                delta(json!({name: "I "})),
                delta(json!({name: "think"})),
                call.clone(),
            ],
        )
        .0;
        let message = &sent_back("chat", reply)["messages"][2];
        assert_eq!(
            (&message[name], &message["tool_calls"][0]["extra_content"]),
            (&json!("I think"), &json!({"google": 1}))
        );
    }
    let detail = |detail: Value| delta(json!({"reasoning_details": [detail]}));
    let pieces = [
        detail(json!({"type": "t", "index": 0, "text": "a"})),
        detail(json!({"type": "t", "index": 0, "text": "b", "signature": "s"})),
        call,
    ];
    let message = &sent_back("chat", assemble("chat", &pieces).0)["messages"][2];
    assert_eq!(
        message["reasoning_details"],
        json!([{"type": "t", "index": 0, "text": "ab", "signature": "s"}])
    );
}

/// For each wire, a reply with reasoning, text and a call, billed as 10 fresh, 20 read and 7 output tokens.
fn samples() -> [(&'static str, Vec<Value>); 5] {
    let block = |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let grow = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let item = |item: Value| json!({"type": "response.output_item.done", "item": item});
    [
        (
            "chat",
            vec![
                delta(json!({"content": "hi", "reasoning_content": "SIGNED"})),
                delta(
                    json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "a", "arguments": "{\"n\":1}"}}]}),
                ),
                json!({"choices": [{"finish_reason": "stop"}]}),
                json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 7, "prompt_cache_hit_tokens": 20}}),
            ],
        ),
        (
            "anthropic",
            vec![
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}}}),
                block(0, json!({"type": "thinking", "thinking": ""})),
                grow(0, json!({"signature": "SIGNED"})),
                block(1, json!({"type": "text", "text": ""})),
                grow(1, json!({"text": "hi"})),
                block(2, json!({"type": "tool_use", "id": "c", "name": "a"})),
                grow(2, json!({"partial_json": "{\"n\":1}"})),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 7}}),
            ],
        ),
        (
            "responses",
            vec![
                item(
                    json!({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "SIGNED"}),
                ),
                item(
                    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "hi"}]}),
                ),
                item(
                    json!({"type": "function_call", "call_id": "c", "name": "a", "arguments": "{\"n\":1}"}),
                ),
                json!({"type": "response.completed", "response": {"status": "completed",
                "usage": {"input_tokens": 30, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 20}}}}),
            ],
        ),
        (
            "gemini",
            vec![
                json!({"candidates": [{"content": {"parts": [{"text": "hm", "thought": true}, {"text": "h"}, {"text": "i"}]}}]}),
                json!({"candidates": [{"content": {"parts": [{"functionCall": {"name": "a", "args": {"n": 1}}, "thoughtSignature": "SIGNED"}]}}]}),
                json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 30,
                "cachedContentTokenCount": 20, "candidatesTokenCount": 3, "thoughtsTokenCount": 4, "totalTokenCount": 37}}),
            ],
        ),
        (
            "bedrock",
            vec![
                json!({"stopReason": "tool_use", "usage": {"inputTokens": 10, "cacheReadInputTokens": 20, "outputTokens": 7},
            "output": {"message": {"content": [{"reasoningContent": {"reasoningText": {"text": "", "signature": "SIGNED"}}},
                {"text": "hi"}, {"toolUse": {"toolUseId": "c", "name": "a", "input": {"n": 1}}}]}}}),
            ],
        ),
    ]
}

#[test]
fn every_wire_gives_the_same_reply_and_usage() {
    for (provider, events) in samples() {
        let (reply, reported) = assemble(provider, &events);
        let Call {
            name, arguments, ..
        } = &reply.calls[0];
        assert_eq!(
            (&*reply.text, &**name, &**arguments, &reply.stop),
            ("hi", "a", r#"{"n":1}"#, &Stop::Complete),
            "{provider}"
        );
        assert_eq!(
            reported.unwrap().usage,
            message::Usage {
                fresh: 10,
                cache_read: 20,
                cache_write: 0,
                output: 7
            },
            "{provider}"
        );
        assert!(
            sent_back(provider, reply).to_string().contains("SIGNED"),
            "{provider}"
        );
    }
}

fn mutate(value: &mut Value, rng: &mut fastrand::Rng) {
    let junk = [
        json!(null),
        json!(-1),
        json!(u64::MAX),
        json!(0),
        json!("长"),
        json!([]),
        json!({}),
        json!([[7]]),
        json!({"call": 9}),
    ];
    match value {
        _ if rng.u8(..12) == 0 => *value = rng.choice(junk).unwrap(),
        Value::Array(values) => values.iter_mut().for_each(|value| mutate(value, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|value| mutate(value, rng)),
        _ => {}
    }
}

#[test]
fn damaged_events_never_panic_and_always_go_back_paired() {
    let samples = samples();
    for (seed, mut rng) in crate::seeds(3000) {
        let (provider, events) = rng.choice(&samples).unwrap();
        let mut events: Vec<_> = (0..rng.usize(1..12))
            .map(|at| {
                rng.choice([&events[at % events.len()], &events[0]])
                    .unwrap()
                    .clone()
            })
            .collect();
        events.iter_mut().for_each(|event| mutate(event, &mut rng));
        let reply = assemble(provider, &events).0;
        let calls = reply.calls.len();
        assert_eq!(
            sent_back(provider, reply)
                .to_string()
                .matches("\"out\"")
                .count(),
            calls,
            "seed {seed}"
        );
    }
}

#[test]
fn a_stream_gives_the_same_events_however_it_is_split() {
    struct Trickle(Vec<u8>, fastrand::Rng);
    impl std::io::Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let count = self.1.usize(1..5).min(self.0.len()).min(buffer.len());
            buffer[..count].copy_from_slice(self.0.drain(..count).as_slice());
            Ok(count)
        }
    }
    let pieces: [&[u8]; 12] = [
        b"data: ",
        b"\n",
        b"\n\n",
        b"\r\n",
        b"\r",
        b":",
        b"{",
        b"event: x",
        b"retry: 1",
        "汉".as_bytes(),
        b"\xFF",
        b"id",
    ];
    for (seed, mut rng) in crate::seeds(500) {
        let body: Vec<u8> = (0..rng.usize(..30))
            .flat_map(|_| rng.choice(pieces).unwrap().to_vec())
            .collect();
        let whole: Vec<_> = net::sse::payloads(std::io::Cursor::new(body.clone()))
            .map(Result::ok)
            .collect();
        assert_eq!(
            net::sse::payloads(Trickle(body, rng))
                .map(Result::ok)
                .collect::<Vec<_>>(),
            whole,
            "seed {seed}"
        );
    }
}

#[test]
fn usage_is_read_wherever_chat_servers_put_it() {
    let usage = |usage: Value| {
        assemble("chat", &[json!({"choices": [{"usage": usage}]})])
            .1
            .unwrap()
            .usage
    };
    let qwen = json!({"prompt_tokens": 30, "completion_tokens": 1, "prompt_tokens_details": {"cache_creation_input_tokens": 20}});
    assert_eq!(
        (usage(qwen.clone()).fresh, usage(qwen).cache_write),
        (10, 20)
    );
    assert_eq!(
        usage(json!({"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016})).output,
        996
    );
}

#[test]
fn a_servers_demands_on_the_order_of_messages_are_met() {
    let step = Message::Step(Step {
        calls: vec![Default::default()],
        ..Step::default()
    });
    let user = Message::User("u".into());
    let request = Request {
        system: "s",
        tools: &[],
        messages: vec![&user, &step, &user],
        max_output: 9,
        deterministic: false,
    };
    let sent = |provider, rejection: &str, list: &str, field: &str| {
        let mut model = Model::new(endpoint(provider), &Halt::default()).unwrap();
        assert_eq!(
            model.adapt(rejection, &request, &json!({})).is_some(),
            !rejection.is_empty()
        );
        assert_eq!(model.adapt(rejection, &request, &json!({})), None);
        items(&model.encode(&request)[list])
            .iter()
            .map(|message| message[field].as_str().unwrap_or("-"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        sent("gemini", "", "contents", "role"),
        "user model user user"
    );
    assert_eq!(
        sent(
            "chat",
            "Unexpected role 'user' after role 'tool'",
            "messages",
            "role"
        ),
        "system user assistant tool assistant user"
    );
    assert_eq!(
        sent(
            "bedrock",
            "cannot be provided in the same turn",
            "messages",
            "role"
        ),
        "user assistant user assistant user"
    );
    assert_eq!(
        sent(
            "chat",
            "reasoning_content must be passed back",
            "messages",
            "reasoning_content"
        ),
        "- -  - -"
    );
}

#[test]
fn cached_tokens_count_at_the_top_level_of_usage_too() {
    for details in [json!(null), json!({"cached_tokens": 0})] {
        let usage = json!({"prompt_tokens": 30, "completion_tokens": 1, "cached_tokens": 20, "prompt_tokens_details": details});
        let usage = assemble("chat", &[json!({"usage": usage})])
            .1
            .unwrap()
            .usage;
        assert_eq!((usage.fresh, usage.cache_read), (10, 20));
    }
}

#[test]
fn later_zeroes_do_not_erase_true_counts() {
    let input_after = |first: Value, then: Value| {
        let events = [
            json!({"type": "message_start", "message": {"usage": first}}),
            json!({"type": "message_delta", "usage": then}),
        ];
        let usage = assemble("anthropic", &events).1.unwrap().usage;
        (usage.fresh, usage.cache_read)
    };
    let counts = |fresh, read| json!({"input_tokens": fresh, "cache_read_input_tokens": read});
    assert_eq!(input_after(counts(10, 20), counts(0, 0)), (10, 20));
    assert_eq!(input_after(counts(10, 20), counts(0, 20)), (10, 20));
    assert_eq!(input_after(counts(0, 0), counts(10, 20)), (10, 20));
    assert_eq!(input_after(counts(30, 0), counts(0, 30)), (0, 30));

    let chunk = |tokens| json!({"usage": {"prompt_tokens": tokens, "completion_tokens": tokens}});
    assert_eq!(
        assemble("chat", &[chunk(9), chunk(0)])
            .1
            .unwrap()
            .usage
            .fresh,
        9
    );
}

#[test]
fn reasoning_that_repeats_is_stopped_on_every_streamed_wire() {
    let thought = "Wait, let me check that again. ";
    let opening = json!({"type": "content_block_start", "content_block": {"type": "thinking"}});
    #[rustfmt::skip]
    let rows = [
        ("chat", delta(json!({"reasoning_content": thought}))),
        ("chat", delta(json!({"reasoning_details": [{"text": thought}]}))),
        ("anthropic", json!({"type": "content_block_delta", "delta": {"thinking": thought}})),
        ("responses", json!({"type": "response.reasoning_text.delta", "delta": thought})),
        ("gemini", json!({"candidates": [{"content": {"parts": [{"text": thought, "thought": true}]}}]})),
    ];
    for (provider, event) in rows {
        let endpoint = endpoint(provider);
        let mut reader = Reader::new(&endpoint, Purpose::Turn);
        let mut take = |event: &Value| reader.take(&event.to_string(), &mut |_| {});
        take(&opening).unwrap();
        let fault = (0..50).find_map(|_| take(&event).err());
        assert!(
            matches!(fault, Some(Fault::Runaway(why)) if why.contains("reasoning")),
            "{event}"
        );
    }
}

#[test]
fn a_model_works_unseen_from_the_start_of_its_thinking_to_the_end() {
    let reasoning = json!({"type": "reasoning"});
    for (provider, start, end) in [
        (
            "anthropic",
            json!({"type": "content_block_start", "content_block": {"type": "thinking"}}),
            json!({"type": "content_block_stop"}),
        ),
        (
            "responses",
            json!({"type": "response.output_item.added", "item": reasoning}),
            json!({"type": "response.output_item.done", "item": reasoning}),
        ),
    ] {
        let endpoint = endpoint(provider);
        let mut reader = Reader::new(&endpoint, Purpose::Turn);
        let ping = json!({"type": "ping"});
        let flows = [&ping, &start, &ping, &end]
            .map(|event| reader.take(&event.to_string(), &mut |_| {}).unwrap());
        let expected = [
            Flow::Continue,
            Flow::WorkingUnseen,
            Flow::WorkingUnseen,
            Flow::Continue,
        ];
        assert_eq!(flows, expected, "{provider}");
    }
}

/// Anything else that changed could lose the cache that the refresh is to keep.
#[test]
fn a_refresh_differs_from_its_turn_only_in_the_ceiling() {
    let user = Message::User("u".into());
    for provider in &provider::PROVIDERS {
        let endpoint = Endpoint {
            effort: Some("high".into()),
            ..endpoint(provider.name)
        };
        let model = Model::new(endpoint, &Halt::default()).unwrap();
        let body = |max_output| {
            let request = Request {
                system: "s",
                tools: &[],
                messages: vec![&user],
                max_output,
                deterministic: false,
            };
            model.encode(&request).to_string()
        };
        assert_eq!(body(64_000).matches("64000").count(), 1);
        assert_eq!(
            body(16),
            body(64_000).replace("64000", "16"),
            "{}",
            provider.name
        );
    }
}
