//! Tells a usable reply from a bad one, and a run that works from one that repeats itself. Pure.

use std::collections::HashMap;

use crate::model::message::{Call, Reply, Stop};
use crate::state::ending::{Ending, Status};
use crate::tools::action;
use crate::tools::action::{Action, CUT_OFF};

const LONGEST_CYCLE: usize = 4;

/// Failed edits of one file, with no success between, before the model is advised and before the run ends.
const MISSES: (u32, u32) = (3, 6);

pub enum Next {
    /// One for each call: what to do, or why it is not done.
    Calls(Vec<Result<Action, String>>),
    Answer(String),
    Blocked(String),
    Nudge(&'static str),
}

#[derive(Default)]
pub struct Breaker {
    was_bad: bool,
    recent: Vec<Action>,
    misses: HashMap<String, u32>,
}

impl Breaker {
    /// One bad reply is answered with what is wrong. A second in a row ends the run.
    pub fn judge(&mut self, reply: &Reply) -> Result<Next, Ending> {
        const RAISE: &str = "cut off; raise --max-output-tokens";
        let answer = reply.without_thinking().trim();
        let reasoning = reply
            .opaque
            .as_ref()
            .map(|opaque| opaque.data[0].to_string())
            .unwrap_or_default();
        let refuse_all =
            |why: &str| Next::Calls(reply.calls.iter().map(|_| Err(why.into())).collect());
        let (next, fault) = match &reply.stop {
            Stop::Refused(why) => {
                return Err(Status::BadReply.because(format!("the model refused: {why}")));
            }
            Stop::CutOff if !reply.calls.is_empty() => (refuse_all(CUT_OFF), Some(RAISE.into())),
            Stop::CutOff => (
                Next::Nudge("Your reply was cut off. Be brief, and write files in smaller parts."),
                Some(RAISE.into()),
            ),
            Stop::Faulty(why) if !reply.calls.is_empty() => (
                refuse_all("the provider discarded this call; make it again"),
                Some(why.clone()),
            ),
            Stop::Faulty(why) => (
                Next::Nudge("Your reply was malformed. Call a tool, or give your answer."),
                Some(why.clone()),
            ),
            Stop::Complete if !reply.calls.is_empty() => {
                let actions: Vec<_> = reply.calls.iter().map(Action::of).collect();
                let fault = actions.iter().find_map(|action| action.clone().err());
                (Next::Calls(actions), fault)
            }
            Stop::Complete if leaks_call(&reply.text) || leaks_call(&reasoning) => {
                let cure = "a tool call came as text; check the server's tool parser (vLLM: --tool-call-parser; llama.cpp: --jinja)";
                (
                    Next::Nudge(
                        "That tool call came as text, so it did not run. Use the tool-calling interface.",
                    ),
                    Some(cure.into()),
                )
            }
            Stop::Complete if answer.is_empty() => {
                let cure = "empty; check the server's tool parser and chat template";
                (
                    Next::Nudge("Your reply was empty. Call a tool, or give your answer."),
                    Some(cure.into()),
                )
            }
            Stop::Complete => {
                self.recent.clear();
                // Models like to put the word in bold, or in a heading.
                let blocked = answer
                    .trim_start_matches(['*', '#', '`', ' '])
                    .replacen('*', "", 2)
                    .starts_with("BLOCKED:");
                (
                    if blocked {
                        Next::Blocked(answer.into())
                    } else {
                        Next::Answer(answer.into())
                    },
                    None,
                )
            }
        };
        match (std::mem::replace(&mut self.was_bad, fault.is_some()), fault) {
            (true, Some(fault)) => {
                Err(Status::BadReply
                    .because(format!("two bad replies in a row. The last: {fault}")))
            }
            _ => Ok(next),
        }
    }

    /// Called before an action runs. May give a warning to send with its result.
    pub fn admit(&mut self, action: &Action) -> Result<Option<&'static str>, Ending> {
        self.recent
            .drain(..self.recent.len().saturating_sub(3 * LONGEST_CYCLE));
        self.recent.push(action.clone());
        let rounds = |length: usize| {
            let rounds = self.recent.rchunks_exact(length);
            rounds
                .clone()
                .take_while(|round| Some(*round) == rounds.clone().next())
                .count()
        };
        if let Some(length) = (1..=LONGEST_CYCLE).find(|length| rounds(*length) >= 3) {
            let what = if length == 1 {
                "the same call".into()
            } else {
                format!("the same {length} calls")
            };
            return Err(Status::Loop.because(format!("the model made {what} three times in a row")));
        }
        let path = action.target().unwrap_or_default();
        match self.misses.get(path).copied().unwrap_or(0) {
            misses if misses >= MISSES.1 => {
                Err(Status::Loop.because(format!("{misses} edits of {path} failed in a row")))
            }
            _ if rounds(1) == 2 => Ok(Some(
                "[warning: you repeated the same call; a third ends the run as a loop]",
            )),
            _ => Ok(None),
        }
    }

    /// Called after an action ran. May give advice to send with its result.
    pub fn observe(&mut self, action: &Action, failed: bool) -> Option<&'static str> {
        let misses = self.misses.entry(action.target()?.into()).or_default();
        *misses = if failed { *misses + 1 } else { 0 };
        (*misses >= MISSES.0).then_some(
            "[warning: changes to this file keep failing; read it again, and copy old exactly]",
        )
    }
}

fn leaks_call(text: &str) -> bool {
    const MARKUP: [&str; 12] = [
        "<tool_call>",
        ":tool_call>",
        "<tool_use>",
        "<function=",
        "<function_call",
        "[TOOL_CALLS]",
        "<|tool_call",
        "<｜tool▁call",
        "｜DSML｜",
        "<invoke name=",
        "<|python_tag|>",
        " to=functions.",
    ];
    // An answer may quote such markup in backquotes.
    let marked = MARKUP.iter().any(|mark| {
        text.match_indices(mark)
            .any(|(at, _)| !text[..at].ends_with('`'))
    });
    let has_arguments = ["\"arguments\"", "\"parameters\"", "\"input\"", "\"args\""]
        .iter()
        .any(|key| text.contains(key));
    let calls = |name: &str| {
        let in_code = |line: &str| {
            line.trim_start_matches([' ', '[', '<'])
                .strip_prefix(name)
                .is_some_and(|rest| {
                    ["({", "(path=", "(command=", ">"]
                        .iter()
                        .any(|opening| rest.starts_with(opening))
                })
        };
        has_arguments && text.contains(&format!("\"{name}\"")) || text.lines().any(in_code)
    };
    marked || action::specs().iter().any(|tool| calls(&tool.name))
}

/// A reply's calls as history may hold them: with distinct ids, and arguments that every provider takes back.
pub fn replayable(calls: &[Call], turn: u64) -> Vec<Call> {
    let replay = |(n, call): (usize, &Call)| {
        let is_new = !call.id.is_empty() && calls[..n].iter().all(|earlier| earlier.id != call.id);
        let is_named = !call.name.is_empty()
            && call
                .name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let is_object = serde_json::from_str::<serde_json::Value>(&call.arguments)
            .is_ok_and(|value| value.is_object());
        Call {
            id: if is_new {
                call.id.clone()
            } else {
                format!("call_t{turn}_{n}")
            },
            name: if is_named {
                call.name.clone()
            } else {
                "unknown".into()
            },
            arguments: if is_object {
                call.arguments.clone()
            } else {
                "{}".into()
            },
        }
    };
    calls.iter().enumerate().map(replay).collect()
}
