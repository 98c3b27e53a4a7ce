//! What decides a price, besides the model: the day, the tier, and what the user adds to each request.

use serde_json::{Map, Value};

use super::PriceList;
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    Standard,
    /// About half the price, for requests that can wait.
    Flex,
}

/// A cache that lasts longer than the usual one, for a dearer write.
#[derive(Clone, Copy)]
pub struct LongCache {
    /// A multiple of the input price.
    pub write: f64,
    pub lifetime_seconds: u64,
}

const ANTHROPIC_ONE_HOUR: LongCache = LongCache {
    write: 2.0,
    lifetime_seconds: 3600,
};
const OPENAI_TWELVE_HOURS: LongCache = LongCache {
    write: 2.5,
    lifetime_seconds: 12 * 3600,
};

#[derive(Clone, Copy)]
pub struct Terms {
    /// Unix seconds.
    pub now: u64,
    pub tier: Tier,
    /// What the user really pays, so it replaces the table's price on any terms.
    pub own_price: Option<PriceList>,
    pub long_cache: Option<LongCache>,
    /// The requests ask for something whose price the table does not have.
    pub has_unknown_surcharge: bool,
}

impl Terms {
    pub fn standard(now: u64) -> Terms {
        Terms {
            now,
            tier: Tier::Standard,
            own_price: None,
            long_cache: None,
            has_unknown_surcharge: false,
        }
    }

    /// Follows the fields of `--extra-body` that change the bill.
    pub fn with_extra_body(mut self, fields: &Map<String, Value>) -> Terms {
        for (name, value) in fields {
            match name.as_str() {
                _ if value.is_null() => {}
                // Bedrock's is an object.
                "service_tier" | "serviceTier" => {
                    self.follow_tier(text(value.get("type").unwrap_or(value)));
                }
                "cache_control" | "prompt_cache_options" => self.follow_ttl(text(&value["ttl"])),
                "speed" => self.has_unknown_surcharge |= value != "standard",
                "inference_geo" => self.has_unknown_surcharge |= value != "global",
                "performanceConfig" => self.has_unknown_surcharge |= value["latency"] != "standard",
                _ => {}
            }
        }
        self
    }

    fn follow_tier(&mut self, tier: &str) {
        match tier.to_lowercase().as_str() {
            // `--tier` overrules the body.
            _ if self.tier == Tier::Flex => {}
            "auto" | "default" | "standard" | "standard_only" => {}
            "flex" => self.tier = Tier::Flex,
            _ => self.has_unknown_surcharge = true,
        }
    }

    fn follow_ttl(&mut self, ttl: &str) {
        match ttl {
            "" | "5m" | "30m" => {}
            "1h" => self.long_cache = Some(ANTHROPIC_ONE_HOUR),
            "12h" => self.long_cache = Some(OPENAI_TWELVE_HOURS),
            _ => self.has_unknown_surcharge = true,
        }
    }
}
