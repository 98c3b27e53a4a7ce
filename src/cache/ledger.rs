//! What each request used and cost. Reported, estimated and side usage stay apart, and nothing is booked as saved.

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::model::Reported;
use crate::model::message::{Purpose, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheResult {
    Hit,
    Write,
    Miss,
    Unavailable,
}

impl CacheResult {
    pub fn of(reported: Option<Reported>) -> CacheResult {
        let Some(Reported {
            usage,
            itemised: true,
        }) = reported
        else {
            return CacheResult::Unavailable;
        };
        if usage.cache_read > 0 {
            CacheResult::Hit
        } else if usage.cache_write > 0 {
            CacheResult::Write
        } else {
            CacheResult::Miss
        }
    }
}

/// One request that the provider answered, or began to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerEntry {
    /// The turn that it made or prepared, from 1.
    pub turn: u64,
    pub purpose: Purpose,
    pub model: String,
    pub usage: Usage,
    /// Some or all of the counts are caveman's own.
    pub estimated: bool,
    pub cache: CacheResult,
    pub plan: Plan,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Total {
    #[serde(flatten)]
    pub usage: Usage,
    pub estimated: bool,
}

pub fn total(entries: &[LedgerEntry], counts: impl Fn(&LedgerEntry) -> bool) -> Total {
    let mut total = Total::default();
    for entry in entries.iter().filter(|entry| counts(entry)) {
        total.usage += entry.usage;
        total.estimated |= entry.estimated;
    }
    total
}

/// None if any request's price is unknown. Rounded to a billionth, to keep float noise out of the JSON.
pub fn cost(entries: &[LedgerEntry]) -> Option<f64> {
    let mut sum = 0.0;
    for entry in entries {
        sum += entry.cost_usd?;
    }
    Some((sum * 1e9).round() / 1e9)
}

/// The likely cause, once three requests large enough to be cached have carried hints and none was ever read.
pub fn never_read(entries: &[LedgerEntry], minimum: u64) -> Option<&'static str> {
    let should_be_cached =
        |entry: &&LedgerEntry| entry.plan.hinted() && entry.usage.input() >= minimum;
    let hinted: Vec<_> = entries.iter().filter(should_be_cached).collect();
    let was_ever_read = entries.iter().any(|entry| entry.cache == CacheResult::Hit);
    if hinted.len() < 3 || was_ever_read {
        return None;
    }
    Some(match hinted.last()?.cache {
        CacheResult::Write => {
            "each request writes anew, so a gateway probably changes the prompt or the backend"
        }
        CacheResult::Unavailable => {
            "the server reports no cache usage, so a gateway probably drops it or the marks"
        }
        _ => "a gateway probably strips the marks, or this model does not cache",
    })
}
