//! Tells the model why its `old` is not in the file, so that its next try can be the last. Pure.

use std::collections::BTreeMap;

/// Bounds on the search, which compares line with line.
const VOTING_LINES: usize = 200_000;
const COMPARED_LINES: usize = 20_000;
const COMPARED_BYTES: usize = 300;
const SHOWN_LINES: usize = 40;

/// Shows the real lines that look most like `old`.
pub fn explain(file: &str, old: &str) -> String {
    let lines: Vec<_> = file
        .trim_start_matches('\u{feff}')
        .lines()
        .take(VOTING_LINES)
        .collect();
    let Some(start) = start_by_vote(&lines, old).or_else(|| start_by_likeness(&lines, old)) else {
        return "old was not found: the file is empty".into();
    };
    let count = old.lines().count().min(SHOWN_LINES) + 1;
    let closest = lines[start..lines.len().min(start + count)].join("\n");
    let hint = hidden_difference(&closest, old).unwrap_or_default();
    format!(
        "old was not found{hint}. The closest text, from line {}:\n{closest}",
        start + 1
    )
}

/// Each line that matches but for its indentation votes for the place where `old` would start.
fn start_by_vote(lines: &[&str], old: &str) -> Option<usize> {
    let mut wanted = BTreeMap::new();
    for (index, line) in old.lines().enumerate() {
        // A lone bracket says nothing of the place.
        if line.trim().len() > 2 {
            wanted.insert(line.trim(), index);
        }
    }
    let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
    for (number, line) in lines.iter().enumerate() {
        if let Some(index) = wanted.get(line.trim()) {
            *votes.entry(number.saturating_sub(*index)).or_default() += line.trim().len();
        }
    }
    // Backwards, so that the first place wins a tie.
    let (start, _) = votes.into_iter().rev().max_by_key(|(_, weight)| *weight)?;
    Some(start)
}

fn start_by_likeness(lines: &[&str], old: &str) -> Option<usize> {
    let (index, longest) = old
        .lines()
        .enumerate()
        .max_by_key(|(_, line)| line.trim().len())?;
    let longest = &longest[..longest.floor_char_boundary(COMPARED_BYTES)];
    let likeness = |line: &&str| {
        strsim::sorensen_dice(&line[..line.floor_char_boundary(COMPARED_BYTES)], longest)
    };
    let scored = lines.iter().take(COMPARED_LINES).map(likeness).enumerate();
    let (number, _) = scored.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(number.saturating_sub(index))
}

/// Names the first character that differs, where it could pass for the one in `old`.
fn hidden_difference(closest: &str, old: &str) -> Option<String> {
    let shared = |start: usize| {
        closest[start..]
            .chars()
            .zip(old.chars())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let first_line = closest.lines().next()?;
    let starts = first_line
        .char_indices()
        .take(COMPARED_BYTES)
        .map(|(start, _)| start);
    let start = starts.max_by_key(|start| (shared(*start), std::cmp::Reverse(*start)))?;
    let real = closest[start..].chars().nth(shared(start))?;
    let given = old.chars().nth(shared(start))?;
    let is_hard_to_see = |c: char| !c.is_ascii() || c == '\t';
    if !is_hard_to_see(real) && !is_hard_to_see(given) {
        return None;
    }
    Some(format!(
        ": the file has U+{:04X} where old has U+{:04X}",
        real as u32, given as u32
    ))
}
