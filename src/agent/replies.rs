//! Tells what a reply amounts to: calls, an answer, or something unusable. Pure.

use crate::model::message::{Call, Reply, Stop};
use crate::state::ending::{Ending, Status};
use crate::tools::action::Action;
use crate::tools::arguments::{self, CUT_OFF};
use crate::tools::definitions::NAMES;

/// How models write a call in their own templates, which a server's parser should have taken out.
const CALL_MARKUP: [&str; 12] = [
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

pub enum Meaning {
    /// One for each call: what to do, or why it is not done.
    Calls(Vec<Result<Action, String>>),
    Answer(String),
    /// Words that ask the model for a better reply.
    Nudge(&'static str),
}

/// A reply's meaning, and what was wrong with it if anything was.
struct Reading {
    meaning: Meaning,
    fault: Option<String>,
}

#[derive(Default)]
pub struct ReplyJudge {
    last_was_bad: bool,
    has_urged_action: bool,
}

impl ReplyJudge {
    /// One bad reply is answered with what is wrong. A second in a row ends the run.
    /// `has_acted` says whether the model has made any call yet.
    pub fn judge(&mut self, reply: &Reply, has_acted: bool) -> Result<Meaning, Ending> {
        let Reading { meaning, fault } = read(reply)?;
        let follows_a_bad_one = std::mem::replace(&mut self.last_was_bad, fault.is_some());
        if let Some(fault) = fault.filter(|_| follows_a_bad_one) {
            return Err(
                Status::BadReply.because(format!("two bad replies in a row. The last: {fault}"))
            );
        }
        if let Meaning::Answer(answer) = &meaning
            && !self.has_urged_action
            && only_announces(answer, has_acted)
        {
            self.has_urged_action = true;
            return Ok(Meaning::Nudge(
                "You made no call. Call a tool, or give your final answer.",
            ));
        }
        Ok(meaning)
    }
}

fn read(reply: &Reply) -> Result<Reading, Ending> {
    const RAISE_CAP: &str = "cut off; raise --max-output-tokens";
    let bad = |meaning, fault: &str| Reading {
        meaning,
        fault: Some(fault.into()),
    };
    let refuse_all = |why: &str| Meaning::Calls(vec![Err(why.into()); reply.calls.len()]);
    let has_calls = !reply.calls.is_empty();
    let answer = reply.without_thinking().trim();
    Ok(match &reply.stop {
        Stop::Refused(why) => {
            return Err(Status::BadReply.because(format!("the model refused: {why}")));
        }
        Stop::CutOff if has_calls => bad(refuse_all(CUT_OFF), RAISE_CAP),
        Stop::CutOff => bad(
            Meaning::Nudge("Your reply was cut off. Be brief, and write files in smaller parts."),
            RAISE_CAP,
        ),
        Stop::Faulty(why) if has_calls => bad(
            refuse_all("the provider discarded this call; make it again"),
            why,
        ),
        Stop::Faulty(why) => bad(
            Meaning::Nudge("Your reply was malformed. Call a tool, or give your answer."),
            why,
        ),
        Stop::Complete if has_calls => read_calls(&reply.calls),
        Stop::Complete if leaks_call(&reply.text) || leaks_call(&reasoning_of(reply)) => bad(
            Meaning::Nudge(
                "That tool call came as text, so it did not run. Use the tool-calling interface.",
            ),
            "a tool call came as text; check the server's tool parser (vLLM: --tool-call-parser; llama.cpp: --jinja)",
        ),
        Stop::Complete if answer.is_empty() => bad(
            Meaning::Nudge("Your reply was empty. Call a tool, or give your answer."),
            "empty; check the server's tool parser and chat template",
        ),
        Stop::Complete => Reading {
            meaning: Meaning::Answer(answer.into()),
            fault: None,
        },
    })
}

fn read_calls(calls: &[Call]) -> Reading {
    let actions: Vec<_> = calls.iter().map(Action::of).collect();
    // A reply of which any part can be carried out makes progress.
    let is_useless = actions.iter().all(Result::is_err);
    let fault = actions[0].clone().err().filter(|_| is_useless);
    Reading {
        meaning: Meaning::Calls(actions),
        fault,
    }
}

/// Chat servers put reasoning text there. Signed reasoning is not the server's to parse.
fn reasoning_of(reply: &Reply) -> String {
    let Some(opaque) = &reply.opaque else {
        return String::new();
    };
    let fields = ["reasoning_content", "reasoning"];
    fields
        .iter()
        .filter_map(|field| opaque.data[0][field].as_str())
        .collect()
}

/// Whether some line opens with the word that the system prompt asks for, however the model has dressed it up.
pub fn says_blocked(answer: &str) -> bool {
    outside_code(answer).lines().any(|line| {
        let bare = line.replace(['*', '_'], "").to_lowercase();
        let rest = bare
            .trim_start_matches(['#', ' ', '\t'])
            .strip_prefix("blocked");
        rest.is_some_and(|rest| {
            rest.trim_start().starts_with([':', '：']) || rest.trim().is_empty()
        })
    }) || answer
        .trim_start_matches(['*', '`'])
        .starts_with("BLOCKED:")
}

/// "I'll start by reading the tests:" is no answer.
fn only_announces(text: &str, has_acted: bool) -> bool {
    const OPENINGS: [&str; 8] = [
        "i'll ",
        "i will ",
        "let me ",
        "let's ",
        "i'm going to ",
        "first, i",
        "now i'll ",
        "now let me ",
    ];
    let text = text.to_lowercase().replace('’', "'");
    let last_sentence = text
        .rsplit(['\n'])
        .next()
        .unwrap_or_default()
        .rsplit(". ")
        .next()
        .unwrap_or_default();
    let states_a_plan = OPENINGS
        .iter()
        .any(|opening| last_sentence.starts_with(opening))
        && !last_sentence.starts_with("let me know");
    // After some work, a closing "I'll leave the rest to you" is an ordinary thing to say.
    text.ends_with(':') || states_a_plan && !has_acted && text.len() < 300
}

/// The text without its code fences and code spans, in which an answer may quote anything.
fn outside_code(text: &str) -> String {
    let outside_fences: String = text.split("```").step_by(2).collect();
    outside_fences.split('`').step_by(2).collect()
}

fn leaks_call(text: &str) -> bool {
    let prose = outside_code(text);
    if CALL_MARKUP.iter().any(|markup| prose.contains(markup)) || prose.lines().any(is_call_in_code)
    {
        return true;
    }
    // Small models fence the JSON of a call. Nothing follows one that they expect to be run.
    let ending = text.trim_end().trim_end_matches("```").trim_end();
    let last_block = ending.rsplit("```").next().unwrap_or_default();
    let has_arguments = ["\"arguments\"", "\"parameters\"", "\"input\"", "\"args\""]
        .iter()
        .any(|key| last_block.contains(key));
    let names_a_tool = NAMES
        .iter()
        .any(|name| last_block.contains(&format!("\"{name}\"")));
    ending.ends_with(['}', ']']) && has_arguments && names_a_tool
}

/// Such as `read_file(path="a")` or `<read_file>`.
fn is_call_in_code(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '[', '<']);
    let Some(rest) = NAMES.iter().find_map(|name| line.strip_prefix(name)) else {
        return false;
    };
    ["({", "(path=", "(command=", ">"]
        .iter()
        .any(|opening| rest.starts_with(opening))
}

/// A reply's calls as history may hold them: with distinct ids, and arguments that every provider takes back.
pub fn replayable(calls: &[Call], turn: u64) -> Vec<Call> {
    let mut kept: Vec<Call> = Vec::new();
    for (n, call) in calls.iter().enumerate() {
        let mut call = call.clone();
        if call.id.is_empty() || kept.iter().any(|earlier| earlier.id == call.id) {
            call.id = format!("call_t{turn}_{n}");
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if call.name.is_empty() || !call.name.chars().all(is_plain) {
            call.name = "unknown".into();
        }
        call.arguments = arguments::as_valid_json(&call.arguments);
        kept.push(call);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocked_counts_in_any_dress_and_on_any_line_but_not_in_passing() {
        for (answer, blocked) in [
            ("Blocked: no access", true),
            ("**BLOCKED:** no access", true),
            ("**BLOCKED**: no access", true),
            ("`BLOCKED:` no access", true),
            ("I fixed half.\n\nBLOCKED: the rest needs a key", true),
            ("## Blocked\nNo access.", true),
            ("Blocked users now get a 403.", false),
            ("The log says:\n```\nBLOCKED: 10.0.0.1\n```", false),
            ("Counts by state:\n- blocked: 3", false),
        ] {
            assert_eq!(says_blocked(answer), blocked, "{answer}");
        }
    }

    #[test]
    fn an_answer_may_quote_a_call_or_name_the_tools() {
        for answer in [
            "The parser now takes this:\n```xml\n<tool_call>{\"name\": \"f\"}</tool_call>\n```",
            "It handles `a <tool_call> tag` too.",
            "The tools are \"read_file\" and \"run_command\"; each has \"parameters\".",
            "Call it so:\n```python\nread_file(path=\"a\")\n```",
        ] {
            assert!(!leaks_call(answer), "{answer}");
        }
    }

    #[test]
    fn only_a_plan_with_no_call_is_an_announcement() {
        for (text, has_acted, announces) in [
            ("I'll start by reading the tests:", false, true),
            ("Sure. Let me look at the code.", false, true),
            ("Now the tests:", true, true),
            ("Fixed. I'll leave the docs to you.", true, false),
            (
                "It parses dates. Let me know if you want more.",
                false,
                false,
            ),
        ] {
            assert_eq!(only_announces(text, has_acted), announces, "{text}");
        }
    }
}
