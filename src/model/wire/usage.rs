//! Makes a provider's token counts into buckets that never overlap.

use serde_json::Value;

use super::json::count;
use crate::model::message::Usage;

/// Usage as the provider gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reported {
    pub usage: Usage,
    /// Whether it said anything of the cache. Unreported is not zero.
    pub itemised: bool,
}

/// The counts as they stand in a response.
pub struct Counts<'a> {
    pub input: &'a Value,
    pub cache_read: &'a Value,
    pub cache_write: &'a Value,
    pub output: Option<u64>,
}

impl Counts<'_> {
    /// For providers whose input count leaves cached tokens out.
    pub fn with_cache_apart(&self) -> Option<Reported> {
        let usage = Usage {
            fresh: count(self.input)?,
            cache_read: optional_count(self.cache_read)?,
            cache_write: optional_count(self.cache_write)?,
            output: self.output?,
        };
        // No real prompt is empty, so zero means unreported.
        if usage.input() == 0 {
            return None;
        }
        let itemised = !self.cache_read.is_null() || !self.cache_write.is_null();
        Some(Reported { usage, itemised })
    }

    /// For providers whose input count includes cached tokens. More cached than sent is a contradiction.
    pub fn with_cache_included(&self) -> Option<Reported> {
        let mut reported = self.with_cache_apart()?;
        let cached = reported.usage.cache_read + reported.usage.cache_write;
        reported.usage.fresh = reported.usage.fresh.checked_sub(cached)?;
        Some(reported)
    }
}

fn optional_count(value: &Value) -> Option<u64> {
    match value {
        Value::Null => Some(0),
        value => count(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reported(input: Value, cache_read: Value) -> Option<Reported> {
        let counts = Counts {
            input: &input,
            cache_read: &cache_read,
            cache_write: &Value::Null,
            output: Some(1),
        };
        counts.with_cache_included()
    }

    #[test]
    fn contradictory_usage_is_no_usage() {
        let itemised = reported(json!(100), json!(60)).unwrap();
        assert_eq!((itemised.usage.fresh, itemised.itemised), (40, true));
        let plain = reported(json!(100), Value::Null).unwrap();
        assert_eq!((plain.usage.fresh, plain.itemised), (100, false));
        for (input, read) in [(100, 101), (0, 0), (-5, 0), (100, -1)] {
            assert_eq!(reported(json!(input), json!(read)), None, "{input} {read}");
        }
    }
}
