//! One page of a text, as it is, and how to go on. Memory stays bounded whatever the file's size.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::secrets::Secrets;

/// How far into one line a page can start.
const MAX_COLUMN: usize = 16 << 20;

/// Read past the page, so that most files' lengths can be told and no secret is cut in half before it is masked.
const LOOKAHEAD: usize = 1 << 20;

/// Unless the model asks for more.
const USUAL_LINES: usize = 2000;

/// For a first look at tests or data: about 400 lines.
const FIRST_LOOK_BYTES: usize = 17_000;

/// Room for the definitions that follow a first page.
const OUTLINE_BYTES: usize = 2500;

/// Lines and bytes count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub offset: Option<usize>,
    pub limit: Option<usize>,
    /// Where to start in the first line. It is offered only when a line is longer than a page.
    pub column: Option<usize>,
}

pub struct Page {
    pub text: String,
    /// Empty unless the page ended before the span did.
    pub note: String,
    /// The lines that it shows in full.
    pub lines: std::ops::Range<usize>,
    pub is_last: bool,
}

impl Page {
    pub fn is_whole(&self) -> bool {
        self.is_last && self.lines.start == 1
    }
}

/// The page for a path, of at most `room` bytes. Tests and data are long and are mostly opened to see how they are
/// written, so a first look at them is shorter.
pub fn size_for(path: &str, span: Span, room: usize) -> usize {
    let words: Vec<_> = path.split(['/', '.', '_', '-']).collect();
    let is_test = words
        .iter()
        .any(|word| ["test", "tests", "spec"].contains(word));
    let is_data =
        words.iter().rev().take(2).any(|word| {
            ["lock", "json", "jsonl", "csv", "tsv", "svg", "snap", "sum"].contains(word)
        });
    if span == Span::default() && (is_test || is_data) {
        room.min(FIRST_LOOK_BYTES)
    } else {
        room
    }
}

pub fn page(
    mut source: impl BufRead,
    span: Span,
    size: usize,
    secrets: &Secrets,
) -> io::Result<Page> {
    let first = span.offset.unwrap_or(1).max(1);
    let mut skipped = 0;
    while skipped + 1 < first && source.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    let column = span.column.unwrap_or(1).clamp(1, MAX_COLUMN) - 1;
    let mut bytes = Vec::new();
    let at_end = source
        .take((column + size + LOOKAHEAD) as u64)
        .read_to_end(&mut bytes)?
        < column + size + LOOKAHEAD;
    if bytes.is_empty() && first > 1 {
        return Err(io::Error::other(format!(
            "offset {first} is past the end; it has {skipped} lines"
        )));
    }
    let all = secrets.mask(String::from_utf8_lossy(&bytes).into_owned());
    let all = if first == 1 {
        all.trim_start_matches('\u{feff}')
    } else {
        &all
    };
    let rest = &all[all.floor_char_boundary(column)..];
    let wanted = span.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let wanted = &rest[..rest.split_inclusive('\n').take(wanted).map(str::len).sum()];

    let usual = wanted
        .split_inclusive('\n')
        .take(span.limit.unwrap_or(0).max(USUAL_LINES))
        .map(str::len)
        .sum();
    let fitting = &wanted[..wanted.floor_char_boundary(size.min(usual))];
    let (text, note) = match fitting.rfind('\n') {
        _ if fitting.len() == wanted.len() => (wanted, String::new()),
        Some(end) => {
            let last = skipped + fitting.matches('\n').count();
            let total = if at_end {
                format!(" of {}", skipped + rest.lines().count())
            } else {
                String::new()
            };
            let outline = if span == Span::default() && size >= 4000 {
                outline(&rest[end + 1..], last + 1, OUTLINE_BYTES.min(size / 6))
            } else {
                String::new()
            };
            (
                &fitting[..=end],
                format!(
                    "{outline}[lines {first}-{last}{total}; go on with offset={}]",
                    last + 1
                ),
            )
        }
        None => {
            let next = all.len() - rest.len() + fitting.len() + 1;
            (
                fitting,
                format!(
                    "[line {first} is longer than a page; go on with offset={first} column={next}]"
                ),
            )
        }
    };
    let start = first + usize::from(column > 0);
    let (lines, is_last) = (
        start..first + text.matches('\n').count(),
        at_end && text.len() == rest.len(),
    );
    Ok(Page {
        text: text.into(),
        note,
        lines,
        is_last,
    })
}

/// The definitions in the unread rest, by line, so that the model can go straight to the one that it needs.
fn outline(rest: &str, first_line: usize, mut room: usize) -> String {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let modifiers =
            r"(?:(?:pub(?:\(\w+\))?|export|default|async|public|private|protected|static) )*";
        let heads = r"(?:(?:fn|def|func|function|class|struct|enum|trait|impl|interface|mod) |(?:describe|it|test)(?:\.\w+)?\()";
        Regex::new(&format!(r"(?-u)^[ \t]{{0,4}}{modifiers}{heads}")).unwrap()
    });
    let found = rest
        .lines()
        .zip(first_line..)
        .filter(|(line, _)| line.len() < 160 && DEFINITION.is_match(line));
    let entries = found.map(|(line, number)| format!("{number}: {}\n", line.trim()));
    let entries: String = entries
        .take_while(|entry| {
            room.checked_sub(entry.len())
                .map(|left| room = left)
                .is_some()
        })
        .collect();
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
