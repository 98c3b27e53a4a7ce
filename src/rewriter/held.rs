//! Finds the blocks of a new output that the prompt already holds, word for word and in the same order. Pure.

use std::collections::HashMap;
use std::ops::Range;

use super::facts;

/// Below this, a note and its two anchor lines save too little to be worth a look further up.
const MIN_BYTES: usize = 300;

/// A line that the prompt holds more often than this is no landmark.
const MOST_OCCURRENCES: usize = 8;

pub struct HeldBlock {
    /// Line numbers in the new output, from 0.
    pub lines: Range<usize>,
    /// Which of the held texts has them.
    pub source: usize,
}

/// A place where the prompt has some line.
struct Occurrence<'a> {
    source: usize,
    /// From that line on.
    text: &'a str,
}

/// The model finds a block by its first line. So a block runs only as far as every occurrence of that line goes on
/// alike, and the note can mean one text alone.
pub fn blocks(lines: &[&str], held: &[&str]) -> Vec<HeldBlock> {
    let occurrences = occurrences(lines, held);
    let mut blocks = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let places = &occurrences[lines[start]];
        let shared = |place: &Occurrence| {
            facts::lines(place.text)
                .zip(&lines[start..])
                .take_while(|(a, b)| a == *b)
                .count()
        };
        let is_landmark = places.len() <= MOST_OCCURRENCES && lines[start].trim().len() > 3;
        let length = if is_landmark {
            places.iter().map(shared).min().unwrap_or(0)
        } else {
            0
        };
        let bytes: usize = lines[start..start + length]
            .iter()
            .map(|line| line.len())
            .sum();
        if bytes < MIN_BYTES {
            start += 1;
            continue;
        }
        blocks.push(HeldBlock {
            lines: start..start + length,
            source: places[places.len() - 1].source,
        });
        start += length;
    }
    blocks
}

fn occurrences<'a>(lines: &[&'a str], held: &[&'a str]) -> HashMap<&'a str, Vec<Occurrence<'a>>> {
    let mut occurrences: HashMap<_, Vec<_>> =
        lines.iter().map(|line| (*line, Vec::new())).collect();
    for (source, earlier) in held
        .iter()
        .enumerate()
        .filter(|(_, earlier)| earlier.len() >= MIN_BYTES)
    {
        let mut rest = *earlier;
        for line in facts::lines(earlier) {
            if let Some(places) = occurrences.get_mut(line)
                && places.len() <= MOST_OCCURRENCES
            {
                places.push(Occurrence { source, text: rest });
            }
            rest = &rest[line.len()..];
        }
    }
    occurrences
}
