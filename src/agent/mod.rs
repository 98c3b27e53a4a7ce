//! Owns a run.

pub mod breaker;
pub mod caller;
