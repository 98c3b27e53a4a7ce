//! Feeds a recorded run through the same conversation as a live one, against a simulated cache.
//! It runs no command and calls no model, so its figures are estimates, and the model's moves never change.

mod recording;
mod simulated;

use std::rc::Rc;

use anyhow::{Result, anyhow};

use crate::agent::budget::Budget;
use crate::agent::caller::Caller;
use crate::agent::conversation::Conversation;
use crate::agent::progress::Unwatched;
use crate::agent::recorder::{Recorder, Surroundings};
use crate::base::clock::ManualClock;
use crate::base::secrets::Secrets;
use crate::base::text::join;
use crate::cache::ledger::{self, LedgerEntry};
use crate::context::{ContextSettings, RelativePrice, arrival};
use crate::model::message::{Purpose, Usage};
use crate::state::event::{Event, OutputKind};
use crate::state::store::Store;
use crate::tools::action::Action;
use crate::tools::page::{Span, page};
use recording::Move;
pub use recording::Recording;
use simulated::Simulated;
pub use simulated::TokenCounts;

/// What some runs would have cost under one row of settings.
pub struct Estimate {
    pub requests: usize,
    pub tokens: u64,
    pub cached: u64,
    /// All input at its cache price, and the output of side requests, in uncached input tokens.
    pub context_bill: f64,
    pub cost_usd: Option<f64>,
}

pub fn estimate(
    recordings: &[Recording],
    settings: &ContextSettings,
    store: &Store,
    counts: &mut TokenCounts,
) -> Result<Estimate> {
    let mut entries = Vec::new();
    for recording in recordings {
        entries.extend(replay(recording, settings.clone(), store, counts)?);
    }
    let turns = ledger::total(&entries, |entry| entry.purpose == Purpose::Turn).usage;
    let side = ledger::total(&entries, |entry| entry.purpose != Purpose::Turn).usage;
    let facts = &settings.facts;
    let side_price = settings.rewriter_price.unwrap_or(RelativePrice {
        input: 1.0,
        output: facts.output_multiple(),
    });
    let input_bill = |usage: Usage| {
        usage.fresh as f64
            + usage.cache_read as f64 * facts.cache.read
            + usage.cache_write as f64 * facts.cache.write
    };
    let context_bill = input_bill(turns)
        + input_bill(side) * side_price.input
        + side.output as f64 * side_price.output;
    Ok(Estimate {
        requests: entries.len(),
        tokens: turns.input() + side.input(),
        cached: turns.cache_read + side.cache_read,
        context_bill,
        cost_usd: facts
            .price
            .map(|price| (context_bill * price.input + turns.output as f64 * price.output) / 1e6),
    })
}

/// The ledger that the run would have had.
fn replay(
    recording: &Recording,
    mut settings: ContextSettings,
    store: &Store,
    counts: &mut TokenCounts,
) -> Result<Vec<LedgerEntry>> {
    // The recorded model did not stop at the turn limit. Where it passed it, it is taken to have had room.
    let turns = recording.replies().count() as u64;
    if turns > settings.max_turns {
        settings.max_turns = turns.max(100);
    }
    let world = Surroundings {
        store: store.clone(),
        secrets: Secrets::default(),
        watcher: Rc::new(Unwatched),
        clock: Rc::new(ManualClock::default()),
        halt: Default::default(),
    };
    let mut recorder = Recorder::new(vec![Event::Start(recording.start.clone())], None, world);
    let mut provider = Simulated::new(
        recording.replies().cloned().collect(),
        settings.clone(),
        counts,
    );
    let caller = Caller {
        models: &mut provider,
        budget: Budget::default(),
    };
    let mut conversation = Conversation::new(&mut recorder, caller, settings);
    let mut calls = Vec::new().into_iter();
    for recorded in recording.moves.iter().cloned() {
        match recorded {
            Move::Reply(_) => {
                calls = conversation
                    .ask()
                    .map_err(|ending| anyhow!(ending.reason))?
                    .calls
                    .into_iter()
            }
            Move::Result(mut output) => {
                let action = calls.next().and_then(|call| Action::of(&call).ok());
                if output.kind == OutputKind::File {
                    // The recording holds the asked-for range alone.
                    let room =
                        arrival::room(&conversation.recorder.history, &conversation.settings);
                    let first = page(
                        output.text.as_bytes(),
                        Span::default(),
                        room,
                        &Secrets::default(),
                    )?;
                    output.trailer = join([&first.note, &output.trailer]);
                    output.text = first.text;
                }
                conversation.answer(action.as_ref(), output);
            }
            Move::Event(event) => conversation.recorder.record(event),
        }
    }
    Ok(recorder.sitting.ledger)
}
