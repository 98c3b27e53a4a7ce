//! `--escalate`: the cheap model first, and a dearer one only after a failure.

use serde_json::{Value, json};

use crate::mock::*;
use crate::scene::*;

const LADDER: [&str; 7] = [
    "--json",
    "--model",
    "claude-haiku-5-5",
    "--escalate",
    "gpt-6.2-sol@high",
    "--verify",
    "cat a; grep -q right a",
];
const OTHER_KEY: &str = "sk-other-0123456789abcdef";

/// The project with the cheap model's provider, and the dear model's provider.
fn two_providers() -> (Scene, Scene) {
    let (cheap, dear) = (
        Scene::new()
            .env("API_URL", "")
            .env("API_KEY", "")
            .env("MODEL", ""),
        Scene::new(),
    );
    let (cheap_url, dear_url) = (cheap.url(""), dear.url("/v1"));
    let cheap = cheap
        .env("ANTHROPIC_BASE_URL", &cheap_url)
        .env("ANTHROPIC_API_KEY", KEY);
    (
        cheap
            .env("OPENAI_BASE_URL", &dear_url)
            .env("OPENAI_API_KEY", OTHER_KEY)
            .file("a", "first\n"),
        dear,
    )
}

fn go(scene: &Scene, flags: &[&str]) -> Ran {
    scene.run(&[&LADDER[..], flags, &["go"]].concat())
}

fn wrong() -> Reply {
    run("echo wrong > a; touch junk")
}

fn right() -> [Reply; 2] {
    [edit("a", "first", "right"), say("fixed")]
}

fn statuses(report: &Value) -> Vec<&str> {
    report["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt["status"].as_str().unwrap())
        .collect()
}

#[test]
fn each_way_of_failing_leads_to_the_next_rung_from_the_first_tree() {
    for (status, failing) in [
        ("blocked", vec![say("BLOCKED: too hard")]),
        ("loop", vec![run("ls"); 3]),
        ("bad_reply", vec![say(""), say("")]),
        (
            "turn_limit",
            (0..4).map(|n| run(&format!("echo {n}"))).collect(),
        ),
        ("verify_failed", vec![say("done"), say("really")]),
    ] {
        let (cheap, dear) = two_providers();
        let (cheap, dear) = (
            cheap.replies([wrong()]).replies(failing),
            dear.replies(right()),
        );
        let report = go(&cheap, &["--max-turns=5"]).ends(0, "done").json();
        assert_eq!(
            (statuses(&report), &report["files_changed"]),
            (vec![status, "done"], &json!(["a"]))
        );
        let [first, second] = [&report["attempts"][0], &report["attempts"][1]];
        assert_eq!(
            (&second["model"], &second["effort"], &second["turns"]),
            (&json!("gpt-6.2-sol"), &json!("high"), &json!(2))
        );
        assert_eq!(report["turns"], first["turns"].as_u64().unwrap() + 2);
        let cost = |of: &Value| of["cost_usd"].as_f64().unwrap();
        assert!((cost(&report) - cost(first) - cost(second)).abs() < 1e-8);

        let opening = &dear.seen("turn")[0];
        assert!(
            opening.texts("call").is_empty()
                && opening.headers["authorization"].ends_with(OTHER_KEY)
        );
        assert!(!format!("{:?}", opening.headers).contains(KEY) && !cheap.path("junk").exists());
        has(
            &opening.prompt(),
            &["An earlier attempt failed", "a, junk were undone"],
        );
        assert_eq!(
            opening.prompt().contains("wrong\nexit code 1"),
            status == "verify_failed"
        );
        has(
            &cheap
                .run(&["retrieve", first["patch"].as_str().unwrap()])
                .stdout,
            &["-first\n+wrong\n"],
        );
        has(
            &cheap.run(&["show"]).stdout,
            &[
                &format!("given up as {status}"),
                "attempt with gpt-6.2-sol@high",
            ],
        );
        cheap.run(&["undo"]).exits(0);
        assert_eq!(cheap.text("a"), "first\n");
    }
}

#[test]
fn a_cheap_success_a_provider_error_and_a_spent_budget_each_end_the_run() {
    for (replies, flags, code) in [
        (right().to_vec(), &[][..], 0),
        (vec![error(401, "who?")], &[], 5),
        (
            vec![wrong().billed([900, 0, 0, 900])],
            &["--budget-tokens=2000"],
            3,
        ),
    ] {
        let (cheap, dear) = two_providers();
        go(&cheap.replies(replies), flags).exits(code);
        assert!(dear.seen("turn").is_empty());
    }
}

#[test]
fn the_budget_covers_the_whole_ladder() {
    let (cheap, dear) = two_providers();
    let cheap = cheap.replies([say("BLOCKED: no").billed([900, 0, 0, 900])]);
    assert_eq!(
        statuses(
            &go(&cheap, &["--budget-tokens=2000"])
                .ends(3, "budget")
                .json()
        ),
        ["blocked", "budget"]
    );
    assert!(dear.seen("turn").is_empty());
}

#[test]
fn the_last_attempts_changes_stay_and_a_missing_check_is_said_once() {
    let (cheap, dear) = two_providers();
    let cheap = cheap.replies([say("BLOCKED: no")]);
    let _dear = dear.replies([wrong(), say("BLOCKED: neither")]);
    let ran = cheap
        .run(&[&LADDER[..5], &["go"]].concat())
        .ends(1, "blocked");
    assert_eq!(
        (
            ran.stderr.matches("will not be noticed").count(),
            cheap.text("a")
        ),
        (1, "wrong\n".into())
    );
}

#[test]
fn an_interrupted_ladder_resumes_on_its_rung_and_goes_on_climbing() {
    let (cheap, dear) = two_providers();
    let cheap = cheap
        .edits_history()
        .replies([wrong(), say("BLOCKED: no")])
        .replies(right());
    let dear = dear.replies([run("echo half > a"), stalled(), say("BLOCKED: neither")]);
    let child = cheap.spawn(&[&LADDER[..], &["--escalate", "claude-opus-5-5", "go"]].concat());
    until(|| dear.seen("turn").len() == 2);
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(
        statuses(&cheap.wait(child).ends(130, "interrupted").json()),
        ["blocked", "interrupted"]
    );

    assert_eq!(
        statuses(&cheap.run(&["resume", "--json"]).ends(0, "done").json()),
        ["blocked", "done"]
    );
    has(&dear.last().prompt(), &["echo half > a"]);
    assert_eq!(
        (&cheap.last().body["model"], cheap.text("a")),
        (&json!("claude-opus-5-5"), "right\n".into())
    );
    assert_eq!(
        statuses(&cheap.run(&["show", "--json"]).json()),
        ["blocked", "blocked", "done"]
    );
}

#[test]
fn a_failed_attempt_is_not_taken_back_over_the_users_own_edit() {
    let (cheap, dear) = two_providers();
    let file = cheap.path("a");
    let giving_up = computed(move |_| {
        std::fs::write(&file, "mine\n").unwrap();
        say("BLOCKED: no")
    });
    let cheap = cheap.replies([wrong(), giving_up]);
    go(&cheap, &[])
        .ends(1, "blocked")
        .says(&["no further attempt", "a was changed"]);
    assert!(cheap.text("a") == "mine\n" && dear.seen("turn").is_empty());
}

#[test]
fn a_failed_attempt_does_not_bring_back_what_the_user_undid() {
    let (cheap, dear) = two_providers();
    let cheap = cheap.replies([write("rejected", "x"), say("ok"), say("BLOCKED: no")]);
    let _dear = dear.replies(right());
    cheap.run(&[&LADDER[..3], &["go"]].concat()).exits(0);
    cheap.run(&["undo"]).exits(0);
    let ran = cheap
        .run(&[&LADDER[..], &["resume", "-m", "again"]].concat())
        .exits(0);
    assert_eq!(ran.json()["files_changed"], json!(["a"]));
}

#[test]
fn a_resumed_run_starts_a_new_ladder_at_its_foot_and_reports_each_model_apart() {
    let (cheap, dear) = two_providers();
    let cheap = cheap
        .edits_history()
        .replies([say("BLOCKED: no")])
        .replies(right());
    let dear = dear.forever(say("BLOCKED: neither"));
    go(&cheap, &[]).exits(1);
    cheap.run(&["resume", "--effort", "low"]).exits(1);
    assert_eq!(dear.seen("turn").len(), 2);
    cheap
        .run(&[
            "resume",
            "--model",
            "claude-opus-5-5",
            "--escalate",
            "@high",
        ])
        .exits(0);
    let shown = cheap.run(&["show", "--json"]).json();
    assert_eq!(statuses(&shown), ["blocked", "blocked", "done"]);
    assert_eq!(
        (
            &shown["attempts"][2]["model"],
            &shown["attempts"][2]["turns"]
        ),
        (&json!("claude-opus-5-5"), &json!(2))
    );
}
