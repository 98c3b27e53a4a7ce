//! What the model is told as its turns run out, and what its last words then mean. Pure.

use crate::state::ending::{Ending, Status};

/// Enough to edit, check and answer. A limit that is no higher than this is not announced.
const FEW_TURNS: u64 = 3;

const FINISHED: &str = "FINISHED:";

/// These are appended to the history, so they break no cache.
pub fn announcement(max_turns: u64, turns_left: u64) -> Option<String> {
    match turns_left {
        _ if max_turns <= FEW_TURNS => None,
        FEW_TURNS => Some(format!("[{FEW_TURNS} turns are left]")),
        1 => Some(format!(
            "[This is the last turn. Make the final check, or say what is done and what is left. \
             Start with {FINISHED} only if nothing is left]"
        )),
        _ => None,
    }
}

/// An answer to the last announcement was asked for, so it claims no success unless it says so.
pub fn is_summing_up(max_turns: u64, turns_left: u64, answer: &str) -> bool {
    let was_asked = turns_left == 1 && announcement(max_turns, turns_left).is_some();
    was_asked
        && !answer
            .trim_start_matches(['*', '#', ' '])
            .starts_with(FINISHED)
}

/// The mark is for caveman, and means nothing to the user.
pub fn without_mark(answer: String) -> String {
    match answer.strip_prefix(FINISHED).map(str::trim) {
        Some(rest) if !rest.is_empty() => rest.into(),
        _ => answer,
    }
}

pub fn ending(max_turns: u64) -> Ending {
    Status::TurnLimit.because(format!(
        "all {max_turns} turns are used; resume, or raise --max-turns"
    ))
}
