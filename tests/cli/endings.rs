//! Endings that cannot be misread: the final check, the turn limit, guards on resuming, and text that stays text.

use serde_json::{Value, json};

use crate::mock::*;
use crate::scene::*;

#[test]
fn a_final_check_that_passes_ends_the_run_with_no_further_request() {
    let scene = Scene::new().printing("pytest", "..\n=== 2 passed in 0.1s ===\n", 0);
    let scene = scene.replies([write("a", "x").and(final_check("pytest | tail -1", "Made a."))]);
    let ran = scene
        .run(&["--json", "go"])
        .ends(0, "done")
        .says(&["check passed: pytest | tail -1 (2 passed in 0.1s)"]);
    let report = ran.json();
    assert_eq!(
        (&report["answer"], &report["turns"]),
        (&json!("Made a."), &json!(1))
    );
    assert_eq!(
        report["check"],
        json!({"command": "pytest | tail -1", "exit_code": 0, "summary": "2 passed in 0.1s"})
    );
}

#[test]
fn any_failure_in_the_reply_sends_a_final_check_back_to_the_model() {
    let check = |line| final_check(line, "all good");
    for (reply, cause) in [
        (check("jest | tail -1"), "exit code 1"),
        (check("jest; echo over"), "exit code 1"),
        (check("pytest"), "no test ran"),
        (
            edit("missing", "a", "b").and(check("true")),
            "an earlier call failed",
        ),
        (check("true").and(read("missing")), "cannot read"),
    ] {
        let scene = Scene::new()
            .printing("jest", "Tests: 1 failed\n", 1)
            .printing("pytest", "no tests ran in 0s\n", 0);
        has(&scene.play(&[], [reply]).concat(), &[cause]);
    }
    let scene = Scene::new().replies([check("seq 1000000 | head -1")]);
    assert_eq!(scene.run(&["go"]).exits(0).stdout, "all good\n");
}

#[test]
fn verify_still_runs_after_a_final_check_and_a_later_change_voids_any_check() {
    let scene = Scene::new().replies([
        final_check("true", "first"),
        write("fixed", ""),
        say("second"),
    ]);
    let report = scene
        .run(&["--json", "--verify", "test -e fixed", "go"])
        .exits(0)
        .json();
    assert_eq!(
        (&report["answer"], &report["check"]["command"]),
        (&json!("second"), &json!("test -e fixed"))
    );
    let scene = scene.replies([final_check("true", "done").and(write("late", ""))]);
    assert_eq!(
        scene.run(&["--json", "go"]).exits(0).json()["check"],
        Value::Null
    );
}

#[test]
fn the_turn_limit_is_announced_and_a_summary_at_it_is_no_success() {
    let steps = || (0..5).map(|n| run(&format!("echo {n}")));
    let scene = Scene::new()
        .replies(steps())
        .replies([say("Done: half. Left: the rest.")]);
    let report = scene
        .run(&["--json", "--max-turns", "6", "go"])
        .ends(3, "turn_limit")
        .json();
    assert_eq!(report["answer"], "Done: half. Left: the rest.");
    let told: Vec<_> = scene
        .seen("turn")
        .iter()
        .map(|seen| seen.texts("user").len())
        .collect();
    assert_eq!(told, [1, 1, 1, 2, 2, 3]);
    has(&scene.last().prompt(), &["3 turns are left", "last turn"]);
    for last in [say("FINISHED: all of it"), final_check("true", "all of it")] {
        Scene::new()
            .replies(steps())
            .replies([last])
            .run(&["--json", "--max-turns", "6", "go"])
            .ends(0, "done");
    }
}

#[test]
fn blocked_on_a_later_line_fails_and_a_mere_plan_gets_one_nudge() {
    Scene::new()
        .replies([say("I did half.\n**Blocked:** no access")])
        .run(&["--json", "go"])
        .ends(1, "blocked");
    let plan = || say("I'll start by reading the tests:");
    assert_eq!(
        Scene::new()
            .replies([plan(), say("ok")])
            .run(&["go"])
            .exits(0)
            .stdout,
        "ok\n"
    );
    let scene = Scene::new().replies([plan(), plan()]);
    scene.run(&["go"]).exits(0);
    assert_eq!(scene.seen("turn").len(), 2);
}

#[test]
fn an_unfinished_runs_guards_hold_until_a_flag_or_a_message_replaces_them() {
    let unfinished = || {
        let scene = Scene::new().replies([run("ls")]);
        scene
            .run(&["--max-turns=1", "--read-only", "--verify=false", "go"])
            .exits(3);
        scene.replies([write("a", "x")]).forever(say("ok"))
    };
    let scene = unfinished();
    scene
        .run(&["resume", "--max-turns=3"])
        .exits(1)
        .says(&["still in force: --read-only --verify 'false'"]);
    scene.run(&["resume", "--max-turns=1"]).exits(1);
    assert!(!scene.path("a").exists());
    let scene = unfinished();
    scene.run(&["resume", "--verify=true"]).exits(0);
    assert!(!scene.path("a").exists());
    let scene = unfinished();
    scene.run(&["resume", "-m", "go on"]).exits(0);
    assert!(scene.path("a").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_cannot_be_written_is_no_success() {
    for flag in ["--json", "--jsonl", "--memory"] {
        let scene = Scene::new().replies([say("ok")]);
        let mut command = scene.command(BINARY);
        command
            .args([flag, "go"])
            .stdout(std::fs::File::create("/dev/full").unwrap());
        scene
            .wait(command.spawn().unwrap())
            .exits(1)
            .says(&["cannot write to standard output"]);
    }
}

#[test]
fn output_is_capped_even_where_its_original_cannot_be_stored() {
    let scene = Scene::new().file(
        "../home/.local/state/caveman/originals",
        "a file where the folder belongs",
    );
    let result = &scene.play(&[], [run("seq 1000000")])[0];
    assert!(
        result.len() < 20_000 && result.contains("could not be stored") && !result.contains("ccr_")
    );
}

#[test]
fn text_from_the_model_cannot_steer_a_terminal_or_a_ci_runner_and_a_saved_patch_is_exact() {
    let hostile = "a\x1b[2J\n  ::error::x\nb ##[error]y\n";
    let scene = Scene::new()
        .env("CI", "true")
        .replies([write("f", hostile), say(hostile)]);
    let log = scene.shell(&format!(
        "exec 2>&1; '{BINARY}' go; '{BINARY}' show; '{BINARY}' show --diff"
    ));
    assert!(
        log.matches("error::x").count() == 3 && !log.contains('\x1b') && !log.contains("##["),
        "{log}"
    );
    assert!(!log.lines().any(|line| line.trim_start().starts_with("::")));
    scene.shell(&format!(
        "'{BINARY}' show --diff | cat > ../piped; '{BINARY}' show --diff > ../saved"
    ));
    has(
        &scene.text("../saved"),
        &["+a\x1b[2J\n+  ::error::x\n+b ##[error]y\n"],
    );
    assert_eq!(scene.text("../piped"), scene.text("../saved"));
}

#[test]
fn a_secret_that_is_the_projects_name_does_not_lock_its_runs() {
    let scene = Scene::new()
        .env("SONAR_TOKEN", "shop0123456789abc")
        .file("shop0123456789abc/keep", "");
    let scene = scene.replies([write("a", "x"), say("ok"), say("ok")]);
    scene.shell(&format!(
        "cd shop0123456789abc; '{BINARY}' go; '{BINARY}' resume; '{BINARY}' undo; test ! -e a"
    ));
    assert_eq!(scene.seen("turn").len(), 3);
}

#[test]
fn an_interrupt_during_a_summary_leaves_history_as_it_was() {
    let scene = Scene::new()
        .file("a", rows(900, |n| format!("line {n}")))
        .side(stalled());
    let scene = scene.replies([read("a"), run("ls"), error(400, "prompt is too long")]);
    let child = scene.spawn(&["go"]);
    until(|| !scene.seen("summary").is_empty());
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    scene.wait(child).exits(130);
    assert!(!scene.state("runs").contains("\"compact\""));
}

#[test]
fn a_budget_holds_when_a_run_is_resumed_with_a_dearer_model() {
    let scene = Scene::new()
        .wire(CLAUDE)
        .edits_history()
        .replies([say("ok").billed([0, 0, 17_000, 5]), say("ok")]);
    scene
        .run(&["--model", "claude-haiku-5-5", &"word ".repeat(17_000)])
        .exits(0);
    scene
        .run(&[
            "resume",
            "--json",
            "--model",
            "claude-fable-5-2",
            "--budget-usd",
            "0.05",
        ])
        .ends(3, "budget");
    scene
        .run(&[
            "resume",
            "--model",
            "claude-fable-5-2",
            "--budget-usd",
            "0.2",
        ])
        .exits(0);
    let reply_cap = scene.last().body["max_tokens"].as_u64().unwrap();
    assert!(
        (500..800).contains(&reply_cap),
        "the $0.03 that is left buys {reply_cap} tokens"
    );
}

#[test]
fn on_the_last_turn_blocked_is_blocked_and_the_mark_is_no_part_of_the_answer() {
    for (last, code, answer) in [
        ("BLOCKED: no key", 1, "BLOCKED: no key\n"),
        ("FINISHED: all of it", 0, "all of it\n"),
    ] {
        let steps = (0..3).map(|n| run(&format!("echo {n}")));
        let scene = Scene::new().replies(steps).replies([say(last)]);
        assert_eq!(
            scene.run(&["--max-turns=4", "go"]).exits(code).stdout,
            answer
        );
    }
}

#[test]
fn a_check_from_before_a_resume_is_not_reported() {
    let scene = Scene::new().forever(say("ok"));
    scene.run(&["--verify=true", "go"]).exits(0);
    assert_eq!(
        scene.run(&["resume", "--json", "-m", "more"]).json()["check"],
        Value::Null
    );
}
