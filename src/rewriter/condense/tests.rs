use super::*;

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| row(n) + "\n").collect()
}

fn fold(text: &str, rules: FoldRules, held: &[&str]) -> String {
    condense(text, rules, held).map_or(text.into(), |condensed| condensed.text)
}

#[test]
fn plain_waste_is_folded() {
    type Row = fn(usize) -> String;
    let kinds: [(Row, &str); 11] = [
        (|n| format!("test cart::adds_{n} ... ok"), "passing tests"),
        (
            |n| format!("tests/test_cart.py::test_{n} PASSED    [ 12%]"),
            "passing tests",
        ),
        (
            |n| format!("    --- PASS: TestCart/{n} (0.00s)"),
            "passing tests",
        ),
        (|n| format!("ok  \tshop/pkg{n}\t0.01s"), "passing tests"),
        (|n| format!("    ✓ adds item {n} (3 ms)"), "passing tests"),
        (
            |n| format!("2026-01-02T03:04:05.678Z (pass) cart > adds {n}"),
            "passing tests",
        ),
        (|n| format!("   Compiling crate{n} v1.0.{n}"), "progress"),
        (
            |n| format!("Requirement already satisfied: pkg{n} in ./lib"),
            "progress",
        ),
        (
            |n| format!("Receiving objects:  {n}% ({n}/100)"),
            "progress",
        ),
        (|n| format!("{n}%|#####     | {n}/100"), "progress"),
        (
            |n| format!("12:00:{n:02} INFO served request {n}"),
            "progress",
        ),
    ];
    for (row, note) in kinds {
        assert_eq!(
            fold(&(rows(50, row) + "the end\n"), FoldRules::Chatter, &[]),
            format!("[50 lines: {note}]\nthe end\n"),
            "{}",
            row(0)
        );
    }
    let waiting = rows(50, |_| "waiting for the database".into()) + "up";
    assert_eq!(
        fold(&waiting, FoldRules::Results, &[]),
        "waiting for the database\n[49 lines: repeats of the line above]\nup"
    );
    let listing = rows(50, |n| format!("./app/__pycache__/m{n}.pyc")) + "./app/main.py\n";
    assert_eq!(
        fold(&listing, FoldRules::Listing, &[]),
        "[50 lines: caches and dependencies]\n./app/main.py\n"
    );
}

#[test]
fn results_and_source_are_not_waste() {
    for text in [
        rows(80, |n| format!("epoch {n}: loss 0.{n}")),
        rows(80, |n| format!("case {n}\nresult: True")),
        rows(80, |n| format!("latency of the orders endpoint: {n} ms")),
        rows(60, |n| format!("the next run is at 12:00:{n:02}")),
        rows(200, |n| (n % 3 == 0).to_string()),
        rows(60, |n| format!("eu-west-{n} 75% (150/200)")),
        rows(60, |n| format!("✓ user{n} migrated")),
        rows(60, |n| format!("12:00:{n:02} INFO revenue is {n}")),
        rows(8, |n| {
            format!(
                "{{\n  \"region\": \"the same long region\",\n  \"status\": \"{}\"\n}}",
                ["fully provisioned", "awaiting approval"][n % 3 % 2]
            )
        }),
    ] {
        assert_eq!(fold(&text, FoldRules::Results, &[]), text);
    }
    let source = rows(80, |_| "    assert_eq!(run(), \"test a ... ok\");".into());
    assert_eq!(fold(&source, FoldRules::Verbatim, &[]), source);
}

#[test]
fn of_a_failing_test_only_the_quoted_source_goes() {
    let report = "not ok 1 - equal\n".to_owned()
        + &rows(90, |n| format!("    key_number_{n}: 'some value'"))
        + "# fail 1\n";
    assert_eq!(fold(&report, FoldRules::Chatter, &[]), report);
    let body = rows(90, |n| format!("        total = step_{n}(total)"));
    let folded = fold(
        &format!("\n    def test_a():\n{body}>       assert total\nE       assert 0\n"),
        FoldRules::Chatter,
        &[],
    );
    assert!(
        folded.starts_with("\n    def test_a():\n[87 lines: source]\n        total = step_87"),
        "{folded}"
    );
}

#[test]
fn what_the_prompt_holds_is_referred_to_and_what_changed_is_shown() {
    let before = rows(60, |n| format!("let value_{n} = compute({n});"));
    let after = before.replace("compute(30)", "changed(30)");
    let condensed = condense(&after, FoldRules::Verbatim, &["something else", &before]).unwrap();
    let line = |n| format!("let value_{n} = compute({n});\n");
    let (first, second) = (
        "[28 lines: same as shown above]\n",
        "[27 lines: same as shown above]\n",
    );
    assert_eq!(
        condensed.text,
        [
            &line(0),
            first,
            &line(29),
            "let value_30 = changed(30);\n",
            &line(31),
            second,
            &line(59)
        ]
        .concat()
    );
    assert_eq!(condensed.leans_on, [1]);
}

#[test]
fn a_failure_that_stands_further_up_counts_as_kept() {
    let failures =
        rows(30, |n| format!("FAILED tests/test_a.py::test_{n} - boom")) + "30 failed in 1s\nend\n";
    assert_eq!(fold(&failures, FoldRules::Chatter, &[]), failures);
    let again = fold(&failures, FoldRules::Chatter, &[&failures]);
    assert_eq!(
        again,
        "FAILED tests/test_a.py::test_0 - boom\n[29 lines: same as shown above]\n30 failed in 1s\nend\n"
    );
}

#[test]
fn no_rule_loses_what_the_gate_protects_or_adds_anything_but_notes() {
    let vital = [
        "error: boom",
        "2 failed",
        "exit code 3",
        "  at f (a.js:1:2)",
        "   Compiling x v1 failed",
        "✓ a.spec.ts:3:4 works",
    ];
    let mut shortened = 0;
    for (seed, mut rng) in crate::seeds(300) {
        let row = |n| match rng.u8(..12) {
            0 => rng.choice(vital).unwrap().to_owned() + "\n",
            1 => format!("free text {n}\r"),
            2 => "\n".into(),
            3..8 => format!("ok {n} - 总价 is right\r\n"),
            _ => format!("   Compiling crate{n} v1.0.0\n"),
        };
        let text: String = (0..150).map(row).collect();
        let folded = fold(
            &text,
            rng.choice([FoldRules::Chatter, FoldRules::OldLog]).unwrap(),
            &[],
        );
        shortened += usize::from(folded.len() < text.len());
        assert!(
            vital
                .iter()
                .all(|line| text.contains(line) == folded.contains(line)),
            "seed {seed}"
        );
        assert!(
            facts::lines(&folded).all(|line| text.contains(line) || line.starts_with('[')),
            "seed {seed}"
        );
    }
    assert!(shortened > 290);
}

#[test]
fn a_fold_that_saves_about_what_its_footer_costs_is_not_made() {
    let log = rows(14, |n| format!("test cart::adds_{n} ... ok"))
        + &rows(40, |n| format!("result {n} of the run"));
    assert_eq!(fold(&log, FoldRules::Chatter, &[]), log);
}

#[test]
fn a_block_is_pointed_to_only_where_its_first_line_leads_to_one_text() {
    let record = |status: &str| {
        format!(
            "record:\n{}",
            rows(30, |n| format!("  field {} is {status} for now", n % 2))
        )
    };
    let (ready, failed) = (record("ready"), record("broken"));
    assert!(fold(&ready, FoldRules::Results, &[&ready]).contains("same as shown above"));
    assert_eq!(fold(&ready, FoldRules::Results, &[&ready, &failed]), ready);
}
