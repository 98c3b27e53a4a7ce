//! Owns a run's history and hands out the next request. Every change to it is an event, written to the journal first.

mod aging;
pub mod arrival;
mod compact;
pub mod history;
pub mod layers;
mod tidy;
mod top_up;
mod tripwire;
mod window;

use std::io;
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::agent::caller::{Caller, Failure, Order, Watcher};
use crate::agent::{breaker, caller};
use crate::base::secrets::Secrets;
use crate::cache::economics::USUAL_CALLS;
use crate::cache::{Outlook, ledger};
use crate::model::catalogue::ModelFacts;
use crate::model::message::{Message, Purpose, Reply};
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;
use crate::state::event::OutputKind;
use crate::state::journal::Journal;
use crate::state::store::Store;
use crate::tools::Output;
use crate::tools::action::Action;
use aging::Aging;
use arrival::{Arrival, PAGE_BYTES};
use history::History;
use tripwire::Tripwire;

/// Attempts at one turn, when each overflows the window.
const ATTEMPTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Auto,
    Always,
    Off,
}

#[derive(Clone)]
pub struct Options {
    pub card: ModelFacts,
    pub max_turns: u64,
    pub max_output: u64,
    pub window: Option<u64>,
    /// False in record mode.
    pub marks: bool,
    pub rewrite: Mode,
    pub theta: u64,
    /// The rewrite model's input and output prices in the main model's input tokens, if there is one.
    pub rewriter_price: Option<(f64, f64)>,
    pub compact: Mode,
    pub history_limit: u64,
}

pub struct Context {
    pub history: History,
    pub options: Options,
    /// None in a replay. An error once a write has failed, since nothing may follow a torn line.
    journal: Option<Result<Journal, String>>,
    store: Store,
    secrets: Secrets,
    watcher: Rc<dyn Watcher>,
    aging: Aging,
    tripwire: Tripwire,
    /// The size of the last batch that did not pay, so that the ledger says so once.
    deferred: u64,
    /// The provider's count of the last prompt, less the estimate of it.
    correction: i64,
    first_turn: u64,
    warned: Vec<&'static str>,
}

/// A copy of the event with every secret masked.
pub fn masked(event: Event, secrets: &Secrets) -> Event {
    let Ok(mut value) = serde_json::to_value(&event) else {
        return event;
    };
    secrets.mask_json(&mut value);
    serde_json::from_value(value).unwrap_or(event)
}

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl Context {
    pub fn new(
        history: History,
        journal: Option<Journal>,
        options: Options,
        store: Store,
        secrets: Secrets,
        watcher: Rc<dyn Watcher>,
    ) -> Context {
        let (first_turn, journal) = (history.turns, journal.map(Ok));
        let (aging, tripwire, warned) = Default::default();
        Context {
            history,
            options,
            journal,
            store,
            secrets,
            watcher,
            aging,
            tripwire,
            deferred: 0,
            correction: 0,
            first_turn,
            warned,
        }
    }

    /// The run goes on without its journal, but `try_record` then refuses file changes, which could not be undone.
    pub fn record(&mut self, event: Event) {
        let event = masked(event, &self.secrets);
        if let Err(error) = self.write(&event) {
            self.warn_once(
                "journal",
                &format!(
                    "{error}; this run can change no more files, and cannot be resumed from here"
                ),
            );
        }
        self.history.apply(event);
    }

    /// Records an event only if it reaches the disk.
    pub fn try_record(&mut self, event: Event) -> io::Result<()> {
        self.write(&event)?;
        self.history.apply(event);
        Ok(())
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        let Some(journal) = &mut self.journal else {
            return Ok(());
        };
        if let Ok(Err(error)) = journal.as_mut().map(|journal| journal.append(event)) {
            *journal = Err(format!(
                "cannot write the journal ({error}); check the space in --state-dir"
            ));
        }
        journal
            .as_ref()
            .map(drop)
            .map_err(|error| io::Error::other(error.clone()))
    }

    /// Turns made by this process.
    pub fn turns(&self) -> u64 {
        self.history.turns - self.first_turn
    }

    fn turns_left(&self) -> u64 {
        self.options.max_turns.saturating_sub(self.turns()).max(1)
    }

    /// The most bytes that one result may take: about a fifth of the window.
    pub fn room(&self) -> usize {
        self.options
            .window
            .map_or(usize::MAX, |window| window as usize * 7 / 10)
            .min(PAGE_BYTES)
    }

    fn prompt_size(&self) -> u64 {
        self.history.tokens().saturating_add_signed(self.correction)
    }

    fn is_warm(&self) -> bool {
        self.history.last_sent.is_some_and(|sent| {
            now().saturating_sub(sent) < self.options.card.cache.lifetime_seconds
        })
    }

    /// Makes one turn: tidies history, sends it, and records the reply.
    pub fn ask(&mut self, caller: &mut dyn Caller) -> Result<Reply, Ending> {
        self.tidy(caller);
        let mut last = Status::ProviderError.because(caller::TOO_LARGE);
        let mut ceiling = u64::MAX;
        for _ in 0..ATTEMPTS {
            let max_output = self.fit_window(caller)?.min(ceiling);
            let (mut booked, sent) = (Vec::new(), now());
            let result = caller.call(&self.history.request(max_output), self.order(), &mut booked);
            self.book(booked, sent);
            let failure = match result {
                Ok(reply) => {
                    self.calibrate();
                    let calls = breaker::replayable(&reply.calls, self.history.turns + 1);
                    self.record(Event::Reply {
                        text: reply.text.clone(),
                        opaque: reply.opaque.clone(),
                        calls,
                    });
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            let recovered = match failure {
                Failure::Overflow {
                    ref message,
                    window,
                } if self.asked_too_much(message, window, max_output) => {
                    ceiling = max_output / 2;
                    true
                }
                Failure::Overflow { window, .. } => self.learn_window(caller, window, max_output),
                Failure::StaleReasoning(_)
                    if self.history.steps().any(|(_, step)| step.opaque.is_some()) =>
                {
                    self.record(Event::DropReasoning);
                    true
                }
                _ => false,
            };
            last = failure.into_ending();
            if !recovered {
                break;
            }
        }
        Err(last)
    }

    fn order(&self) -> Order {
        let history = &self.history;
        let mut changed = history
            .live()
            .filter(|(at, _)| *at >= history.intact)
            .map(|(_, entry)| &entry.message)
            .peekable();
        // A user's message belongs to the turn before it.
        let joined = usize::from(matches!(changed.peek(), Some(Message::User(_))));
        let changed_turns = joined
            + changed
                .filter(|message| matches!(message, Message::Step(_)))
                .count();
        let outlook = Outlook {
            calls: USUAL_CALLS.min(self.turns_left()),
            changed_turns: history.last_sent.map(|_| changed_turns),
        };
        let last = history
            .ledger
            .iter()
            .rfind(|entry| entry.purpose == Purpose::Turn)
            .filter(|_| self.is_warm());
        let cached = last.map_or(0, |entry| entry.usage.cache_read + entry.usage.cache_write);
        let tokens = self.prompt_size();
        let cached = cached.min(tokens.saturating_sub(history.tokens_from(history.intact)));
        Order {
            purpose: Purpose::Turn,
            turn: history.turns + 1,
            outlook,
            tokens,
            cached,
        }
    }

    fn book(&mut self, entries: Vec<ledger::LedgerEntry>, time: u64) {
        entries
            .into_iter()
            .for_each(|entry| self.record(Event::Request { time, entry }));
    }

    /// Gives `caveman show` the reason for something done to the next request.
    fn decide(&mut self, reason: String, verdict: Option<&str>) {
        self.record(Event::Decision {
            turn: self.history.turns + 1,
            reason,
            verdict: verdict.map(String::from),
        });
    }

    /// Corrects the estimate of the prompt by the provider's count, and warns of what the counts show.
    fn calibrate(&mut self) {
        let Some(entry) = self.history.ledger.last().filter(|entry| !entry.estimated) else {
            return;
        };
        let (counted, estimate) = (entry.usage.input(), self.history.tokens());
        if counted >= estimate / 2 {
            self.correction = counted as i64 - estimate as i64;
        } else if estimate > 2000 {
            let cure = "it may be dropping text to fit. For Ollama, raise OLLAMA_CONTEXT_LENGTH; or set --context-window";
            self.warn_once(
                "cut",
                &format!(
                    "about {estimate} tokens were sent, and the server counted {counted}: {cure}"
                ),
            );
        }
        if let Some(cause) = ledger::never_read(
            &self.history.ledger,
            self.options.card.cache.minimum.unwrap_or(4096),
        ) {
            self.warn_once(
                "cache",
                &format!("cache hints are sent, but no cache read has come: {cause}"),
            );
        }
    }

    fn warn_once(&mut self, topic: &'static str, warning: &str) {
        if !self.warned.contains(&topic) {
            self.warned.push(topic);
            self.watcher.note(&format!("warning: {warning}"));
        }
    }

    /// Answers the next call of the latest reply.
    pub fn answer(&mut self, action: Option<&Action>, mut output: Output) {
        let went_back =
            action.is_some_and(|action| self.tripwire.observe(action, &output, &self.history));
        if let Some(reason) = self
            .tripwire
            .reason()
            .filter(|_| !self.history.tripped && self.options.rewrite != Mode::Off)
        {
            self.watcher.note(&reason);
            self.record(Event::Tripwire {
                turn: self.history.turns,
                reason,
            });
        }
        // After a failed edit the model needs the real lines in front of it. On the fixed schedule, what a note would
        // refer to is about to be rewritten.
        let last = self.history.results().next_back();
        let after_miss =
            last.is_some_and(|(_, outcome, standing)| outcome.failed && !standing.kind.is_log());
        let written = if output.kind >= OutputKind::View {
            self.history.written()
        } else {
            Vec::new()
        };
        let mut arrival = self.arrival(went_back);
        if self.options.rewrite == Mode::Auto && !after_miss {
            let results = self
                .history
                .results()
                .map(|(place, outcome, _)| (place, outcome.text.as_str()));
            let written = written.iter().map(|(place, text)| (*place, text.as_str()));
            arrival.held = self.history.told().chain(results).chain(written).collect();
            if arrival.condenses
                && action.is_some_and(|action| arrival::is_saved_log(action, &output))
            {
                output.kind = OutputKind::Build;
            }
        }
        let shown = arrival.fit(output);
        self.record(Event::Result(shown));
    }

    /// Tells the model what a failed `--verify` printed.
    pub fn report_check(&mut self, command: &str, output: Output) {
        let shown = self.arrival(false).fit(output);
        self.record(Event::Notice(format!(
            "Not done: the check `{command}` failed.\n{}",
            shown.text
        )));
    }

    fn arrival(&self, whole: bool) -> Arrival<'_> {
        let condenses = !whole && !self.history.tripped && self.options.rewrite != Mode::Off;
        Arrival {
            store: &self.store,
            room: self.room(),
            condenses,
            held: Vec::new(),
        }
    }
}
