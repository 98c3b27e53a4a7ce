//! Parse, dispatch, exit. `docs/architecture.md` is the map; the turn loop is in `agent/attempt.rs`.

mod agent;
mod base;
mod cache;
mod cli;
mod config;
mod context;
mod model;
mod replay;
mod rewriter;
mod shell;
mod state;
mod tools;

use std::process::ExitCode;

fn main() -> ExitCode {
    shell::sandbox::guard_own_process();
    ExitCode::from(cli::main())
}

/// Seeds for the property tests: `usual` of them, or as many as FUZZ_ROUNDS says.
#[cfg(test)]
fn seeds(usual: u64) -> impl Iterator<Item = (u64, fastrand::Rng)> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap());
    (0..rounds).map(|seed| (seed, fastrand::Rng::with_seed(seed)))
}
