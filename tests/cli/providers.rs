//! Each wire's exact bytes, its headers, and the cache hints on it.

use serde_json::{Value, json};

use crate::mock::*;
use crate::scene::*;

/// Set UPDATE_SNAPSHOTS to write them anew, then read the diff: every added token is paid for in every request.
#[test]
fn each_wire_and_driver_sends_exactly_its_snapshot() {
    let guide = "Keep it short. ".repeat(300);
    #[rustfmt::skip]
    let rows = [
        ("chat", CHAT, "/v1/chat/completions", "authorization"),
        ("functions", CHAT, "/v1/chat/completions", "authorization"),
        ("chat-claude", (CHAT.0, "anthropic/claude-sonnet-5.5"), "/v1/chat/completions", "authorization"),
        ("chat-azure", ("/openai/deployments/gpt-6-luna?api-version=1", ""), "/openai/deployments/gpt-6-luna/chat/completions?api-version=1", "api-key"),
        ("anthropic", ("/v1", CLAUDE.1), "/v1/messages", "x-api-key"),
        ("responses", GPT, "/v1/responses", "authorization"),
        ("responses-older", ("/v1", "gpt-5.5"), "/v1/responses", "authorization"),
        ("gemini", ("/v1beta", "gemini-3.8-flash"), "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse", "x-goog-api-key"),
        ("bedrock", ("", "global.anthropic.claude-opus-5-5-v1:0"), "/model/global.anthropic.claude-opus-5-5-v1%3A0/converse", "authorization"),
    ];
    for (name, wire, target, key_header) in rows {
        let scene = Scene::new().wire(wire).env(
            "CAVEMAN_PROVIDER",
            if name == "functions" { name } else { "" },
        );
        let second = if name == "functions" {
            read("missing")
        } else {
            read("missing").and(run("echo hi"))
        };
        let scene = scene.file("AGENTS.md", &guide).replies([
            say("Making it.").and(write("a", "1")),
            second,
            say("ok").billed([1, 20, 0, 3]),
        ]);
        assert_eq!(
            scene.run(&["--json", "go"]).exits(0).json()["usage"]["cache_read"],
            20,
            "{name}"
        );
        let seen = scene.last();
        assert!(
            seen.target == target && seen.headers[key_header].ends_with(KEY),
            "{name}: {}",
            seen.target
        );
        matches_snapshot(name, seen.body, &guide);
    }
}

fn matches_snapshot(name: &str, mut body: Value, guide: &str) {
    if let Some(key) = body.get_mut("prompt_cache_key") {
        *key = json!("(a hash of the project's path and the prefix)");
    }
    let sent = format!("{body:#}\n").replace(guide, "(a long guide)");
    let path = format!("tests/fixtures/requests/{name}.json");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &sent).unwrap();
    }
    assert_eq!(sent, std::fs::read_to_string(path).unwrap(), "{name}");
}

#[test]
fn each_wire_sends_effort_and_tier_in_its_own_fields() {
    let guide = "Keep it short. ".repeat(300);
    for (provider, model, tier) in [
        ("chat", "gpt-oss-120b", "flex"),
        ("functions", "gpt-oss-120b", "flex"),
        ("responses", "gpt-6.1-sol", "flex"),
        ("anthropic", CLAUDE.1, "standard"),
        ("gemini", "gemini-3.8-flash", "flex"),
        ("bedrock", "openai.gpt-oss-120b-1:0", "flex"),
    ] {
        let scene = Scene::new().wire(("", model)).file("AGENTS.md", &guide);
        scene.play(
            &["--provider", provider, "--effort", "low", "--tier", tier],
            [],
        );
        let mut body = scene.last().body;
        // The other snapshots hold the tools.
        for field in ["tools", "functions", "toolConfig"] {
            if let Some(tools) = body.get_mut(field) {
                *tools = json!("(the tools)");
            }
        }
        matches_snapshot(&format!("{provider}-effort-tier"), body, &guide);
    }
}

#[test]
fn a_model_that_takes_no_effort_gets_none_and_one_warning() {
    let efforts_sent = |scene: Scene| {
        let scene = scene.replies([run("ls"), say("ok")]);
        let ran = scene
            .run(&["--effort", "high", "--escalate", "@low", "go"])
            .exits(0);
        assert_eq!(
            ran.stderr.matches("takes no effort").count(),
            1,
            "{}",
            ran.stderr
        );
        let requests = scene.seen("turn");
        let has_effort = |seen: &Seen| seen.body.to_string().contains("effort\"");
        requests.iter().map(has_effort).collect::<Vec<_>>()
    };
    let known = Scene::new().wire((CLAUDE.0, "claude-haiku-4-5"));
    assert_eq!(efforts_sent(known), [false, false]);
    let learnt = Scene::new().replies([error(400, "Unrecognized argument: reasoning_effort")]);
    assert_eq!(efforts_sent(learnt), [true, false, false]);
}

#[test]
fn a_level_that_the_server_does_not_know_is_not_dropped() {
    let refusal = error(
        400,
        "output_config.effort: Input should be 'low', 'medium' or 'high'",
    );
    let scene = Scene::new().wire(CLAUDE).replies([refusal]);
    scene
        .run(&["--effort", "hihg", "go"])
        .exits(5)
        .says(&["check --effort"]);
}

#[test]
fn the_flex_tier_halves_the_bill_and_keeps_the_marks() {
    let by_body = ["--extra-body", r#"{"service_tier":"flex"}"#];
    for (flags, cost) in [
        (["--tier", "standard"], 0.0055),
        (["--tier", "flex"], 0.00275),
        (by_body, 0.00275),
    ] {
        let scene =
            long_run((GPT.0, "gpt-6.1-sol")).replies([say("ok").billed([1000, 0, 1000, 100])]);
        let ran = scene
            .run(&[&flags[..], &["--json", "go"]].concat())
            .exits(0);
        assert_eq!(ran.json()["cost_usd"], cost, "{flags:?}");
        has(
            &scene.last().body.to_string(),
            &["prompt_cache_breakpoint", "prompt_cache_key"],
        );
    }
}

#[test]
fn a_flex_request_served_on_the_standard_tier_is_priced_as_served() {
    let reply = json!({
        "service_tier": "default",
        "choices": [{"message": {"content": "ok"}}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
    });
    let scene = Scene::new()
        .wire((CHAT.0, "gpt-6.1-sol"))
        .replies([raw("200", reply.to_string())]);
    let ran = scene.run(&["--tier", "flex", "--json", "go"]).exits(0);
    assert_eq!(ran.json()["cost_usd"], 0.003);
}

#[test]
fn a_tier_of_unknown_price_keeps_its_marks_and_claims_no_cost() {
    let scene = long_run(GPT).replies([say("ok")]);
    let ran = scene.run(&[
        "--extra-body",
        r#"{"service_tier":"priority"}"#,
        "--json",
        "go",
    ]);
    assert_eq!(ran.exits(0).json()["cost_usd"], Value::Null);
    has(&scene.last().body.to_string(), &["prompt_cache_breakpoint"]);
}

#[test]
fn headers_and_extra_body_reach_the_server() {
    let scene = Scene::new();
    scene.play(
        &[
            "--header",
            "X-Team: cave",
            "--header",
            "Authorization: Basic abc",
            "--extra-body",
            r#"{"top_k":1,"stream_options":null}"#,
        ],
        [],
    );
    let Seen { headers, body, .. } = scene.last();
    assert_eq!(
        [&headers["x-team"], &headers["authorization"]],
        ["cave", "Basic abc"]
    );
    assert!(body["top_k"] == 1 && body.get("stream_options").is_none());
}

fn long_run(wire: (&str, &str)) -> Scene {
    Scene::new()
        .wire(wire)
        .file("AGENTS.md", "Keep it short. ".repeat(600))
}

fn marks(seen: &Seen) -> usize {
    seen.body.to_string().matches("cache_control").count()
}

#[test]
fn a_cache_that_is_never_read_is_warned_of_once() {
    let scene = long_run((CHAT.0, "team-alias"))
        .replies((0..5).map(|n| run(&format!("echo {n}"))).chain([say("ok")]));
    let ran = scene
        .run(&["--model-like", CLAUDE.1, "go"])
        .exits(0)
        .says(&["gateway"]);
    assert_eq!(
        (
            ran.stderr.matches("no cache read").count(),
            marks(&scene.last())
        ),
        (1, 4)
    );
}

#[test]
fn record_mode_and_a_rejection_both_stop_the_marks() {
    let scene = long_run(CLAUDE);
    scene.play(&["--cache", "off"], [run("ls")]);
    assert_eq!(marks(&scene.last()), 0);
    has(&scene.run(&["show"]).stdout, &["record_mode"]);
    scene.play(
        &[],
        [
            error(400, "cache_control: Extra inputs are not permitted"),
            run("ls"),
        ],
    );
    assert_eq!(
        scene.seen("turn")[2..]
            .iter()
            .map(marks)
            .collect::<Vec<_>>(),
        [2, 0, 0]
    );
}

#[test]
fn reasoning_that_the_provider_refuses_is_dropped_for_good() {
    let scene = Scene::new().wire(GPT).edits_history();
    scene.play(
        &[],
        [
            run("ls"),
            error(400, "invalid_encrypted_content"),
            run("pwd"),
        ],
    );
    assert_eq!(
        scene
            .seen("turn")
            .iter()
            .map(|seen| seen.texts("reasoning").len())
            .collect::<Vec<_>>(),
        [0, 1, 0, 1]
    );
}

#[test]
fn show_draws_what_the_provider_billed_and_claims_no_saving() {
    let scene = long_run(CLAUDE).replies([
        run("seq 100000").billed([0, 0, 2000, 100]),
        say("ok").billed([900, 2000, 0, 100]),
    ]);
    scene
        .run(&["--price", "1,2,0.5,1.5", "go"])
        .exits(0)
        .says(&["40% cache hits, $0.0053"]);
    let drawn = scene.run(&["show"]).exits(0).stdout;
    has(
        &drawn,
        &[
            &format!("1       {}▒ ", "▓".repeat(11)),
            &format!("2       {}{}▒ ", "░".repeat(11), "█".repeat(5)),
            "marked: ",
            "cut on arrival",
        ],
    );
    let ledger = scene.run(&["show", "--json"]).json();
    assert_eq!(
        ledger["totals"]["reported"],
        json!({"fresh": 900, "cache_read": 2000, "cache_write": 2000, "output": 200})
    );
    assert!(
        ledger["requests"][0]["cache"] == "write"
            && ledger["requests"][1]["organic"] == false
            && !drawn.contains("saved")
    );

    let scene = Scene::new()
        .wire(("/v1beta", "gemini-3.8-flash"))
        .replies([say("ok").billed([1, 5000, 0, 1])]);
    scene.run(&["go"]).exits(0);
    has(&scene.run(&["show"]).stdout, &["hit, organic"]);
}

#[test]
fn check_cache_adds_marks_or_gives_the_very_bytes() {
    let body = |extra: &str| {
        format!(
            "{{ \"model\": \"{}\", {extra}\r\n\"n\": 1.50, \"system\": \"{}\", \"messages\": [] }}",
            CLAUDE.1,
            "Be brief. ".repeat(900)
        )
    };
    let check = |body: &str, flags: &[&str]| {
        Scene::new()
            .env("MODEL", "")
            .file("b.json", body)
            .run(
                &[
                    &["check", "cache", "b.json", "--provider", "anthropic"],
                    flags,
                ]
                .concat(),
            )
            .exits(0)
    };
    for body in [body(""), format!("\u{feff}{}", body(""))] {
        let planned = check(&body, &[]).says(&["marked: 1 marks, break-even at 2 calls"]);
        assert!(
            planned.stdout.contains("1.50")
                && planned.json()["system"][0]["cache_control"] != Value::Null
        );
    }
    for (body, flags, reason) in [
        (body(""), &["--cache", "off"][..], "record_mode"),
        (body(""), &["--model", "claude-haiku-5-5"], "model_mismatch"),
        (body(","), &[], "malformed_json"),
        ("[".repeat(100_000), &[], "malformed_json"),
        (
            body(r#""a": {"b": 1, "\u0062": 2},"#),
            &[],
            "duplicate_keys",
        ),
        (body(r#""cache_control": {},"#), &[], "caller_managed"),
        (body(r#""service_tier": "flex","#), &[], "unsupported_tier"),
        (body("").replace("Be", "12:30:05"), &[], "volatile_content"),
        (body(&" ".repeat(64 << 20)), &[], "body_too_large"),
    ] {
        assert!(
            check(&body, flags).says(&[reason]).stdout == body,
            "{reason}"
        );
    }
}
