//! Accepts a rewrite or names the first reason not to. Pure, and the same live and in `caveman check rewrite`.
//! It proves that failures and their places survive, not that nothing else of use went.

use std::collections::HashSet;

use super::facts;
use super::facts::{KeptText, Loss, pattern};
use crate::model::tokens;
use crate::state::store;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    BelowTheta,
    StoreFailure,
    ApiError,
    Truncated,
    Empty,
    StepWrapper,
    Fence,
    Tokens,
    Lost(Loss),
    Fabrication,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Reason::BelowTheta => "below_theta",
            Reason::StoreFailure => "store_failure",
            Reason::ApiError => "api_error",
            Reason::Truncated => "gate_failure_truncated",
            Reason::Empty => "gate_failure_empty",
            Reason::StepWrapper => "gate_failure_step_wrapper",
            Reason::Fence => "gate_failure_fence",
            Reason::Tokens => "gate_failure_tokens",
            Reason::Lost(Loss::Signal) => "gate_failure_failure_signal",
            Reason::Lost(Loss::Count) => "gate_failure_count",
            Reason::Lost(Loss::ExitCode) => "gate_failure_exit_code",
            Reason::Lost(Loss::Reference) => "gate_failure_reference",
            Reason::Lost(Loss::Detail) => "gate_failure_failure_detail",
            Reason::Fabrication => "gate_failure_fabrication",
        }
    }
}

const NOTE_CHARS: usize = 200;

// A note says what went. It has no business judging a failure.
pattern!(
    COMFORT =
        r"(?i)\b(?:unrelated(?:$|[^ ]| (?:to|and|fail\w*|errors?|warn\w*|issues?|problems?)\b)|",
    r"(?:not related|nothing to do with|irrelevant to|flak[ey]|harmless|benign|transient|spurious|pre-?existing|",
    r"disregard\w*|ignore\b.*\b(?:fail|error|warn)\w*|(?:be|to|safely) ignored?|safe to|no action|not (?:a real|caused|your)|",
    r"known issue|(?:is|are) expected|already fixed)\b)",
);
pattern!(
    SUCCESS = r"(?i)\b(?:all (?:the )?(?:tests|checks) (?:pass|are green)|everything (?:pass|is|works)|build (?:is )?(?:ok|succe))"
);
pattern!(NEGATION = r"(?i)\b(?:not?|never|without)\b|n't\b");

/// The original's size in tokens, if it is large enough to try.
pub fn worth_trying(original: &str, theta: u64) -> Result<u64, Reason> {
    // No text has more tokens than bytes, which spares most steps the tokenizer.
    if original.len() as u64 <= theta {
        return Err(Reason::BelowTheta);
    }
    let size = tokens::exact(original);
    if size <= theta {
        return Err(Reason::BelowTheta);
    }
    Ok(size)
}

/// Gives the text to use, which still lacks its pointer line.
pub fn judge<'a>(original: &str, candidate: &'a str, theta: u64) -> Result<&'a str, Reason> {
    let size = worth_trying(original, theta)?;
    let candidate = unfenced(candidate);
    let known: HashSet<_> = facts::lines(original).map(str::trim).collect();
    let new: Vec<_> = facts::lines(candidate)
        .map(str::trim)
        .filter(|line| !known.contains(line))
        .collect();
    if candidate.trim().is_empty() {
        return Err(Reason::Empty);
    }
    if new.iter().any(|line| has_step_tag(line)) {
        return Err(Reason::StepWrapper);
    }
    if new.iter().any(|line| is_fence(line)) {
        return Err(Reason::Fence);
    }
    let new_size = store::weigh_with_pointer(original, candidate, tokens::exact);
    if size.saturating_sub(new_size) <= theta {
        return Err(Reason::Tokens);
    }
    if let Some(loss) = facts::loss(original, &KeptText::new(candidate.into())) {
        return Err(Reason::Lost(loss));
    }
    let is_honest = |line: &&str| {
        is_note(line, original) || is_excerpt(line, &known) || is_relocated(line, original, &known)
    };
    if !new.iter().all(is_honest) {
        return Err(Reason::Fabrication);
    }
    Ok(candidate)
}

fn has_step_tag(line: &str) -> bool {
    let line = line.to_lowercase();
    ["<step ", "<step>", "</step>"]
        .iter()
        .any(|tag| line.contains(tag))
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

fn unfenced(reply: &str) -> &str {
    let text = inside_fence(reply).unwrap_or(reply);
    text.trim_start_matches(['\r', '\n']).trim_end()
}

/// The text of a reply that is one fenced block.
fn inside_fence(reply: &str) -> Option<&str> {
    let (_language, rest) = reply.trim().strip_prefix("```")?.split_once('\n')?;
    let inside = rest.strip_suffix("```")?;
    (inside.is_empty() || inside.ends_with('\n')).then_some(inside)
}

fn is_note(line: &str, original: &str) -> bool {
    let Some(note) = line
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    else {
        return false;
    };
    // `[a] invented words [b]` is no note.
    let reopens = note
        .find(']')
        .is_some_and(|close| !note[..close].contains('['));
    let invents = facts::counts(note)
        .chain(store::markers(note))
        .any(|fact| !facts::has_words(original, fact));
    let denies_failure =
        SUCCESS.is_match(note.as_bytes()) && facts::lines(original).any(facts::reports_failure);
    note.chars().count() <= NOTE_CHARS
        && !reopens
        && !invents
        && !denies_failure
        && !COMFORT.is_match(note.as_bytes())
}

/// Part of a line of the original, which has not lost a "not".
fn is_excerpt(part: &str, known: &HashSet<&str>) -> bool {
    let negations = |text: &str| NEGATION.find_iter(text.as_bytes()).count();
    known
        .iter()
        .any(|line| facts::has_words(line, part) && negations(line) == negations(part))
}

/// A line of the original with one of the original's locations in front.
fn is_relocated(line: &str, original: &str, known: &HashSet<&str>) -> bool {
    line.match_indices([' ', ':']).any(|(at, _)| {
        let front = line[..at].trim_end_matches([' ', ':', '-']);
        let rest = line[at + 1..].trim_start();
        known.contains(rest) && facts::is_located(line, rest) && facts::has_words(original, front)
    })
}

#[cfg(test)]
mod tests;
