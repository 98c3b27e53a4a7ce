//! Setting up once, and seeing what happens.

use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};

use serde_json::{Value, json};

use crate::mock::*;
use crate::scene::*;

const USERS_FILE: &str = "../home/.config/caveman/env";

#[test]
fn the_users_file_sets_anything_and_is_trusted_least() {
    let scene = Scene::new()
        .env("API_URL", "")
        .env("MODEL", "")
        .env("API_KEY", "")
        .forever(say("ok"));
    let settings = format!(
        "\u{feff}API_URL={}\r\nAPI_KEY={KEY}\r\nMODEL=mine\r\nCAVEMAN_VERIFY='touch checked'\r\n",
        scene.url(CHAT.0)
    );
    let scene = scene.file(USERS_FILE, settings);
    let results = scene.play(&[], [run("cat ~/.config/caveman/env; printenv")]);
    assert!(
        scene.last().body["model"] == "mine"
            && scene.last().headers["authorization"].ends_with(KEY)
    );
    assert!(
        scene.path("checked").exists()
            && results[0].contains("<<masked:API_KEY>>")
            && !results[0].contains(KEY)
    );

    let scene = scene
        .file(".env", "CAVEMAN_MODEL=projects")
        .env("CAVEMAN_MAX_TURNS", "9");
    let found = scene.run(&["doctor", "--theta", "9"]).stdout;
    has(
        &found,
        &[
            "--model from CAVEMAN_MODEL in .env",
            "--max-turns from CAVEMAN_MAX_TURNS in the environment",
        ],
    );
    has(
        &found,
        &[
            "--theta from the command line",
            "API_KEY in /",
            "caveman/env",
            "state: ",
            " kB",
        ],
    );
    assert!(!found.contains(KEY));

    let stranger = format!("CAVEMAN_API_URL={}", Scene::new().url(CHAT.0));
    scene
        .file(".env", stranger)
        .run(&["go"])
        .exits(2)
        .says(&["will not be sent"]);
}

#[test]
fn the_users_file_knows_its_home_and_warns_of_lines_that_would_do_nothing() {
    let settings = "CAVEMAN_STATE_DIR=~/state\nBUDGET_USD=1\nCAVEMAN_BUDGET_TOKENS: 10\n";
    let scene = Scene::new().file(USERS_FILE, settings).replies([say("ok")]);
    scene.run(&["go"]).exits(0).says(&[
        "BUDGET_USD in ",
        "is not a setting",
        "CAVEMAN_BUDGET_TOKENS=VALUE",
    ]);
    assert!(scene.path("../home/state/runs").exists() && scene.tree().is_empty());
    let scene = scene.file(USERS_FILE, "CAVEMAN_INSTRUCTIONS=~/missing.md");
    has(
        &scene.run(&["doctor"]).exits(2).stdout,
        &["home/missing.md"],
    );
}

#[test]
fn a_run_does_not_end_before_the_model_has_seen_the_guide_of_a_folder_that_it_changed() {
    let scene = Scene::new().file("api/AGENTS.md", "api rule");
    let scene = scene.replies([
        write("api/a", "x").and(final_check("true", "early")),
        say("checked"),
    ]);
    assert_eq!(scene.run(&["go"]).exits(0).stdout, "checked\n");
    has(&scene.last().prompt(), &["api rule"]);
    let scene = scene.replies([final_check("ls api", "only looked")]);
    assert_eq!(scene.run(&["go"]).exits(0).stdout, "only looked\n");
}

#[test]
fn guides_come_from_the_repositorys_root_down_and_a_subfolders_comes_once() {
    let scene = Scene::new()
        .file("../.git/HEAD", "")
        .file("../CLAUDE.md", "outer rule")
        .file("../own.md", "my rule");
    let scene = scene
        .file("AGENTS.md", "inner rule")
        .file("CLAUDE.md", "passed over");
    let scene = scene
        .file("api/CLAUDE.md", "api rule")
        .file("api/a", "x")
        .file("web/AGENTS.md", "web rule");
    scene.play(
        &["--instructions", "../own.md"],
        [
            run("ls"),
            read("api/a"),
            edit("api/a", "x", "y"),
            run("ls web/"),
        ],
    );
    let counts = |rule| {
        scene
            .seen("turn")
            .iter()
            .map(|seen| seen.prompt().matches(rule).count())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [
            counts("api rule"),
            counts("web rule"),
            counts("passed over")
        ],
        [[0, 0, 1, 1, 1], [0, 0, 0, 0, 1], [0; 5]]
    );
    has(
        &scene.last().texts("user")[0],
        &["<file ../CLAUDE.md>\nouter rule\n</file>\n\n<file AGENTS.md>\ninner rule"],
    );
    assert!(scene.last().texts("system")[0].ends_with("\n\nmy rule"));
    scene
        .run(&["--instructions", "missing", "go"])
        .exits(2)
        .says(&["--instructions missing"]);
}

#[test]
fn a_slip_of_the_hand_starts_no_paid_run() {
    let scene = Scene::new();
    for (word, meant) in [
        ("shwo", "show"),
        ("Undo", "undo"),
        ("run", "runs"),
        ("status", "show"),
        ("list", "runs"),
        ("version", "--version"),
    ] {
        scene
            .run(&[word])
            .exits(2)
            .says(&[&format!("did you mean `caveman {meant}`")]);
    }
    for words in [["udno", "1a2b3c8f565-74d0"], ["completions", "bash"]] {
        scene.run(&words).exits(2).says(&["did you mean"]);
    }
    scene
        .run(&["runs", "--jsonl"])
        .exits(2)
        .says(&["try --json"]);
    has(
        &scene.run(&["help"]).exits(0).stdout,
        &["Usage:", "--escalate"],
    );
    assert!(scene.seen("turn").is_empty());
    let scene = scene.forever(say("ok"));
    for task in [
        &["--", "status"][..],
        &["prune", "unused", "imports"],
        &["runs", "are", "slow"],
        &["help", "me"],
        &["deploy"],
    ] {
        assert_eq!(scene.run(task).exits(0).stdout, "ok\n");
    }
}

#[test]
fn the_completion_script_completes_commands_and_flags() {
    let scene = Scene::new();
    let script = scene.run(&["--completions", "bash"]).exits(0).stdout;
    let complete = "source ./script; COMP_CWORD=1; for word in res --prot; do \
        COMP_WORDS=(caveman $word); _caveman caveman $word caveman; echo ${COMPREPLY[@]}; done";
    let scene = scene.file("script", script);
    assert_eq!(
        scene
            .wait(
                scene
                    .command("bash")
                    .args(["-c", complete])
                    .spawn()
                    .unwrap()
            )
            .stdout,
        "resume\n--protect\n"
    );
    scene
        .run(&["--completions", "dos"])
        .exits(2)
        .says(&["bash, zsh"]);
}

#[test]
fn runs_lists_newest_first_and_show_tells_what_a_run_did() {
    let scene = Scene::new().wire(CLAUDE).file("a", "one\n");
    assert_eq!(scene.run(&["runs", "--json"]).exits(0).json(), json!([]));
    let scene = scene.replies([
        say("BLOCKED: no"),
        edit("a", "one", "two").and(run("false")),
        final_check("echo fine", "Changed a."),
    ]);
    scene.run(&["first", "task"]).exits(1);
    let report = scene.run(&["--json", "second", "task"]).exits(0).json();
    let runs = scene.run(&["runs", "--json"]).json();
    assert_eq!(
        (&runs[0]["task"], &runs[1]["status"]),
        (&json!("second task"), &json!("blocked"))
    );
    assert!(
        ["run", "status", "turns", "cost_usd"]
            .iter()
            .all(|field| runs[0][field] == report[field])
    );
    has(
        &scene.run(&["runs"]).stdout,
        &["2 turns", "second task\n", "blocked"],
    );
    let told = [
        "done: second task",
        "edit a\n",
        "run false -> exit code 1",
        "answer: Changed a.",
        "check passed: echo fine (fine)",
        "a  +1 -1",
    ];
    has(&scene.run(&["show"]).stdout, &told);
}

#[test]
fn jsonl_streams_events_and_ends_with_the_result() {
    let scene = Scene::new().replies([
        say(&format!("Using {KEY}")).and(write("a", "x\n")),
        stalled(),
    ]);
    let mut child = scene.spawn(&["--jsonl", "go"]);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let events: Vec<_> = (0..7).map(|_| next()).collect();
    let types: Vec<_> = events
        .iter()
        .map(|event| event["type"].as_str().unwrap())
        .collect();
    assert_eq!(
        types,
        [
            "attempt",
            "turn",
            "text",
            "call",
            "change",
            "call_result",
            "turn"
        ]
    );
    assert_eq!(events[2]["text"], "Using <<masked:API_KEY>>");
    assert_eq!(
        events[4],
        json!({"type": "change", "path": "a", "change": "created", "added": 1, "removed": 0})
    );
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGTERM) }, 0);
    let result = next();
    assert!(
        result["type"] == "result"
            && result["status"] == "interrupted"
            && result["files_changed"] == json!(["a"])
    );
    scene.wait(child).exits(143);
    assert_eq!(
        scene
            .run(&["--jsonl", "--max-turns=0", "go"])
            .exits(2)
            .json()["type"],
        "result"
    );
}

/// All that a run writes to a pseudo-terminal of 50 columns.
fn on_a_terminal(scene: Scene) -> String {
    let log = rows(30, |n| format!("setting up step {n}")) + "FAILED test_total\x1b]0;title\x07\n";
    let scene = scene
        .wire(CLAUDE)
        .file("a", "one\n")
        .printing("pytest", &log, 1)
        .replies([
            say("Looking.").and(edit("a", "one", &"two ".repeat(30))),
            run("sleep 0.5; pytest"),
            say("Changed a."),
        ]);
    let (mut master, mut slave) = (0, 0);
    let mut size = libc::winsize {
        ws_row: 24,
        ws_col: 50,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let (name, modes) = (std::ptr::null_mut(), std::ptr::null_mut());
    let (mut master, slave) = unsafe {
        assert_eq!(
            libc::openpty(&mut master, &mut slave, name, modes, &raw mut size),
            0
        );
        libc::fcntl(slave, libc::F_SETFD, libc::FD_CLOEXEC);
        (
            std::fs::File::from_raw_fd(master),
            OwnedFd::from_raw_fd(slave),
        )
    };
    let child = scene
        .command(BINARY)
        .args(["--verify", "echo 3 passed", "go"])
        .stdout(slave.try_clone().unwrap())
        .stderr(slave)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // Linux ends a pseudo-terminal's output with an error.
    let _ = master.read_to_end(&mut shown);
    scene.wait(child).exits(0);
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

#[test]
fn a_person_at_a_terminal_can_follow_a_run() {
    let coloured = on_a_terminal(Scene::new());
    has(
        &coloured,
        &["\x1b[31m      -one\x1b[0m", "\x1b[32m      +two two"],
    );
    assert!(!coloured.contains("\x1b]"));

    let shown = on_a_terminal(Scene::new().env("NO_COLOR", "1"));
    assert!(
        !shown.contains('\x1b')
            && shown.matches("Changed a.").count() == 1
            && !shown.contains("setting up"),
        "{shown}"
    );
    has(
        &shown,
        &[
            "turn 2 of 20, $0.00",
            "Looking.\n",
            "  ✓ edit a\n",
            "  ✗ run sleep 0.5; pytest  ",
            " s  run sleep",
        ],
    );
    has(
        &shown,
        &[
            "      FAILED test_total\n      exit code 1\n",
            "check passed: echo 3 passed (3 passed)",
            "  a  +1 -1\n",
        ],
    );
    let steps = shown
        .split(['\r', '\n'])
        .filter(|line| line.starts_with("  "));
    assert!(
        steps.into_iter().all(|line| line.chars().count() < 50),
        "{shown}"
    );

    let in_ci = on_a_terminal(Scene::new().env("CI", "true"));
    assert!(
        !in_ci.contains(['\x1b', '\r']) && in_ci.contains("[1] edit a"),
        "{in_ci}"
    );
}
