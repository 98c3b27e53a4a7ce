//! One word: its quotes, and the expansions in it. The commands of a substitution go to the lexer's items.

use super::{Lexed, Lexer, ListEnd};
use crate::shell::syntax::{Part, Word, is_name, is_name_char};

const SPECIAL_VARIABLES: [&str; 7] = ["?", "$", "!", "#", "@", "*", "-"];

pub fn word(lexer: &mut Lexer) -> Lexed<Word> {
    let mut word = word_start(lexer)?;
    let mut in_braces = false;
    while !lexer.cursor.is_at_word_end() {
        let Some(c) = lexer.cursor.take_char() else {
            break;
        };
        match c {
            '\\' => escaped(lexer, &mut word),
            '\'' => word.push_text(lexer.cursor.take_until('\'')?),
            '"' => quoted(lexer, &mut word, Some('"'))?,
            '$' if lexer.cursor.eat("'") => word.push(with_escapes(lexer)?),
            '$' => word.push(expansion(lexer, false)?),
            '`' => word.push(backquotes(lexer)?),
            _ => {
                let closes_set = c == ']' && word.text.contains('[');
                let parts_list = c == ',' && in_braces;
                word.is_pattern |= c == '*' || c == '?' || closes_set || parts_list;
                in_braces |= c == '{';
                word.push_char(c);
            }
        }
    }
    Ok(word)
}

/// `~` and `<(...)` are special only here.
fn word_start(lexer: &mut Lexer) -> Lexed<Word> {
    let mut word = Word::default();
    if lexer.cursor.eat("~") {
        word.push(Part::Variable {
            name: "HOME".into(),
            is_quoted: true,
        });
    } else if lexer.cursor.eat_any(&["<(", ">("]).is_some() {
        lexer.subshell(ListEnd::Parenthesis)?;
        word.push_text("/dev/fd/63");
    }
    Ok(word)
}

/// The inside of double quotes or, with no `end`, of a here-document.
pub fn quoted(lexer: &mut Lexer, word: &mut Word, end: Option<char>) -> Lexed<()> {
    loop {
        match lexer.cursor.take_char() {
            c if c == end => return Ok(()),
            None => return Err("a closing \" is missing".into()),
            Some('\\') if lexer.cursor.rest.starts_with(['$', '`', '"', '\\', '\n']) => {
                escaped(lexer, word);
            }
            Some('$') => word.push(expansion(lexer, true)?),
            Some('`') => word.push(backquotes(lexer)?),
            Some(c) => word.push_char(c),
        }
    }
}

/// What follows a backslash.
fn escaped(lexer: &mut Lexer, word: &mut Word) {
    match lexer.cursor.take_char() {
        None | Some('\n') => {}
        Some(c) => word.push_char(c),
    }
}

/// What follows `$'`.
fn with_escapes(lexer: &mut Lexer) -> Lexed<Part> {
    let text = lexer.cursor.take_until('\'')?;
    if text.ends_with('\\') {
        return Err(r"shells disagree on \' inside $'...'".into());
    }
    Ok(Part::Unknown(format!("$'{text}'")))
}

fn backquotes(lexer: &mut Lexer) -> Lexed<Part> {
    let line = lexer.cursor.take_until('`')?;
    if line.contains('\\') {
        return Err("write $(...) in place of backquotes that hold a backslash".into());
    }
    lexer.within(line, |lexer| lexer.subshell(ListEnd::Input))?;
    Ok(Part::Output(line.into()))
}

/// What follows a `$`.
fn expansion(lexer: &mut Lexer, is_quoted: bool) -> Lexed<Part> {
    let start = lexer.cursor;
    if lexer.cursor.eat_any(&["\\\n", "(\\\n", "["]).is_some() {
        return Err("this use of $ is not supported; put it in single quotes".into());
    }
    if lexer.cursor.eat("((") {
        arithmetic(lexer)?;
        return Ok(Part::Unknown(format!("${}", lexer.cursor.since(start))));
    }
    if lexer.cursor.eat("(") {
        lexer.subshell(ListEnd::Parenthesis)?;
        let written = lexer.cursor.since(start);
        return Ok(Part::Output(written[1..written.len() - 1].into()));
    }
    if lexer.cursor.eat("{") {
        return lexer.nested(|lexer| braces(lexer, is_quoted));
    }
    let name = match lexer.cursor.eat_any(&SPECIAL_VARIABLES) {
        Some(special) => special,
        None => lexer.cursor.take_while(is_name_char),
    };
    if !name.is_empty() {
        let name = name.into();
        return Ok(Part::Variable { name, is_quoted });
    }
    // Bash drops the `$` of `$"text"`, and other shells keep it.
    if !is_quoted && lexer.cursor.rest.starts_with('"') {
        return Ok(Part::Unknown("$".into()));
    }
    Ok(Part::Text("$".into()))
}

/// What follows `${`.
fn braces(lexer: &mut Lexer, is_quoted: bool) -> Lexed<Part> {
    let start = lexer.cursor;
    // In `${ ...; }`, recent bash runs commands.
    if start.rest.starts_with([' ', '\t', '\n', '|']) {
        return Err("${ must be followed by a name".into());
    }
    loop {
        match lexer.cursor.take_char() {
            Some('}') => break,
            None => return Err("a closing } is missing".into()),
            Some('\'') => return Err("shells disagree on ' inside ${...}".into()),
            Some('<' | '>') if lexer.cursor.rest.starts_with('(') => {
                return Err("shells disagree on <( inside ${...}".into());
            }
            Some(c) => scan_for_commands(lexer, c)?,
        }
    }
    let written = lexer.cursor.since(start);
    let inside = &written[..written.len() - 1];
    // A variable whose value is known is set, so its default does not matter.
    let name = inside.split_once(":-").map_or(inside, |(name, _)| name);
    if is_name(name) || name == "!" {
        let name = name.into();
        return Ok(Part::Variable { name, is_quoted });
    }
    Ok(Part::Unknown(format!("${{{inside}}}")))
}

/// What follows `((`.
pub fn arithmetic(lexer: &mut Lexer) -> Lexed<()> {
    let mut open = 0;
    loop {
        match lexer.cursor.take_char() {
            Some('(') => open += 1,
            Some(')') if open > 0 => open -= 1,
            Some(')') if lexer.cursor.eat(")") => return Ok(()),
            None | Some(')' | '\'' | '\\') => {
                return Err("(( starts a sum; for two subshells, write ( (".into());
            }
            Some(c) => lexer.nested(|lexer| scan_for_commands(lexer, c))?,
        }
    }
}

/// Reads what `c` opens, in text whose value does not matter.
fn scan_for_commands(lexer: &mut Lexer, c: char) -> Lexed<()> {
    let mut unused = Word::default();
    match c {
        '\\' => escaped(lexer, &mut unused),
        '"' => quoted(lexer, &mut unused, Some('"'))?,
        '$' => unused.push(expansion(lexer, true)?),
        '`' => unused.push(backquotes(lexer)?),
        _ => {}
    }
    Ok(())
}
