//! Faults of the connection and of the provider.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::mock::*;
use crate::scene::*;
use crate::wire::{Turn, respond};

#[test]
fn a_refused_key_is_final_and_never_echoed() {
    for status in [401, 403] {
        let scene = Scene::new().replies([error(status, &format!("Incorrect key {KEY}"))]);
        let ran = scene
            .run(&["--json", "go"])
            .ends(5, "provider_error")
            .says(&["Incorrect key", "check API_KEY"]);
        assert!(scene.seen("turn").len() == 1 && !(ran.stdout + &ran.stderr).contains(KEY));
    }
}

#[test]
fn passing_faults_are_retried_and_are_not_turns() {
    let in_stream = raw(
        "200",
        chunk("Hal") + "data: {\"error\":{\"message\":\"overloaded\"}}\n\n",
    );
    let scene = Scene::new().replies([
        in_stream,
        error(429, "slow down"),
        raw("502\r\nretry-after-ms: 1", "<html>"),
        say("ok"),
    ]);
    let ran = scene
        .run(&["--json", "--max-turns", "1", "go"])
        .ends(0, "done")
        .says(&["overloaded; retrying in 1 s", "slow down"]);
    assert_eq!(ran.json()["answer"], "ok");
}

#[test]
fn retries_are_capped_and_a_long_wait_fails_at_once() {
    let quota = raw(
        "429",
        r#"{"error":{"type":"insufficient_quota","message":"no credit"}}"#,
    );
    for (reply, requests, cause) in [
        (error(500, "broken"), 4, "broken"),
        (raw("429\r\nretry-after: 10800", "later"), 1, "10800 s"),
        (quota, 1, "quota"),
    ] {
        let scene = Scene::new().forever(reply);
        scene
            .run(&["--json", "go"])
            .ends(5, "provider_error")
            .says(&[cause]);
        assert_eq!(scene.seen("turn").len(), requests);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let other = Scene::new();
    Scene::new()
        .replies([raw(
            &format!("307\r\nlocation: {}", other.url(CHAT.0)),
            "moved",
        )])
        .run(&["go"])
        .exits(5)
        .says(&["final address"]);
    assert!(other.mock.state().seen.is_empty());
}

fn stream_of(name: &str, arguments: serde_json::Value) -> String {
    respond(
        CHAT.0,
        &json!({}),
        &Turn {
            calls: vec![(name.into(), arguments.to_string())],
            ..Turn::default()
        },
        1,
    )
}

#[test]
fn characters_survive_a_byte_at_a_time() {
    let stream = stream_of("write_file", json!({"path": "中.txt", "content": "汉字🔥"}))
        .replace('\n', "\r\n");
    let scene = Scene::new();
    scene.play(
        &[],
        [Reply::Raw(
            "200".into(),
            Arc::new(move |out| stream.bytes().try_for_each(|byte| out.write_all(&[byte]))),
        )],
    );
    assert_eq!(scene.text("中.txt"), "汉字🔥");
}

#[test]
fn calls_from_a_stream_that_never_finished_do_not_run() {
    let stream = stream_of("write_file", json!({"path": "a", "content": "x"}));
    let scene = Scene::new();
    scene.play(
        &[],
        [raw(
            "200",
            stream.split_inclusive("\n\n").take(2).collect::<String>(),
        )],
    );
    assert!(!scene.path("a").exists());
}

#[test]
fn calls_without_ids_get_distinct_ones() {
    let call = |command: &str| json!({"function": {"name": "run_command", "arguments": {"command": command}}});
    let whole = json!({"choices": [{"message": {"tool_calls": [call("echo 1"), call("echo 2")]}}]});
    let scene = Scene::new();
    assert_eq!(
        scene.play(&[], [raw("200", format!("{whole:#}"))]),
        ["1\n", "2\n"]
    );
    assert_ne!(scene.last().blocks[2].id, scene.last().blocks[3].id);
}

#[test]
fn keep_alives_are_no_sign_of_life() {
    for filler in [": keep-alive\n\n", "data: {\"type\":\"ping\"}\n\n"] {
        let scene = Scene::new().replies([
            endless(chunk("One"), |_| filler.into(), Duration::from_millis(20)),
            say("ok"),
        ]);
        assert_eq!(
            scene
                .run(&["--idle-timeout", "1", "go"])
                .exits(0)
                .says(&["no event for 1 s"])
                .stdout,
            "ok\n"
        );
    }
}

#[test]
fn text_that_repeats_is_hung_up_on_and_asked_for_once_more() {
    let looping = || {
        endless(
            chunk("Well. "),
            |_| chunk("I will fix it now. "),
            Duration::from_millis(1),
        )
    };
    assert_eq!(
        Scene::new()
            .replies([looping(), say("ok")])
            .run(&["go"])
            .exits(0)
            .says(&["repeat"])
            .stdout,
        "ok\n"
    );
    let usage = Scene::new()
        .replies([looping(), looping()])
        .run(&["--json", "go"])
        .ends(4, "bad_reply")
        .json()["usage"]
        .take();
    assert!(
        usage["estimated"] == true && (400..1000).contains(&usage["output"].as_u64().unwrap()),
        "{usage}"
    );
}

#[test]
fn a_field_rejected_by_name_is_dropped_or_renamed_for_good() {
    let scene = Scene::new();
    scene.play(
        &[],
        [
            error(422, "stream_options: extra input"),
            error(400, "Unsupported parameter: 'max_tokens'"),
            run("ls"),
        ],
    );
    let fields = |seen: &Seen| {
        seen.body
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        fields(&scene.seen("turn")[0]),
        "model messages tools max_tokens stream stream_options"
    );
    assert_eq!(
        fields(&scene.last()),
        "model messages tools stream max_completion_tokens"
    );
    Scene::new()
        .replies([error(400, "no such model")])
        .run(&["go"])
        .exits(5)
        .says(&["check MODEL"]);
}

#[test]
fn missing_usage_is_estimated_and_never_zero() {
    let scene = Scene::new().replies([raw("200", chunk("ok") + "data: [DONE]")]);
    let usage = scene
        .run(&["--json", "go"])
        .exits(0)
        .says(&["(estimated)", "cache hits unavailable"])
        .json()["usage"]
        .take();
    assert!(
        usage["estimated"] == true
            && usage["output"] == 1
            && (300..450).contains(&usage["fresh"].as_u64().unwrap()),
        "{usage}"
    );
    let ledger = scene.run(&["show", "--json"]).json();
    assert_eq!(
        (
            &ledger["requests"][0]["cache"],
            &ledger["totals"]["reported"]["fresh"]
        ),
        (&json!("unavailable"), &json!(0))
    );
}

#[test]
fn what_was_billed_is_reported_on_every_way_out() {
    let bad = || call("read_file", "{").billed([100, 0, 0, 7]);
    assert_eq!(
        Scene::new()
            .replies([bad(), bad()])
            .run(&["--json", "go"])
            .exits(4)
            .json()["usage"]["output"],
        14
    );
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 50}}});
    let broken = raw(
        "200",
        format!(
            "data: {start}\n\ndata: {}\n\n",
            json!({"type": "error", "error": {"type": "permission_error"}})
        ),
    );
    let scene = Scene::new()
        .wire(CLAUDE)
        .replies([run("ls").billed([100, 0, 0, 7]), broken]);
    assert_eq!(
        scene
            .run(&["--json", "go"])
            .ends(5, "provider_error")
            .json()["usage"]["fresh"],
        150
    );
}

#[test]
fn a_server_that_cuts_the_prompt_is_noticed() {
    let scene = Scene::new()
        .file("a", rows(1500, |n| format!("line number {n}")))
        .replies([read("a"), say("ok").billed([2050, 0, 0, 1])]);
    scene.run(&["go"]).exits(0).says(&["OLLAMA_CONTEXT_LENGTH"]);
}

#[test]
fn a_server_that_refuses_its_own_reasoning_gets_none() {
    let call =
        json!({"id": "c", "function": {"name": "run_command", "arguments": r#"{"command":"ls"}"#}});
    let reply = json!({"choices": [{"delta": {"reasoning_content": "hm", "tool_calls": [call]}, "finish_reason": "stop"}]});
    for refusal in [
        "Please remove the reasoning_content from your message",
        "property 'reasoning_content' is unsupported",
    ] {
        let scene = Scene::new();
        scene.play(
            &[],
            [
                raw("200", format!("data: {reply}\n\n")),
                error(400, refusal),
                run("pwd"),
            ],
        );
        let echoed = scene
            .seen("turn")
            .into_iter()
            .map(|seen| seen.body.to_string().contains("reasoning_content"));
        assert_eq!(echoed.collect::<Vec<_>>(), [false, true, false, false]);
    }
}

#[test]
fn overload_is_waited_out_from_the_first_request_and_any_fault_once_the_run_is_paid_for() {
    let four = |status| vec![error(status, "later"); 4];
    let scene = Scene::new();
    let results = scene.play(&[], [four(529), vec![run("echo 1")], four(502)].concat());
    assert_eq!(results, ["1\n"]);
}

#[test]
fn the_deadline_ends_a_wait_for_an_overloaded_server() {
    let scene = Scene::new().forever(raw("529", "overloaded; try again in 200 s"));
    scene
        .run(&["--deadline", "2", "go"])
        .exits(3)
        .says(&["retrying in 200 s"]);
}

#[test]
fn a_cut_off_raises_the_default_ceiling_and_never_the_users() {
    let ceilings = |wire, flags: &[&str]| {
        let scene = Scene::new().wire(wire);
        scene.play(flags, [say("Let me").cut_off()]);
        let ceiling = |seen: &Seen| seen.body["max_tokens"].as_u64().unwrap();
        scene.seen("turn").iter().map(ceiling).collect::<Vec<_>>()
    };
    assert_eq!(ceilings(CLAUDE, &[]), [64_000, 128_000]);
    assert_eq!(ceilings(CHAT, &[]), [4096, 64_000]);
    assert_eq!(
        ceilings(CLAUDE, &["--max-output-tokens", "900"]),
        [900, 900]
    );
}

#[test]
fn reasoning_that_repeats_is_hung_up_on_and_booked() {
    let thought = json!({"choices": [{"delta": {"reasoning_content": "Wait, is it so? "}}]});
    let looping = endless(
        String::new(),
        move |_| format!("data: {thought}\n\n"),
        Duration::from_millis(1),
    );
    let scene = Scene::new().replies([looping, say("ok")]);
    let ran = scene
        .run(&["--json", "go"])
        .exits(0)
        .says(&["reasoning began to repeat"]);
    let output = ran.json()["usage"]["output"].as_u64().unwrap();
    assert!((200..1000).contains(&output), "{output}");
}

#[test]
fn a_call_that_the_server_could_not_parse_is_the_models_bad_reply() {
    let error = json!({"error": {"code": "tool_use_failed", "message": "Failed to call a function", "failed_generation": "<function=ls"}});
    let in_stream = raw("200", format!("data: {error}\n\n"));
    let refused = raw("400", error.to_string());
    let scene = Scene::new();
    scene.play(&[], [refused.clone(), run("ls"), in_stream]);
    assert_eq!(scene.last().prompt().matches("malformed").count(), 2);
    let twice = Scene::new().forever(refused);
    twice
        .run(&["--json", "go"])
        .ends(4, "bad_reply")
        .says(&["Failed to call a function"]);
}

#[test]
fn a_content_policy_block_ends_the_run_at_once() {
    let error = json!({"error": {"code": "content_policy_violation", "message": "Not allowed"}});
    let scene = Scene::new().forever(raw("200", format!("data: {error}\n\n")));
    scene
        .run(&["go"])
        .exits(5)
        .says(&["Not allowed", "content policy"]);
    assert_eq!(scene.seen("turn").len(), 1);
}
