//! The static binary, as the first process of a container that holds nothing else.

use std::time::Duration;

use crate::mock::*;
use crate::scene::*;

#[test]
#[ignore = "needs scripts/static.sh and user namespaces; .ci/run runs this"]
fn the_static_binary_runs_alone_as_pid_1_under_any_user() {
    let binary = concat!(env!("CARGO_MANIFEST_DIR"), "/dist/caveman");
    assert!(
        std::fs::metadata(binary)
            .expect("run scripts/static.sh first")
            .len()
            <= 15_000_000
    );
    let stalled = endless(
        chunk("Hm"),
        |_| ": wait\n\n".into(),
        Duration::from_millis(50),
    );
    let scene = Scene::new()
        .env("HOME", "")
        .env("TMPDIR", "")
        .file("work/a", "ug");
    let scene = scene.replies([edit("a", "ug", "fire"), stalled, say("ok")]);
    assert!(
        scene
            .command("cp")
            .args([binary, "."])
            .status()
            .unwrap()
            .success()
    );
    let contained = |args: &[&str]| {
        let mut unshare = scene.command("unshare");
        unshare.args([
            "--pid",
            "--fork",
            "--map-user=12345",
            "--map-group=12345",
            "--root=.",
            "--wd=/work",
        ]);
        unshare
            .args(["/caveman", "--json", "--state-dir", "/state"])
            .args(args)
            .spawn()
            .unwrap()
    };

    let outer = contained(&["go"]);
    until(|| scene.seen("turn").len() == 2);
    let inner = scene
        .command("pgrep")
        .args(["-P", &outer.id().to_string()])
        .output()
        .unwrap()
        .stdout;
    let inner = String::from_utf8(inner).unwrap().trim().parse().unwrap();
    assert_eq!(unsafe { libc::kill(inner, libc::SIGTERM) }, 0);
    scene
        .wait(outer)
        .ends(143, "interrupted")
        .says(&["files changed: a"]);
    scene.wait(contained(&["resume"])).ends(0, "done");
    assert_eq!(scene.text("work/a"), "fire");
    scene.wait(contained(&["undo"])).exits(0);
    assert_eq!(scene.text("work/a"), "ug");
}
