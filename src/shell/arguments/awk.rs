//! An awk program may not start commands, and the files that it prints to are judged like any other.

use std::sync::LazyLock;

use regex::Regex;

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::Word;

/// A `print` with its arguments: strings, whole brackets, and anything else that does not end it or redirect it.
const PRINT: &str = r#"\bprintf?\b(?:"(?:\\.|[^"\\])*"|\([^()]*\)|[^;}("\n>|])*"#;

static STARTS_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"\bsystem\s*\(|\|&?\s*getline|{PRINT}\|[^|]")).unwrap());

/// Captures the file's name, if it is one plain string.
static PRINTS_TO_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r#"{PRINT}>>?\s*(?:"([^"]*)")?"#)).unwrap());

pub fn effects(args: &[Word]) -> Effects {
    let parsed = Parsed::leading(args, "-F -v -f -i -e");
    let mut files = parsed.operands.clone();
    let mut programs = parsed.values("-e");
    if !parsed.has("-e -f") && !files.is_empty() {
        programs.push(files.remove(0));
    }
    let mut written = Vec::new();
    for program in &programs {
        if STARTS_COMMAND.is_match(&program.text) {
            return Err("the program could run a command; use the shell's own pipe".into());
        }
        written.extend(printed_files(&program.text));
    }
    // gawk's `-i inplace`.
    if parsed.has("-i") {
        written.extend(files);
    }
    Ok(written.into_iter().map(Effect::Writes).collect())
}

fn printed_files(program: &str) -> impl Iterator<Item = Word> {
    PRINTS_TO_FILE
        .captures_iter(program)
        .map(|found| match found.get(1) {
            Some(name) => Word::literal(name.as_str()),
            None => Word::unknown("its output"),
        })
}
