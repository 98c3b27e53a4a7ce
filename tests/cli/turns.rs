//! The loop, its endings and the layers of the prompt.

use std::io::Write;

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

#[test]
fn a_task_is_carried_out_without_a_terminal_or_input() {
    let scene = Scene::new().file("a.txt", "ug\n").replies([
        read("a.txt"),
        edit("a.txt", "ug", "fire"),
        run("cat a.txt"),
        say("Lit."),
    ]);
    let ran = scene.run(&["make", "fire"]).exits(0).says(&[
        "[1] read a.txt",
        "[3] run cat a.txt",
        "done: 4 turns",
        "cost unknown",
    ]);
    assert_eq!(
        (ran.stdout, scene.text("a.txt")),
        ("Lit.\n".into(), "fire\n".into())
    );
    assert_eq!(scene.last().texts("user"), ["make fire\n\nFiles: a.txt"]);
    assert_eq!(scene.last().texts("result"), ["ug\n", "ok", "fire\n"]);
}

#[test]
fn the_json_tells_the_truth() {
    let scene = Scene::new().wire(CLAUDE).replies([
        write("b/c.txt", "x").billed([400, 0, 1900, 100]),
        say("ok").billed([20, 4100, 0, 30]),
    ]);
    let mut report = scene.run(&["--json", "go"]).exits(0).json();
    assert!(report["run"].take().is_string());
    let expected = json!({"run": null, "status": "done", "answer": "ok", "turns": 2, "files_changed": ["b/c.txt"], "denied": [],
        "usage": {"fresh": 420, "cache_read": 4100, "cache_write": 1900, "output": 130, "estimated": false},
        "side_usage": {"fresh": 0, "cache_read": 0, "cache_write": 0, "output": 0, "estimated": false},
        "rewrites": {"accepted": 0}, "cost_usd": 0.0073, "reason": "", "check": null,
        "attempts": [{"model": CLAUDE.1, "effort": null, "status": "done", "turns": 2, "cost_usd": 0.0073}]});
    assert_eq!(report, expected);
}

#[test]
fn several_calls_in_one_reply_all_run_in_order() {
    let results = Scene::new().play(
        &[],
        [write("a", "1")
            .and(read("a"))
            .and(run("curl x"))
            .and(read("missing"))
            .and(run("echo 2"))],
    );
    assert_eq!([&results[0], &results[1], &results[4]], ["ok", "1", "2\n"]);
    has(&results[2], &["refused"]);
    has(&results[3], &["error: cannot read missing"]);
}

#[test]
fn the_task_layer_holds_words_input_files_and_the_guide() {
    let scene = Scene::new()
        .file("AGENTS.md", "\u{feff}Use tabs.\r\n请用中文。")
        .file("my notes.txt", "n\n")
        .file("src/a", "")
        .replies([say("ok")]);
    let mut child = scene.spawn(&["-f", "my notes.txt", "--", "show", "-", "--now"]);
    child
        .stdin
        .take()
        .unwrap()
        .write_all("\u{feff}from\r\ninput".as_bytes())
        .unwrap();
    scene.wait(child).exits(0);
    let files =
        "<file my notes.txt>\nn\n</file>\n\n<file AGENTS.md>\nUse tabs.\n请用中文。\n</file>";
    assert_eq!(
        scene.last().texts("user"),
        [format!(
            "show from\ninput --now\n\n{files}\n\nFiles: AGENTS.md \"my notes.txt\" src/"
        )]
    );
}

#[test]
fn a_guide_that_links_out_of_the_project_is_not_sent() {
    let scene = Scene::new().file("../private", "not for the model");
    std::os::unix::fs::symlink("../private", scene.path("AGENTS.md")).unwrap();
    scene.play(&[], []);
    assert!(!scene.last().prompt().contains("not for the model"));
}

#[test]
fn endless_calls_stop_at_the_turn_limit() {
    let scene = Scene::new().replies((0..20).map(|n| write(&format!("f{n}"), "x")));
    let ran = scene.run(&["--json", "go"]).ends(3, "turn_limit").says(&[
        "files changed: f0,",
        "last step: write f19",
        "caveman resume",
    ]);
    assert_eq!(
        (ran.json()["turns"].as_u64(), scene.seen("turn").len()),
        (Some(20), 20)
    );
}

#[test]
fn the_way_to_resume_keeps_the_limits_and_the_host_and_shows_no_password() {
    let scene = Scene::new().replies([write("a", "x")]);
    let url = scene.url(CHAT.0);
    let flags = [
        "--max-turns=1",
        "--budget-tokens=9000",
        "--allow=a",
        "--allow=it's",
        "--header=x-key: pw",
        "--memory",
    ];
    let ran = scene
        .run(&[&flags[..], &["--api-url", &url, "go"]].concat())
        .exits(3);
    ran.says(&[
        &format!(" --memory --api-url '{url}' --header '...' --max-turns '1' --budget-tokens '9000' --allow 'a' --allow 'it'\\''s'\n"),
        "turn_limit: 1 turn,",
    ]);
}

#[test]
fn a_blocked_run_fails_and_names_the_flag() {
    let scene = Scene::new().replies([
        run("terraform plan"),
        say("BLOCKED: I may not run terraform."),
    ]);
    let ran = scene
        .run(&["--json", "go"])
        .ends(1, "blocked")
        .says(&["--allow terraform"]);
    assert_eq!(ran.json()["denied"][0]["flag"], "--allow terraform");
    has(
        &scene.state("denials.jsonl"),
        &["terraform plan", "not on the whitelist"],
    );
}

#[test]
fn a_repeated_call_is_warned_of_and_then_ends_the_run() {
    let scene = Scene::new().replies([
        run("echo x >> log"),
        call("run_command", r#"{ "command" : "echo x >> log" }"#),
        run("echo x >> log"),
    ]);
    scene.run(&["--json", "go"]).ends(4, "loop");
    has(&scene.last().texts("result")[1], &["warning"]);
    assert_eq!(scene.text("log"), "x\nx\n");
}

#[test]
fn a_short_cycle_is_a_loop() {
    let scene = Scene::new().replies((0..6).map(|n| run(["ls", "pwd"][n % 2])));
    scene
        .run(&["--json", "go"])
        .ends(4, "loop")
        .says(&["the same 2 calls"]);
}

#[test]
fn testing_after_each_edit_is_no_loop() {
    let scene = Scene::new().file("a", "0");
    let tests = (0..5).flat_map(|n| {
        [
            edit("a", &n.to_string(), &(n + 1).to_string()),
            run("cat a"),
        ]
    });
    let files =
        (0..8).flat_map(|n| [write(&format!("f{n}"), "x").and(edit(&format!("f{n}"), "x", "y"))]);
    assert!(
        scene
            .play(&[], tests.chain(files))
            .iter()
            .all(|result| !result.contains("warning"))
    );
}

#[test]
fn edits_that_keep_missing_are_advised_and_then_stopped() {
    let scene = Scene::new()
        .file("a", "real\n")
        .replies((0..7).map(|n| edit("a", &format!("wrong {n}"), "x")));
    scene
        .run(&["--json", "go"])
        .ends(4, "loop")
        .says(&["6 edits of a failed"]);
    has(&scene.last().texts("result")[2], &["real", "read it again"]);
}

#[test]
fn bad_arguments_go_back_once() {
    let bad = [
        ("read_file", "{oops}"),
        ("edit_file", r#"{"path":"a"}"#),
        ("read_file", r#"{"path":1}"#),
        ("bash", "{}"),
    ];
    let replies = bad
        .iter()
        .enumerate()
        .flat_map(|(n, (name, arguments))| [call(name, arguments), run(&format!("echo {n}"))]);
    has(
        &Scene::new().play(&[], replies).concat(),
        &[
            "not a valid JSON",
            "`old` is missing",
            "`path` must be a string",
            "no tool `bash`",
        ],
    );
    Scene::new()
        .replies([call("read_file", "{"), call("read_file", "{}")])
        .run(&["--json", "go"])
        .ends(4, "bad_reply");
}

#[test]
fn a_call_that_was_cut_off_never_runs() {
    let broken = || call("write_file", r#"{"path":"a","content":"half"#);
    for (wire, reply) in [
        (CHAT, broken().cut_off()),
        (CHAT, broken()),
        (CLAUDE, broken().cut_off()),
        (GPT, write("a", "half").cut_off()),
    ] {
        let scene = Scene::new().wire(wire);
        has(&scene.play(&[], [reply])[0], &["cut off", "smaller parts"]);
        assert!(!scene.path("a").exists());
    }
    Scene::new()
        .replies([say("Half an ans").cut_off(), say("Again ha").cut_off()])
        .run(&["go"])
        .exits(4)
        .says(&["--max-output-tokens"]);
}

fn finishing(reason: &str) -> Reply {
    let choice = json!({"delta": {"content": "Let me start by"}, "finish_reason": reason});
    raw("200", format!("data: {}\n\n", json!({"choices": [choice]})))
}

#[test]
fn a_reply_that_the_server_broke_off_is_no_answer() {
    let reasons = [
        "abort",
        "insufficient_system_resource",
        "model_length",
        "MAX_TOKENS",
    ];
    for reply in reasons
        .map(finishing)
        .into_iter()
        .chain([say("Let me").billed([9, 0, 0, 4096])])
    {
        assert_eq!(
            Scene::new()
                .replies([reply, say("ok")])
                .run(&["go"])
                .exits(0)
                .stdout,
            "ok\n"
        );
    }
    Scene::new()
        .replies([say("Hm.\n</think>\n\nBLOCKED: no way")])
        .run(&["--json", "go"])
        .ends(1, "blocked");
}

#[test]
fn reasoning_and_unreadable_replies_are_booked() {
    let event = |value: serde_json::Value| format!("data: {value}\n\n");
    let usage = |reply| {
        Scene::new()
            .replies([reply, say("ok").billed([1, 0, 0, 1])])
            .run(&["--json", "go"])
            .json()["usage"]
            .take()
    };
    let thinking = event(
        json!({"choices": [{"delta": {"reasoning_content": "hmm ".repeat(500)}, "finish_reason": "stop"}]}),
    );
    assert!(usage(raw("200", thinking))["output"].as_u64() > Some(500));
    let billed =
        event(json!({"choices": [], "usage": {"prompt_tokens": 700, "completion_tokens": 9}}));
    assert_eq!(
        usage(raw("200", format!("data: {{broken\n\n{billed}")))["fresh"],
        701
    );
    let unbilled = usage(raw("200", "data: {broken\n\n"));
    assert!(unbilled["fresh"].as_u64() > Some(200) && unbilled["estimated"] == true);
}

#[test]
fn no_call_is_not_always_done() {
    let hidden = json!({"choices": [{"delta": {"content": "On it.", "reasoning": "<tool_call>{}"}, "finish_reason": "stop"}]});
    let as_json = r#"{"name": "read_file", "arguments": {"path": "a"}}"#;
    for reply in [
        say(""),
        say("<tool_call>{}</tool_call>"),
        say(as_json),
        say("<think>hm</think>"),
        say(&format!("I will read it.\n```json\n{as_json}\n```")),
        say(&format!("[{as_json}]")),
        say("[read_file(path=\"a\")]"),
        say("<think><tool_call>{}</tool_call></think>Reading it now."),
        say("<|channel|>commentary to=functions.read_file <|message|>{}"),
        say("<｜DSML｜function_calls>"),
        finishing("tool_calls"),
        raw("200", format!("data: {hidden}\n\n")),
    ] {
        assert_eq!(
            Scene::new()
                .replies([reply.clone(), say("ok")])
                .run(&["go"])
                .exits(0)
                .stdout,
            "ok\n"
        );
        Scene::new()
            .replies([reply.clone(), reply])
            .run(&["--json", "go"])
            .ends(4, "bad_reply")
            .says(&["tool parser"]);
    }
    assert_eq!(
        Scene::new()
            .replies([say("<think>x</think> It uses `<tool_call>`.")])
            .run(&["go"])
            .exits(0)
            .stdout,
        "It uses `<tool_call>`.\n"
    );
}

#[test]
fn progress_cannot_steer_the_terminal() {
    let ran = Scene::new()
        .replies([run("echo '\x1b]0;title\x07'"), say("ok")])
        .run(&["go"])
        .exits(0);
    assert!(ran.stderr.contains("title") && !ran.stderr.contains(['\x1b', '\x07']));
}
