//! Ranks definitions against the task's terms by BM25, with a name counting for more than a body. Pure.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::query::Query;
use crate::tools::symbols;

/// BM25's usual constants: how soon repeats stop counting, and how much a long body is held against it.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.5;

/// What a term in the name or the path adds, in units of the most that a body can give for it.
const NAME_WEIGHT: f64 = 1.0;
const PATH_WEIGHT: f64 = 0.6;

/// A match with less than this share of the best score in its role is noise.
const LEAST_SHARE: f64 = 0.4;

const LARGE_LINES: usize = 250;

#[derive(Clone, Copy, PartialEq)]
pub enum FileRole {
    Source,
    Test,
    Docs,
}

pub struct Match {
    pub path: String,
    pub role: FileRole,
    pub name: String,
    pub lines: RangeInclusive<usize>,
    score: f64,
}

/// A file's definitions that have some of the terms.
pub struct CountedFile {
    path: String,
    path_terms: Vec<usize>,
    definitions: Vec<CountedDefinition>,
    /// Of all its definitions, whether they match or not.
    total: usize,
    total_lines: usize,
}

#[derive(Default)]
struct CountedDefinition {
    name: String,
    first_line: usize,
    last_line: usize,
    /// Without those of the definitions inside it.
    own_lines: usize,
    name_terms: Vec<usize>,
    /// How often its own lines have each term.
    counts: BTreeMap<usize, u32>,
}

impl CountedDefinition {
    /// Its range would invite a read of all of it. Its members are ranked by themselves.
    fn is_a_large_container(&self) -> bool {
        let lines = self.last_line + 1 - self.first_line;
        lines > LARGE_LINES && self.own_lines < lines / 2
    }
}

pub fn count_terms(query: &Query, path: &str, source: &str) -> CountedFile {
    let found = symbols::find(path, source);
    let mut definitions: Vec<_> = found.iter().map(|_| CountedDefinition::default()).collect();
    let mut owner = None;
    let mut next = 0;
    for (line, number) in source.lines().zip(1..) {
        if found
            .get(next)
            .is_some_and(|symbol| *symbol.lines.start() == number)
        {
            owner = Some(next);
            next += 1;
        }
        while let Some(ended) = owner.filter(|index| *found[*index].lines.end() < number) {
            owner = found[ended].parent;
        }
        let Some(index) = owner else { continue };
        definitions[index].own_lines += 1;
        for term in query.terms_in(line) {
            *definitions[index].counts.entry(term).or_default() += 1;
        }
    }
    let total_lines = definitions
        .iter()
        .map(|definition| definition.own_lines)
        .sum();
    for (definition, symbol) in definitions
        .iter_mut()
        .zip(&found)
        .filter(|(definition, _)| !definition.counts.is_empty())
    {
        definition.name = symbols::qualified(&found, symbol);
        definition.name_terms = query.terms_in(symbol.name);
        (definition.first_line, definition.last_line) = symbol.lines.clone().into_inner();
    }
    definitions.retain(|definition| !definition.counts.is_empty());
    CountedFile {
        path: path.into(),
        path_terms: query.terms_in(path),
        definitions,
        total: found.len(),
        total_lines,
    }
}

/// The good matches, best first.
pub fn rank(query: &Query, files: Vec<CountedFile>) -> Vec<Match> {
    let total = files.iter().map(|file| file.total).sum::<usize>().max(1) as f64;
    let usual_lines = files.iter().map(|file| file.total_lines).sum::<usize>() as f64 / total;
    let weights = term_weights(query, &files, total);
    let mut matches = Vec::new();
    for file in files {
        let role = role_of(&file.path);
        for definition in &file.definitions {
            if definition.is_a_large_container() {
                continue;
            }
            // One ordinary word in a body is chance.
            if definition.counts.len() < 3 && definition.name_terms.is_empty() {
                continue;
            }
            matches.push(Match {
                path: file.path.clone(),
                role,
                name: definition.name.clone(),
                lines: definition.first_line..=definition.last_line,
                score: score(definition, &file.path_terms, &weights, usual_lines),
            });
        }
    }
    matches.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| a.path.cmp(&b.path))
    });
    for role in [FileRole::Source, FileRole::Test, FileRole::Docs] {
        let best = matches
            .iter()
            .find(|found| found.role == role)
            .map_or(0.0, |best| best.score);
        matches.retain(|found| found.role != role || found.score >= best * LEAST_SHARE);
    }
    matches
}

/// A term weighs more if few definitions have it, and if the task repeats it.
fn term_weights(query: &Query, files: &[CountedFile], total: f64) -> Vec<f64> {
    let mut holders = vec![0.0; query.uses.len()];
    for definition in files.iter().flat_map(|file| &file.definitions) {
        for term in definition.counts.keys() {
            holders[*term] += 1.0;
        }
    }
    let weight = |(holders, uses): (f64, &u32)| {
        let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
        rarity * (1.0 + f64::from(*uses).ln())
    };
    holders.into_iter().zip(&query.uses).map(weight).collect()
}

fn score(
    definition: &CountedDefinition,
    path_terms: &[usize],
    weights: &[f64],
    usual_lines: f64,
) -> f64 {
    let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * definition.own_lines as f64 / usual_lines;
    let mut score = 0.0;
    for (&term, &count) in &definition.counts {
        let count = f64::from(count);
        score += weights[term] * count / (count + SATURATION * length);
        if definition.name_terms.contains(&term) {
            score += weights[term] * NAME_WEIGHT;
        }
    }
    score
        + path_terms
            .iter()
            .map(|term| weights[*term] * PATH_WEIGHT)
            .sum::<f64>()
}

fn role_of(path: &str) -> FileRole {
    let lower = path.to_lowercase();
    let mut words = lower.split(['/', '.', '_', '-']);
    if symbols::is_markdown(path) || lower.starts_with("examples/") || lower.starts_with("docs/") {
        FileRole::Docs
    } else if words.any(|word| ["test", "tests", "spec", "specs"].contains(&word))
        || path.contains("Test.")
    {
        FileRole::Test
    } else {
        FileRole::Source
    }
}
