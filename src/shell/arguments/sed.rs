//! Sed changes the files that it is given with `-i`. Its script may not run a program or write a file of its own.

use std::str::Chars;

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::{Part, Word};

/// Commands that take no argument, and what addresses and blocks are made of.
const PLAIN: &str = "$,;!~+{}=dDgGhHlnNpPqQxzFIM";
const SUBSTITUTION_FLAGS: &str = "gpiImM ";

pub fn effects(args: &[Word]) -> Effects {
    let mut args: Vec<_> = args.iter().map(without_backup_suffix).collect();
    // BSD's sed takes an empty suffix as a word of its own.
    args.retain(|word| !word.text.is_empty());
    let parsed = Parsed::new(&args, "-e --expression -f --file -l");
    let mut scripts = parsed.values("-e --expression");
    let mut files = parsed.operands.clone();
    let has_script = parsed.has("-e --expression -f --file");
    if !has_script && !files.is_empty() {
        scripts.push(files.remove(0));
    }
    let lines: Vec<_> = scripts.iter().map(with_stand_ins).collect();
    if !is_plain(&lines.join("\n")) {
        return Err(
            "the script could run a program (e) or write a file (w), or is not understood".into(),
        );
    }
    if !parsed.has("-i --in-place") {
        return Ok(Vec::new());
    }
    Ok(files.into_iter().map(Effect::Writes).collect())
}

/// The letters of `-i.before` are not options.
fn without_backup_suffix(word: &Word) -> Word {
    if word.text.starts_with("-i") {
        return Word::literal("-i");
    }
    word.clone()
}

/// What a script gets from the shell is nearly always a line number or a piece of a pattern. A digit fits both.
fn with_stand_ins(script: &Word) -> String {
    let mut text = String::new();
    for part in &script.parts {
        match part {
            Part::Text(known) => text += known,
            _ => text += "1",
        }
    }
    text
}

/// Walks a script past its patterns and texts, to see the commands between them.
fn is_plain(script: &str) -> bool {
    let mut chars = script.chars();
    while let Some(c) = chars.next() {
        match c {
            '/' => skip_pattern(&mut chars, '/'),
            '\\' | 's' | 'y' => {
                let Some(delimiter) = chars.next() else {
                    return false;
                };
                skip_delimited(&mut chars, c, delimiter);
            }
            'a' | 'i' | 'c' => skip_text(&mut chars, '\n'),
            'r' | 'R' | '#' => skip_while(&mut chars, |c| c != '\n'),
            ':' | 'b' | 't' | 'T' => {
                skip_while(&mut chars, |c| c == ' ');
                skip_while(&mut chars, |c| c.is_alphanumeric() || c == '_');
            }
            _ if c.is_ascii_digit() || c.is_whitespace() || PLAIN.contains(c) => {}
            _ => return false,
        }
    }
    true
}

fn skip_delimited(chars: &mut Chars, command: char, delimiter: char) {
    match command {
        's' => {
            skip_pattern(chars, delimiter);
            skip_text(chars, delimiter);
            skip_while(chars, |c| {
                c.is_ascii_digit() || SUBSTITUTION_FLAGS.contains(c)
            });
        }
        'y' => {
            skip_text(chars, delimiter);
            skip_text(chars, delimiter);
        }
        _ => skip_pattern(chars, delimiter),
    }
}

fn skip_text(chars: &mut Chars, end: char) {
    while let Some(c) = chars.next().filter(|c| *c != end) {
        if c == '\\' {
            chars.next();
        }
    }
}

/// In a pattern, a delimiter inside brackets is an ordinary character.
fn skip_pattern(chars: &mut Chars, delimiter: char) {
    while let Some(c) = chars.next().filter(|c| *c != delimiter) {
        if c == '\\' {
            chars.next();
        } else if c == '[' {
            skip_set(chars);
        }
    }
}

/// A set's first member may be `]`.
fn skip_set(chars: &mut Chars) {
    if chars.next() == Some('^') {
        chars.next();
    }
    skip_while(chars, |c| c != ']');
    chars.next();
}

fn skip_while(chars: &mut Chars, skips: impl Fn(char) -> bool) {
    *chars = chars.as_str().trim_start_matches(skips).chars();
}
