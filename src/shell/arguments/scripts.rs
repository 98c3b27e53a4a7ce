//! The rules for sed and awk, whose scripts can write files and start programs.

use std::sync::LazyLock;

use regex::Regex;

use super::words::{Effect, Effects, find_option, known, without};
use crate::shell::lexer::{Shape, Word};

pub fn sed(args: &[Word]) -> Effects {
    known(args)?;
    let (mut scripts, mut files, mut options) = (Vec::new(), Vec::new(), Vec::new());
    let mut words = args.iter();
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "--expression" => scripts.extend(words.next().cloned()),
            text if text.starts_with("--expression=") => scripts.push(Word {
                text: text[13..].into(),
                ..*word
            }),
            text if text.starts_with('-') => {
                let cluster = text.trim_start_matches(['-', 'n', 'E', 'r', 's', 'z', 'u']);
                match cluster
                    .strip_prefix('e')
                    .filter(|_| !text.starts_with("--"))
                {
                    Some("") => scripts.extend(words.next().cloned()),
                    Some(script) => scripts.push(Word {
                        text: script.into(),
                        ..*word
                    }),
                    None => options.push(word.clone()),
                }
            }
            "" => {}
            _ => files.push(word.clone()),
        }
    }
    without(&options, "-f --file --expression -l")?;
    if scripts.is_empty() && !files.is_empty() {
        scripts.push(files.remove(0));
    }
    if let Some(script) = scripts.iter().find(|script| script.shape > Shape::Glob) {
        return Err(format!(
            "{} is not known before it runs; write the script in single quotes",
            script.text
        ));
    }
    let script = scripts
        .iter()
        .map(|script| script.text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    if !is_plain_sed(&script) {
        return Err(
            "the script could run a program (e) or write a file (w), or is not understood".into(),
        );
    }
    let in_place = find_option(&options, "-i --in-place").is_some();
    Ok(files
        .into_iter()
        .filter(|_| in_place)
        .map(Effect::Writes)
        .collect())
}

/// Walks a sed script past its patterns and texts, to see the commands between them.
fn is_plain_sed(script: &str) -> bool {
    fn skip_to(chars: &mut std::str::Chars, ends: &[char]) {
        while let Some(c) = chars.next().filter(|c| !ends.contains(c)) {
            if c == '\\' {
                chars.next();
            }
        }
    }
    /// In a pattern, a delimiter inside brackets is an ordinary character.
    fn skip_pattern(chars: &mut std::str::Chars, delimiter: char) {
        while let Some(c) = chars.next().filter(|c| *c != delimiter) {
            let rest = chars.as_str();
            let first = rest.len() - rest.strip_prefix('^').unwrap_or(rest).len() + 1;
            match c {
                '\\' => drop(chars.next()),
                '[' => {
                    *chars = rest
                        .get(first..)
                        .and_then(|set| set.split_once(']'))
                        .map_or("", |(_, after)| after)
                        .chars()
                }
                _ => {}
            }
        }
    }
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        match c {
            '/' => skip_pattern(&mut chars, '/'),
            's' | 'y' | '\\' => {
                let Some(delimiter) = chars.next() else {
                    return false;
                };
                if c == 'y' {
                    skip_to(&mut chars, &[delimiter])
                } else {
                    skip_pattern(&mut chars, delimiter)
                }
                if c != '\\' {
                    skip_to(&mut chars, &[delimiter]);
                    chars = chars
                        .as_str()
                        .trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM ".contains(c))
                        .chars();
                }
            }
            'a' | 'i' | 'c' => skip_to(&mut chars, &['\n']),
            'r' | 'R' | '#' => {
                chars = chars
                    .as_str()
                    .split_once('\n')
                    .map_or("", |(_, after)| after)
                    .chars()
            }
            ':' | 'b' | 't' | 'T' => {
                chars = chars
                    .as_str()
                    .trim_start_matches(' ')
                    .trim_start_matches(char::is_alphanumeric)
                    .chars()
            }
            _ if c.is_ascii_digit()
                || c.is_whitespace()
                || "$,;!~+{}=dDgGhHlnNpPqQxzIM".contains(c) => {}
            _ => return false,
        }
    }
    true
}

pub fn awk(args: &[Word]) -> Result<(), String> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let outward = r"\bsystem\b|@|\|\s*getline|\|&|\bprintf?\b(?:\([^()]*\)|[^;}(\n])*[>|]";
        [r#""(?:\\.|[^"\\\n])*""#, outward].map(|pattern| Regex::new(pattern).unwrap())
    });
    let is_value = |word: &&Word| !word.text.starts_with("-F") && !word.text.starts_with("-v");
    without(
        &args.iter().filter(is_value).cloned().collect::<Vec<_>>(),
        "-f -E -i -l --file --exec --include --load",
    )?;
    let reaches_out = |word: &Word| {
        let code = PATTERNS[0].replace_all(&word.text, "\"\"");
        word.text.contains("system(")
            || code.contains('{') && (PATTERNS[1].is_match(&code) || word.shape > Shape::Glob)
    };
    if args.iter().any(reaches_out) {
        Err("the program could run a command or write a file; use a pipe or > instead".into())
    } else {
        Ok(())
    }
}
