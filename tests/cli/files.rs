//! The file tools. Byte-level cases are beside `src/tools/edit.rs`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

#[test]
fn no_path_leads_out_of_the_project() {
    let scene = Scene::new().file("../secret", "hidden");
    symlink("..", scene.path("up")).unwrap();
    symlink("../made", scene.path("dangling")).unwrap();
    let absolute = scene.path("../secret").display().to_string();
    let paths = [
        "../secret",
        &absolute,
        "up/secret",
        "new/../../secret",
        "dangling",
        "~/x",
    ];
    let results = scene.play(
        &[],
        paths.map(|path| {
            read(path)
                .and(overwrite(path, "x"))
                .and(edit(path, "hidden", "x"))
        }),
    );
    assert!(
        results.len() == 18
            && results
                .iter()
                .all(|result| result.contains("outside the project")),
        "{results:?}"
    );
    assert!(scene.text("../secret") == "hidden" && !scene.path("../made").exists());
    has(
        &scene.play(&[], [write(".git/hooks/pre-commit", "x")])[0],
        &["git's own"],
    );
}

#[test]
fn an_edit_goes_through_a_link_and_keeps_it() {
    let scene = Scene::new()
        .file("AGENTS.md", "a")
        .file("real/x", "a")
        .file("real/dir/keep", "");
    for (target, link) in [
        ("AGENTS.md", "CLAUDE.md"),
        ("real/dir", "linked"),
        ("../x", "real/dir/y"),
    ] {
        symlink(target, scene.path(link)).unwrap();
    }
    scene.play(
        &[],
        [
            edit("CLAUDE.md", "a", "b"),
            edit("linked/y", "a", "b"),
            edit(scene.path("AGENTS.md").to_str().unwrap(), "b", "c"),
        ],
    );
    assert_eq!([scene.text("AGENTS.md"), scene.text("real/x")], ["c", "b"]);
    assert!(scene.path("CLAUDE.md").is_symlink() && scene.path("real/dir/y").is_symlink());
}

#[test]
fn mode_owner_and_hard_links_survive() {
    let scene = Scene::new()
        .file("plain.sh", "a long line")
        .file("linked.sh", "a long line");
    fs::hard_link(scene.path("linked.sh"), scene.path("twin")).unwrap();
    for name in ["plain.sh", "linked.sh"] {
        // Only root can give a file away; for anyone else the owner is simply the same.
        let _ = std::os::unix::fs::chown(scene.path(name), Some(12345), Some(12345));
        fs::set_permissions(scene.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        let identity = || {
            fs::metadata(scene.path(name))
                .map(|found| (found.mode(), found.uid(), found.gid(), found.nlink()))
                .unwrap()
        };
        let before = identity();
        scene.play(&[], [edit(name, "a long", "b")]);
        assert_eq!((identity(), scene.text(name)), (before, "b line".into()));
    }
    assert_eq!(scene.text("twin"), "b line");
}

#[test]
fn files_as_people_save_them_are_edited_in_place() {
    let scene = Scene::new().file("我的 文件.txt", "\u{feff}甲\r\n乙\r\nend");
    let results = scene.play(
        &[],
        [
            read("我的 文件.txt"),
            edit("我的 文件.txt", "甲\n乙", "甲\n丙\n乙"),
        ],
    );
    assert_eq!(results, ["甲\r\n乙\r\nend", "ok"]);
    assert_eq!(scene.text("我的 文件.txt"), "\u{feff}甲\r\n丙\r\n乙\r\nend");
}

#[test]
fn what_cannot_be_handled_is_refused_in_one_line_and_left_alone() {
    let files: [(&str, &[u8], &str); 3] = [
        ("wide", b"\xFF\xFEa\0", "UTF-16"),
        ("blob", b"a\0\x01", "binary"),
        ("gbk", b"a \xD6\xD0", "not UTF-8"),
    ];
    for (name, bytes, cause) in files {
        let scene = Scene::new().file(name, bytes);
        let results = scene.play(&[], [edit(name, "a", "é"), overwrite(name, "x")]);
        assert!(
            results
                .iter()
                .all(|result| result.contains(cause) && !result.contains('\n')),
            "{results:?}"
        );
        assert_eq!(fs::read(scene.path(name)).unwrap(), bytes);
    }
}

#[test]
fn a_blind_or_stale_overwrite_is_refused_once() {
    let long = rows(300, |n| format!("line {n}"));
    let scene = Scene::new()
        .file("blind", &long)
        .file("part", &long)
        .file("stale", &long)
        .file("known", &long)
        .file("tiny", "a\n");
    let partly = call("read_file", json!({"path": "part", "limit": 5}));
    let reads = partly
        .and(read("stale"))
        .and(read("known"))
        .and(run("echo more >> stale"));
    let writes =
        ["blind", "part", "stale", "known", "tiny", "blind"].map(|name| overwrite(name, "new\n"));
    let results = scene.play(&[], [reads, write("tiny", "x")].into_iter().chain(writes));
    let expected = [
        "set force",
        "not been read",
        "not been read",
        "changed since",
        "ok",
        "ok",
        "ok",
    ];
    results[4..]
        .iter()
        .zip(expected)
        .for_each(|(result, part)| has(result, &[part]));
    assert_eq!(
        [scene.text("blind"), scene.text("part")],
        ["new\n".into(), long]
    );
}

#[test]
fn pages_add_up_to_having_read_a_file() {
    let from = |offset| call("read_file", json!({"path": "a", "offset": offset}));
    for (offset, verdict) in [(2001, "ok"), (2002, "not been read")] {
        let scene = Scene::new()
            .file("a", rows(3000, |n| format!("line {n}")))
            .edits_history();
        has(
            &scene.play(&[], [read("a"), from(offset), overwrite("a", "new")])[2],
            &[verdict],
        );
    }
}

#[test]
fn a_long_file_comes_verbatim_in_pages_with_an_outline() {
    let source = rows(3000, |n| {
        if n % 100 == 0 {
            format!("def part_{n}():")
        } else {
            format!("    total += {n}")
        }
    });
    let scene = Scene::new()
        .file("big.py", &source)
        .file("dir/b", "")
        .file("dir/a/x", "");
    let results = scene.play(
        &[],
        [
            read("big.py"),
            call(
                "read_file",
                json!({"path": "big.py", "offset": "2001", "limit": 1000}),
            ),
            read("dir"),
        ],
    );
    let (first, rest) = results[0].split_once("[further on, by line]\n").unwrap();
    has(
        rest,
        &[
            "2101 part_2100\n",
            "[lines 1-2000 of 3000; go on with offset=2001]",
        ],
    );
    assert_eq!(
        (first.to_owned() + &results[1], results[2].as_str()),
        (source, "a/\nb")
    );
}
