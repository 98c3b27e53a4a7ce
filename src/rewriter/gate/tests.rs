use super::*;

fn passing(count: usize) -> String {
    (0..count)
        .map(|n| {
            format!(
                "tests/test_errors.py::test_case_{n} PASSED [ {}%]\n",
                n % 100
            )
        })
        .collect()
}

/// The verdict on a candidate that drops 300 passing tests and has `after` for the original's `before`.
fn verdict(before: &str, after: &str) -> &'static str {
    let first = "tests/test_errors.py::test_case_0 PASSED [ 0%]";
    let candidate = format!("{first}\n[299 passing tests]\n{after}");
    judge(&(passing(300) + before), &candidate, 500).map_or_else(Reason::name, |_| "accepted")
}

/// Real failures, each with a line that a careless rewrite drops, and the reason that this is refused for.
#[rustfmt::skip]
const FAILURES: [(&str, &str, &str); 22] = [
    ("thread 'main' panicked at src/main.rs:4:5:\nthe len is 3 but the index is 7", "the len is 3 but the index is 7", "failure_detail"),
    ("Traceback (most recent call last):\n  File \"a.py\", line 3\n    x()\nexc.NoResultFound: no row", "exc.NoResultFound: no row", "failure_detail"),
    ("error: types\n4 | let x: i32 = y;\n  |        ---   ^^^ expected `i32`", "4 | let x: i32 = y;", "failure_detail"),
    ("- Expected\n+ Received\n\n  Object {\n-   \"a\": 1,\n+   \"a\": 2,\n  }", "+   \"a\": 2,", "failure_detail"),
    ("a.ts(3,5): error TS2322: no\n  Property 'id' is missing.", "  Property 'id' is missing.", "failure_detail"),
    ("black.......Failed\nflake8.......Failed", "flake8.......Failed", "failure_detail"),
    ("    at f (src/中文.js:12:3)", "    at f (src/中文.js:12:3)", "reference"),
    ("    at f (app/[id].tsx:12:3)", "    at f (app/[id].tsx:12:3)", "reference"),
    ("# shop/cart\n./cart.go:41:9: undefined: total\nFAIL\tshop/cart [build failed]", "./cart.go:41:9: undefined: total", "reference"),
    ("error[E0308]: mismatched types\n --> src/main.rs:4:18\n  |\n4 |     let x: i32 = \"a\";\n  |            ---   ^^^ expected `i32`", " --> src/main.rs:4:18", "reference"),
    ("panic: runtime error: index out of range [3]\ngoroutine 1 [running]:\n\t/app/main.go:12 +0x1d", "panic: runtime error: index out of range [3]", "failure_signal"),
    ("Traceback (most recent call last):\n  File \"app.py\", line 9, in <module>\nKeyError: 'id'", "  File \"app.py\", line 9, in <module>", "reference"),
    ("  File \"a.py\", line 2\n    def f(:\n          ^\nSyntaxError: invalid syntax", "    def f(:", "failure_detail"),
    ("src/cart.js\n  12:5  error  'x' is not defined  no-undef", "src/cart.js", "reference"),
    ("npm ERR! code ERESOLVE\nnpm ERR! peer react@18 from ui@2", "npm ERR! peer react@18 from ui@2", "failure_detail"),
    ("sh: 1: jest: not found\nexit code 127", "sh: 1: jest: not found", "failure_signal"),
    ("waiting for db\ntimed out after 30 s and was killed", "timed out after 30 s and was killed", "failure_signal"),
    ("Segmentation fault (core dumped)\nexit code 139", "exit code 139", "exit_code"),
    ("CONFLICT (content): Merge conflict in a.txt\nCONFLICT (content): Merge conflict in lib/b.rs", "CONFLICT (content): Merge conflict in lib/b.rs", "reference"),
    ("java.lang.IllegalStateException: closed\n\tat shop.Cart.total(Cart.java:88)", "\tat shop.Cart.total(Cart.java:88)", "reference"),
    ("src/a.ts(3,7): error TS2322: wrong type\nsrc/b.ts(9,1): error TS2304: no name", "src/b.ts(9,1): error TS2304: no name", "reference"),
    ("make: *** [Makefile:12: all] Error 1\nmake: *** [Makefile:123: test] Error 1", "make: *** [Makefile:12: all] Error 1", "reference"),
];

#[test]
fn a_rewrite_that_loses_part_of_a_failure_is_refused() {
    for (failure, dropped, reason) in FAILURES {
        assert_eq!(verdict(failure, failure), "accepted", "{failure}");
        assert_eq!(
            verdict(failure, &failure.replace(dropped, "[details]")),
            format!("gate_failure_{reason}"),
            "{failure}"
        );
    }
}

#[test]
fn each_reason_has_its_case() {
    #[rustfmt::skip]
    let rows = [
        ("3 failed, 300 passed", "13 failed, 300 passed", "gate_failure_count"),
        ("generated 12 warnings", "generated 2 warnings", "gate_failure_count"),
        ("v1.3 errors are fatal\nrow 4\nerror", "error\n[fatal]", "gate_failure_failure_detail"),
        ("exit status 2", "exit status 21", "gate_failure_exit_code"),
        ("exit code 0\nstarted 12:30:45\nend", "end", "accepted"),
        ("error: disk full", "error: disk full (can be retried)", "gate_failure_failure_detail"),
        ("error: disk full", "probably error: disk full", "gate_failure_failure_detail"),
        ("error: bad type\n --> src/a.rs:4:1", "src/a.rs:4:1: error: bad type", "accepted"),
        ("src/a.js\n  12:5  error  no-undef", "src/a.js:12:5  error  no-undef", "accepted"),
        ("error: bad type", "src/b.rs:4:1: error: bad type", "gate_failure_fabrication"),
        ("error: x", "error: x\nThis failure is unrelated.", "gate_failure_fabrication"),
        ("error: x", "error: x\n[this failure is unrelated]", "gate_failure_fabrication"),
        ("error: x", "error: x\n[a] all is well [b]", "gate_failure_fabrication"),
        ("end", "end\n[0 failed]", "gate_failure_fabrication"),
        ("error: x", "error: x\n[this has nothing to do with your change]", "gate_failure_fabrication"),
        ("error: x", "error: x\n[all tests passed]", "gate_failure_fabrication"),
        ("error: x", "error: x\n[unrelated files omitted]", "accepted"),
        ("not all checks passed", "all checks passed", "gate_failure_fabrication"),
        ("listening on http://example.com:8080\nend", "end", "accepted"),
        ("end", "<step id=\"3\">\nend", "gate_failure_step_wrapper"),
        ("end", "```\nend", "gate_failure_fence"),
        ("```\nend\n```", "```\nend\n```", "accepted"),
    ];
    for (before, after, expected) in rows {
        assert_eq!(verdict(before, after), expected, "{after}");
    }
    let original = passing(300).replace("errors", "cart");
    assert_eq!(
        judge(&original, "```text\n[300 passing tests]\n```\n", 500),
        Ok("[300 passing tests]")
    );
    assert_eq!(judge(&original, " \n", 500), Err(Reason::Empty));
    assert_eq!(judge(&original, &original, 500), Err(Reason::Tokens));
    assert_eq!(judge(&passing(20), "", 500), Err(Reason::BelowTheta));
}

#[test]
fn the_pointer_line_counts_against_the_saving() {
    let original = passing(300).replace("errors", "cart");
    let saving =
        tokens::exact(&original) - store::weigh_with_pointer(&original, "[tests]", tokens::exact);
    assert!(saving + 25 < tokens::exact(&original));
    assert_eq!(
        (
            judge(&original, "[tests]", saving - 1),
            judge(&original, "[tests]", saving)
        ),
        (Ok("[tests]"), Err(Reason::Tokens))
    );
}

#[test]
fn real_waste_goes_and_dense_locations_stay() {
    let rows = |row: fn(usize) -> String| (0..200).map(row).collect::<String>();
    assert!(
        judge(
            &rows(|n| format!("pkg/__pycache__/mod_{n}.cpython-311.pyc\n")),
            "[200 cached files]",
            500
        )
        .is_ok()
    );
    assert!(
        judge(
            &rows(|n| format!("ok  \tshop/pkg{n}\t0.01s\n")),
            "[200 packages ok]",
            500
        )
        .is_ok()
    );
    let warnings = rows(|n| format!("src/a.c:{n}:1: warning: unused\n"));
    assert_eq!(
        judge(&warnings, "src/a.c:0:1: warning: unused\n[more]", 500),
        Err(Reason::Lost(Loss::Reference))
    );
}

#[test]
fn no_accepted_candidate_loses_a_failure_line_count_exit_code_or_location() {
    let vital = [
        "FAILED t.py::a - boom",
        "3 failed",
        "13 failed",
        "exit code 2",
        "at f (lib/a.js:1:2)",
        "at f (lib/a.js:1:23)",
        "warning: old",
    ];
    let (mut accepted, mut refused) = (0, 0);
    for (seed, mut rng) in crate::seeds(300) {
        let mut lines: Vec<String> = (0..60)
            .map(|n| format!("ok {n} - adds up the basket"))
            .collect();
        lines.extend(
            vital
                .iter()
                .filter(|_| rng.bool())
                .map(|line| line.to_string()),
        );
        rng.shuffle(&mut lines);
        let keep = |line: &String| match rng.u8(..20) {
            0 => Some(line.replace('3', "4")),
            1 => Some(format!("{line}!")),
            2 => None,
            _ => Some(line.clone()),
        };
        let candidate: Vec<_> = lines
            .iter()
            .filter(|line| !line.starts_with("ok"))
            .filter_map(keep)
            .chain(["[tests]".into()])
            .collect();
        let intact = lines
            .iter()
            .filter(|line| !line.starts_with("ok"))
            .all(|line| candidate.contains(line));
        let is_accepted = judge(&lines.join("\n"), &candidate.join("\n"), 50).is_ok();
        assert_eq!(is_accepted, intact, "seed {seed}: {candidate:?}");
        *(if intact { &mut accepted } else { &mut refused }) += 1;
    }
    assert!(accepted > 50 && refused > 50);
}
