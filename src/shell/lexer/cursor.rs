//! The unread part of a line.

use super::Lexed;

/// These end a word, outside quotes.
const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        let is_there = self.rest.starts_with(prefix);
        if is_there {
            self.take(prefix.len());
        }
        is_there
    }

    /// The first of `prefixes` that is there.
    pub fn eat_any(&mut self, prefixes: &[&'static str]) -> Option<&'static str> {
        prefixes.iter().copied().find(|prefix| self.eat(prefix))
    }

    /// Only as a whole word.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let is_there = ahead.eat(word) && ahead.is_at_word_end();
        if is_there {
            *self = ahead;
        }
        is_there
    }

    pub fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !wanted(c));
        self.take(end.unwrap_or(self.rest.len()))
    }

    pub fn take_char(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.take(c.len_utf8());
        Some(c)
    }

    /// The text before `end`, which is read too.
    pub fn take_until(&mut self, end: char) -> Lexed<&'a str> {
        let text = self.take_while(|c| c != end);
        match self.take_char() {
            Some(_) => Ok(text),
            None => Err(format!("a closing {end} is missing")),
        }
    }

    pub fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
    }

    pub fn skip_blanks_and_comment(&mut self) {
        self.skip_blanks();
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    pub fn skip_empty_lines(&mut self) {
        self.skip_blanks_and_comment();
        while self.eat("\n") {
            self.skip_blanks_and_comment();
        }
    }

    pub fn is_at_word_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(WORD_ENDS)
    }

    /// What has been read since `earlier`, as it was written.
    pub fn since(&self, earlier: Cursor<'a>) -> &'a str {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }
}
