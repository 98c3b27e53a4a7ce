//! Everything that is stored: a run's journal and what it adds up to, the originals of shortened text, the account
//! of the project's files, and memory. `docs/formats.md` describes the bytes.

pub mod account;
pub mod ending;
pub mod event;
pub mod journal;
pub mod memory;
pub mod prune;
pub mod record;
pub mod store;
mod version1;
