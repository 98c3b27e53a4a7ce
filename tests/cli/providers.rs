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
        let mut seen = scene.last();
        assert!(
            seen.target == target && seen.headers[key_header].ends_with(KEY),
            "{name}: {}",
            seen.target
        );
        if let Some(key) = seen.body.get_mut("prompt_cache_key") {
            *key = json!("(a hash of the project's path and the prefix)");
        }
        let (sent, path) = (
            format!("{:#}\n", seen.body).replace(&guide, "(a long guide)"),
            format!("tests/fixtures/requests/{name}.json"),
        );
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &sent).unwrap();
        }
        assert_eq!(sent, std::fs::read_to_string(path).unwrap(), "{name}");
    }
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
        [1, 0, 0]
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
            &format!("1       {}▒ ", "▓".repeat(20)),
            &format!("2       {}{}▒ ", "░".repeat(20), "█".repeat(9)),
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
