//! Rewriting by a model, recovery, and compaction.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::mock::*;
use crate::scene::*;

const FAILURE: &str = "error: the total is wrong";

fn report(name: &str) -> String {
    rows(200, |n| format!("{name} row {n} holds nothing of note")) + FAILURE
}

fn good() -> Reply {
    say(&format!("[200 rows]\n{FAILURE}")).billed([700, 0, 0, 9])
}

/// Reads a large file, then takes three small steps.
fn aged_read(scene: Scene, flags: &[&str]) -> (Scene, Ran) {
    let scene = scene.file("a", report("a")).replies([
        read("a"),
        run("echo 1"),
        run("echo 2"),
        run("echo 3"),
        say("ok"),
    ]);
    let ran = scene.run(&[flags, &["--json", "go"]].concat()).exits(0);
    (scene, ran)
}

#[test]
fn the_step_before_the_last_two_is_rewritten_once_on_each_wire() {
    for wire in [CHAT, CLAUDE, GPT] {
        let (scene, ran) = aged_read(
            Scene::new().wire(wire).side(good()),
            &["--rewrite", "always"],
        );
        let handle = &hex::encode(Sha256::digest(report("a")))[..32];
        let rewrite = format!(
            "[200 rows]\n{FAILURE}\n[condensed by caveman; original recoverable via <<ccr:ccr_{handle}>>]"
        );
        let firsts: Vec<_> = scene.seen("turn")[1..]
            .iter()
            .map(|seen| seen.texts("result").remove(0))
            .collect();
        assert_eq!(
            firsts,
            [report("a"), report("a"), rewrite.clone(), rewrite.clone()]
        );
        assert_eq!(scene.original(&rewrite), report("a"));
        assert_eq!(
            (&ran.json()["rewrites"], &ran.json()["side_usage"]["fresh"]),
            (&json!({"accepted": 1}), &json!(700))
        );

        let [asked] = &scene.seen("rewrite")[..] else {
            panic!("small steps are skipped with no call")
        };
        has(
            &asked.prompt(),
            &["<step id=\"1\">", "<step id=\"3\">", &report("a")],
        );
        let ceiling = asked.body["max_tokens"]
            .as_u64()
            .or(asked.body["max_output_tokens"].as_u64());
        assert_eq!(
            (
                ceiling,
                asked.body.get("tools"),
                asked.body["temperature"] == 0
            ),
            (Some(1806), None, wire == CHAT)
        );

        // The stored rewrite is used again, with no request.
        let (scene, _) = aged_read(scene.edits_history(), &["--rewrite", "always"]);
        assert_eq!(
            (
                scene.seen("rewrite").len(),
                &scene.last().texts("result")[0]
            ),
            (1, &rewrite),
            "a stored rewrite is used again"
        );
    }
}

#[test]
fn any_failure_leaves_the_original_and_is_reported() {
    for (reply, reason) in [
        (say("[all fine]"), "gate_failure_failure_signal"),
        (good().cut_off(), "gate_failure_truncated"),
        (error(500, "down"), "api_error"),
        (
            endless(
                String::new(),
                |n| chunk(&format!("{n}{}", " ".repeat(1 << 20))),
                std::time::Duration::ZERO,
            ),
            "api_error",
        ),
    ] {
        let (scene, ran) = aged_read(Scene::new().side(reply), &["--rewrite", "always"]);
        assert_eq!(
            (&scene.last().texts("result")[0], &ran.json()["rewrites"]),
            (&report("a"), &json!({"accepted": 0, reason: 1}))
        );
        assert!(ran.json()["side_usage"]["fresh"] != 0 || reason == "api_error");
    }
    let unstorable = Scene::new().side(good()).file(
        "../home/.local/state/caveman/originals",
        "a file where the folder belongs",
    );
    assert_eq!(
        aged_read(unstorable, &["--rewrite", "always"])
            .0
            .last()
            .texts("result")[0],
        report("a")
    );
}

#[test]
fn a_rewrite_model_on_another_host_gets_only_its_own_key() {
    for key in ["", "rewrite-key-0123456789"] {
        let other = Scene::new().side(good());
        let flags = [
            "--rewrite",
            "always",
            "--rewrite-model",
            "small",
            "--rewrite-url",
            &other.url(CHAT.0),
            "--header",
            "X-Team: cave",
        ];
        let (scene, ran) = aged_read(
            Scene::new()
                .wire(CLAUDE)
                .env("CAVEMAN_REWRITE_KEY", key)
                .edits_history(),
            &flags,
        );
        let Seen { headers, body, .. } = &other.seen("rewrite")[0];
        assert_eq!(
            headers.get("authorization").map_or("", |value| &value[7..]),
            key
        );
        assert!(
            body["model"] == "small"
                && !format!("{headers:?}").contains(KEY)
                && !headers.contains_key("x-team")
        );
        assert!(
            scene.seen("rewrite").is_empty()
                && ran.json()["rewrites"]["accepted"] == 1
                && ran.json()["cost_usd"].is_null()
        );
    }
}

#[test]
fn check_rewrite_gives_the_gates_verdict() {
    let scene = Scene::new()
        .file(
            "o",
            format!("\u{feff}{}", report("a").replace('\n', "\r\n")),
        )
        .file("good", format!("[rows]\n{FAILURE}\n"))
        .file("bad", "[rows]");
    assert_eq!(
        scene
            .run(&["check", "rewrite", "o", "good"])
            .exits(0)
            .stdout,
        "accepted\n"
    );
    assert_eq!(
        scene.run(&["check", "rewrite", "o", "bad"]).exits(1).stdout,
        "gate_failure_failure_signal\n"
    );
    assert_eq!(
        scene
            .run(&["check", "rewrite", "o", "good", "--theta", "5000"])
            .exits(1)
            .stdout,
        "below_theta\n"
    );
    scene
        .run(&["check", "rewrite", "o", "good", "--theta", "-1"])
        .exits(2)
        .says(&["--theta must be"]);
}

fn passing() -> String {
    rows(100, |n| format!("test cart::adds_{n} ... ok")) + "all passed\n"
}

#[test]
fn condensed_text_cannot_be_pasted_into_a_file() {
    let scene = Scene::new().printing("cargo", &passing(), 0).file("b", "x");
    let paste = computed(|seen| {
        let text = seen.texts("result").remove(0);
        write("a", &text)
            .and(edit("b", "x", &text))
            .and(run(&format!("cat > c <<'E'\n{text}\nE")))
    });
    let results = scene.play(
        &[],
        [
            run("cargo test"),
            paste,
            write("doc", &format!("<<ccr:ccr_{}>>", "0".repeat(32))),
        ],
    );
    assert!(
        results[1..4]
            .iter()
            .all(|result| result.contains("holds a marker"))
            && results[4] == "ok",
        "{results:?}"
    );
    assert!(!scene.path("a").exists() && !scene.path("c").exists() && scene.text("b") == "x");
}

#[test]
fn condensing_stops_when_the_model_keeps_going_back() {
    let fetch = || computed(|seen| read(handles(&seen.prompt()).last().unwrap()));
    let fetching = (0..3)
        .flat_map(|n| [run(&format!("cargo test; echo {n}")), fetch()])
        .collect::<Vec<_>>();
    let repeating = (0..3)
        .flat_map(|n| {
            [
                run(&format!("cargo test {n}")),
                run(&format!("cargo test {n}")),
            ]
        })
        .collect();
    for replies in [fetching, repeating] {
        let scene = Scene::new()
            .printing("cargo", &passing(), 0)
            .edits_history();
        let results = scene.play(&[], replies.into_iter().chain([run("cargo test --all")]));
        assert!(
            results[4].contains("condensed")
                && results[5].contains(&passing())
                && results[6] == passing(),
            "{results:?}"
        );
        has(&scene.run(&["show"]).stdout, &["harm tripwire"]);
    }
}

fn summary() -> Reply {
    say(&format!(
        "Done: looked. Files: none. Left: the rest. {}",
        "word ".repeat(400)
    ))
}

fn with_reports(count: usize) -> Scene {
    (0..count).fold(Scene::new(), |scene, n| {
        scene.file(&format!("f{n}"), report(&format!("f{n}")))
    })
}

#[test]
fn compaction_takes_whole_steps_and_keeps_the_task_and_the_changes() {
    for wire in [CHAT, CLAUDE, GPT] {
        let scene = with_reports(12).wire(wire).side(summary());
        let reads = (0..4).map(|n| {
            (1..3).fold(read(&format!("f{}", 3 * n)), |reply, k| {
                reply.and(read(&format!("f{}", 3 * n + k)))
            })
        });
        let results = scene.play(
            &["--compact", "always"],
            [write("made.txt", "x")].into_iter().chain(reads),
        );
        assert!(scene.seen("summary").len() >= 2 && results == ["f9", "f10", "f11"].map(report));
        let opening = scene.last().texts("user").concat();
        has(
            &opening,
            &["work", "Done: looked.", "Files changed so far: made.txt"],
        );
        assert!(opening.matches("word").count() < 300);
        has(&scene.original(&opening), &[&report("f8"), "<<ccr:"]);
    }
}

/// Refuses what a server with this window would, at about four bytes a token.
fn windowed(window: usize, steps: usize, names_limit: bool) -> Reply {
    let step = std::sync::atomic::AtomicUsize::new(0);
    computed(move |seen| {
        if seen.prompt().len() / 4 + 200 + seen.body["max_tokens"].as_u64().unwrap() as usize
            > window
        {
            return error(
                400,
                &if names_limit {
                    format!("This model's maximum context length is {window} tokens")
                } else {
                    "prompt is too long".into()
                },
            );
        }
        match seen
            .is("turn")
            .then(|| step.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
        {
            Some(n) if n < steps && n % 2 == 0 => read(&format!("f{n}")),
            Some(n) if n < steps => run(&format!("seq {n} 9000")),
            Some(_) => say("ok"),
            None => summary(),
        }
    })
}

#[test]
fn forty_large_steps_finish_in_a_small_window() {
    for (flags, names_limit) in [
        (&["--context-window", "8192"][..], true),
        (&[], true),
        (&[], false),
    ] {
        let reply = windowed(8192, 40, names_limit);
        let scene = with_reports(40).forever(reply.clone()).side(reply);
        let ran = scene
            .run(
                &[
                    flags,
                    &["--json", "--max-turns", "50", "--rewrite", "off", "go"],
                ]
                .concat(),
            )
            .ends(0, "done");
        assert!(
            ran.json()["turns"] == 41 && (3..20).contains(&scene.seen("summary").len()),
            "{}",
            ran.stderr
        );
        assert!(
            flags.is_empty() || scene.seen("turn").len() == 41,
            "a known window is never overrun"
        );
    }
}

#[test]
fn a_task_that_cannot_fit_stops_clearly() {
    let scene = with_reports(1).forever(windowed(1000, 0, true));
    scene
        .run(&["--json", "-f", "f0", "go"])
        .ends(5, "provider_error")
        .says(&["larger window"]);
    assert_eq!(scene.seen("turn").len(), 1);
    let scene = with_reports(40).forever(windowed(8192, 40, true));
    scene
        .run(&["--compact", "off", "--rewrite", "off", "go"])
        .exits(5)
        .says(&["compaction is off"]);
}

#[test]
fn an_output_cap_that_fills_the_window_is_lowered_without_compaction() {
    let scene = Scene::new().forever(windowed(8192, 0, true));
    scene.run(&["--max-output-tokens", "8192", "go"]).exits(0);
    assert!((7000..8000).contains(&scene.last().body["max_tokens"].as_u64().unwrap()));
}

#[test]
fn the_output_cap_comes_down_to_what_the_server_has_room_for_or_allows() {
    for refusal in [
        "maximum context length is 4096 tokens. However, you requested more (2000 in the messages, the rest in the completion)",
        "max_tokens is too large. This model supports at most 2048 completion tokens",
    ] {
        let fits = |seen: &Seen| {
            seen.body["max_tokens"]
                .as_u64()
                .is_some_and(|cap| (1000..=2048).contains(&cap))
        };
        let scene = Scene::new().forever(computed(move |seen| {
            if fits(seen) {
                say("ok")
            } else {
                error(400, refusal)
            }
        }));
        scene.run(&["go"]).exits(0);
    }
}

#[test]
fn thinking_is_no_part_of_a_summary() {
    let scene = with_reports(4).side(say(&format!(
        "<think>{}</think>Done: all",
        "hm ".repeat(400)
    )));
    scene.play(
        &["--compact", "always", "--history-limit", "1000"],
        (0..4).map(|n| read(&format!("f{n}"))),
    );
    has(&scene.last().prompt(), &["steps]\nDone: all"]);
}

#[test]
fn an_overflow_is_survived_even_if_no_summary_comes() {
    let scene = with_reports(4).side(error(400, "no"));
    scene.play(
        &[],
        (0..4).map(|n| read(&format!("f{n}"))).chain([error(
            400,
            "prompt is too long: 300000 tokens > 200000 maximum",
        )]),
    );
    has(
        &scene.last().prompt(),
        &["The calls were:\n- read f0", &report("f3")],
    );
}

#[test]
fn text_that_a_note_refers_to_comes_back_when_its_source_is_summarised() {
    let scene = with_reports(3).side(summary());
    let replies = [
        read("f0"),
        read("f1"),
        read("f2"),
        run("cat f0"),
        run("echo 1"),
    ];
    scene.play(
        &[],
        replies
            .into_iter()
            .chain([error(400, "prompt is too long")]),
    );
    has(
        &scene.seen("turn")[5].texts("result")[3],
        &["same as shown above"],
    );
    assert!(scene.last().texts("result").contains(&report("f0")));
}

#[test]
fn every_handle_in_every_request_gives_its_original() {
    let mut checked = 0;
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let wire = rng.choice([CHAT, CLAUDE, GPT]).unwrap();
        let side = computed(|seen| {
            if seen.is("summary") {
                summary()
            } else {
                good()
            }
        });
        let scene = with_reports(3)
            .wire(wire)
            .side(side)
            .edits_history()
            .printing("cargo", &passing().replace('\n', " 汉\r\n").repeat(3), 1);
        let step = |n| match rng.u8(..4) {
            0 => call(
                "read_file",
                json!({"path": format!("f{}", n % 3), "offset": n}),
            ),
            1 => run(&format!("seq {n} 5000")),
            2 => run(&format!("cargo test {n}; cat f1")),
            _ => run(&format!("cargo test {n}")),
        };
        let steps: Vec<_> = (0..14).map(step).collect();
        scene.play(
            &[
                "--rewrite",
                ["auto", "always"][seed as usize % 2],
                "--compact",
                ["auto", "always", "always"][seed as usize % 3],
            ],
            steps,
        );
        let prompts: String = scene.mock.state().seen.iter().map(Seen::prompt).collect();
        for handle in std::collections::BTreeSet::from_iter(handles(&prompts)) {
            let original = scene.run(&["retrieve", &handle]).exits(0).stdout;
            assert_eq!(
                format!("ccr_{}", &hex::encode(Sha256::digest(original))[..32]),
                handle,
                "seed {seed}"
            );
            checked += 1;
        }
    }
    assert!(checked > 30);
}
