//! Hostile sizes, each under a cap of 300 MB of address space.

use std::time::Duration;

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

fn capped(scene: &Scene, args: &[&str]) -> Ran {
    // macOS has no such limit, and then runs without it.
    let script = "ulimit -v 307200 2>/dev/null; exec \"$@\"";
    scene.wait(
        scene
            .command("sh")
            .args(["-c", script, "sh", BINARY])
            .args(args)
            .spawn()
            .unwrap(),
    )
}

fn results(scene: Scene, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let scene = scene.replies(replies).replies([say("ok")]).edits_history();
    capped(&scene, &["--timeout", "200", "go"]).exits(0);
    scene.last().texts("result")
}

#[test]
fn half_a_gigabyte_of_output_keeps_its_true_tail_and_count() {
    let result = &results(
        Scene::new(),
        [run(
            "yes 0123456789abcde | head -c 500000000; echo 'error: the very end'; exit 1",
        )],
    )[0];
    has(
        result,
        &[
            "error: the very end\n",
            "[483222816 more bytes from the middle were not kept]\nexit code 1",
        ],
    );
    assert!(result.len() < 13_000);
}

#[test]
fn a_huge_file_is_read_in_pages_and_refused_for_edits() {
    let scene = Scene::new().file("huge", rows(2000, |n| format!("line {n}")));
    std::fs::File::options()
        .append(true)
        .open(scene.path("huge"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    let results = results(
        scene,
        [
            read("huge"),
            edit("huge", "line 1\n", "x"),
            overwrite("huge", "x"),
        ],
    );
    has(
        &results[0],
        &["line 1999\n[lines 1-2000; go on with offset=2001]"],
    );
    results[1..]
        .iter()
        .for_each(|result| has(result, &["over 32 MiB"]));
}

#[test]
fn megabytes_of_spaces_on_one_line_are_paged_cut_and_counted() {
    let scene = Scene::new()
        .file("wide", " ".repeat(8 << 20) + "end")
        .file("short", "[spaces]");
    assert_eq!(
        capped(&scene, &["check", "rewrite", "wide", "short"])
            .exits(0)
            .stdout,
        "accepted\n"
    );
    let unbilled = [
        read("wide"),
        run("cat wide"),
        call("read_file", json!({"path": "wide", "column": 8 << 20})),
    ]
    .map(|reply| reply.billed([0; 4]));
    let results = results(scene, unbilled);
    has(&results[0], &["go on with offset=1 column=44001"]);
    assert!(results[1].len() < 45_000 && results[1].ends_with("end") && results[2] == " end");
}

#[test]
fn a_fifo_is_refused() {
    let scene = Scene::new();
    assert!(
        scene
            .command("mkfifo")
            .args(["pipe", "AGENTS.md", ".env"])
            .status()
            .unwrap()
            .success()
    );
    capped(&scene, &["-f", "pipe", "go"])
        .exits(2)
        .says(&["not a regular file"]);
    results(
        scene,
        [read("pipe"), edit("pipe", "a", "b"), overwrite("pipe", "x")],
    )
    .iter()
    .for_each(|result| has(result, &["not a regular file"]));
}

#[test]
fn a_stream_that_never_ends_is_cut_off() {
    let words = |n| chunk(&rows(5000, |k| format!("{n} {k}")));
    let streams = [
        endless(String::new(), words, Duration::ZERO),
        endless("data: ".into(), |_| "x".repeat(1 << 16), Duration::ZERO),
    ];
    capped(&Scene::new().replies(streams), &["--json", "go"])
        .ends(4, "bad_reply")
        .says(&["ran past"]);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = "[".repeat(100_000);
    let replies = [
        raw("200", format!("data: {deep}\n\n")),
        call("read_file", format!("{{\"path\":{deep}")),
        run(&"$(".repeat(50_000)),
    ];
    has(
        &results(Scene::new(), replies).concat(),
        &["recursion limit", "nests deeper"],
    );
}
