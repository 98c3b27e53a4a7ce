//! One page of a text, as it is, and how to go on. Memory stays bounded whatever the file's size.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::symbols;
use crate::base::secrets::Secrets;

/// How far into one line a page can start.
const MAX_COLUMN: usize = 16 << 20;

/// Read past the page, so that most files' lengths can be told and no secret is cut in half before it is masked.
const LOOKAHEAD: usize = 1 << 20;

/// Unless the model asks for more.
const USUAL_LINES: usize = 2000;

/// Room for the definitions that follow a first page, and the least page that has them.
const OUTLINE_BYTES: usize = 2500;
const OUTLINED_PAGE_BYTES: usize = 4000;

/// Lines and bytes count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub offset: Option<usize>,
    pub limit: Option<usize>,
    /// Where to start in the first line. It is offered only when a line is longer than a page.
    pub column: Option<usize>,
}

impl Span {
    /// As many lines as the page's bytes hold.
    pub const ALL: Span = Span {
        offset: Some(1),
        limit: Some(usize::MAX),
        column: None,
    };
}

pub struct Page {
    pub text: String,
    /// Empty unless the page ended before the span did.
    pub note: String,
    /// The lines that it shows in full.
    pub lines: Range<usize>,
    pub is_last: bool,
}

impl Page {
    pub fn is_whole(&self) -> bool {
        self.is_last && self.lines.start == 1
    }
}

/// The text from a page's first line on, to some way past the page.
struct Loaded {
    text: String,
    reaches_end: bool,
}

/// `size` is in bytes.
pub fn page(source: impl BufRead, span: Span, size: usize, secrets: &Secrets) -> io::Result<Page> {
    let first = span.offset.unwrap_or(1);
    let column = span.column.unwrap_or(1).clamp(1, MAX_COLUMN) - 1;
    let loaded = load(source, first, column + size + LOOKAHEAD, secrets)?;
    let start = loaded.text.floor_char_boundary(column);
    let rest = &loaded.text[start..];
    let wanted = first_lines(rest, span.limit.unwrap_or(usize::MAX));
    let allowed = first_lines(wanted, span.limit.unwrap_or(0).max(USUAL_LINES));
    let mut text = &allowed[..allowed.floor_char_boundary(size)];
    let mut note = String::new();
    if text.len() < wanted.len() {
        if let Some(end) = text.rfind('\n') {
            text = &text[..=end];
            let next = first + text.matches('\n').count();
            if span == Span::default() && size >= OUTLINED_PAGE_BYTES {
                note = outline(rest, next, OUTLINE_BYTES.min(size / 6));
            }
            let total = if loaded.reaches_end {
                format!(" of {}", first - 1 + rest.lines().count())
            } else {
                String::new()
            };
            note += &format!(
                "[lines {first}-{}{total}; go on with offset={next}]",
                next - 1
            );
        } else {
            let next = start + text.len() + 1;
            note = format!(
                "[line {first} is longer than a page; go on with offset={first} column={next}]"
            );
        }
    }
    let first_whole = if column > 0 { first + 1 } else { first };
    Ok(Page {
        text: text.into(),
        note,
        lines: first_whole..first + text.matches('\n').count(),
        is_last: loaded.reaches_end && text.len() == rest.len(),
    })
}

fn load(
    mut source: impl BufRead,
    first_line: usize,
    most_bytes: usize,
    secrets: &Secrets,
) -> io::Result<Loaded> {
    let mut skipped = 0;
    while skipped + 1 < first_line && source.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    let mut bytes = Vec::new();
    source.take(most_bytes as u64).read_to_end(&mut bytes)?;
    if bytes.is_empty() && first_line > 1 {
        return Err(io::Error::other(format!(
            "offset {first_line} is past the end; it has {skipped} lines"
        )));
    }
    let text = String::from_utf8_lossy(&bytes);
    let text = if first_line == 1 {
        text.trim_start_matches('\u{feff}')
    } else {
        &text
    };
    Ok(Loaded {
        text: secrets.mask(text.into()),
        reaches_end: bytes.len() < most_bytes,
    })
}

fn first_lines(text: &str, count: usize) -> &str {
    let length = text.split_inclusive('\n').take(count).map(str::len).sum();
    &text[..length]
}

/// The definitions from line `from` on, so that the model can go straight to the one that it needs.
fn outline(text: &str, from: usize, room: usize) -> String {
    let found = symbols::find("", text);
    let mut entries = String::new();
    for symbol in found.iter().filter(|symbol| *symbol.lines.start() >= from) {
        let entry = format!("{} {}\n", symbol.lines.start(), symbol.name);
        if entries.len() + entry.len() > room {
            break;
        }
        entries += &entry;
    }
    if entries.is_empty() {
        entries
    } else {
        format!("[further on, by line]\n{entries}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_the_notes_gives_every_byte_once() {
        let text = format!(
            "one\r\n{}\n\n汉字 two\n{}",
            "长".repeat(70),
            "line\n".repeat(30)
        );
        let (mut span, mut read) = (Span::default(), String::new());
        loop {
            let page = page(text.as_bytes(), span, 50, &Secrets::default()).unwrap();
            read += &page.text;
            let number = |name: &str| {
                page.note
                    .split_once(name)
                    .map(|(_, n)| n.split([' ', ']']).next().unwrap().parse().unwrap())
            };
            span = Span {
                offset: number("offset="),
                limit: None,
                column: number("column="),
            };
            if page.note.is_empty() {
                break;
            }
        }
        assert_eq!(read, text);
    }
}
