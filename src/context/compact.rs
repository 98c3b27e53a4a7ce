//! Chooses the part of history that a summary replaces, and words both the request and the result. Pure.

use super::history::History;
use crate::model::message::Message;
use crate::rewriter::{facts, prompt};
use crate::tools::action::Action;

const SUMMARY_WORDS: usize = 300;

/// Replacing less than this gains nothing over the summary itself.
const MIN_TOKENS: u64 = 600;

/// The last entry to replace, so that about `keep` tokens of history stay. The latest step always stays whole.
pub fn boundary(history: &History, keep: u64) -> Option<usize> {
    let (first, latest) = (history.steps().next()?.0, history.steps().next_back()?.0);
    let all = history.tokens_from(1);
    let mut left = all;
    let mut through = None;
    for (at, entry) in history.live().skip(1).take_while(|(at, _)| *at < latest) {
        if left <= keep && at > first {
            break;
        }
        (left, through) = (left - entry.tokens, Some(at));
    }
    through.filter(|through| *through >= first && all - left >= MIN_TOKENS)
}

/// The replaced part as text, within about `room` bytes.
pub fn transcript(history: &History, through: usize, room: usize) -> String {
    let replaced = || history.live().skip(1).take_while(|(at, _)| *at <= through);
    let each = room
        / replaced()
            .map(|(_, entry)| 1 + entry.results.len())
            .sum::<usize>()
            .max(1);
    let text = replaced().map(|(_, entry)| match &entry.message {
        Message::User(text) => format!("Note:\n{}\n", prompt::ends(text, each.max(3000))),
        Message::Step(step) => prompt::transcript(step, each / 2, |_| each),
    });
    prompt::ends(&text.collect::<String>(), room)
}

/// What stands in for a summary when the window is full and no model gives one.
pub fn calls_made(history: &History, through: usize) -> String {
    let calls = history
        .steps()
        .take_while(|(at, _)| *at <= through)
        .flat_map(|(_, step)| &step.calls);
    let line = |action: Action, failed| {
        format!(
            "- {}{}\n",
            prompt::ends(&action.to_string(), 80),
            if failed { " (failed)" } else { "" }
        )
    };
    let lines =
        calls.filter_map(|(call, outcome)| Some(line(Action::of(call).ok()?, outcome.failed)));
    format!(
        "No summary could be made. The calls were:\n{}",
        lines.collect::<String>()
    )
}

/// The model's summary, and what must not depend on it: the user's words, the changed files and an open failure.
pub fn note(history: &History, through: usize, summary: &str) -> String {
    let words = summary.trim().split_inclusive(char::is_whitespace);
    let mut count = 0;
    let summary: String = words
        .take_while(|word| {
            count += usize::from(!word.trim().is_empty());
            count <= SUMMARY_WORDS
        })
        .collect();
    let mut note = format!(
        "[Summary of earlier steps]\n{}\n",
        summary[..summary.floor_char_boundary(3000)].trim_end()
    );
    for (_, words) in history.instructions.iter().filter(|(at, _)| *at <= through) {
        note += &format!("The user added: {words}\n");
    }
    let files = Vec::from_iter(history.files_changed());
    if !files.is_empty() {
        note += &format!("Files changed so far: {}\n", files.join(", "));
    }
    let last_log = history
        .results()
        .rfind(|(_, _, standing)| standing.kind.is_log());
    if let Some((_, outcome, _)) =
        last_log.filter(|(place, outcome, _)| place.0 <= through && outcome.failed)
    {
        let failures: String = facts::lines(&outcome.text)
            .filter(|line| facts::reports_failure(line))
            .collect();
        note += &format!(
            "The last command failed:\n{}\n",
            prompt::ends(failures.trim_end(), 1200)
        );
    }
    note
}
