//! Folds a run's events into its state: the prompt, the ledger and the file changes. Pure.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::cache::ledger;
use crate::model::message::{Call, Message, Outcome, Purpose, Request, Step};
use crate::model::tokens;
use crate::state::event::OutputKind;
use crate::state::event::{Event, Place, Shown, Start};
use crate::state::store;
use crate::tools::Denial;
use crate::tools::action::Action;
use crate::tools::files::Change;

const INTERRUPTED: &str =
    "interrupted: the run stopped before this call's result was known; it was not run again";

pub struct Entry {
    pub message: Message,
    /// One for each call that has been answered.
    pub results: Vec<Standing>,
    /// An estimate.
    pub tokens: u64,
}

/// What is known of a result besides its text.
#[derive(Default)]
pub struct Standing {
    pub kind: OutputKind,
    pub condensed: bool,
    pub rewritten: bool,
    pub leans_on: Vec<Place>,
    alone: Option<String>,
}

#[derive(Default)]
pub struct History {
    pub start: Start,
    /// The task, then all that followed, including what a summary has replaced.
    pub entries: Vec<Entry>,
    /// The first entry after the task that is still in the prompt.
    first: usize,
    /// How many entries are as they were in the last request, and when that was sent.
    pub intact: usize,
    pub last_sent: Option<u64>,
    pub turns: u64,
    pub instructions: Vec<(usize, String)>,
    pub ledger: Vec<ledger::LedgerEntry>,
    pub changes: Vec<Change>,
    /// The last change has no result, so it may not have been made.
    pub unsure: bool,
    pub undone: bool,
    pub denials: Vec<Denial>,
    pub verdicts: BTreeMap<String, u64>,
    /// The handles of all that was condensed.
    pub condensed: HashSet<String>,
    pub tripped: bool,
    fixed_tokens: u64,
}

impl History {
    pub fn of(events: impl IntoIterator<Item = Event>) -> History {
        let mut history = History::default();
        events.into_iter().for_each(|event| history.apply(event));
        history
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Start(start) => {
                *self = History {
                    start,
                    first: 1,
                    ..History::default()
                };
                self.fixed_tokens = tokens::of_request(&self.request(0), &mut tokens::estimate);
                self.push(Message::User(self.start.task.clone()));
            }
            Event::Resume => (self.denials, self.verdicts) = Default::default(),
            Event::Instruction(text) => {
                self.instructions.push((self.entries.len(), text.clone()));
                self.push(Message::User(text));
            }
            Event::Notice(text) => self.push(Message::User(text)),
            Event::Request { time, entry } => {
                if entry.purpose == Purpose::Turn {
                    (self.intact, self.last_sent) = (self.entries.len(), Some(time));
                }
                self.ledger.push(entry);
            }
            Event::Reply {
                text,
                opaque,
                calls,
            } => {
                self.turns += 1;
                // Every call has a result from the start, so no request can hold one without.
                let pending = Outcome {
                    text: INTERRUPTED.into(),
                    failed: true,
                };
                let calls: Vec<_> = calls
                    .into_iter()
                    .map(|call| (call, pending.clone()))
                    .collect();
                if !calls.is_empty() || !text.trim().is_empty() {
                    self.push(Message::Step(Step {
                        text,
                        opaque,
                        calls,
                    }));
                }
            }
            Event::Change(change) => {
                if std::mem::take(&mut self.undone) {
                    self.changes.clear();
                }
                self.changes.push(change);
                self.unsure = true;
            }
            Event::Result(shown) => self.answer(shown),
            Event::Rewrite { place, text } => {
                self.condensed
                    .extend(store::markers(&text).last().map(String::from));
                self.set_text(place, text);
                if let Some(result) = self
                    .entries
                    .get_mut(place.0)
                    .and_then(|entry| entry.results.get_mut(place.1))
                {
                    *result = Standing {
                        kind: result.kind,
                        condensed: true,
                        rewritten: true,
                        ..Standing::default()
                    };
                }
                self.stand_alone(|source| source == place);
            }
            Event::Fold { message, text } => {
                self.condensed
                    .extend(store::markers(&text).last().map(String::from));
                self.replace(message, text);
                self.stand_alone(|source| source.0 == message);
            }
            Event::Compact { through, text }
                if (self.first..self.entries.len()).contains(&through) =>
            {
                self.replace(through, text);
                self.edited(self.first);
                self.first = through;
                self.stand_alone(|source| (1..=through).contains(&source.0));
            }
            Event::DropReasoning => self.drop_reasoning(1, true),
            Event::Decision {
                verdict: Some(verdict),
                ..
            } => *self.verdicts.entry(verdict).or_default() += 1,
            Event::Tripwire { .. } => self.tripped = true,
            Event::End(_) => {
                while self.pending().is_some() {
                    self.answer(Shown {
                        text: "not run: the run ended first".into(),
                        failed: true,
                        ..Shown::default()
                    });
                }
            }
            Event::Undo => {
                self.undone = true;
                self.push(Message::User(
                    "The user has undone all your file changes so far.".into(),
                ));
            }
            Event::Compact { .. } | Event::Decision { .. } => {}
        }
    }

    /// The entries that are in the prompt, with their places.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (usize, &Entry)> + Clone {
        let entries = self.entries.iter().enumerate();
        entries.clone().take(1).chain(entries.skip(self.first))
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &Step)> + Clone {
        self.live().filter_map(|(at, entry)| {
            if let Message::Step(step) = &entry.message {
                Some((at, step))
            } else {
                None
            }
        })
    }

    /// The answered calls that are in the prompt.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = (Place, &Outcome, &Standing)> {
        self.steps().flat_map(|(at, step)| {
            let results = step.calls.iter().zip(&self.entries[at].results).enumerate();
            results.map(move |(n, ((_, outcome), standing))| ((at, n), outcome, standing))
        })
    }

    /// The task, and the other messages in the prompt that are not the model's.
    pub fn told(&self) -> impl Iterator<Item = (Place, &str)> {
        self.live().filter_map(|(at, entry)| match &entry.message {
            Message::User(text) => Some(((at, 0), text.as_str())),
            Message::Step(_) => None,
        })
    }

    /// The text that the model itself has put into files, in the calls that are in the prompt.
    pub fn written(&self) -> Vec<(Place, String)> {
        let calls = self.steps().flat_map(|(at, step)| {
            step.calls
                .iter()
                .zip(0..)
                .map(move |(pair, n)| ((at, n), pair))
        });
        let text = |(place, (call, outcome)): (Place, &(Call, Outcome))| match Action::of(call) {
            Ok(Action::Write { content: text, .. } | Action::Edit { new: text, .. })
                if !outcome.failed =>
            {
                Some((place, text))
            }
            _ => None,
        };
        calls.filter_map(text).collect()
    }

    pub fn request(&self, max_output: u64) -> Request<'_> {
        let messages = self.live().map(|(_, entry)| &entry.message).collect();
        Request {
            system: &self.start.system,
            tools: &self.start.tools,
            messages,
            max_output,
            deterministic: false,
        }
    }

    /// An estimate of the whole prompt.
    pub fn tokens(&self) -> u64 {
        self.fixed_tokens + self.tokens_from(0)
    }

    pub fn tokens_from(&self, from: usize) -> u64 {
        self.live()
            .filter(|(at, _)| *at >= from)
            .map(|(_, entry)| entry.tokens)
            .sum()
    }

    pub fn files_changed(&self) -> BTreeSet<&str> {
        self.changes
            .iter()
            .filter(|_| !self.undone)
            .map(|change| change.path.as_str())
            .collect()
    }

    /// The first call of the latest reply that has no result.
    pub fn pending(&self) -> Option<Place> {
        let (at, step) = self.steps().next_back()?;
        Some((at, self.entries[at].results.len()))
            .filter(|place| place.1 < step.calls.len() && at + 1 == self.entries.len())
    }

    fn push(&mut self, message: Message) {
        let tokens = tokens::of_message(&message, &mut tokens::estimate);
        self.entries.push(Entry {
            message,
            results: Vec::new(),
            tokens,
        });
    }

    fn answer(&mut self, shown: Shown) {
        if std::mem::take(&mut self.unsure) && shown.failed {
            self.changes.pop();
        }
        let Some((at, n)) = self.pending() else {
            return;
        };
        let shortened = shown.shortened.unwrap_or_default();
        self.condensed
            .extend(shortened.condensed.then_some(shortened.original));
        self.denials.extend(shown.denial);
        let (leans_on, alone) = (shortened.leans_on, shortened.alone);
        let entry = &mut self.entries[at];
        entry.results.push(Standing {
            kind: shown.kind,
            condensed: shortened.condensed,
            rewritten: false,
            leans_on,
            alone,
        });
        if let Message::Step(step) = &mut entry.message {
            entry.tokens =
                entry.tokens + tokens::estimate(&shown.text) - tokens::estimate(INTERRUPTED);
            step.calls[n].1 = Outcome {
                text: shown.text,
                failed: shown.failed,
            };
        }
    }

    fn set_text(&mut self, (at, n): Place, text: String) {
        let Some(entry) = self
            .entries
            .get_mut(at)
            .filter(|entry| n < entry.results.len())
        else {
            return;
        };
        if let Message::Step(step) = &mut entry.message {
            step.calls[n].1.text = text;
        }
        entry.tokens = tokens::of_message(&entry.message, &mut tokens::estimate);
        self.intact = self.intact.min(at);
        // The step's own reasoning came before its results, and stays valid.
        self.drop_reasoning(at + 1, false);
    }

    fn replace(&mut self, at: usize, text: String) {
        if (1..self.entries.len()).contains(&at) {
            self.push(Message::User(text));
            self.entries.swap_remove(at);
            self.edited(at);
        }
    }

    fn edited(&mut self, at: usize) {
        self.intact = self.intact.min(at);
        self.drop_reasoning(at, false);
    }

    /// Reasoning that is signed over its prefix is refused after an edit, and must then stay out for good.
    fn drop_reasoning(&mut self, from: usize, all: bool) {
        for entry in self.entries.iter_mut().skip(from) {
            if let Message::Step(step) = &mut entry.message {
                step.opaque.take_if(|opaque| all || opaque.bound);
            }
        }
    }

    /// A result that said "as shown above" of text that is now gone gets those lines back.
    fn stand_alone(&mut self, gone: impl Fn(Place) -> bool) {
        let leaning = self
            .results()
            .filter(|(_, _, standing)| standing.leans_on.iter().any(|source| gone(*source)));
        for (at, n) in leaning.map(|(place, ..)| place).collect::<Vec<_>>() {
            let standing = &mut self.entries[at].results[n];
            standing.leans_on.clear();
            if let Some(text) = standing.alone.take() {
                self.set_text((at, n), text);
            }
        }
    }
}
