//! The account of a run's changes: the list, the patch, undo and redo.

use std::time::Duration;

use crate::mock::*;
use crate::scene::*;
use crate::tree::*;

/// Checks that undo gives `first`, that the patch then gives the last tree, and that redo does too.
#[track_caller]
fn round_trip(scene: &Scene, first: &Tree, context: &str) {
    let last = scene.tree();
    let patch = scene.save_patch();
    scene.run(&["undo"]).exits(0);
    assert_eq!(&scene.tree(), first, "undo: {context}");
    assert_eq!(scene.run(&["show", "--diff"]).stdout, "", "{context}");
    scene.shell("rm -rf ../copy; cp -a . ../copy; rm -rf ../copy/.git");
    if !patch.is_empty() {
        scene.shell("cd ../copy; git apply --whitespace=nowarn ../run.diff");
    }
    assert_eq!(
        as_git_sees(tree(&scene.path("../copy"))),
        as_git_sees(last.clone()),
        "patch: {context}"
    );
    scene.run(&["undo", "--redo"]).exits(0);
    assert_eq!(scene.tree(), last, "redo: {context}");
}

fn random_move(rng: &mut fastrand::Rng, n: usize) -> Reply {
    let mut path = || {
        rng.choice([
            "a",
            "b",
            "d",
            "d/a",
            "d/e",
            "d/e/f",
            "new",
            "new/x",
            "with space",
            "中",
        ])
        .unwrap()
    };
    let (one, other) = (path(), path());
    let line = match rng.u8(..13) {
        0 => return overwrite(one, &format!("written {n}\n")),
        1 => return edit(one, "\n", &format!(" edited {n}\n")),
        2 => format!("echo {n} >> '{one}'"),
        3 => format!("printf 'bin\\0\\377{n}' > '{one}'"),
        4 => format!("rm -rf '{one}'"),
        5 => format!("mv '{one}' '{other}'"),
        6 => format!(
            "[ -f '{one}' ] && chmod {} '{one}'",
            rng.choice(["755", "600", "644"]).unwrap()
        ),
        7 => format!("rm -rf '{one}'; ln -s '{other}' '{one}'"),
        8 => format!("rm -rf '{one}'; mkdir -p '{one}'"),
        9 => format!(": > '{one}'"),
        10 => format!("printf 'x\\r\\n{}' > '{one}'", n % 10),
        11 => format!("touch '{one}'"),
        _ => format!("git checkout -- '{one}'"),
    };
    run(&format!("{line} # {n}"))
}

/// ACCOUNT_ROUNDS=300 makes it the long version.
#[test]
fn after_random_changes_the_patch_undo_and_redo_are_exact() {
    let rounds = std::env::var("ACCOUNT_ROUNDS").map_or(16, |rounds| rounds.parse().unwrap());
    let mut changed = 0;
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut scene = Scene::new()
            .file("a", "a\n")
            .file("d/a", "da\n")
            .file("d/e/f", b"\0f")
            .edits_history();
        if seed % 2 == 0 {
            scene = scene.committed();
        }
        let scene = scene.file("a", "uncommitted\n").file("b", "untracked\n");
        let first = scene.tree();
        let mut replies = Vec::new();
        for n in 0..6 {
            let reply = random_move(&mut rng, 2 * n);
            replies.push(reply.and(random_move(&mut rng, 2 * n + 1)));
        }
        scene.play(&["--allow", "*"], replies);
        changed += scene.files_changed().len();
        round_trip(&scene, &first, &format!("seed {seed}"));
    }
    assert!(changed as u64 > 2 * rounds);
}

#[test]
fn what_a_command_changes_is_listed_and_shown_as_it_happens() {
    let scene = Scene::new()
        .file("test.js", "it('adds')\n")
        .file("old", "x\n");
    let scene = scene.replies([
        run("sed -i 's/it(/it.skip(/' test.js && mv old new"),
        say("ok"),
    ]);
    let ran = scene
        .run(&["--json", "go"])
        .exits(0)
        .says(&["created new, deleted old, changed test.js"]);
    assert_eq!(
        ran.json()["files_changed"],
        serde_json::json!(["new", "old", "test.js"])
    );
    has(
        &scene.run(&["show", "--diff"]).stdout,
        &["+it.skip('adds')"],
    );
}

#[test]
fn uncommitted_work_that_a_command_wipes_comes_back() {
    for line in [
        "rm -rf src",
        "git restore src/",
        "git checkout -- src",
        "git rm -rf .",
        "git stash -u",
    ] {
        let scene = Scene::new()
            .file("src/a", "committed\n")
            .file("src/clean", "clean\n")
            .committed();
        let scene = scene
            .file("src/a", "my work\n")
            .file("src/notes", "untracked\n");
        let first = scene.tree();
        scene.play(&[], [run(line)]);
        assert!(scene.files_changed().contains(&"src/a".into()), "{line}");
        round_trip(&scene, &first, line);
        scene
            .run(&["undo"])
            .exits(0)
            .says(&["commits and other git state"]);
    }
}

#[test]
fn tools_and_commands_share_one_account_whose_patch_is_the_net_change() {
    for (replies, changed) in [
        (
            vec![edit("a", "one", "two"), run("sed -i 's/$/;/' a")],
            &["a"][..],
        ),
        (vec![run("rm a"), write("a", "new\n")], &["a"]),
        (vec![edit("a", "one", "two"), run("git checkout a")], &[]),
        (vec![run("echo 1 > results.txt")], &["results.txt"]),
    ] {
        let scene = Scene::new().file("a", "one\n").committed();
        let first = scene.tree();
        scene.play(&[], replies);
        assert_eq!(scene.files_changed(), changed);
        round_trip(&scene, &first, &format!("{changed:?}"));
    }
}

#[test]
fn git_is_read_for_copies_and_never_written() {
    let scene = Scene::new()
        .file("clean", "a clean file\n")
        .file("changed", "before\n")
        .committed();
    let git = tree(&scene.path(".git"));
    scene.play(&[], [run("echo after > changed")]);
    assert!(
        !scene.state("backups").contains("a clean file")
            && scene.state("backups").contains("before")
    );
    scene.run(&["undo"]).exits(0);
    assert_eq!(
        (tree(&scene.path(".git")), scene.text("changed")),
        (git, "before\n".into())
    );
}

#[test]
fn a_file_whose_line_ends_git_converts_comes_back_byte_for_byte() {
    let scene = Scene::new()
        .file(".gitattributes", "* text=auto\n")
        .file("a", "one\r\ntwo\r\n")
        .committed();
    scene.play(&[], [run("rm a")]);
    scene.run(&["undo"]).exits(0);
    assert_eq!(scene.text("a"), "one\r\ntwo\r\n");
}

#[test]
fn the_patch_of_a_run_in_a_subfolder_applies_there() {
    let scene = Scene::new()
        .file("api/a", "one\n")
        .committed()
        .replies([edit("a", "one", "two"), say("ok")]);
    let caveman = format!("'{BINARY}'");
    scene.shell(&format!("cd api; {caveman} go; {caveman} show --diff > ../../run.diff; {caveman} undo; git apply ../../run.diff"));
    assert_eq!(scene.text("api/a"), "two\n");
}

#[test]
fn ignored_and_generated_files_count_only_if_a_tool_wrote_them_or_git_tracks_them() {
    let scene = Scene::new()
        .file(".gitignore", "*.log\n.env\n")
        .file(".env", "PORT=1\n")
        .file("build/tracked", "x");
    let scene = scene.committed();
    let first = scene.tree();
    let generate = "mkdir node_modules; touch node_modules/x other.log; echo more >> mine.log; rm build/tracked";
    scene.play(
        &[],
        [
            write("mine.log", "x\n"),
            run(generate),
            run("rm .gitignore"),
            run("rm -r node_modules other.log"),
        ],
    );
    assert_eq!(
        scene.files_changed(),
        [".gitignore", "build/tracked", "mine.log"]
    );
    round_trip(&scene, &first, "ignored");
}

#[test]
fn what_the_user_edits_while_the_model_thinks_is_not_the_runs() {
    let scene = Scene::new().file("mine", "1\n").file("both", "1\n");
    let root = scene.path("");
    let thinking = computed(move |_| {
        for name in ["mine", "both", "added"] {
            std::fs::write(root.join(name), "2\n").unwrap();
        }
        run("echo 3 >> both")
    });
    scene.play(&[], [run("ls"), thinking]);
    assert_eq!(scene.files_changed(), ["both"]);
    scene.run(&["undo"]).exits(0);
    assert_eq!(
        ["mine", "both", "added"].map(|name| scene.text(name)),
        ["2\n"; 3]
    );
}

#[test]
fn what_a_background_job_changes_is_the_runs() {
    let scene = Scene::new();
    let (go, made) = (scene.path("../go"), scene.path("made"));
    let thinking = computed(move |_| {
        std::fs::write(&go, "").unwrap();
        until(|| made.exists());
        read("made")
    });
    scene.play(
        &[],
        [
            run("(until [ -e ../go ]; do sleep 0.01; done; touch made) &"),
            thinking,
        ],
    );
    assert_eq!(scene.files_changed(), ["made"]);
}

#[test]
fn redo_refuses_if_the_user_has_since_changed_a_file() {
    let scene = Scene::new().file("a", "one");
    scene.play(&[], [edit("a", "one", "two")]);
    scene
        .run(&["undo", "--redo"])
        .exits(0)
        .says(&["no undo to take back"]);
    scene.run(&["undo"]).exits(0);
    let scene = scene.file("a", "mine");
    scene
        .run(&["undo", "--redo"])
        .exits(1)
        .says(&["nothing was redone", "a was changed"]);
    assert_eq!(scene.text("a"), "mine");
}

#[test]
fn odd_files_do_not_stop_a_run_and_one_too_large_to_copy_is_listed_all_the_same() {
    let scene = Scene::new()
        .file("nested/a", "x")
        .file("locked/a", "x")
        .file("huge", "");
    scene
        .shell("mkfifo pipe; ln -s loop loop; ln -s . self; git -C nested init -q; chmod 0 locked");
    std::fs::File::options()
        .write(true)
        .open(scene.path("huge"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    let scene = scene.replies([run("ls"), run("echo >> huge; echo y > nested/a"), say("ok")]);
    let said = scene
        .run(&["go"])
        .exits(0)
        .says(&["files changed: huge, nested/a"])
        .stderr;
    assert!(
        said.matches("cannot be undone").count() == 1
            && said.find("cannot be undone") < said.find("[2]")
    );
    scene
        .run(&["show", "--diff"])
        .exits(0)
        .says(&["lacks huge"]);
    scene
        .run(&["undo"])
        .exits(0)
        .says(&["too large to copy or unreadable: huge"]);
    assert!(scene.text("nested/a") == "x" && scene.path("huge").exists());
    scene.shell("chmod 700 locked");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_kept_exactly() {
    let scene = Scene::new();
    scene.shell(r#"echo x > "$(printf 'caf\351')""#);
    let first = scene.tree();
    scene.play(&[], [run("rm caf*")]);
    round_trip(&scene, &first, "latin-1");
}

#[test]
fn cavemans_own_state_and_output_are_no_changes_of_the_project() {
    let scene = Scene::new().replies([run("ls"), run("touch a"), say("ok")]);
    scene.shell(&format!(
        "'{BINARY}' --state-dir state --json go > result.json 2> log"
    ));
    has(&scene.text("result.json"), &[r#""files_changed":["a"]"#]);
}

#[test]
fn source_in_a_folder_named_build_counts_unless_a_manifest_stands_beside_it() {
    let scene = Scene::new().file("web/package.json", "{}");
    let make = "for d in . src web; do mkdir -p $d/build; touch $d/build/a; done";
    scene.play(&[], [run(make)]);
    assert_eq!(scene.files_changed(), ["src/build/a"]);
}

#[test]
fn undo_does_not_delete_an_ignored_file_that_was_moved() {
    let scene = Scene::new()
        .file(".gitignore", "local.ini\ndata/\n")
        .file("conf/local.ini", "mine");
    let scene = scene
        .file("conf/shared", "x")
        .file("data/db", "rows")
        .file("data/seed", "y");
    if scene.path("data/db").metadata().unwrap().created().is_err() {
        return eprintln!("skipped: this file system keeps no birth times");
    }
    std::thread::sleep(Duration::from_millis(30));
    scene.play(
        &[],
        [run(
            "mv conf/local.ini conf/old.ini; mv conf config; mv data/db .; cp -p data/seed .",
        )],
    );
    scene
        .run(&["undo"])
        .exits(0)
        .says(&["moved from an ignored or uncopied path: config/old.ini, db\n"]);
    assert_eq!(
        ["config/old.ini", "db", "conf/shared"].map(|name| scene.text(name)),
        ["mine", "rows", "x"]
    );
    assert!(!scene.path("config/shared").exists() && !scene.path("seed").exists());
}

#[test]
fn a_killed_run_does_not_claim_a_later_runs_changes() {
    let scene = Scene::new();
    scene.kill_during("touch first", &[]);
    let killed = scene.run(&["runs", "--json"]).json()[0]["run"].take();
    scene.play(&[], [write("second", "x")]);
    let shown = scene
        .run(&["show", "--json", killed.as_str().unwrap()])
        .json();
    assert_eq!(shown["files_changed"], serde_json::json!(["first"]));
}

#[test]
fn prune_frees_old_runs_and_keeps_what_another_or_a_live_one_needs() {
    let scene = Scene::new()
        .file("shared", "in both runs")
        .file("old", "only in the old run");
    scene.play(
        &[],
        [
            edit("old", "only", "just"),
            edit("shared", "in", "of"),
            run("seq 100000"),
        ],
    );
    let handle = handles(&scene.last().prompt()).remove(0);
    scene.shell("rm old; find ../home -name '*.jsonl' | xargs touch -t 202001010000");
    scene.play(&[], [edit("shared", "of", "to")]);
    scene.run(&["prune"]).exits(2).says(&["--older-than"]);
    has(
        &scene.run(&["prune", "--older-than", "30"]).exits(0).stdout,
        &["deleted 1 run and freed 6"],
    );
    scene.run(&["retrieve", &handle]).exits(2);
    assert!(!scene.state("backups").contains("old run"));
    scene.run(&["undo"]).exits(0);
    assert_eq!(scene.text("shared"), "of both runs");

    let scene = scene.replies([edit("shared", "of", "by"), stalled()]);
    let mut live = scene.spawn(&["go"]);
    until(|| scene.mock.state().script.is_empty());
    has(
        &scene.run(&["prune", "--older-than", "0"]).stdout,
        &["deleted 1 run", "kept 1 run still going"],
    );
    live.kill().and_then(|()| live.wait()).unwrap();
    scene.run(&["undo"]).exits(0);
    assert_eq!(scene.text("shared"), "of both runs");
}

/// KILL_ROUNDS=200 makes it the long version.
#[test]
fn after_a_kill_during_a_command_or_an_undo_everything_is_accounted_for() {
    let rounds = std::env::var("KILL_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    let mut cut_short = 0;
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let body = rows(300, |n| format!("line {n}"));
        let mut scene = (0..60)
            .fold(Scene::new(), |scene, n| {
                scene.file(&format!("f{n:02}"), &body)
            })
            .edits_history();
        if rng.bool() {
            scene = scene.committed();
        }
        let first = scene.tree();
        let change_all =
            "echo $$ > ../tmp/pid; for f in f*; do echo more >> $f; sleep 0.002; done; sleep 600";
        let scene = scene.replies([run(change_all)]).forever(say("ok"));
        let kill_when = |args: &[&str], has_begun: &dyn Fn() -> bool, delay| {
            let mut child = scene.spawn(args);
            until(has_begun);
            std::thread::sleep(delay);
            child.kill().and_then(|()| child.wait()).unwrap();
        };
        let differing = || -> Vec<_> {
            let now = scene.tree();
            assert!(
                now.values()
                    .all(|(_, bytes)| bytes.starts_with(body.as_bytes())),
                "seed {seed}"
            );
            now.keys()
                .filter(|path| now.get(*path) != first.get(*path))
                .map(|path| path.display().to_string())
                .collect()
        };

        kill_when(
            &["--sandbox=off", "--allow=*", "go"],
            &|| scene.text("f00") != body,
            Duration::from_millis(rng.u64(..150)),
        );
        until(|| !crate::commands::is_alive(&scene, "../tmp/pid"));
        assert_eq!(
            scene.run(&["resume", "--json"]).exits(0).json()["files_changed"],
            serde_json::json!(differing())
        );
        let before_undo = differing().len();
        kill_when(&["undo"], &|| scene.text("f00") == body, Duration::ZERO);
        assert_eq!(
            scene.run(&["resume", "--json"]).exits(0).json()["files_changed"],
            serde_json::json!(differing())
        );
        cut_short += usize::from((1..before_undo).contains(&differing().len()));
        scene.run(&["undo"]).exits(0);
        assert_eq!(scene.tree(), first, "seed {seed}");
    }
    println!("{cut_short} of {rounds} undos were killed halfway");
}

#[test]
fn a_version_1_run_shows_resumes_undoes_and_replays() {
    use sha2::{Digest, Sha256};
    let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let state = "../home/.local/state/caveman";
    let scene = Scene::new().file("a.txt", "fire").edits_history();
    let project = digest(
        scene
            .path("")
            .canonicalize()
            .unwrap()
            .as_os_str()
            .as_encoded_bytes(),
    );
    let journal = format!("{state}/runs/{}/19b5-0001.jsonl", &project[..16]);
    let (old, new) = (digest(b"ug"), digest(b"fire"));
    let fixture = include_str!("../fixtures/journal-v1.jsonl").replace("\"undo\"\n", "");
    let fixture = fixture
        .replace("\"aa\"", &format!("\"{old}\""))
        .replace("\"bb\"", &format!("\"{new}\""));
    let scene = scene
        .file(&journal, &fixture)
        .file(&format!("{state}/originals/ccr_{}", "0".repeat(32)), "log");
    let scene = scene
        .file(&format!("{state}/backups/{old}"), "ug")
        .file(&format!("{state}/backups/{new}"), "fire");

    has(
        &scene.run(&["show"]).exits(0).stdout,
        &["fix it", "edit a.txt", "a.txt  +1 -1"],
    );
    has(
        &scene.run(&["show", "--diff"]).exits(0).stdout,
        &["-ug", "+fire"],
    );
    scene.run(&["replay"]).exits(0);
    assert_eq!(
        scene.text(&journal),
        fixture,
        "looking at a run does not change it"
    );
    let scene = scene.replies([run("echo works >> a.txt"), say("ok")]);
    scene.run(&["resume"]).exits(0);
    assert!(
        scene
            .text(&journal)
            .starts_with(&fixture.replacen(":1}", ":2}", 1))
    );
    scene.run(&["undo"]).exits(0);
    assert_eq!(scene.text("a.txt"), "ug");
}
