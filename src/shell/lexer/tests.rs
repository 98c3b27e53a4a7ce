//! Compares the lexer with real shells, on random lines of harmless stand-in programs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;

const PIECES: &[&str] = &[
    "p1",
    "p2",
    "p3",
    " p1 ",
    " p2 ",
    " p3 ",
    " p4 ",
    " ",
    " ",
    "\n",
    "\n",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "(",
    ")",
    "{ ",
    " }",
    "'",
    "\"",
    "\\",
    "\\\n",
    "`",
    "$(",
    "$",
    "${",
    "}",
    "$'",
    "$((",
    "))",
    "1",
    "#",
    "<<E",
    "<<'E'",
    "<<-E",
    "\nE\n",
    "E",
    "\t",
    ">",
    "<",
    "2>&1",
    "&>",
    "<(",
    "a=",
    "a",
    ":-",
    "if ",
    ";then ",
    ";fi",
    "for a in ",
    ";do ",
    ";done",
    "! ",
    "长",
    "f() ",
    "a=(",
    "case a in ",
    ";;",
    " esac",
    "|&",
    "time ",
];

/// A line of random pieces, or a well-formed one with a few pieces thrown in.
pub fn random_line(rng: &mut fastrand::Rng) -> String {
    let shapes = [
        "p1 \"$(p2 'p3')\" p4",
        "p1 <<E\np2 `p3`\nE\np4",
        "p1 $(p2 <<'E'\n$(p3)\nE\n) # p4",
        "p1 'p2 ; p3' \"${a:-p4}\"",
        "for a in p1; do p2 p3; done",
        "case p1 in p2) p3;; p1|p4) p2;; esac",
        "f() { p1 $((1 + $(p2))); }; f p3",
        "p1 ${a:-\"$(p2)\"} p3",
    ];
    let (mut line, count) = if rng.bool() {
        (rng.choice(shapes).unwrap().to_owned(), 1..4)
    } else {
        (String::new(), 1..12)
    };
    for _ in 0..rng.usize(count) {
        line.insert_str(
            line.floor_char_boundary(rng.usize(..=line.len())),
            rng.choice(PIECES.iter()).unwrap(),
        );
    }
    line
}

const STAND_INS: [&str; 4] = ["p1", "p2", "p3", "p4"];

/// None for a line that the policy would refuse, as it cannot be read or a program in it is not known beforehand.
fn programs_seen(line: &str) -> Option<Vec<String>> {
    let mut programs = Vec::new();
    for item in lex(line).ok()? {
        if let Some(program) = item.command().and_then(|command| command.words.first()) {
            if !program.is_known() || program.is_pattern {
                return None;
            }
            programs.push(program.text.clone());
        }
    }
    Some(programs)
}

fn programs_started(shell: &str, line: &str, bin: &Path) -> Vec<String> {
    let scratch = tempfile::tempdir().unwrap();
    let log = scratch.path().join("started.log");
    std::process::Command::new(shell)
        .args(["-c", "--", line])
        .env_clear()
        .env("PATH", bin)
        .env("LOG", &log)
        .current_dir(&scratch)
        .output()
        .unwrap();
    let started = std::fs::read_to_string(&log).unwrap_or_default();
    started.lines().map(String::from).collect()
}

#[test]
fn the_shell_starts_no_program_that_the_lexer_did_not_see() {
    let bin = tempfile::tempdir().unwrap();
    for name in STAND_INS {
        let path = bin.path().join(name);
        std::fs::write(&path, format!("#!/bin/sh\necho {name} >> \"$LOG\"\n")).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut started_any = 0;
    for (seed, mut rng) in crate::seeds(1500) {
        let line = random_line(&mut rng);
        let Some(seen) = programs_seen(&line) else {
            continue;
        };
        for shell in ["/bin/bash", "/bin/sh"] {
            // Only bash reads `((` as a sum.
            let reads_otherwise = shell == "/bin/sh" && line.replace("$((", "").contains("((");
            if reads_otherwise || !Path::new(shell).exists() {
                continue;
            }
            for started in programs_started(shell, &line, bin.path()) {
                assert!(
                    seen.contains(&started),
                    "seed {seed}: {shell} started {started} in {line:?}"
                );
                started_any += 1;
            }
        }
    }
    assert!(started_any > 300);
}
