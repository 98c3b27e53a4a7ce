//! Checks, budgets, signals, and the ways back: resume, undo and the patch.

use std::time::Duration;

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

const CHECK: [&str; 3] = ["--json", "--verify", "notlisted"];

fn checked() -> Scene {
    Scene::new().program(
        "notlisted",
        "test -e fixed || { echo 'error: not fixed'; exit 3; }",
    )
}

#[test]
fn a_failed_check_goes_back_to_the_model() {
    let scene = checked().replies([say("done?"), write("fixed", ""), say("done!")]);
    assert_eq!(
        scene
            .run(&[&CHECK[..], &["go"]].concat())
            .ends(0, "done")
            .json()["answer"],
        "done!"
    );
    has(
        &scene.last().texts("user")[1],
        &["error: not fixed\nexit code 3"],
    );
}

#[test]
fn a_last_check_that_failed_decides_the_status_whichever_limit_ends_the_run() {
    for limit in [["--max-turns", "2"], ["--budget-tokens", "1200"]] {
        let scene = checked().replies([say("done"), run("ls").billed([500, 0, 0, 400])]);
        scene
            .run(&[&CHECK[..], &limit, &["go"]].concat())
            .ends(1, "verify_failed");
    }
}

#[test]
fn a_request_that_would_pass_the_budget_is_not_sent() {
    for flags in [["--budget-tokens", "2500"], ["--budget-usd", "0.0055"]] {
        let scene = Scene::new()
            .wire(CLAUDE)
            .replies([run("ls"), run("pwd")].map(|reply| reply.billed([1000, 0, 0, 10])));
        let ran = scene
            .run(&[&flags[..], &["--json", "go"]].concat())
            .ends(3, "budget")
            .says(&[flags[0]]);
        assert_eq!(
            (
                scene.seen("turn").len(),
                ran.json()["usage"]["fresh"].as_u64()
            ),
            (2, Some(2000))
        );
    }
    Scene::new()
        .run(&["--json", "--budget-tokens", "100", "go"])
        .ends(3, "budget");
    Scene::new()
        .run(&["--budget-usd", "1", "go"])
        .exits(2)
        .says(&["--price"]);
}

#[test]
fn side_requests_count_toward_the_budget() {
    let small = [read("a"), run("ls"), run("pwd")].map(|reply| reply.billed([1500, 0, 0, 1]));
    let scene = Scene::new()
        .file("a", rows(200, |n| format!("row {n} of many")))
        .replies(small)
        .side(say("[rows]").billed([9000, 0, 0, 1]));
    scene
        .run(&[
            "--json",
            "--rewrite",
            "always",
            "--budget-tokens",
            "12000",
            "go",
        ])
        .ends(3, "budget");
    assert_eq!(
        (scene.seen("turn").len(), scene.seen("rewrite").len()),
        (3, 1)
    );
}

#[test]
fn the_deadline_ends_a_command_a_stream_and_a_wait() {
    for reply in [
        run("sleep 600"),
        stalled(),
        raw("429\r\nretry-after: 100", "later"),
    ] {
        Scene::new()
            .replies([reply])
            .run(&["--json", "--deadline", "1", "--timeout", "900", "go"])
            .ends(3, "budget")
            .says(&["--deadline"]);
    }
}

#[test]
fn a_signal_ends_the_children_and_leaves_a_run_that_resumes() {
    for (signal, code, waiting) in [
        (
            libc::SIGINT,
            130,
            run("echo $$ > pid; sleep 600").and(write("late", "")),
        ),
        (libc::SIGTERM, 143, stalled()),
    ] {
        let scene = Scene::new().replies([write("a", "x"), waiting, say("ok")]);
        let child = scene.spawn(&["--json", "--timeout", "900", "go"]);
        until(|| {
            if code == 130 {
                std::fs::read(scene.path("pid")).is_ok_and(|pid| pid.ends_with(b"\n"))
            } else {
                scene.seen("turn").len() == 2
            }
        });
        assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
        let ran = scene
            .wait(child)
            .ends(code, "interrupted")
            .says(&["files changed: a", "caveman resume"]);
        assert!(
            code == 143 || unsafe { libc::kill(scene.text("pid").trim().parse().unwrap(), 0) } != 0
        );
        assert_eq!(
            scene.run(&["resume", "--json"]).ends(0, "done").json()["run"],
            ran.json()["run"]
        );
        assert!(!scene.path("late").exists());
    }
}

#[test]
fn a_run_needs_no_home() {
    for home in ["", "/dev/null"] {
        let scene = Scene::new()
            .env("HOME", home)
            .replies([write("a", "x").and(run("ls")), say("ok")]);
        assert_eq!(
            scene
                .run(&["go"])
                .exits(0)
                .stderr
                .matches("--state-dir")
                .count(),
            1
        );
        scene.run(&["undo"]).exits(0);
        assert_eq!(std::fs::read_dir(scene.path("")).unwrap().count(), 0);
    }
}

#[test]
fn resume_keeps_the_prompt_and_starts_the_limits_afresh() {
    let scene = Scene::new().wire(CLAUDE).file("AGENTS.md", "old").replies([
        write("a", "1"),
        run("ls"),
        say("first"),
        say("second"),
        say("third"),
    ]);
    let run_id = scene
        .run(&["--json", "--max-turns", "1", "go"])
        .exits(3)
        .json()["run"]
        .take();
    let scene = scene.file("AGENTS.md", "new");
    let report = scene
        .run(&[
            "resume",
            run_id.as_str().unwrap(),
            "--json",
            "--max-turns",
            "2",
        ])
        .ends(0, "done")
        .json();
    assert_eq!(
        (&report["turns"], &report["files_changed"]),
        (&json!(2), &json!(["a"]))
    );
    assert_eq!(
        scene.run(&["resume", "-m", "and more"]).exits(0).stdout,
        "second\n"
    );
    assert!(
        scene.last().prompt().ends_with("first\nand more")
            && scene.last().texts("reasoning").len() == 3
    );

    let scene = scene.wire(GPT).edits_history();
    scene.run(&["resume"]).exits(0);
    assert!(
        scene.last().texts("reasoning").is_empty(),
        "reasoning goes only to the model that made it"
    );
    scene
        .run(&["resume", "nope"])
        .exits(2)
        .says(&["no run `nope`"]);
}

#[test]
fn undo_reverts_everything_or_nothing() {
    let scene = Scene::new().file("a", b"\xEF\xBB\xBFone\r\n\xD6\xD0");
    let replies = || {
        [
            edit("a", "one", "two"),
            edit("a", "two", "three"),
            write("new/deep/b", "x"),
        ]
    };
    scene.play(&[], replies());
    let scene = scene.file("new/deep/b", "mine");
    scene
        .run(&["undo"])
        .exits(1)
        .says(&["new/deep/b was changed"]);
    assert_eq!(
        std::fs::read(scene.path("a")).unwrap(),
        b"\xEF\xBB\xBFthree\r\n\xD6\xD0"
    );
    let scene = scene.file("new/deep/b", "x");
    scene.run(&["undo"]).exits(0);
    assert!(
        std::fs::read(scene.path("a")).unwrap() == b"\xEF\xBB\xBFone\r\n\xD6\xD0"
            && !scene.path("new").exists()
    );
    scene.run(&["undo"]).exits(0).says(&["no file changes"]);
}

#[test]
fn undo_does_not_take_the_users_work_from_between_two_sittings() {
    let scene = Scene::new().file("a", "one\n");
    scene.play(&[], [edit("a", "one", "two")]);
    let scene = scene
        .file("a", "two\nmine\n")
        .replies([edit("a", "two", "three"), say("ok")]);
    scene.run(&["resume"]).exits(0);
    scene.run(&["undo"]).exits(1);
    assert_eq!(scene.text("a"), "three\nmine\n");
}

#[test]
fn the_patch_is_one_that_git_applies() {
    let files: [(&str, &[u8]); 4] = [
        ("crlf", b"x\r\nb\r\n"),
        ("no end", b"a\nx"),
        ("中\"文", b"x\ra \xD6\xD0\n"),
        ("bom", b"\xEF\xBB\xBFx\n"),
    ];
    let project = || {
        files
            .iter()
            .fold(Scene::new(), |scene, (name, bytes)| scene.file(name, bytes))
    };
    let (changed, patched) = (project(), project());
    changed.play(
        &[],
        files
            .map(|(name, _)| edit(name, "x", "y\nz"))
            .into_iter()
            .chain([write("d/new", "n"), write("empty", "")]),
    );
    let patch = changed
        .command(BINARY)
        .args(["show", "--diff"])
        .output()
        .unwrap()
        .stdout;
    let patched = patched.file("../p.diff", patch);
    patched
        .wait(
            patched
                .command("git")
                .args(["apply", "../p.diff"])
                .spawn()
                .unwrap(),
        )
        .exits(0);
    for name in files
        .map(|(name, _)| name)
        .into_iter()
        .chain(["d/new", "empty"])
    {
        assert_eq!(
            std::fs::read(patched.path(name)).unwrap(),
            std::fs::read(changed.path(name)).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn two_runs_in_one_project_do_not_damage_each_other() {
    let scene = Scene::new()
        .file("shared", "a0 b0")
        .edits_history()
        .forever(computed(|seen| {
            let (name, n) = (&seen.texts("user")[0][..1], seen.texts("result").len());
            if n < 15 {
                edit("shared", &format!("{name}{n}"), &format!("{name}{}", n + 1))
            } else {
                say("ok")
            }
        }));
    let runs = ["a", "b"]
        .map(|name| scene.spawn(&["--json", name]))
        .map(|child| scene.wait(child).exits(0).json()["run"].take());
    assert!(runs[0] != runs[1] && scene.text("shared") == "a15 b15");

    let scene = scene.replies([stalled()]);
    let mut running = scene.spawn(&["c"]);
    until(|| scene.mock.state().script.is_empty());
    ["resume", "undo"]
        .iter()
        .for_each(|command| drop(scene.run(&[command]).exits(2).says(&["still going"])));
    running.kill().and_then(|()| running.wait()).unwrap();
}

#[test]
fn memory_is_opt_in_and_bounded() {
    let scene = Scene::new();
    scene.play(&["forgotten"], []);
    (0..12).for_each(|n| {
        drop(scene.play(
            &["--memory", &format!("task {n} {}", "long ".repeat(100))],
            [],
        ))
    });
    scene.play(&["--memory", "last"], [write("a", "")]);
    let task = scene.last().texts("user").concat();
    assert!(
        task.contains("task 11")
            && !task.contains("task 0")
            && !task.contains("forgotten")
            && task.len() < 2100,
        "{task}"
    );
    has(
        &scene.state("memory"),
        &[
            r#"{"version":1,"#,
            r#""task":"last work","answer":"done","files":["a"]}"#,
        ],
    );
    scene.play(&[], []);
    assert!(!scene.last().prompt().contains("task 11"));
}

/// KILL_ROUNDS=200 makes it the long version.
#[test]
fn after_a_kill_at_any_moment_files_are_whole_and_resume_and_undo_work() {
    let body = rows(20_000, |n| format!("line {n}"));
    let mut mid_run = 0;
    let rounds = std::env::var("KILL_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let scene = Scene::new()
            .file("a", format!("v0\n{body}"))
            .edits_history();
        let (path, added) = (scene.path("a"), body[..2000].to_owned());
        let scene = scene.forever(computed(move |seen| {
            match std::fs::read(&path).unwrap()[1] - b'0' {
                6 => say("ok"),
                n => edit("a", &format!("v{n}\n"), &format!("v{}\n", n + 1))
                    .and(write(&format!("d{n}/{}", seen.blocks.len()), &added)),
            }
        }));
        let (mut child, requests) = (scene.spawn(&["go"]), rng.usize(1..7));
        until(|| scene.mock.state().seen.len() >= requests);
        std::thread::sleep(Duration::from_micros(rng.u64(..40_000)));
        child.kill().unwrap();
        mid_run += usize::from(child.wait().unwrap().code().is_none());
        assert!(scene.text("a")[3..] == body, "seed {seed}");
        if rng.bool() {
            scene.run(&["resume"]).exits(0);
            assert!(scene.text("a").starts_with("v6\n"), "seed {seed}");
        }
        scene.run(&["undo"]).exits(0);
        let left: Vec<_> = std::fs::read_dir(scene.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert!(
            scene.text("a") == format!("v0\n{body}") && left == ["a"],
            "seed {seed}: {left:?}"
        );
    }
    println!("{mid_run} of {rounds} kills came in the middle of a run");
    assert!(mid_run > 0);
}
