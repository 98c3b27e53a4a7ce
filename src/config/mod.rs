//! Settings.

pub mod endpoints;
pub mod flags;
pub mod settings;
pub mod sources;
