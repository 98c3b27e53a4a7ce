//! The defaults that go by price, and `replay`.

use serde_json::{Value, json};

use crate::mock::*;
use crate::scene::*;

#[test]
fn waste_is_folded_on_arrival_unless_rewriting_is_off() {
    let log = rows(100, |n| format!("test t{n} ... ok")) + "test bad ... FAILED\n1 failed\n";
    let scene = Scene::new().printing("cargo", &log, 101);
    let result = &scene.play(&[], [run("cargo test")])[0];
    assert!(
        result.starts_with(
            "[100 lines: passing tests]\ntest bad ... FAILED\n1 failed\nexit code 101\n[condensed by caveman; "
        ),
        "{result}"
    );
    assert_eq!(scene.original(result), log);
    assert_eq!(
        scene.play(&["--rewrite", "off"], [run("cargo test")]),
        [log + "exit code 101"]
    );
}

fn source() -> String {
    rows(150, |n| format!("let value_{n} = compute({n});"))
}

#[test]
fn a_second_read_shows_what_changed_except_after_a_missed_edit() {
    let scene = Scene::new().file("a.js", source());
    let results = scene.play(
        &[],
        [
            read("a.js"),
            edit("a.js", "(70)", "(-1)"),
            read("a.js"),
            edit("a.js", "absent", "x"),
            run("cat a.js"),
        ],
    );
    has(
        &results[2],
        &["same as shown above", "let value_70 = compute(-1);\n"],
    );
    assert!(results[2].len() < 400 && results[4] == scene.text("a.js"));
}

/// A read that then expires, with a large read after it that an edit of history would have to pay for again.
fn expiring(wire: (&str, &str), flags: &[&str]) -> Scene {
    let scene = Scene::new()
        .wire(wire)
        .file("a.sql", source())
        .file("b.sql", source().replace("value", "other").repeat(9))
        .edits_history();
    scene.play(
        flags,
        [
            read("a.sql"),
            read("b.sql"),
            run("ls"),
            overwrite("a.sql", "new\n"),
            run("pwd"),
        ],
    );
    scene
}

#[test]
fn history_ages_only_where_that_pays() {
    for scene in [expiring(CHAT, &[]), expiring(CLAUDE, &["--cache", "off"])] {
        let first = &scene.last().texts("result")[0];
        has(first, &["written anew"]);
        assert_eq!(scene.original(first), source());
        has(
            &scene.run(&["show"]).stdout,
            &["aging pays", "no cache", "step 1: expired read"],
        );
    }
    for scene in [expiring(CLAUDE, &[]), expiring(GPT, &[])] {
        assert_eq!(scene.last().texts("result")[0], source());
        has(
            &scene.run(&["show"]).stdout,
            &["aging would not pay", "warm cache"],
        );
    }
}

#[test]
fn an_old_edit_becomes_a_note_and_never_a_shortened_call() {
    let scene = Scene::new().file("a.js", source()).edits_history();
    let change = say("Fixing it.").and(edit("a.js", &source(), &source().replace("(70)", "(-1)")));
    scene.play(&[], [change, run("echo 1"), run("echo 2"), run("echo 3")]);
    let note = scene.last().texts("user").concat();
    has(
        &note,
        &[
            "Fixing it.",
            "edit_file on a.js",
            "\n-let value_70 = compute(70);\n+let value_70 = compute(-1);\n",
        ],
    );
    assert!(
        note.len() < 500
            && scene
                .last()
                .texts("call")
                .iter()
                .all(|call| call.contains("echo"))
    );
    has(&scene.original(&note), &["value_149"]);
}

#[test]
fn a_rewrite_model_is_asked_only_where_it_is_cheap_enough() {
    for (price, asked) in [("5,25,5,5", 1), ("0.05,0.2,0.05,0.05", 0)] {
        let scene = Scene::new().file("a.js", source()).side(say("[150 lines]"));
        scene.play(
            &["--price", price, "--rewrite-model", "gpt-6-luna"],
            [read("a.js"), run("echo 1"), run("echo 2")],
        );
        assert_eq!(
            (
                scene.seen("rewrite").len(),
                scene.last().prompt().contains("[150 lines]")
            ),
            (asked, asked == 1)
        );
    }
}

#[test]
fn a_prompt_that_stays_short_is_lifted_over_a_costly_cache_minimum_with_the_projects_own_files() {
    let gpt = (GPT.0, "gpt-5.5");
    let added = |wire, flags: &[&str], first: &str, source: &str| {
        let scene = Scene::new()
            .wire(wire)
            .file("a.js", source)
            .file("b.js", "// opened\n");
        let scene = scene
            .file("lib/named.js", "// named\n")
            .file("config.js", "// private\n");
        let scene = scene.replies([read(first).billed([300, 0, 0, 9]), read("lib"), say("ok")]);
        let said = scene
            .run(&[flags, &["fix lib/named.js"]].concat())
            .exits(0)
            .stderr;
        assert!(!scene.seen("turn")[0].prompt().contains("<file"));
        let added = scene.last().texts("user")[1..].concat();
        assert_eq!(
            said.contains("the prompt includes lib/named.js, a.js,"),
            !added.is_empty(),
            "{said}"
        );
        added
    };
    let lifted = added(gpt, &[], "b.js", &source());
    has(
        &lifted,
        &[
            "<file lib/named.js>\n// named\n</file>\n\n<file a.js>\nlet value_0",
            "go on with offset=",
        ],
    );
    assert!(!lifted.contains("private") && !lifted.contains("opened"));
    assert!(
        (690..760).contains(&tiktoken_rs::o200k_base_singleton().count_ordinary(&lifted)),
        "{lifted}"
    );
    for nothing in [
        added(gpt, &[], "a.js", &source()),
        added(gpt, &[], "b.js", "too little"),
        added(gpt, &["--cache", "off"], "b.js", &source()),
        added(CLAUDE, &[], "b.js", &source()),
    ] {
        assert_eq!(nothing, "");
    }
}

#[test]
fn replay_prices_a_grid_and_runs_nothing() {
    let step = |n| {
        json!({"text": "", "tool": "run", "args": {"command": format!("touch ran; cargo test {n}")},
        "output": rows(300, |k| format!("test t{n}_{k} ... ok")), "exit_code": 0})
    };
    let recorded =
        json!({"task": "t", "steps": (0..9).map(step).collect::<Value>(), "answer": "ok"});
    let scene = Scene::new()
        .file("runs/a.json", format!("\u{feff}{recorded:#}"))
        .file("bad.json", "{}");
    let grid = [
        "replay",
        "runs",
        "--json",
        "--tariff",
        "anthropic,uncached",
        "--rewrite",
        "auto,off",
        "--cache",
        "auto",
        "--cache",
        "off",
    ];
    let report = scene.run(&grid).exits(0).json();
    let bills: Vec<_> = report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["context_bill"].as_u64().unwrap())
        .collect();
    assert!(
        report["estimated"] == true
            && bills.len() == 8
            && bills[0] < bills[1]
            && bills[0] * 5 < bills[2]
            && bills[4] == bills[5],
        "{bills:?}"
    );
    has(
        &scene
            .run(&[
                "replay",
                "runs/a.json",
                "--rewrite",
                "always",
                "--compact",
                "always",
                "--theta",
                "100,900",
            ])
            .exits(0)
            .stdout,
        &["Estimates", "900"],
    );
    scene
        .run(&["replay", "bad.json"])
        .exits(2)
        .says(&["bad.json", "`steps`"]);
    assert!(!scene.path("ran").exists() && scene.mock.state().seen.is_empty());
}

#[test]
fn a_replayed_journal_agrees_with_the_count_of_the_live_run() {
    let unbilled = |reply: Reply| reply.billed([0; 4]);
    let scene = Scene::new().file("a.js", source()).printing(
        "cargo",
        &rows(300, |n| format!("test t{n} ... ok")),
        0,
    );
    let scene = scene.replies([read("a.js"), run("cargo test"), say("ok")].map(unbilled));
    let live = scene.run(&["--json", "go"]).exits(0).json();
    let rows = scene
        .run(&[
            "replay",
            live["run"].as_str().unwrap(),
            "--tariff",
            "uncached",
            "--json",
        ])
        .exits(0)
        .json()["rows"]
        .take();
    assert!(
        rows[0]["tokens"] == live["usage"]["fresh"]
            && rows[1]["tokens"].as_u64() > rows[0]["tokens"].as_u64(),
        "{rows} {live}"
    );
}

#[test]
fn a_failure_ages_only_once_its_own_command_has_passed() {
    let log = "error: no\n".to_owned() + &rows(200, |n| format!("detail number {n} of the cause"));
    for (last, kept) in [("cargo test b", true), ("cargo test a", false)] {
        let scene = Scene::new().printing("cargo", &log, 1).edits_history();
        let scene = scene.program("cargo", "[ -e ran ] || { touch ran; cat $0.txt; exit 1; }");
        let results = scene.play(
            &[],
            ["cargo test a", "echo 1", "echo 2", "echo 3", last].map(run),
        );
        assert_eq!(results[0].contains("number 100 "), kept, "{last}");
    }
}
