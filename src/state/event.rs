//! Everything that can happen in a run, as the journal stores it. `docs/formats.md` describes this format:
//! a change here must still read every journal that was ever written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::account::Watch;
use super::account::file_state::FileChange;
use super::ending::{Ending, Status};
use super::version1::ToolChange;
use crate::base::secrets::Secrets;
use crate::cache::ledger;
use crate::model::message::{Call, Opaque, ToolSpec};

/// Where a result is: its message's index in the whole history, the task being 0, and its call's index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "[usize; 2]", into = "[usize; 2]")]
pub struct Place {
    pub message: usize,
    pub call: usize,
}

impl From<[usize; 2]> for Place {
    fn from([message, call]: [usize; 2]) -> Place {
        Place { message, call }
    }
}

impl From<Place> for [usize; 2] {
    fn from(place: Place) -> [usize; 2] {
        [place.message, place.call]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Start(Start),
    Resume,
    Guards(Guards),
    /// The model that goes on from here.
    Attempt {
        model: String,
        effort: Option<String>,
    },
    /// The attempt is given up, and the history starts again with the task and `note`. `patch` is a handle.
    Escalate {
        status: Status,
        note: String,
        patch: Option<String>,
    },
    /// The person's own words, given on resuming.
    Instruction(String),
    /// Caveman's words to the model: a nudge, a failed check, or a top-up.
    Notice(String),
    /// `time` is when it was sent, in Unix seconds.
    Request {
        time: u64,
        entry: ledger::LedgerEntry,
    },
    Reply {
        text: String,
        opaque: Option<Opaque>,
        calls: Vec<Call>,
    },
    /// Written before the project may change.
    Watch(Watch),
    /// What changed under the last watch.
    Changed(Vec<FileChange>),
    /// Version 1's form of those two, which is only ever read.
    Change(ToolChange),
    /// The user's `--verify`, or the model's final check, has run.
    Check(Check),
    /// Answers the first call of the last reply that has no result yet.
    Result(Shown),
    /// New text for an old result.
    Rewrite {
        place: Place,
        text: String,
    },
    /// A whole step gives way to a note.
    Fold {
        message: usize,
        text: String,
    },
    /// Every message after the task, up to and with this one, gives way to a summary.
    Compact {
        through: usize,
        text: String,
    },
    DropReasoning,
    /// Why history was edited, or was not. `verdict` is set for a model's rewrite.
    Decision {
        turn: u64,
        reason: String,
        verdict: Option<String>,
    },
    /// Nothing more is condensed in this run.
    Tripwire {
        turn: u64,
        reason: String,
    },
    End(Ending),
    Undo,
    Redo,
}

impl Event {
    /// Masks the words in it. Paths, ids and handles stay, since the run could not be opened again without them.
    pub fn mask(&mut self, secrets: &Secrets) {
        let mask = |text: &mut String| secrets.mask_in_place(text);
        match self {
            Event::Start(start) => [&mut start.request, &mut start.system, &mut start.task]
                .into_iter()
                .for_each(mask),
            Event::Instruction(text)
            | Event::Escalate { note: text, .. }
            | Event::Notice(text)
            | Event::Rewrite { text, .. }
            | Event::Fold { text, .. }
            | Event::Compact { text, .. }
            | Event::Decision { reason: text, .. } => mask(text),
            Event::Reply {
                text,
                opaque,
                calls,
            } => {
                mask(text);
                calls.iter_mut().for_each(|call| mask(&mut call.arguments));
                if let Some(opaque) = opaque {
                    secrets.mask_json(&mut opaque.data);
                }
            }
            Event::Result(shown) => {
                mask(&mut shown.text);
                if let Some(shortened) = &mut shown.shortened {
                    shortened
                        .alone
                        .iter_mut()
                        .chain([&mut shortened.trailer])
                        .for_each(mask);
                }
                if let Some(denial) = &mut shown.denial {
                    denial
                        .flag
                        .iter_mut()
                        .chain([&mut denial.command, &mut denial.reason])
                        .for_each(mask);
                }
            }
            Event::Guards(guards) => guards
                .get_mut("verify")
                .into_iter()
                .flatten()
                .for_each(mask),
            Event::Check(check) => [&mut check.command, &mut check.summary]
                .into_iter()
                .for_each(mask),
            Event::End(ending) => ending.mask(secrets),
            Event::Resume
            | Event::Request { .. }
            | Event::Change(_)
            | Event::Watch(_)
            | Event::Changed(_)
            | Event::Attempt { .. }
            | Event::Redo
            | Event::DropReasoning
            | Event::Tripwire { .. }
            | Event::Undo => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub command: String,
    pub reason: String,
    /// The flag that would let it run, if one would.
    pub flag: Option<String>,
}

/// The flags that hold for a run until it is done, each with its values.
pub type Guards = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub exit_code: i32,
    /// The runner's totals, or the last line.
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub run: String,
    pub project: String,
    /// The user's words alone.
    pub request: String,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// The whole task layer.
    pub task: String,
}

/// A tool's result as it entered the prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub text: String,
    pub failed: bool,
    pub kind: OutputKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortened: Option<Shortened>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denial: Option<Denial>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shortened {
    /// The handle of the whole output, and what caveman had put below it.
    pub original: String,
    pub trailer: String,
    /// Lines were folded away, and not only cut to fit.
    pub condensed: bool,
    /// The earlier results that its notes refer to, and the text to use once one of them is gone.
    pub leans_on: Vec<Place>,
    pub alone: Option<String>,
}

/// What sort of text a tool gave, which decides how it is fitted into the prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputKind {
    /// A few words from caveman itself.
    #[default]
    Status,
    Install,
    Listing,
    General,
    Build,
    Test,
    Search,
    /// Source and diffs from a command.
    View,
    /// A page from `read_file`.
    File,
    /// A page of a stored original.
    Original,
}

impl OutputKind {
    pub fn is_log(self) -> bool {
        matches!(
            self,
            Self::Install | Self::General | Self::Build | Self::Test
        )
    }
}
