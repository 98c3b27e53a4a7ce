//! What a prefix cache can do, and its arithmetic, in units of one uncached input token. It knows no wire.

use super::PriceList;

/// What a turn usually adds to the prompt: the median step of the recorded runs, rounded.
const USUAL_GROWTH: u64 = 200;

/// The lowest minimum of any cache that takes marks, for a model whose own is not known.
const LEAST_MINIMUM: u64 = 512;

/// A top-up rests on a forecast, so it must bring the bill under this share.
const CLEARLY_CHEAPER: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caching {
    /// Only what a mark ends is cached.
    Explicit,
    /// Marks, and a key that keeps caches apart.
    ExplicitWithKey,
    /// Automatic, on the server that a key leads to.
    Affinity,
    /// Automatic, and no hint helps.
    Implicit,
    Unknown,
}

/// What a cache can do. `write` and `read` are multiples of the price of an uncached input token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheRules {
    pub caching: Caching,
    /// Shorter prefixes are never cached. None where only the model's family is known.
    pub minimum: Option<u64>,
    pub max_marks: usize,
    pub write: f64,
    pub read: f64,
    pub lifetime_seconds: u64,
}

impl CacheRules {
    /// Takes the multiples from a price list, unless its input is free.
    pub(super) fn follow(&mut self, price: &PriceList) {
        if price.input > 0.0 {
            self.read = price.read / price.input;
            self.write = price.write / price.input;
        }
    }

    /// What caching `tokens` saves over `calls` calls, the one that writes them included.
    pub fn saving(&self, tokens: u64, calls: u64) -> f64 {
        let calls = calls.max(1) as f64;
        tokens as f64 * (calls - self.write - (calls - 1.0) * self.read)
    }

    /// The fewest calls at which a mark pays.
    pub fn break_even(&self) -> Option<u64> {
        if self.read >= 1.0 {
            return None;
        }
        let level_at = (self.write - self.read) / (1.0 - self.read);
        Some(level_at.floor() as u64 + 1)
    }

    /// Chooses among the places where a prefix can end: the stable layers, the task, then the end of each turn.
    /// `sizes` are the tokens up to each. The first `known` of them stood unchanged in an earlier request.
    pub fn marks(&self, sizes: &[u64], known: usize, calls: u64) -> Vec<usize> {
        let mut marks = self.wanted_marks(sizes.len(), known);
        marks.retain(|&place| {
            let is_written_already = place < known;
            let pays = if is_written_already {
                self.read < 1.0
            } else {
                self.saving(sizes[place], calls) > 0.0
            };
            pays && self.may_be_cached(sizes[place])
        });
        marks.truncate(self.max_marks);
        marks.sort_unstable();
        marks.dedup();
        marks
    }

    /// The most useful first.
    fn wanted_marks(&self, places: usize, known: usize) -> Vec<usize> {
        let Some(last) = places.checked_sub(1) else {
            return Vec::new();
        };
        let stable_layers = 0;
        let task = last.min(1);
        // A lookup reaches only 20 blocks back from a mark, so the end of the last request keeps its own.
        let read_point = known.min(places).saturating_sub(1);
        match self.caching {
            Caching::Explicit => vec![last, read_point, task, stable_layers],
            Caching::ExplicitWithKey => {
                let second_last = last.saturating_sub(1);
                let third_last = last.saturating_sub(2);
                vec![last, second_last, read_point.min(third_last), stable_layers]
            }
            _ => Vec::new(),
        }
    }

    /// A mark under the minimum is ignored and free, and vendors count up to half as much again as o200k.
    fn may_be_cached(&self, tokens: u64) -> bool {
        tokens * 3 / 2 >= self.minimum.unwrap_or(LEAST_MINIMUM)
    }

    /// What it saves, over `calls` calls, to take `removed` tokens out of the prompt's last `cached` cached ones.
    /// What is left of those has to be written again, and only then is cheap again.
    pub fn edit_saving(&self, removed: u64, cached: u64, calls: u64, warm: bool) -> f64 {
        let later_reads = calls.saturating_sub(1) as f64 * self.read;
        let saved = removed as f64 * (self.write + later_reads);
        if !warm {
            return saved;
        }
        saved - cached as f64 * (self.write - self.read)
    }

    /// The cache's minimum, if filling a prompt up to it is clearly cheaper than waiting for the prompt to grow.
    pub fn top_up(&self, tokens: u64, calls: u64) -> Option<u64> {
        let minimum = self.minimum?;
        let promises_a_hit = self.caching != Caching::Implicit;
        if tokens >= minimum || !promises_a_hit {
            return None;
        }
        let topped_up = self.bill(minimum, minimum, calls);
        let left_alone = self.bill(tokens, minimum, calls);
        if topped_up >= CLEARLY_CHEAPER * left_alone {
            return None;
        }
        Some(minimum)
    }

    /// The input of `calls` calls, for a prompt that starts at `first_size` and grows as prompts usually do.
    fn bill(&self, first_size: u64, minimum: u64, calls: u64) -> f64 {
        let mut total = 0.0;
        let mut cached = 0;
        for call in 0..calls {
            let size = first_size + call * USUAL_GROWTH;
            if size < minimum {
                total += size as f64;
                continue;
            }
            total += cached as f64 * self.read + (size - cached) as f64 * self.write;
            cached = size;
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use crate::model::catalogue::ModelFacts;

    #[test]
    fn marks_go_only_where_they_pay() {
        let claude = ModelFacts::of("claude-sonnet-5-5", None).cache;
        let gpt = ModelFacts::of("gpt-6.2-sol", None).cache;
        let sizes = [900, 1000, 2000, 3000, 4000, 5000];
        assert_eq!(claude.break_even(), Some(2));
        assert_eq!(claude.marks(&sizes, 5, 8), [0, 1, 4, 5]);
        assert_eq!(gpt.marks(&sizes, 5, 8), [0, 3, 4, 5]);
        assert_eq!(
            claude.marks(&sizes, 3, 8),
            [0, 1, 2, 5],
            "after an edit, the last intact turn is read"
        );
        assert_eq!(
            claude.marks(&sizes, 5, 1),
            [0, 1, 4],
            "the last call reads, and writes nothing"
        );
        assert_eq!(claude.marks(&sizes[..2], 0, 1), [0; 0]);
        assert_eq!(claude.marks(&[200, 250, 600], 2, 8), [2]);
    }

    #[test]
    fn an_edit_in_a_warm_prefix_takes_long_to_pay() {
        let claude = ModelFacts::of("claude-sonnet-5-5", None).cache;
        assert!(claude.edit_saving(10_000, 30_000, 47, true) < 0.0);
        assert!(claude.edit_saving(10_000, 30_000, 49, true) > 0.0);
        assert!(claude.edit_saving(10_000, 30_000, 1, false) > 0.0);
        assert_eq!(
            ModelFacts::of("unknown", None)
                .cache
                .edit_saving(100, 30_000, 3, true),
            300.0
        );
    }

    #[test]
    fn a_prompt_is_topped_up_only_to_a_near_and_costly_minimum() {
        let target = |model, calls| ModelFacts::of(model, None).cache.top_up(330, calls);
        assert_eq!(target("gpt-5.5", 8), Some(1024));
        for (model, calls) in [
            ("gpt-5.5", 2),
            ("claude-sonnet-5-5", 8),
            ("claude-haiku-4-5", 8),
            ("unknown", 8),
        ] {
            assert_eq!(target(model, calls), None, "{model}");
        }
    }
}
