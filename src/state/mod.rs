//! Everything that is stored.

pub mod changes;
pub mod ending;
pub mod event;
pub mod journal;
pub mod memory;
pub mod store;
