//! The cache planner: adds hints to a request where they pay, and never changes what the model reads.
//! It has no network and no clock, and caches no responses. On any doubt the body stays as it is.

mod body;
mod drivers;
pub mod ledger;
pub mod outlook;
mod plan;
pub mod strict;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::model::catalogue::{CacheRules, Caching};
use crate::model::fault::says_any;
use drivers::{Driver, HINTS};
pub use outlook::Outlook;
pub use plan::Plan;

/// The fail-safes: why a request gets no hint at all.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum FailSafe {
    RecordMode,
    CallerManaged,
    UnsupportedTier,
    ModelMismatch,
    Organic,
    UnknownModel,
    UnsupportedBehaviour,
    VolatileContent,
    PrefixDrift,
    CapabilityDrift,
}

pub struct Planner {
    provider: &'static str,
    model: String,
    /// Goes into the cache key, hashed.
    project: String,
    record_only: bool,
    first: Option<FirstRequest>,
    withdrawn: bool,
}

/// What every later request must agree with.
struct FirstRequest {
    stable_prefix: String,
    rules: CacheRules,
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

    /// Stops hinting if this rejection names a hint: the server cannot do what the rules say.
    pub fn withdraw(&mut self, rejection: &str) -> bool {
        self.withdrawn |= says_any(rejection, &HINTS);
        self.withdrawn
    }

    pub fn plan(&mut self, body: &mut Value, rules: &CacheRules, outlook: Outlook) -> Plan {
        self.add_hints(body, rules, outlook)
            .unwrap_or_else(|fail_safe| Plan::unchanged(fail_safe.into()))
    }

    fn add_hints(
        &mut self,
        body: &mut Value,
        rules: &CacheRules,
        outlook: Outlook,
    ) -> Result<Plan, FailSafe> {
        self.check_request(body)?;
        let driver = self.driver(rules)?;
        let stable_prefix: String = body::stable_layers(body).map(Value::to_string).collect();
        self.check_stability(&stable_prefix, rules)?;
        let mut marking = mark(body, driver, rules, outlook);
        if matches!(driver, Driver::OpenAi { .. }) {
            body["prompt_cache_key"] = self.key(&stable_prefix).into();
            marking.keyed = true;
        }
        Ok(marking.into_plan(rules, outlook.calls))
    }

    fn check_request(&self, body: &Value) -> Result<(), FailSafe> {
        if self.record_only {
            return Err(FailSafe::RecordMode);
        }
        if body::has_key(body, &HINTS) {
            return Err(FailSafe::CallerManaged);
        }
        if body::tier(body).is_some_and(|tier| !self.caches_as_usual_on(tier)) {
            return Err(FailSafe::UnsupportedTier);
        }
        if body::model(body).is_some_and(|model| model != self.model) {
            return Err(FailSafe::ModelMismatch);
        }
        Ok(())
    }

    /// The flex and priority tiers scale the prices and keep the cache. Anthropic's wire has neither.
    fn caches_as_usual_on(&self, tier: &str) -> bool {
        match tier {
            "auto" | "default" | "standard" | "standard_only" => true,
            "flex" | "priority" | "fast" => self.provider != "anthropic",
            _ => false,
        }
    }

    fn driver(&self, rules: &CacheRules) -> Result<Driver, FailSafe> {
        match rules.caching {
            Caching::Implicit => Err(FailSafe::Organic),
            Caching::Unknown => Err(FailSafe::UnknownModel),
            caching => Driver::of(self.provider, caching).ok_or(FailSafe::UnsupportedBehaviour),
        }
    }

    fn check_stability(&mut self, stable_prefix: &str, rules: &CacheRules) -> Result<(), FailSafe> {
        if body::is_volatile(stable_prefix) {
            return Err(FailSafe::VolatileContent);
        }
        let first = self.first.get_or_insert_with(|| FirstRequest {
            stable_prefix: stable_prefix.into(),
            rules: *rules,
        });
        if first.stable_prefix != stable_prefix {
            return Err(FailSafe::PrefixDrift);
        }
        if first.rules != *rules || self.withdrawn {
            return Err(FailSafe::CapabilityDrift);
        }
        Ok(())
    }

    fn key(&self, stable_prefix: &str) -> String {
        let digest = Sha256::digest(format!("{}\0{stable_prefix}", self.project));
        hex::encode(&digest[..16])
    }
}

/// The hints that went into one body.
struct Marking {
    /// The places where a mark would pay, and those of them that could carry one.
    wanted: usize,
    placed: usize,
    keyed: bool,
    /// The size of the longest prefix that is to be cached.
    tokens: u64,
    has_media: bool,
}

fn mark(body: &mut Value, driver: Driver, rules: &CacheRules, outlook: Outlook) -> Marking {
    let spots = driver.spots(body);
    let sizes: Vec<_> = spots.iter().map(|spot| spot.tokens).collect();
    let has_media = body::has_media(body);
    let mut rules = *rules;
    // Pictures and documents cost tokens that cannot be counted here, so any prefix may be long enough.
    if has_media {
        rules.minimum = Some(0);
    }
    let wanted = rules.marks(&sizes, outlook.known(sizes.len()), outlook.calls);
    let mut placed = 0;
    for &place in &wanted {
        if let Some(pointer) = &spots[place].pointer {
            driver.mark(body, pointer);
            placed += 1;
        }
    }
    let longest = wanted.last().copied().unwrap_or(sizes.len() - 1);
    Marking {
        wanted: wanted.len(),
        placed,
        keyed: false,
        tokens: sizes[longest],
        has_media,
    }
}

impl Marking {
    fn into_plan(self, rules: &CacheRules, calls: u64) -> Plan {
        let saving = rules.saving(self.tokens, calls);
        let reason = match self {
            Marking { placed: 1.., .. } => "marked",
            Marking { keyed: true, .. } => "key_only",
            Marking { wanted: 1.., .. } => "no_safe_block",
            _ if saving > 0.0 => return Plan::unchanged("below_minimum"),
            _ => return Plan::unchanged("below_break_even"),
        };
        let expected_saving = match rules.minimum {
            _ if self.has_media => None,
            None => None,
            Some(minimum) if self.tokens < minimum => Some(0),
            Some(_) => Some(saving.max(0.0) as i64),
        };
        Plan {
            reason: reason.into(),
            marks: self.placed,
            keyed: self.keyed,
            expected_saving,
            break_even_calls: rules.break_even(),
        }
    }
}

#[cfg(test)]
mod tests;
