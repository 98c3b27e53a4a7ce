//! Finds the stretches of a new output that the prompt already holds, word for word and in the same order.

use std::collections::HashMap;
use std::ops::Range;

use super::facts;

/// Below this, a note and its two anchor lines save too little to be worth a look further up.
const MIN_BYTES: usize = 200;

pub struct Run {
    /// Line numbers in the new output, from 0.
    pub lines: Range<usize>,
    /// Which of the held texts has them.
    pub source: usize,
}

/// Each line's start, with the three lines from there: one line alone matches in too many places.
fn windows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let starts =
        || facts::lines(text).scan(0, |at, line| Some(std::mem::replace(at, *at + line.len())));
    starts()
        .zip(starts().chain([text.len()]).skip(3))
        .map(|(start, end)| (start, &text[start..end]))
}

pub fn runs(text: &str, held: &[&str]) -> Vec<Run> {
    let mut places: HashMap<&str, Vec<(usize, &str)>> =
        windows(text).map(|(_, key)| (key, Vec::new())).collect();
    for (source, earlier) in held
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, earlier)| earlier.len() >= MIN_BYTES)
    {
        for (start, key) in windows(earlier) {
            if let Some(places) = places.get_mut(key).filter(|places| places.len() < 8) {
                places.push((source, &earlier[start..]));
            }
        }
    }
    let mut runs: Vec<Run> = Vec::new();
    for (line, (start, key)) in windows(text).enumerate() {
        if runs.last().is_some_and(|run| line < run.lines.end) {
            continue;
        }
        let shared = |earlier| {
            facts::lines(&text[start..])
                .zip(facts::lines(earlier))
                .take_while(|(a, b)| a == b)
        };
        let size = |earlier| shared(earlier).map(|(line, _)| line.len()).sum::<usize>();
        let best = places[key]
            .iter()
            .map(|&(source, earlier)| (size(earlier), source, earlier))
            .max_by_key(|found| found.0);
        if let Some((MIN_BYTES.., source, earlier)) = best {
            runs.push(Run {
                lines: line..line + shared(earlier).count(),
                source,
            });
        }
    }
    runs
}
