//! Fits long output to a size: its two ends, and the runner's totals and the failure lines between them. Pure, and one pass.

use std::collections::HashSet;
use std::ops::Range;

use regex::bytes::Regex;

use super::facts;
use super::facts::{FAILURE, LOCATION, pattern};
use super::totals::TOTALS;
use crate::base::text::join;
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

/// Bounds on the work for one text. Explanations need a look at every line, which is too slow for megabytes.
const EXPLAINED_BYTES: usize = 1 << 20;
const LINES_PER_RANK: usize = 2000;
const LOCATIONS: usize = 200;

/// The last so many lines of totals stay, whatever the sizes. Cargo and Maven print one for each target.
const TOTALS_KEPT: usize = 12;

/// There is no `handle` if the original could not be stored. `paged` says that `text` starts as the original does,
/// so that the note can give a line to go on from.
pub fn cut(text: &str, sizes: CutSizes, handle: Option<&Handle>, paged: bool) -> String {
    let between = middle_of(text, sizes);
    let head = &text[..between.start];
    let middle = &text[between.clone()];
    let tail = &text[between.end..];
    let Salvage {
        kept,
        unshown_failures,
    } = salvage(middle, sizes, explanations(text, between, sizes));

    let kept_text: String = kept.iter().map(|range| &middle[range.clone()]).collect();
    let lines = count_lines(middle) - count_lines(&kept_text);
    let mut note = format!(
        "[cut {lines} lines, {} bytes",
        middle.len() - kept_text.len()
    );
    if unshown_failures > 0 {
        note += &format!(", {unshown_failures} more lines about failures among them");
    }
    note += &match handle {
        Some(handle) if paged => format!(
            "; read_file {} offset={}]\n",
            handle.marker(),
            count_lines(head) + 1
        ),
        Some(handle) => format!("; read_file {}]\n", handle.marker()),
        None => "; they could not be stored, so ask for less at a time]\n".into(),
    };
    join([head, &note, &with_gaps(middle, &kept), tail])
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// What lies between the head and the tail. The cuts fall between lines, unless that gives up most of an end.
fn middle_of(text: &str, sizes: CutSizes) -> Range<usize> {
    let mut start = text.floor_char_boundary(sizes.head);
    let mut end = text
        .ceil_char_boundary(text.len().saturating_sub(sizes.tail))
        .max(start);
    if let Some(line_end) = text[..start]
        .rfind('\n')
        .filter(|line_end| *line_end >= start / 2)
    {
        start = line_end + 1;
    }
    if let Some(distance) = text[end..]
        .find('\n')
        .filter(|distance| distance + 1 < sizes.tail / 2)
    {
        end += distance + 1;
    }
    if let Some(line) = failure_split_at(text, start, sizes) {
        start = line.start;
    }
    if let Some(line) = failure_split_at(text, end, sizes) {
        end = line.end;
    }
    start..end
}

/// The failure line that a cut at `at` would split, if it can be salvaged whole from the middle instead.
fn failure_split_at(text: &str, at: usize, sizes: CutSizes) -> Option<Range<usize>> {
    let Range { start, end } = line_between(text, at, 0, text.len());
    let line = &text[start..end];
    let is_split = start < at && at < end;
    if !is_split || line.len() > sizes.failures || !facts::reports_failure(line) {
        return None;
    }
    let salvaged = matching_lines(line, &FAILURE).next()?;
    (salvaged.len() == line.len()).then_some(start..end)
}

/// The kept lines, with a mark wherever something is missing after one.
fn with_gaps(middle: &str, kept: &[Range<usize>]) -> String {
    let mut text = String::new();
    for (index, range) in kept.iter().enumerate() {
        text += &middle[range.clone()];
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let next_start = kept.get(index + 1).map_or(middle.len(), |next| next.start);
        if range.end < next_start {
            text += "[…]\n";
        }
    }
    text
}

/// The lines in `middle` that explain a failure, as ranges of it. What shows that may stand before the middle.
fn explanations(text: &str, middle: Range<usize>, sizes: CutSizes) -> Vec<Range<usize>> {
    if sizes.context == 0 {
        return Vec::new();
    }
    let mut ranges = Vec::new();
    let mut start = 0;
    for line in
        facts::in_context(&text[..text.floor_char_boundary(middle.end.min(EXPLAINED_BYTES))])
    {
        if line.explains && start >= middle.start {
            ranges.push(start - middle.start..start - middle.start + line.text.len());
        }
        start += line.text.len();
    }
    ranges
}

struct Salvage {
    /// In order.
    kept: Vec<Range<usize>>,
    /// Distinct failure lines that found no room.
    unshown_failures: usize,
}

fn salvage(text: &str, sizes: CutSizes, explanations: Vec<Range<usize>>) -> Salvage {
    // With no room for context this is a page of source, where only the gravest lines are likely to be failures.
    let failures = FailureLines::of(text, sizes.context == 0);
    let mut kept = Vec::new();
    keep_what_fits(text, &mut kept, failures.by_rank(), sizes.failures);
    let unshown_failures = failures.count - kept.len();

    let mut context = explanations;
    for line in &kept {
        let next = line_at(text, line.end);
        context.extend([
            line_at(text, next.end),
            next,
            line_at(text, line.start.saturating_sub(1)),
        ]);
    }
    context.extend(matching_lines(text, &LOCATION).take(LOCATIONS));
    let totals: Vec<_> = matching_lines(text, &TOTALS).collect();
    keep_what_fits(
        text,
        &mut kept,
        totals.into_iter().rev().take(TOTALS_KEPT),
        usize::MAX,
    );
    keep_what_fits(text, &mut kept, context.into_iter(), sizes.context);
    kept.sort_by_key(|range| range.start);
    Salvage {
        kept,
        unshown_failures,
    }
}

/// The distinct lines that report a failure, by how much each tells.
#[derive(Default)]
struct FailureLines {
    grave: Vec<Range<usize>>,
    mild: Vec<Range<usize>>,
    /// Like an earlier line but for its numbers.
    variations: Vec<Range<usize>>,
    count: usize,
}

impl FailureLines {
    fn of(text: &str, only_grave: bool) -> FailureLines {
        let mut found = FailureLines::default();
        let mut seen = HashSet::new();
        let mut shapes = HashSet::new();
        for range in matching_lines(text, &FAILURE) {
            let line = &text[range.clone()];
            let is_grave = GRAVE.is_match(line.as_bytes());
            if seen.contains(line) || !facts::reports_failure(line) || only_grave && !is_grave {
                continue;
            }
            found.count += 1;
            let shape = line.replace(|c: char| c.is_ascii_digit(), "");
            let rank = if shapes.contains(&shape) {
                &mut found.variations
            } else if is_grave {
                &mut found.grave
            } else {
                &mut found.mild
            };
            if rank.len() < LINES_PER_RANK {
                rank.push(range);
                seen.insert(line);
                shapes.insert(shape);
            }
        }
        found
    }

    fn by_rank(&self) -> impl Iterator<Item = Range<usize>> {
        self.grave
            .iter()
            .chain(&self.mild)
            .chain(&self.variations)
            .cloned()
    }
}

/// Adds the lines that say something new, for as long as `room` bytes last.
fn keep_what_fits(
    text: &str,
    kept: &mut Vec<Range<usize>>,
    lines: impl Iterator<Item = Range<usize>>,
    mut room: usize,
) {
    for line in lines {
        if line.len() <= 1 || line.len() > room {
            continue;
        }
        let overlaps = |other: &Range<usize>| other.start < line.end && line.start < other.end;
        if !kept
            .iter()
            .any(|other| overlaps(other) || text[other.clone()] == text[line.clone()])
        {
            room -= line.len();
            kept.push(line);
        }
    }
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
    let low = text.floor_char_boundary(at.saturating_sub(500));
    let high = text.ceil_char_boundary(at + 1000);
    line_between(text, at, low, high)
}

/// As much of the line around a byte as lies between `low` and `high`.
fn line_between(text: &str, at: usize, low: usize, high: usize) -> Range<usize> {
    let start = text[low..at]
        .rfind('\n')
        .map_or(low, |found| low + found + 1);
    let end = text[at..high]
        .find('\n')
        .map_or(high, |found| at + found + 1);
    start..end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_line_stays_whole_wherever_a_cut_falls() {
        let failure = format!("FAILED test_total - {}is not 7\n", "[1, 2], ".repeat(20));
        let chatter = "step done\n".repeat(200);
        for text in [
            format!("start\n{failure}{chatter}"),
            format!("{chatter}{failure}end\n"),
            format!("{chatter}{}", failure.trim_end()),
        ] {
            for size in 0..250 {
                let sizes = CutSizes {
                    head: size,
                    tail: size,
                    failures: 500,
                    context: 100,
                };
                let shown = cut(&text, sizes, None, true);
                assert_eq!(shown.matches(failure.trim_end()).count(), 1, "{shown}");
            }
        }
    }
}
