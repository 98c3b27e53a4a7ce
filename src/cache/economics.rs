//! The arithmetic of a prefix cache, in units of one uncached input token. It knows no wire and no vendor.

use crate::model::catalogue::{CacheRules, Caching};

/// The calls that a run is expected to make while its cache is warm, when nothing better is known.
pub const USUAL_CALLS: u64 = 8;

/// What a turn usually adds to the prompt: the median step of the recorded runs, rounded.
const USUAL_GROWTH: u64 = 200;

impl CacheRules {
    /// What caching `tokens` saves over `calls` calls, the one that writes them included.
    pub fn saving(&self, tokens: u64, calls: u64) -> f64 {
        let calls = calls.max(1) as f64;
        tokens as f64 * (calls - self.write - (calls - 1.0) * self.read)
    }

    /// The fewest calls at which a mark pays.
    pub fn break_even(&self) -> Option<u64> {
        (self.read < 1.0).then(|| ((self.write - self.read) / (1.0 - self.read)).floor() as u64 + 1)
    }

    /// Chooses among the places where a prefix can end: the stable layers, the task, then the end of each turn.
    /// `sizes` are the tokens up to each. The first `known` of them stood unchanged in an earlier request.
    pub fn marks(&self, sizes: &[u64], known: usize, calls: u64) -> Vec<usize> {
        let Some(last) = sizes.len().checked_sub(1) else {
            return Vec::new();
        };
        // A lookup reaches only 20 blocks back from a mark, so the end of the last request keeps its own.
        let read_point = known.min(last + 1).saturating_sub(1);
        let wanted = match self.caching {
            Caching::Explicit => [last, read_point, 1.min(last), 0],
            Caching::ExplicitWithKey => [
                last,
                last.saturating_sub(1),
                read_point.min(last.saturating_sub(2)),
                0,
            ],
            _ => return Vec::new(),
        };
        // A mark under the minimum is ignored and free, and vendors count up to half as much again as o200k.
        let large = |at: usize| sizes[at] * 3 / 2 >= self.minimum.unwrap_or(512);
        let pays = |at: usize| {
            if at < known {
                self.read < 1.0
            } else {
                self.saving(sizes[at], calls) > 0.0
            }
        };
        let mut marks: Vec<_> = wanted
            .into_iter()
            .filter(|at| large(*at) && pays(*at))
            .take(self.max_marks)
            .collect();
        marks.sort_unstable();
        marks.dedup();
        marks
    }

    /// What it saves, over `calls` calls, to take `removed` tokens out of the prompt's last `cached` cached ones.
    /// What is left of those has to be written again, and only then is cheap again.
    pub fn edit_saving(&self, removed: u64, cached: u64, calls: u64, warm: bool) -> f64 {
        let (removed, later) = (removed as f64, calls.saturating_sub(1) as f64 * self.read);
        match warm {
            true => removed * (self.write + later) - cached as f64 * (self.write - self.read),
            false => removed * (self.write + later),
        }
    }

    /// The cache's minimum, if filling a prompt up to it is clearly cheaper than waiting for the prompt to grow.
    pub fn top_up(&self, tokens: u64, calls: u64) -> Option<u64> {
        // Implicit caches promise no hit.
        let minimum = self
            .minimum
            .filter(|minimum| tokens < *minimum && self.caching != Caching::Implicit)?;
        let bill = |first: u64| {
            let cost = |call: u64| match first + call * USUAL_GROWTH {
                size if size < minimum => size as f64,
                size if call == 0 || size - USUAL_GROWTH < minimum => size as f64 * self.write,
                size => (size - USUAL_GROWTH) as f64 * self.read + USUAL_GROWTH as f64 * self.write,
            };
            (0..calls).map(cost).sum::<f64>()
        };
        (bill(minimum) < 0.85 * bill(tokens)).then_some(minimum)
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
