//! Shortens text without losing a failure: by rule (`condense`), to a size (`cut`), or by a model, whose rewrite
//! must pass the `gate`. This file leads a model's rewrite from the original to the text that replaces it.

pub mod condense;
pub mod cut;
pub mod facts;
pub mod gate;
mod held;
pub mod prompt;
pub mod totals;

use crate::model::message::{Reply, Stop};
use crate::state::store::{Handle, Store};
use gate::Reason;

/// The new text with its pointer line, or why the original stays.
pub type Rewrite = Result<String, Reason>;

pub enum Prepared<'a> {
    TooSmall,
    /// No call is needed: this original was rewritten before, or cannot be stored.
    Settled(Rewrite),
    Ask(PendingRewrite<'a>),
}

pub struct PendingRewrite<'a> {
    original: &'a str,
    handle: Handle,
    theta: u64,
    pub max_output: u64,
}

/// Stores the original before any call, so that nothing is paid for a rewrite that could not be used.
pub fn prepare<'a>(original: &'a str, theta: u64, store: &Store) -> Prepared<'a> {
    let Ok(size) = gate::worth_trying(original, theta) else {
        return Prepared::TooSmall;
    };
    let Ok(handle) = store.put(original) else {
        return Prepared::Settled(Err(Reason::StoreFailure));
    };
    if let Some(known) = store.rewrite_of(original, prompt::VERSION)
        && gate::judge(original, &known, theta).is_ok()
    {
        return Prepared::Settled(Ok(format!("{known}\n{}", handle.pointer())));
    }
    Prepared::Ask(PendingRewrite {
        original,
        handle,
        theta,
        max_output: size.clamp(256, 16_384),
    })
}

impl PendingRewrite<'_> {
    /// There is no `reply` if the call failed.
    pub fn settle(self, reply: Option<&Reply>, store: &Store) -> Rewrite {
        let text = match reply {
            Some(Reply {
                stop: Stop::Complete,
                text,
                ..
            }) => gate::judge(self.original, text, self.theta)?,
            Some(Reply {
                stop: Stop::CutOff, ..
            }) => return Err(Reason::Truncated),
            _ => return Err(Reason::ApiError),
        };
        store
            .put_rewrite(self.original, prompt::VERSION, text)
            .map_err(|_| Reason::StoreFailure)?;
        Ok(format!("{text}\n{}", self.handle.pointer()))
    }
}
