//! Fits long output to a budget: its two ends, and the failure lines between them. Pure, and one pass.

use std::collections::HashSet;
use std::ops::Range;

use regex::bytes::Regex;

use super::facts;
use super::facts::{FAILURE, LOCATION, pattern};
use crate::state::store::Handle;

/// Sizes in bytes.
#[derive(Clone, Copy)]
pub struct CutSizes {
    pub head: usize,
    pub tail: usize,
    /// For failure lines from the middle.
    pub failures: usize,
    /// For the lines around them, and for source locations.
    pub context: usize,
}

impl CutSizes {
    /// Cutting less than this saves no more than the note costs.
    pub fn fits(&self, text: &str) -> bool {
        text.len() <= self.head + self.tail + 400
    }

    /// The same shares of at most `limit` bytes.
    pub fn within(self, limit: usize) -> CutSizes {
        let total = self.head + self.tail + self.failures + self.context;
        let share = |part: usize| part * total.min(limit) / total;
        CutSizes {
            head: share(self.head),
            tail: share(self.tail),
            failures: share(self.failures),
            context: share(self.context),
        }
    }
}

// Lines that say what went wrong, as against those that merely mention a failure.
pattern!(
    GRAVE = r"FAIL|ERROR|FATAL|Error:|Exception:|(?i:\b(?:error|fatal|panic)(?:\[\w+\]| \w*\d)?:)|panicked|not ok |ERR!"
);

/// `paged` says that `text` starts as the handle's original does, so that the note can give a line to go on from.
pub fn cut(text: &str, budget: CutSizes, handle: &Handle, paged: bool) -> String {
    let mut start = text.floor_char_boundary(budget.head);
    let mut end = text
        .ceil_char_boundary(text.len().saturating_sub(budget.tail))
        .max(start);
    // Cut between lines, unless that gives up most of an end.
    start = text[..start]
        .rfind('\n')
        .map(|at| at + 1)
        .filter(|at| *at > start / 2)
        .unwrap_or(start);
    end += text[end..]
        .find('\n')
        .map(|at| at + 1)
        .filter(|at| *at < budget.tail / 2)
        .unwrap_or(0);
    let (head, middle, tail) = (&text[..start], &text[start..end], &text[end..]);
    let (kept, unshown) = salvage(middle, budget, explanations(text, start..end, budget));

    let line_count = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let gone = middle.len() - kept.iter().map(Range::len).sum::<usize>();
    let lines = line_count(middle)
        - kept
            .iter()
            .map(|range| line_count(&middle[range.clone()]))
            .sum::<usize>();
    let mut out = format!(
        "{head}{}[cut {lines} lines, {gone} bytes",
        if head.ends_with('\n') { "" } else { "\n" }
    );
    if unshown > 0 {
        out += &format!(", {unshown} more lines about failures among them");
    }
    out += &format!("; read_file {}", handle.marker());
    out += &if paged {
        format!(" offset={}]\n", line_count(head) + 1)
    } else {
        "]\n".into()
    };
    let mut shown_to = 0;
    for range in &kept {
        let line = &middle[range.clone()];
        out.extend([
            if 0 < shown_to && shown_to < range.start {
                "[…]\n"
            } else {
                ""
            },
            line,
        ]);
        out += if line.ends_with('\n') { "" } else { "\n" };
        shown_to = range.end;
    }
    out + if 0 < shown_to && shown_to < middle.len() {
        "[…]\n"
    } else {
        ""
    } + tail
}

/// The lines in `middle` that explain a failure, as ranges of it. What shows that may stand before the middle.
fn explanations(text: &str, middle: Range<usize>, budget: CutSizes) -> Vec<Range<usize>> {
    // This looks at every line, which is too slow for megabytes.
    let looked_at = if budget.context == 0 {
        0
    } else {
        text.floor_char_boundary(middle.end.min(1 << 20))
    };
    let ranges = facts::in_context(&text[..looked_at]).scan(0, |at, line| {
        *at += line.text.len();
        Some((*at - line.text.len()..*at, line.explains))
    });
    let inside = ranges.filter(|(range, explains)| *explains && range.start >= middle.start);
    inside
        .map(|(range, _)| range.start - middle.start..range.end - middle.start)
        .collect()
}

/// The ranges to keep, in order, and how many distinct failure lines found no room.
fn salvage(
    text: &str,
    budget: CutSizes,
    explanations: Vec<Range<usize>>,
) -> (Vec<Range<usize>>, usize) {
    // By rank: grave and of a new shape; of a new shape; a variation on an earlier line.
    let mut ranks: [Vec<Range<usize>>; 3] = Default::default();
    let (mut seen, mut shapes) = (HashSet::new(), HashSet::new());
    let mut failures = 0;
    for range in matching_lines(text, &FAILURE) {
        let line = &text[range.clone()];
        let grave = GRAVE.is_match(line.as_bytes());
        // With no room for context this is a page of source, where only the gravest lines are likely to be failures.
        if seen.contains(line) || !facts::reports_failure(line) || budget.context == 0 && !grave {
            continue;
        }
        failures += 1;
        let shape = line.replace(|c: char| c.is_ascii_digit(), "");
        let rank = if shapes.contains(&shape) {
            2
        } else {
            usize::from(!grave)
        };
        if ranks[rank].len() < 2000 {
            ranks[rank].push(range);
            seen.insert(line);
            shapes.insert(shape);
        }
    }
    let mut kept = fill(ranks.into_iter().flatten(), budget.failures);
    let unshown = failures - kept.len();
    let around = kept.iter().flat_map(|line| {
        let next = line_at(text, line.end);
        [
            line_at(text, next.end),
            next,
            line_at(text, line.start.saturating_sub(1)),
        ]
    });
    let context = explanations
        .into_iter()
        .chain(around)
        .chain(matching_lines(text, &LOCATION).take(200));
    let apart = |range: &Range<usize>| {
        kept.iter()
            .all(|line| line.end <= range.start || range.end <= line.start)
    };
    let is_new =
        |range: &Range<usize>| range.len() > 1 && apart(range) && seen.insert(&text[range.clone()]);
    kept.extend(fill(context.filter(is_new), budget.context));
    kept.sort_by_key(|range| range.start);
    (kept, unshown)
}

fn fill(ranges: impl Iterator<Item = Range<usize>>, mut room: usize) -> Vec<Range<usize>> {
    ranges
        .filter(|range| {
            room.checked_sub(range.len())
                .map(|left| room = left)
                .is_some()
        })
        .collect()
}

fn matching_lines(text: &str, pattern: &Regex) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let found = pattern.find_at(text.as_bytes(), from)?;
        let line = line_at(text, found.start());
        let line = line.start.max(from)..line.end;
        from = line.end;
        (!line.is_empty()).then_some(line)
    })
}

/// The line around a byte, with its end; of a very long line, the part around that byte.
fn line_at(text: &str, at: usize) -> Range<usize> {
    let at = text.floor_char_boundary(at);
    let (low, high) = (
        text.floor_char_boundary(at.saturating_sub(500)),
        text.ceil_char_boundary(at + 1000),
    );
    let start = text[low..at]
        .rfind('\n')
        .map_or(low, |found| low + found + 1);
    start
        ..text[at..high]
            .find('\n')
            .map_or(high, |found| at + found + 1)
}
