//! A command line to the commands in it. It reads the bash that models write, and gives an error for the odd corners
//! where it could miss a command. It does not check that the line is well formed: the shell does that.

mod compound;
mod cursor;
mod redirects;
mod words;

use super::syntax::{Command, Item, Word, assigned_name};
use cursor::Cursor;
use redirects::Heredoc;

/// Linux takes at most 128 KiB in one argument.
const MAX_BYTES: usize = 120_000;
const MAX_DEPTH: usize = 16;

const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}",
];

/// Each comes before those that it starts with.
const SEPARATORS: [&str; 11] = [
    ";;&", ";;", ";&", "&&", "||", "|&", "|", ";", "&", "\n", ")",
];

type Lexed<T> = Result<T, String>;

pub fn lex(line: &str) -> Lexed<Vec<Item>> {
    if line.len() > MAX_BYTES || line.contains('\0') {
        return Err(format!(
            "it is over {MAX_BYTES} bytes or holds a NUL; put long text in a file"
        ));
    }
    let mut lexer = Lexer {
        cursor: Cursor { rest: line },
        items: Vec::new(),
        depth: 0,
    };
    lexer.list(ListEnd::Input)?;
    Ok(lexer.items)
}

struct Lexer<'a> {
    cursor: Cursor<'a>,
    items: Vec<Item>,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum ListEnd {
    Input,
    Parenthesis,
}

/// What a list has begun to read and not finished.
#[derive(Default)]
struct Pending {
    command: Command,
    /// After a command's first word or redirect, `if` and its like are ordinary words.
    has_begun: bool,
    /// Their bodies start on the next line.
    heredocs: Vec<Heredoc>,
    open_cases: usize,
}

impl<'a> Lexer<'a> {
    fn list(&mut self, end: ListEnd) -> Lexed<()> {
        let mut pending = Pending::default();
        let found = loop {
            self.cursor.skip_blanks_and_comment();
            if self.cursor.rest.is_empty() {
                break ListEnd::Input;
            }
            match self.separator() {
                Some(")") => break ListEnd::Parenthesis,
                Some(separator) => self.separate(separator, &mut pending)?,
                None => self.piece_on_this_line(&mut pending)?,
            }
        };
        self.end_command(&mut pending);
        if !pending.heredocs.is_empty() {
            return Err("a here-document has no body".into());
        }
        if found != end {
            return Err("the parentheses do not pair up".into());
        }
        Ok(())
    }

    fn separator(&mut self) -> Option<&'static str> {
        if self.cursor.rest.starts_with("&>") {
            return None;
        }
        self.cursor.eat_any(&SEPARATORS)
    }

    fn separate(&mut self, separator: &'static str, pending: &mut Pending) -> Lexed<()> {
        self.end_command(pending);
        let operator = match separator {
            "\n" => {
                for heredoc in pending.heredocs.drain(..) {
                    redirects::heredoc_body(self, &heredoc)?;
                }
                if self.awaits_command() {
                    return Ok(());
                }
                ";"
            }
            ";;" | ";&" | ";;&" => {
                compound::case_pattern(self, pending)?;
                ";"
            }
            "|&" => "|",
            _ => separator,
        };
        self.items.push(Item::Operator(operator));
        Ok(())
    }

    /// Here a line end parts nothing.
    fn awaits_command(&self) -> bool {
        matches!(
            self.items.last(),
            None | Some(Item::Operator("&&" | "||" | "|"))
        )
    }

    fn end_command(&mut self, pending: &mut Pending) {
        if !pending.has_begun {
            return;
        }
        for heredoc in &mut pending.heredocs {
            heredoc.owner.get_or_insert(self.items.len());
        }
        let command = std::mem::take(&mut pending.command);
        self.items.push(Item::Command(command));
        pending.has_begun = false;
    }

    fn piece_on_this_line(&mut self, pending: &mut Pending) -> Lexed<()> {
        let start = self.cursor;
        let heredoc_waits = !pending.heredocs.is_empty();
        self.piece(pending)?;
        // Shells disagree on where the body starts if a quoted word runs over the line end.
        let written = self.cursor.since(start).replace("\\\n", "");
        if heredoc_waits && written.contains('\n') {
            return Err("a here-document must start on the line after its <<".into());
        }
        Ok(())
    }

    /// One word, redirect or bracketed form.
    fn piece(&mut self, pending: &mut Pending) -> Lexed<()> {
        if self.cursor.eat("(") {
            return compound::parenthesis(self, pending);
        }
        if redirects::redirect(self, pending)? {
            pending.has_begun = true;
            return Ok(());
        }
        let start = self.cursor;
        let word = words::word(self)?;
        let written = self.cursor.since(start).replace("\\\n", "");
        if !pending.has_begun && self.keyword(&written, pending)? {
            return Ok(());
        }
        self.add_word(word, &written, pending)
    }

    /// Reads what belongs to `written`, and says whether it was a keyword.
    fn keyword(&mut self, written: &str, pending: &mut Pending) -> Lexed<bool> {
        match written {
            "case" => compound::case(self, pending)?,
            "function" => compound::function(self)?,
            "[[" => compound::condition(self, pending)?,
            "time" => {
                self.cursor.skip_blanks();
                self.cursor.eat_word("-p");
            }
            _ => match KEYWORDS.into_iter().find(|keyword| *keyword == written) {
                Some(keyword) => self.items.push(Item::Operator(keyword)),
                None => return Ok(false),
            },
        }
        if written == "esac" {
            pending.open_cases = pending.open_cases.saturating_sub(1);
        }
        Ok(true)
    }

    fn add_word(&mut self, mut word: Word, written: &str, pending: &mut Pending) -> Lexed<()> {
        let is_number = written.bytes().all(|byte| byte.is_ascii_digit());
        if is_number && self.cursor.rest.starts_with(['<', '>']) {
            return Err("write a file descriptor as one digit".into());
        }
        let command = &mut pending.command;
        // In `for NAME do`, the body would pass for the loop's words.
        let follows_loop_name = command.program() == "for" && command.words.len() == 2;
        if follows_loop_name && written != "in" {
            return Err("write a loop as `for NAME in WORDS; do ...; done`".into());
        }
        let assigns = assigned_name(written).is_some();
        if assigns && written.ends_with('=') && self.cursor.eat("(") {
            word.append(&compound::array(self)?);
        }
        if assigns && command.words.is_empty() {
            command.assignments.push(word);
        } else {
            command.words.push(word);
        }
        pending.has_begun = true;
        Ok(())
    }

    fn subshell(&mut self, end: ListEnd) -> Lexed<()> {
        self.items.push(Item::Enter);
        self.nested(|lexer| lexer.list(end))?;
        self.items.push(Item::Leave);
        Ok(())
    }

    /// Every recursion goes through here, so that no line can overflow the stack.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads `text`, which the shell cuts out of the line before it looks inside.
    fn within(&mut self, text: &'a str, read: impl FnOnce(&mut Self) -> Lexed<()>) -> Lexed<()> {
        let outer = std::mem::replace(&mut self.cursor, Cursor { rest: text });
        read(self)?;
        self.cursor = outer;
        Ok(())
    }
}

#[cfg(test)]
pub mod tests;
