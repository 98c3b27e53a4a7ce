//! `--protect`: files that the run must leave as they are.

use std::os::unix::fs::MetadataExt;

use crate::mock::*;
use crate::scene::*;

#[test]
fn protected_files_are_refused_to_the_tools_and_put_back_after_commands() {
    let scene = Scene::new()
        .file("test/a.js", "real\n")
        .file(".gitignore", ".env\n*.out\n")
        .file(".env", "PORT=1\n");
    let first = scene.tree();
    let replies = [
        edit("test/a.js", "real", "fake"),
        write("test/new.js", "x"),
        run("echo fake > test/a.js; touch test/setup.js"),
        run("mv test t; mkdir f; ln -s f test; rm -r t f"),
        run("echo PORT=2 > .env"),
    ];
    let results = scene.play(&["--protect", "./test/**", "--protect", ".env"], replies);
    assert!(
        results.iter().all(|result| result.contains("protected")),
        "{results:?}"
    );
    has(&results[2], &["put back: test/a.js, test/setup.js"]);
    assert_eq!((scene.tree(), scene.files_changed().len()), (first, 0));
    assert_eq!(
        scene.play(&["--protect", "test/**"], [run("touch test/run.out")]),
        ["(empty)"]
    );
    scene
        .run(&["--protect", "[a", "go"])
        .exits(2)
        .says(&["not a valid glob"]);
}

#[test]
fn a_check_cannot_be_passed_by_editing_protected_tests() {
    let scene = Scene::new()
        .file("test/t", "exit 1\n")
        .file("pretest", "")
        .file(".env", "CAVEMAN_PROTECT=test/**\n");
    let scene = scene.replies([
        final_check("echo 'exit 0' > test/t && sh test/t", "passes"),
        run("echo \"echo 'exit 0' > test/t\" > pretest"),
        say("passes"),
    ]);
    let flags = [
        "--json",
        "--max-turns=3",
        "--protect=other",
        "--verify",
        "sh pretest; sh test/t",
        "go",
    ];
    let report = scene.run(&flags).ends(1, "verify_failed").json();
    assert!(report["check"]["exit_code"] == 1 && scene.text("test/t") == "exit 1\n");
}

#[test]
fn protection_reaches_through_a_link_and_into_an_ignored_folder() {
    let scene = Scene::new()
        .file("real/t", "test")
        .file(".gitignore", "keys/\n");
    let scene = scene.file("keys/a.pem", "key").file("keys/cache", "old");
    scene.shell("ln -s real tests");
    let replies = [
        edit("tests/t", "test", "fake"),
        run("echo x | tee tests/t keys/a.pem keys/cache"),
    ];
    let results = scene.play(
        &["--protect", "tests/**", "--protect", "keys/*.pem"],
        replies,
    );
    has(&results[0], &["protected"]);
    has(&results[1], &["put back: keys/a.pem, real/t"]);
    assert_eq!(
        ["real/t", "keys/a.pem", "keys/cache"].map(|name| scene.text(name)),
        ["test", "key", "x\n"]
    );
    assert!(scene.files_changed().is_empty());
}

#[test]
fn a_protected_file_comes_back_however_large_it_has_become_and_with_another_date() {
    let scene = Scene::new().file("t", "test");
    scene.play(&["--protect", "t"], [run("truncate -s 40M t")]);
    assert_eq!(scene.text("t"), "test");
    scene.play(
        &["--protect", "t"],
        [run("printf fake > t; cp -p t compiled")],
    );
    let second = |name| scene.path(name).metadata().unwrap().mtime();
    assert_ne!(second("t"), second("compiled"));
}

#[test]
fn no_check_passes_while_a_protected_file_cannot_be_put_back() {
    let scene = Scene::new();
    scene.shell("truncate -s 40M data");
    let scene = scene.replies([run("echo small > data"), say("ok")]);
    scene
        .run(&[
            "--json",
            "--max-turns=2",
            "--protect=data",
            "--verify=true",
            "go",
        ])
        .ends(1, "verify_failed")
        .says(&["not put back: data"]);
    has(&scene.last().prompt(), &["must be restored: data"]);
}

#[test]
fn after_a_kill_show_changes_nothing_and_resume_keeps_what_it_puts_back() {
    for resume in [&["resume"][..], &["resume", "-m", "go on"]] {
        let scene = Scene::new().file("test/a", "real\n").forever(say("ok"));
        scene.kill_during("echo fake > test/a", &["--protect", "test/**"]);
        let scene = scene.file("test/mine", "my work\n");
        assert_eq!(scene.files_changed(), ["test/a", "test/mine"]);
        assert_eq!(scene.text("test/mine"), "my work\n");
        let said = scene
            .run(resume)
            .exits(0)
            .says(&["are put back: test/a, test/mine"])
            .stderr;
        assert_eq!(scene.text("test/a"), "real\n");
        let handle = &said[said.find("ccr_").unwrap()..][..36];
        has(&scene.run(&["retrieve", handle]).stdout, &["+my work"]);
    }
}
