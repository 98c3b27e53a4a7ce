//! What the planner assumes of the calls around a request. The arithmetic is that of the model's `CacheRules`.

/// The calls that a run is expected to make while its cache is warm, when nothing better is known.
pub const USUAL_CALLS: u64 = 8;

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
        match self.changed_turns {
            Some(changed) => spots.saturating_sub(changed),
            None => 0,
        }
    }
}
