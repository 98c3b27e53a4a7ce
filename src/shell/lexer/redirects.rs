//! Redirects and here-documents.

use super::{Lexed, Lexer, Pending, words};
use crate::shell::syntax::{Item, Word};

/// Each comes before those that it starts with.
const OPERATORS: [&str; 12] = [
    "&>>", "&>", "<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">",
];

pub struct Heredoc {
    delimiter: String,
    /// Its delimiter had no quotes, so substitutions in the body run.
    expands: bool,
    strips_tabs: bool,
    /// Where its command is among the items, once that has ended.
    pub owner: Option<usize>,
}

/// Reads a redirect, and says whether there was one.
pub fn redirect(lexer: &mut Lexer, pending: &mut Pending) -> Lexed<bool> {
    let Some(operator) = operator(lexer) else {
        return Ok(false);
    };
    lexer.cursor.skip_blanks();
    let start = lexer.cursor;
    let target = words::word(lexer)?;
    let written = lexer.cursor.since(start);
    if written.is_empty() || written.starts_with('#') {
        return Err(format!("nothing follows {operator}"));
    }
    let is_descriptor = written == "-" || written.parse::<u8>().is_ok();
    let is_socket = target.text.starts_with("/dev/tcp") || target.text.starts_with("/dev/udp");
    match operator {
        "<<" | "<<-" => pending.heredocs.push(heredoc(operator, written, target)?),
        "<<<" => {}
        _ if is_socket => return Err("it opens a network connection".into()),
        "<" | "<&" => {}
        ">&" if is_descriptor => {}
        _ => pending.command.writes.push(target),
    }

    // A POSIX shell reads `a &>f b` as `a &` and then the program `b`.
    lexer.cursor.skip_blanks_and_comment();
    let rest = lexer.cursor.rest;
    let ends_command = rest.is_empty() || rest.starts_with([';', '&', '|', '\n', ')']);
    if operator.starts_with('&') && !ends_command {
        return Err("put &> last in its command".into());
    }
    Ok(true)
}

/// With the descriptor before it, as in `2>`.
fn operator(lexer: &mut Lexer) -> Option<&'static str> {
    let mut ahead = lexer.cursor;
    let has_descriptor = ahead.rest.starts_with(|c: char| c.is_ascii_digit());
    if has_descriptor {
        ahead.take_char();
    }
    let is_substitution = ahead.rest.starts_with("<(") || ahead.rest.starts_with(">(");
    if is_substitution || (has_descriptor && ahead.rest.starts_with('&')) {
        return None;
    }
    let operator = ahead.eat_any(&OPERATORS)?;
    lexer.cursor = ahead;
    Some(operator)
}

fn heredoc(operator: &str, written: &str, delimiter: Word) -> Lexed<Heredoc> {
    let is_plain = delimiter.is_known() && !written.contains(['\n', '\t', '$', '`', '(']);
    if !is_plain || delimiter.text.is_empty() {
        return Err("name a here-document's end with letters and digits, as in <<'EOF'".into());
    }
    Ok(Heredoc {
        expands: written == delimiter.text,
        strips_tabs: operator == "<<-",
        delimiter: delimiter.text,
        owner: None,
    })
}

pub fn heredoc_body(lexer: &mut Lexer, heredoc: &Heredoc) -> Lexed<()> {
    let body = take_body(lexer, heredoc)?;
    if let Some(owner) = heredoc.owner
        && let Item::Command(command) = &mut lexer.items[owner]
    {
        command.input = Some(body.into());
    }
    if heredoc.expands {
        lexer.within(body, |lexer| {
            words::quoted(lexer, &mut Word::default(), None)
        })?;
    }
    Ok(())
}

fn take_body<'a>(lexer: &mut Lexer<'a>, heredoc: &Heredoc) -> Lexed<&'a str> {
    let start = lexer.cursor;
    let delimiter = heredoc.delimiter.as_str();
    let mut is_continued = false;
    while !lexer.cursor.rest.is_empty() {
        let body = lexer.cursor.since(start);
        let mut line = lexer.cursor.take_while(|c| c != '\n');
        lexer.cursor.eat("\n");
        if heredoc.strips_tabs {
            line = line.trim_start_matches('\t');
        }

        // Shells disagree on an end that a backslash splits or joins, or that shares its line with a `)`.
        let before_backslash = line.strip_suffix('\\').filter(|_| heredoc.expands);
        let is_split = before_backslash.is_some_and(|part| delimiter.starts_with(part));
        let is_joined = is_continued && line == delimiter;
        let closes_subshell = lexer.depth > 0 && line.starts_with(delimiter) && line.contains(')');
        if is_split || is_joined || closes_subshell {
            return Err(format!(
                "put the here-document's {delimiter} alone on its line"
            ));
        }
        if line == delimiter {
            return Ok(body);
        }
        is_continued = before_backslash.is_some();
    }
    Err(format!(
        "the here-document lacks its closing {delimiter} line"
    ))
}
