//! The cache planner: adds hints to a request where they pay, and never changes what the model reads.
//! It has no network and no clock, and caches no responses. On any doubt the body stays as it is.

mod drivers;
pub mod economics;
pub mod ledger;
pub mod strict;

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::model::catalogue::{CacheRules, Caching};
use drivers::Driver;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub reason: String,
    pub marks: usize,
    pub keyed: bool,
    /// An estimate, in uncached input tokens. None where the economics are unavailable.
    pub expected_saving: Option<i64>,
    pub break_even_calls: Option<u64>,
}

impl Plan {
    pub fn unchanged(reason: &str) -> Plan {
        Plan {
            reason: reason.into(),
            ..Plan::default()
        }
    }

    pub fn hinted(&self) -> bool {
        self.marks > 0 || self.keyed
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)?;
        if !self.hinted() {
            return Ok(());
        }
        write!(
            f,
            ": {} marks{}",
            self.marks,
            if self.keyed { " and a key" } else { "" }
        )?;
        match (self.expected_saving, self.break_even_calls) {
            (Some(saving), Some(calls)) => write!(
                f,
                ", break-even at {calls} calls, estimated saving {saving} tokens"
            ),
            _ => f.write_str(", economics unavailable"),
        }
    }
}

/// What lies ahead of and behind one request.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// Calls expected while the cache is warm, this one included.
    pub calls: u64,
    /// How many of the request's latest turns are new or edited. None if no earlier request was sent.
    pub changed_turns: Option<usize>,
}

impl Outlook {
    /// How many of `spots` places stood in an earlier request.
    pub fn known(&self, spots: usize) -> usize {
        self.changed_turns
            .map_or(0, |changed| spots.saturating_sub(changed))
    }
}

pub struct Planner {
    provider: &'static str,
    model: String,
    /// Goes into the cache key, hashed.
    project: String,
    record_only: bool,
    /// The stable prefix and the profile of the run's first request.
    first: Option<(String, CacheRules)>,
    withdrawn: bool,
}

impl Planner {
    pub fn new(provider: &'static str, model: &str, project: &str, record_only: bool) -> Planner {
        Planner {
            provider,
            model: model.into(),
            project: project.into(),
            record_only,
            first: None,
            withdrawn: false,
        }
    }

    /// Stops hinting if this rejection names a hint: the server cannot do what the profile says.
    pub fn withdraw(&mut self, rejection: &str) -> bool {
        self.withdrawn =
            self.withdrawn || drivers::HINTS.iter().any(|hint| rejection.contains(hint));
        self.withdrawn
    }

    pub fn plan(&mut self, body: &mut Value, profile: &CacheRules, outlook: Outlook) -> Plan {
        let (driver, prefix) = match self.admit(body, profile) {
            Ok(admitted) => admitted,
            Err(reason) => return Plan::unchanged(reason),
        };
        let spots = driver.spots(body);
        let sizes: Vec<_> = spots.iter().map(|spot| spot.tokens).collect();
        // Pictures and documents cost tokens that cannot be counted here.
        let media = drivers::has_key(
            body,
            &[
                "source",
                "image",
                "document",
                "file_id",
                "file_data",
                "input_audio",
            ],
        );
        let relaxed = CacheRules {
            minimum: if media { Some(0) } else { profile.minimum },
            ..*profile
        };
        let chosen = relaxed.marks(&sizes, outlook.known(sizes.len()), outlook.calls);
        let pointers: Vec<_> = chosen
            .iter()
            .filter_map(|at| spots[*at].pointer.as_deref())
            .collect();
        pointers
            .iter()
            .for_each(|pointer| driver.mark(body, pointer));
        let keyed = matches!(driver, Driver::OpenAi { .. });
        if keyed {
            let key = Sha256::digest([self.project.as_str(), &prefix].join("\0"));
            body["prompt_cache_key"] = hex::encode(&key[..16]).into();
        }

        let size = chosen
            .last()
            .map_or(sizes[sizes.len() - 1], |at| sizes[*at]);
        let counted = !media && profile.minimum.is_some();
        let saving = if Some(size) < profile.minimum {
            0.0
        } else {
            profile.saving(size, outlook.calls).max(0.0)
        };
        let reason = match (pointers.len(), chosen.len()) {
            (1.., _) => "marked",
            _ if keyed => "key_only",
            (_, 1..) => "no_safe_block",
            _ if profile.saving(size, outlook.calls) > 0.0 => {
                return Plan::unchanged("below_minimum");
            }
            _ => return Plan::unchanged("below_break_even"),
        };
        let (expected_saving, break_even_calls) =
            (counted.then_some(saving as i64), profile.break_even());
        Plan {
            reason: reason.into(),
            marks: pointers.len(),
            keyed,
            expected_saving,
            break_even_calls,
        }
    }

    /// The fail-safes. Gives the driver and the stable prefix, or the name of the one that applies.
    fn admit(
        &mut self,
        body: &Value,
        profile: &CacheRules,
    ) -> Result<(Driver, String), &'static str> {
        static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
            let epoch = r"\b1[6-9]\d{8}(\d{3})?\b";
            let uuid = "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}";
            Regex::new(&format!(
                r"(?-u)\d\d\d\d[-/]\d\d[-/]\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d\b|\d:\d\d ?[AP]M|{epoch}|{uuid}"
            ))
            .unwrap()
        });
        let refuse = |applies: bool, reason| if applies { Err(reason) } else { Ok(()) };
        refuse(self.record_only, "record_mode")?;
        refuse(drivers::has_key(body, &drivers::HINTS), "caller_managed")?;
        let tier = body["service_tier"]
            .as_str()
            .or(body["serviceTier"]["type"].as_str());
        refuse(
            !matches!(
                tier,
                None | Some("auto" | "default" | "standard" | "standard_only")
            ),
            "unsupported_tier",
        )?;
        refuse(
            body["model"]
                .as_str()
                .or(body["modelId"].as_str())
                .is_some_and(|m| m != self.model),
            "model_mismatch",
        )?;
        refuse(profile.caching == Caching::Implicit, "organic")?;
        refuse(profile.caching == Caching::Unknown, "unknown_model")?;
        let driver = Driver::of(self.provider, profile.caching).ok_or("unsupported_behaviour")?;
        let prefix: String = drivers::stable(body).map(Value::to_string).collect();
        refuse(VOLATILE.is_match(prefix.as_bytes()), "volatile_content")?;
        let first = self.first.get_or_insert_with(|| (prefix.clone(), *profile));
        refuse(first.0 != prefix, "prefix_drift")?;
        refuse(first.1 != *profile || self.withdrawn, "capability_drift")?;
        Ok((driver, prefix))
    }
}

#[cfg(test)]
mod tests;
