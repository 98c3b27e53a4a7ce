//! The lines in which a test runner sums up. It knows the common runners by the look of those lines. Pure.

use super::facts::pattern;
use crate::base::text::one_line;

const SUMMARY_LINES: usize = 4;
const SUMMARY_BYTES: usize = 200;

pattern!(pub TOTALS =
    // pytest, cargo, mocha, and the many that write "3 passed".
    r"^[= \t]*(?:test result: \w+\. )?\d+ (?:passed|failed|passing|failing|pass|fail|skipped|deselected|errors?|examples?,|tests?,|runs,)(?:$|[ ,;].*)|",
    // Jest and Vitest, unittest, TAP and Node, Maven, PHPUnit, CTest, .NET.
    r"^[ \t]*(?:Tests:? +(?:\d+|no tests)|Ran \d+ tests?|(?:#|ℹ) (?:tests|pass|fail) \d+|(?:\[\w+\] )?Tests run: \d+|OK \(\d+ tests?|",
    r"\d+% tests passed|(?:Passed|Failed)! +- Failed:|FAILED \((?:failures|errors)=).*|",
    r"^[= ]*no tests ran.*",
);

// Some test ran. A workspace or a Go module often has a few packages with none.
pattern!(
    SOME_RAN = r"\b[1-9]\d* (?:passed|passing|pass|examples?,|tests?,|runs,)|Ran [1-9]\d* test|(?:#|ℹ) pass [1-9]|Tests run: [1-9]|",
    r"OK \([1-9]|^ok[ \t]+\S+[ \t]+(?:\(cached\)|[\d.]+s)(?:$|[ \t]+coverage)",
);
pattern!(
    NONE_RAN = r"(?i)\bno tests? (?:ran|found|to run|were found|executed|files)|^[= \t]*(?:test result: ok\. )?0 (?:passed|passing|examples,|runs,)|",
    r"^Ran 0 tests|^(?:#|ℹ) (?:tests|pass) 0$|Tests run: 0\b|^[= ]*\d+ (?:skipped|deselected)(?:, \d+ \w+)* in |^Tests: +\d+ skipped, \d+ total",
);

// Passing tests in the words of Bun, Go, pytest, cargo and GoogleTest. Any script may print a tick or "ok".
pattern!(
    RUNNERS_PASS = r"\(pass\) \S|--- PASS: |::\S+ PASSED|\btest \S+ \.\.\. ok$|\[ +OK \] \w+\."
);

/// So many of them are no coincidence.
const PASSES_OF_A_LOG: usize = 20;

pub fn is_runners_log(output: &str) -> bool {
    RUNNERS_PASS
        .find_iter(output.as_bytes())
        .take(PASSES_OF_A_LOG)
        .count()
        == PASSES_OF_A_LOG
}

/// Whether a runner says that it ran nothing, and none says otherwise.
pub fn ran_no_test(output: &str) -> bool {
    NONE_RAN.is_match(output.as_bytes()) && !SOME_RAN.is_match(output.as_bytes())
}

/// The runner's own totals on one line, or else the output's last line.
pub fn summary(output: &str) -> String {
    let mut totals = Vec::new();
    for found in TOTALS.find_iter(output.as_bytes()) {
        let line = output
            .get(found.range())
            .unwrap_or_default()
            .trim_matches(['=', ' ', '\t', '#', 'ℹ']);
        // Cargo sums up each target, and most have no test.
        if !line.contains(" 0 passed; 0 failed") {
            totals.push(line);
        }
    }
    if totals.is_empty() {
        totals.extend(output.lines().rfind(|line| !line.trim().is_empty()));
    }
    one_line(
        &totals[totals.len().saturating_sub(SUMMARY_LINES)..].join(", "),
        SUMMARY_BYTES,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_that_ran_nothing_is_told_from_one_with_an_empty_package() {
        for (output, ran_nothing) in [
            ("===== no tests ran in 0.01s =====\n", true),
            ("3 skipped in 0.01s\n", true),
            ("Ran 0 tests in 0.000s\n\nOK\n", true),
            ("No tests found, exiting with code 0\n", true),
            ("# tests 0\n# pass 0\n# fail 0\n", true),
            ("  0 passing (1ms)\n", true),
            (
                "test result: ok. 0 passed; 0 failed; 9 filtered out\n",
                true,
            ),
            ("ok  \tshop/cart\t0.01s [no tests to run]\n", true),
            (
                "test result: ok. 10 passed; 0 failed\ntest result: ok. 0 passed; 0 failed\n",
                false,
            ),
            (
                "?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t0.01s\n",
                false,
            ),
            ("2 passed, 3 skipped in 0.01s\n", false),
            ("All checks passed!\n", false),
        ] {
            assert_eq!(ran_no_test(output), ran_nothing, "{output}");
        }
    }

    #[test]
    fn the_summary_is_the_totals_or_the_last_line() {
        for (output, expected) in [
            (
                "..F\n=== 1 failed, 2 passed in 0.1s ===\n M a.py\n",
                "1 failed, 2 passed in 0.1s",
            ),
            (
                "ok 1\n# tests 8\n# suites 0\n# pass 8\n# fail 0\n# duration_ms 3\n",
                "tests 8, pass 8, fail 0",
            ),
            (
                "test result: ok. 10 passed; 0 failed\ntest result: ok. 0 passed; 0 failed\n",
                "test result: ok. 10 passed; 0 failed",
            ),
            ("checking\nAll good\n\n", "All good"),
        ] {
            assert_eq!(summary(output), expected);
        }
    }
}
