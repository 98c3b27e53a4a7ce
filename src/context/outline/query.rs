//! The task's words, as terms to look for in source. Pure.

use std::collections::HashMap;

/// Words that say nothing of where to look, as stems.
const COMMON: &str = "the and for with that thi not but are wa should when from have ha all any can doe into it its \
    one only than then them they there what which while will would also each like mak must need now off our out same \
    some such too two use you your add fix get giv new set want work expect pleas instead becaus after befor still \
    just even how why who where were been being other both more most very import const self def let var return function";

/// A task that is a whole log would otherwise cost more than it tells.
const MOST_TERMS: usize = 256;

/// Longer runs of letters are hashes and encoded data.
const LONGEST_WORD: usize = 60;

pub struct Query {
    indices: HashMap<String, usize>,
    /// For each term: how often the task uses it.
    pub uses: Vec<u32>,
}

impl Query {
    pub fn of(task: &str) -> Query {
        let mut query = Query {
            indices: HashMap::new(),
            uses: Vec::new(),
        };
        each_term(task, |term| {
            if let Some(&index) = query.indices.get(term) {
                query.uses[index] += 1;
            } else if query.uses.len() < MOST_TERMS
                && !COMMON.split_whitespace().any(|common| stem(common) == term)
            {
                query.indices.insert(term.into(), query.uses.len());
                query.uses.push(1);
            }
        });
        query
    }

    pub fn is_empty(&self) -> bool {
        self.uses.is_empty()
    }

    /// The index of a term for each time that the text has one.
    pub fn terms_in(&self, text: &str) -> Vec<usize> {
        let mut found = Vec::new();
        each_term(text, |term| found.extend(self.indices.get(term)));
        found
    }
}

/// `parseHttpDate` and `parse_http_date` both give `pars`, `http`, `dat`, and the whole as one more term.
fn each_term(text: &str, mut take: impl FnMut(&str)) {
    let mut lowered = String::new();
    for identifier in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        if !(3..=LONGEST_WORD).contains(&identifier.len()) {
            continue;
        }
        lowered.clear();
        let mut parts = 0;
        let same_part = |a: &u8, b: &u8| {
            *a != b'_' && *b != b'_' && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
        };
        for part in identifier
            .as_bytes()
            .chunk_by(same_part)
            .filter(|part| part != b"_")
        {
            let start = lowered.len();
            lowered.extend(part.iter().map(|byte| byte.to_ascii_lowercase() as char));
            parts += 1;
            if part.len() >= 3 && part[0].is_ascii_alphabetic() {
                take(stem(&lowered[start..]));
            }
        }
        if parts > 1 {
            take(&lowered);
        }
    }
}

/// Enough to join "parse", "parses", "parsed" and "parsing".
fn stem(word: &str) -> &str {
    for ending in ["ing", "ed", "es", "s", "e"] {
        if let Some(stem) = word.strip_suffix(ending)
            && stem.len() >= 3
            && !word.ends_with("ss")
        {
            return stem;
        }
    }
    word
}
