//! No turn is lost to the tools: what was asked for comes whole, and a call is taken as it was meant.

use serde_json::json;

use crate::mock::*;
use crate::scene::*;

#[test]
fn source_that_was_asked_for_comes_whole() {
    let source = rows(900, |n| format!("    total += compute_the_value({n})"));
    for reply in [
        run("sed -n 1,900p tests/test_big.py"),
        read("tests/test_big.py"),
    ] {
        assert_eq!(
            Scene::new()
                .file("tests/test_big.py", &source)
                .play(&[], [reply]),
            [&*source]
        );
    }
}

#[test]
fn a_scripts_results_are_not_taken_for_chatter() {
    let report = rows(90, |n| {
        format!("12:00:00 INFO region {n} 75% (150/200)\n✓ user{n} migrated")
    });
    let scene = Scene::new().printing("npm", &report, 0);
    assert_eq!(scene.play(&[], [run("npm run report")]), [report]);
}

#[test]
fn a_runners_log_is_folded_however_it_is_fetched_but_a_range_of_it_is_not() {
    let log = rows(90, |n| format!("test cart::case_{n} ... ok")) + "test cart::total ... FAILED\n";
    let range = call("read_file", json!({"path": "ci.log", "limit": 500}));
    for (reply, is_folded) in [
        (read("ci.log"), true),
        (run("python3 fetch_log.py"), true),
        (range, false),
        (read("expected.snap"), false),
    ] {
        let scene = Scene::new()
            .file("ci.log", &log)
            .file("expected.snap", &log)
            .printing("python3", &log, 0);
        let result = scene.play(&[], [reply]).remove(0);
        assert_eq!(
            result.contains("[90 lines: passing tests]"),
            is_folded,
            "{result}"
        );
        assert_eq!(result == log, !is_folded);
        has(&result, &["total ... FAILED"]);
    }
}

#[test]
fn a_runners_totals_survive_any_cut() {
    let failures = rows(600, |n| {
        format!(
            "FAILED tests/test_{n:x}.py::test_it - {}",
            "wrong ".repeat(20)
        )
    });
    let log = failures
        + "=== 600 failed, 3 passed in 2s ===\n"
        + &rows(900, |n| format!("coverage of module {n}"));
    for line in ["pytest", "pytest; cat /dev/null"] {
        has(
            &Scene::new()
                .printing("pytest", &log, 1)
                .play(&[], [run(line)])[0],
            &["[cut ", "600 failed, 3 passed"],
        );
    }
}

#[test]
fn the_results_of_one_reply_share_a_budget() {
    let page = |n| rows(1400, |k| format!("file {n} has a line {k} of text"));
    for (files, flags, most_bytes) in [
        (50, &[][..], 190_000),
        (15, &["--context-window", "4096"], 6000),
    ] {
        let scene = (0..files).fold(Scene::new(), |scene, n| {
            scene.file(&format!("f{n}"), page(n))
        });
        let results = scene.play(
            flags,
            [(1..files).fold(read("f0"), |reply, n| reply.and(read(&format!("f{n}"))))],
        );
        assert!(
            results.len() == files
                && results.concat().len() < most_bytes
                && results[0].starts_with("file 0")
        );
        has(&results[files - 1], &["ask again"]);
    }
}

#[test]
fn the_file_tools_reach_the_scratch_folder_by_either_name() {
    let scene = Scene::new();
    let by_real_path = computed(|seen| {
        read(&format!(
            "{}/repro.sh",
            seen.texts("result")[2].lines().last().unwrap()
        ))
    });
    let replies = [
        write("$TMPDIR/repro.sh", "echo one").and(edit("${TMPDIR}/repro.sh", "one", "two")),
        run("sh $TMPDIR/repro.sh; echo $TMPDIR"),
        by_real_path,
    ];
    let results = scene.play(&["--read-only"], replies);
    assert!(
        results[2].starts_with("two\n") && results[3] == "echo two",
        "{results:?}"
    );
    assert!(scene.tree().is_empty() && scene.files_changed().is_empty());
}

#[test]
fn a_folder_an_append_and_a_timeout_are_honoured() {
    let scene = Scene::new().file("api/a", "one\r\n");
    let replies = [
        call(
            "write_file",
            json!({"file_path": "api/a", "content": "two\n", "append": true}),
        ),
        call("run_command", json!({"cmd": "cat a", "workdir": "api"})),
        call("run_command", json!({"command": "ls", "cwd": ".."})),
        call("run_command", json!({"command": "sleep 600", "timeout": 1})),
    ];
    let results = scene.play(&[], replies);
    assert_eq!(scene.text("api/a"), "one\r\ntwo\r\n");
    has(&results[1], &["one", "two"]);
    has(&results[2], &["outside the project"]);
    has(&results[3], &["timed out after 1 s", "timeout"]);
}

#[test]
fn of_several_edits_those_that_match_are_made_and_the_others_named() {
    let scene = Scene::new().file("a", "one two three\n");
    let edits = json!([{"old": "one", "new": "1"}, {"old": "four", "new": "4"}, {"old": "three", "new": "3"}]);
    has(
        &scene.play(
            &[],
            [call("edit_file", json!({"path": "a", "edits": edits}))],
        )[0],
        &["2 of 3", "edit 2: old was not"],
    );
    assert_eq!(
        (scene.text("a"), scene.files_changed()),
        ("1 two 3\n".into(), vec!["a".into()])
    );
}

#[test]
fn definitions_are_read_by_name_from_a_file_or_a_folder() {
    let source = "class Cart:\n    @cached\n    def total(self):\n        return 1\n\n    def other(self):\n        pass\n";
    let scene = Scene::new()
        .file("shop/cart.py", source)
        .file(".gitignore", "old/\n")
        .file("old/cart.py", source);
    for path in ["shop/cart.py", "."] {
        let results = scene.play(
            &[],
            [call(
                "read_file",
                json!({"path": path, "names": "Cart.total, tax"}),
            )],
        );
        let shown =
            "[shop/cart.py 2-4 Cart.total]\n    @cached\n    def total(self):\n        return 1\n";
        assert_eq!(results, [format!("{shown}[no definition of tax]\n")]);
    }
}

#[test]
fn a_method_that_stands_outside_its_type_is_read_unless_the_full_name_fits_another() {
    let scene = Scene::new()
        .file("cart.go", "func (c *Cart) Total() {\n}\n")
        .file("order.py", "class Order:\n    def Total(self): pass\n");
    let by_name = |path, names| call("read_file", json!({"path": path, "names": names}));
    let results = scene.play(
        &[],
        [
            by_name("cart.go", "Cart.Total"),
            by_name(".", "Order.Total"),
        ],
    );
    assert_eq!(
        results,
        [
            "[cart.go 1-2 Total]\nfunc (c *Cart) Total() {\n}\n",
            "[order.py 2-2 Order.Total]\n    def Total(self): pass\n"
        ]
    );
}

#[test]
fn a_poll_whose_output_changes_and_many_misses_in_one_reply_are_no_loop() {
    let scene = Scene::new().file("a", "real\n");
    let misses = (0..7).fold(read("a"), |reply, n| {
        reply.and(edit("a", &format!("wrong {n}"), "x"))
    });
    let polls = (0..4).map(|_| run("echo x >> log; wc -l log"));
    assert_eq!(
        scene
            .play(&[], polls.chain([misses, edit("a", "real", "right")]))
            .last()
            .unwrap(),
        "ok"
    );
}

#[test]
fn a_file_of_many_short_lines_is_attached_whole() {
    let scene = Scene::new().file("a", rows(3000, |n| n.to_string()));
    scene.play(&["-f", "a"], []);
    has(&scene.last().prompt(), &["\n2999\n</file>"]);
}

#[test]
fn the_task_gets_an_outline_of_what_matches_it_and_the_test_command() {
    let source = "function applyDiscount(cart) {\n  return cart;\n}\n\nfunction shipOrder() {\n}\n";
    let scene = Scene::new()
        .file("lib/cart.js", source)
        .file(".gitignore", "old/\n")
        .forever(say("ok"));
    let scene = [
        "old/a.js",
        "node_modules/a.js",
        "lib/secrets.js",
        ".hidden.js",
    ]
    .iter()
    .fold(scene, |scene, path| scene.file(path, source));
    let scene = scene.file(
        "test/cart.test.js",
        "test('a discount is applied once', () => {\n});\n",
    );
    let scene = scene.file(
        "package.json",
        "\u{feff}{\"scripts\": {\"test\": \"node --test\"}}",
    );
    let task_for = |request| {
        scene.run(&[request]).exits(0);
        scene.last().texts("user").concat()
    };
    let outline = "\nTests: npm test (node --test)\n\nLikely places (name, lines):\nlib/cart.js: applyDiscount 1-3\n\
        test/cart.test.js: \"a discount is applied once\" 1-2";
    assert!(
        task_for("discounts get applied twice").ends_with(outline),
        "{}",
        task_for("discounts get applied twice")
    );
    assert!(task_for("add a licence").ends_with("(node --test)"));
}

#[test]
fn the_outline_names_a_large_classes_method_and_not_all_of_the_class() {
    let methods = rows(200, |n| format!("    def other_{n}(self):\n        pass"));
    let source =
        format!("class Discounts:\n    def apply_discount(self):\n        pass\n{methods}");
    let scene = Scene::new().file("shop.py", source).replies([say("ok")]);
    scene.run(&["discounts get applied twice"]).exits(0);
    let task = scene.last().texts("user").concat();
    assert!(
        task.ends_with("\nshop.py: Discounts.apply_discount 2-3"),
        "{task}"
    );
}

#[test]
fn the_fixed_prompt_is_at_most_450_tokens() {
    let scene = Scene::new().replies([say("ok").billed([0; 4])]);
    let counted = scene.run(&["--json", "go"]).exits(0).json()["usage"]["fresh"]
        .as_u64()
        .unwrap();
    assert!((300..=450).contains(&counted), "{counted}");
}
