//! Folds a run's events into the conversation that the current attempt's model sees. Pure.

use std::collections::HashSet;

use crate::cache::ledger::LedgerEntry;
use crate::model::message::{Call, Message, Opaque, Outcome, Purpose, Request, Step};
use crate::model::tokens;
use crate::state::event::{Event, OutputKind, Place, Shown, Start};
use crate::state::store;
use crate::tools::action::{Action, CommandCall};

const INTERRUPTED: &str =
    "interrupted: the run stopped before this call's result was known; it was not run again";
const NOT_RUN: &str = "not run: the run ended first";

/// A message, with what caveman knows of it.
#[derive(Debug, PartialEq)]
pub struct KeptMessage {
    pub message: Message,
    /// One for each call that has been answered.
    pub results: Vec<ResultFacts>,
    /// An estimate.
    pub tokens: u64,
}

/// What is known of a result besides its text.
#[derive(Debug, Default, PartialEq)]
pub struct ResultFacts {
    pub kind: OutputKind,
    pub condensed: bool,
    pub rewritten: bool,
    /// The earlier text that this result points to with "same as shown above".
    pub leans_on: Vec<Place>,
    /// The text to use once any of that is gone.
    alone: Option<String>,
}

#[derive(Clone, Copy)]
pub struct AnsweredCall<'a> {
    pub place: Place,
    pub call: &'a Call,
    pub outcome: &'a Outcome,
    pub facts: &'a ResultFacts,
}

/// A command that failed, and has not passed since.
#[derive(Debug, PartialEq)]
pub struct OpenFailure {
    pub place: Place,
    pub command: String,
    /// As it arrived.
    pub output: String,
}

/// Words that the user added on resuming.
#[derive(Debug, PartialEq)]
pub struct Instruction {
    pub message: usize,
    pub words: String,
}

/// The last turn that was sent.
#[derive(Debug, PartialEq)]
pub struct LastRequest {
    /// When it was last sent, in Unix seconds.
    pub time: u64,
    pub entry: LedgerEntry,
}

#[derive(Debug, Default, PartialEq)]
pub struct History {
    pub start: Start,
    /// The task, then all that followed, including what a summary has replaced.
    pub messages: Vec<KeptMessage>,
    /// The first message after the task that is still in the prompt.
    first_live: usize,
    /// How many messages are as they were in the last request.
    pub intact: usize,
    pub last_request: Option<LastRequest>,
    /// How often it has been sent again since, to keep the cache.
    pub refreshes: u64,
    pub turns: u64,
    pub instructions: Vec<Instruction>,
    pub open_failures: Vec<OpenFailure>,
    /// The requests of this attempt.
    pub ledger: Vec<LedgerEntry>,
    /// The handles of all that was condensed.
    pub condensed: HashSet<String>,
    /// The tripwire has stopped condensing.
    pub tripped: bool,
    /// An estimate of the system prompt and the tools.
    fixed_tokens: u64,
    /// The provider's count of the last prompt, less the estimate of it.
    correction: i64,
}

impl History {
    pub fn of(events: impl IntoIterator<Item = Event>) -> History {
        let mut history = History::default();
        for event in events {
            history.apply(&event);
        }
        history
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Start(start) => self.begin(start.clone()),
            Event::Escalate { note, .. } => self.start_again(note),
            Event::Resume => self.answer_pending(INTERRUPTED),
            Event::Instruction(words) => self.instruct(words),
            Event::Notice(words) => self.tell(words),
            Event::Request { time, entry } => self.book(*time, entry),
            Event::Reply {
                text,
                opaque,
                calls,
            } => self.take_reply(text, opaque, calls),
            Event::Result(shown) => self.answer(shown),
            Event::Rewrite { place, text } => self.rewrite(*place, text),
            Event::Fold { message, text } => self.fold(*message, text),
            Event::Compact { through, text } => self.compact(*through, text),
            Event::DropReasoning => self.drop_reasoning(0, |_| true),
            Event::Tripwire { .. } => self.tripped = true,
            Event::End(_) => self.answer_pending(NOT_RUN),
            Event::Undo => self.tell("The user has undone all your file changes so far."),
            Event::Redo => self.tell("The user has brought your file changes back."),
            // These are for the run's record, and the model sees nothing of them.
            Event::Guards(_)
            | Event::Attempt { .. }
            | Event::Watch(_)
            | Event::Changed(_)
            | Event::Change(_)
            | Event::Check(_)
            | Event::Decision { .. } => {}
        }
    }

    /// The messages that are in the prompt, each with its index.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (usize, &KeptMessage)> + Clone {
        let all = self.messages.iter().enumerate();
        all.clone().take(1).chain(all.skip(self.first_live))
    }

    /// The model's replies that are in the prompt.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &Step)> + Clone {
        self.live().filter_map(|(index, kept)| match &kept.message {
            Message::Step(step) => Some((index, step)),
            Message::User(_) => None,
        })
    }

    /// The answered calls that are in the prompt.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = AnsweredCall<'_>> {
        self.steps().flat_map(|(index, _)| self.results_of(index))
    }

    pub fn results_of(&self, message: usize) -> impl DoubleEndedIterator<Item = AnsweredCall<'_>> {
        let answered = self.messages[message].results.len();
        (0..answered).filter_map(move |call| self.result(Place { message, call }))
    }

    pub fn result(&self, place: Place) -> Option<AnsweredCall<'_>> {
        let kept = self.messages.get(place.message)?;
        let Message::Step(step) = &kept.message else {
            return None;
        };
        let (call, outcome) = step.calls.get(place.call)?;
        Some(AnsweredCall {
            place,
            call,
            outcome,
            facts: kept.results.get(place.call)?,
        })
    }

    /// The first call of the latest reply that has no result.
    pub fn pending(&self) -> Option<Place> {
        let last = self.messages.last()?;
        let Message::Step(step) = &last.message else {
            return None;
        };
        let place = Place {
            message: self.messages.len() - 1,
            call: last.results.len(),
        };
        (place.call < step.calls.len()).then_some(place)
    }

    pub fn request(&self, max_output: u64) -> Request<'_> {
        Request {
            system: &self.start.system,
            tools: &self.start.tools,
            messages: self.live().map(|(_, kept)| &kept.message).collect(),
            max_output,
            deterministic: false,
        }
    }

    /// The request of the last turn, without the reply and the results that have come since.
    pub fn last_sent(&self, max_output: u64) -> Request<'_> {
        let mut request = self.request(max_output);
        request.messages.truncate(
            self.live()
                .filter(|(index, _)| *index < self.intact)
                .count(),
        );
        request
    }

    /// Caveman's own estimate of the whole prompt.
    pub fn tokens(&self) -> u64 {
        self.fixed_tokens + self.tokens_from(0)
    }

    /// The estimate, corrected by the provider's count of the last prompt.
    pub fn prompt_size(&self) -> u64 {
        self.tokens().saturating_add_signed(self.correction)
    }

    pub fn tokens_from(&self, message: usize) -> u64 {
        let later = self.live().filter(|(index, _)| *index >= message);
        later.map(|(_, kept)| kept.tokens).sum()
    }

    fn begin(&mut self, start: Start) {
        let task = start.task.clone();
        *self = History {
            start,
            first_live: 1,
            ..History::default()
        };
        self.fixed_tokens = tokens::of_request(&self.request(0), &mut tokens::estimate);
        self.tell(&task);
    }

    /// A new attempt keeps only the user's words.
    fn start_again(&mut self, note: &str) {
        let instructions = std::mem::take(&mut self.instructions);
        self.begin(self.start.clone());
        for instruction in instructions {
            self.instruct(&instruction.words);
        }
        self.tell(note);
    }

    fn instruct(&mut self, words: &str) {
        self.instructions.push(Instruction {
            message: self.messages.len(),
            words: words.into(),
        });
        self.tell(words);
    }

    fn tell(&mut self, words: &str) {
        self.answer_pending(INTERRUPTED);
        self.messages
            .push(KeptMessage::new(Message::User(words.into())));
    }

    fn book(&mut self, time: u64, entry: &LedgerEntry) {
        self.ledger.push(entry.clone());
        if let (Purpose::Refresh, Some(last)) = (entry.purpose, &mut self.last_request) {
            last.time = time;
            self.refreshes += 1;
        }
        if entry.purpose != Purpose::Turn {
            return;
        }
        self.refreshes = 0;
        self.intact = self.messages.len();
        self.last_request = Some(LastRequest {
            time,
            entry: entry.clone(),
        });
        let (counted, estimate) = (entry.usage.input(), self.tokens());
        // A far lower count comes from a server that dropped text, and says nothing of the prompt's size.
        if !entry.estimated && counted >= estimate / 2 {
            self.correction = counted as i64 - estimate as i64;
        }
    }

    fn take_reply(&mut self, text: &str, opaque: &Option<Opaque>, calls: &[Call]) {
        self.turns += 1;
        if calls.is_empty() && text.trim().is_empty() {
            return;
        }
        // Every call has a result from the start, so no request can hold one without.
        let unknown = Outcome {
            text: INTERRUPTED.into(),
            failed: true,
        };
        let calls = calls.iter().map(|call| (call.clone(), unknown.clone()));
        let step = Step {
            text: text.into(),
            opaque: opaque.clone(),
            calls: calls.collect(),
        };
        self.messages.push(KeptMessage::new(Message::Step(step)));
    }

    fn answer_pending(&mut self, text: &str) {
        let shown = Shown {
            text: text.into(),
            failed: true,
            ..Shown::default()
        };
        while self.pending().is_some() {
            self.answer(&shown);
        }
    }

    fn answer(&mut self, shown: &Shown) {
        let Some(place) = self.pending() else { return };
        let shortened = shown.shortened.clone().unwrap_or_default();
        if shortened.condensed {
            self.condensed.insert(shortened.original);
        }
        let kept = &mut self.messages[place.message];
        kept.results.push(ResultFacts {
            kind: shown.kind,
            condensed: shortened.condensed,
            rewritten: false,
            leans_on: shortened.leans_on,
            alone: shortened.alone,
        });
        kept.set_outcome(
            place.call,
            Outcome {
                text: shown.text.clone(),
                failed: shown.failed,
            },
        );
        self.track_failure(place);
    }

    /// Only the same command's success resolves a failure. Another one that passes may test something else.
    fn track_failure(&mut self, place: Place) {
        let Some(result) = self.result(place) else {
            return;
        };
        let Ok(Action::Run(CommandCall { line: command, .. })) = Action::of(result.call) else {
            return;
        };
        if !result.outcome.failed {
            self.open_failures.retain(|open| open.command != command);
        } else if result.facts.kind != OutputKind::Status {
            let output = result
                .facts
                .alone
                .as_ref()
                .unwrap_or(&result.outcome.text)
                .clone();
            self.open_failures.push(OpenFailure {
                place,
                command,
                output,
            });
        }
    }

    fn rewrite(&mut self, place: Place, text: &str) {
        let Some(kind) = self.result(place).map(|result| result.facts.kind) else {
            return;
        };
        self.note_condensed(text);
        self.set_result_text(place, text);
        self.messages[place.message].results[place.call] = ResultFacts {
            kind,
            condensed: true,
            rewritten: true,
            ..ResultFacts::default()
        };
        self.restore_leaning(|source| source == place);
    }

    fn fold(&mut self, message: usize, note: &str) {
        if !(1..self.messages.len()).contains(&message) {
            return;
        }
        self.note_condensed(note);
        self.messages[message] = KeptMessage::new(Message::User(note.into()));
        self.edited_from(message);
        self.restore_leaning(|source| source.message == message);
    }

    fn compact(&mut self, through: usize, summary: &str) {
        if !(self.first_live..self.messages.len()).contains(&through) {
            return;
        }
        self.messages[through] = KeptMessage::new(Message::User(summary.into()));
        self.edited_from(self.first_live);
        self.first_live = through;
        self.restore_leaning(|source| (1..=through).contains(&source.message));
    }

    fn note_condensed(&mut self, text: &str) {
        self.condensed
            .extend(store::markers(text).last().map(String::from));
    }

    fn set_result_text(&mut self, place: Place, text: &str) {
        let Some(failed) = self.result(place).map(|result| result.outcome.failed) else {
            return;
        };
        self.messages[place.message].set_outcome(
            place.call,
            Outcome {
                text: text.into(),
                failed,
            },
        );
        self.intact = self.intact.min(place.message);
        // The step's own reasoning came before its results, and stays valid.
        self.edited_from(place.message + 1);
    }

    /// The cache is lost from here on. So is reasoning that is signed over its prefix, which must stay out for good.
    fn edited_from(&mut self, message: usize) {
        self.intact = self.intact.min(message);
        self.drop_reasoning(message, |opaque| opaque.bound);
    }

    fn drop_reasoning(&mut self, from: usize, is_invalid: impl Fn(&Opaque) -> bool) {
        for kept in self.messages.iter_mut().skip(from) {
            if let Message::Step(step) = &mut kept.message {
                step.opaque.take_if(|opaque| is_invalid(opaque));
            }
        }
    }

    /// A result that said "same as shown above" of text that is now gone gets those lines back.
    fn restore_leaning(&mut self, is_gone: impl Fn(Place) -> bool) {
        let mut leaning = Vec::new();
        for result in self.results() {
            if result.facts.leans_on.iter().any(|source| is_gone(*source)) {
                leaning.push(result.place);
            }
        }
        for place in leaning {
            let facts = &mut self.messages[place.message].results[place.call];
            facts.leans_on.clear();
            if let Some(text) = facts.alone.take() {
                self.set_result_text(place, &text);
            }
        }
    }
}

impl KeptMessage {
    fn new(message: Message) -> KeptMessage {
        let tokens = tokens::of_message(&message, &mut tokens::estimate);
        KeptMessage {
            message,
            results: Vec::new(),
            tokens,
        }
    }

    fn set_outcome(&mut self, call: usize, outcome: Outcome) {
        let Message::Step(step) = &mut self.message else {
            return;
        };
        self.tokens += tokens::estimate(&outcome.text);
        let (_, current) = &mut step.calls[call];
        self.tokens -= tokens::estimate(&current.text);
        *current = outcome;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::context::samples::*;
    use crate::state::ending::Status;

    #[test]
    fn an_interrupted_call_stays_interrupted_however_often_the_run_is_resumed() {
        let mut history = started();
        called(&mut history, "run_command", json!({"command": "make"}));
        for _ in 0..2 {
            history.apply(&Event::Resume);
            history.apply(&Event::End(Status::ProviderError.because("down")));
        }
        assert_eq!(history.results().next().unwrap().outcome.text, INTERRUPTED);
    }

    #[test]
    fn a_failure_is_open_until_the_same_command_passes() {
        let mut history = started();
        tested(&mut history, "pytest a", "1 failed", true);
        tested(&mut history, "pytest b", "1 passed", false);
        assert_eq!(history.open_failures[0].command, "pytest a");
        tested(&mut history, "pytest a", "1 passed", false);
        assert_eq!(history.open_failures, []);
    }
}
