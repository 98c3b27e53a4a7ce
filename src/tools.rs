//! The four tools. A failure is a short result for the model, and the run goes on.

pub mod action;
pub mod arguments;
mod by_name;
pub mod definitions;
mod edit;
pub mod files;
pub mod page;
mod reach;
mod seen;
pub mod symbols;

use crate::state::event::{Denial, OutputKind};
pub use reach::Reach;

/// What a tool gave, whole and masked. Fitting it into the prompt comes later.
#[derive(Clone, Default)]
pub struct Output {
    pub text: String,
    pub kind: OutputKind,
    /// What caveman adds below the text: the exit code, or how to go on.
    pub trailer: String,
    pub failed: bool,
    pub denial: Option<Denial>,
}

impl Output {
    pub fn error(cause: &str) -> Output {
        Output {
            text: format!("error: {cause}"),
            failed: true,
            ..Output::default()
        }
    }
}
