//! The turn loop, and how a run ends. Imports run one way: main, cli, context, tools, rewriter, cache, model.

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

use crate::agent::breaker::Next;
use crate::cli::Started;
use crate::cli::run::Run;
use crate::state::ending::{Ending, Status};
use crate::state::event::Event;

fn main() -> ExitCode {
    shell::sandbox::guard_own_process();
    ExitCode::from(match cli::start() {
        Started::Exit(code) => code,
        Started::Run(mut run) => {
            let (Ok(ending) | Err(ending)) = converse(&mut run);
            run.finish(ending)
        }
    })
}

/// Sends the context, runs the calls and appends their results, until the model answers or something stops it.
fn converse(run: &mut Run) -> Result<Ending, Ending> {
    let max_turns = run.context.options.max_turns;
    for _ in 0..max_turns {
        let reply = run.ask()?;
        match run.breaker.judge(&reply)? {
            Next::Calls(calls) => calls.into_iter().try_for_each(|call| run.carry_out(call))?,
            Next::Nudge(words) => run.context.record(Event::Notice(words.into())),
            Next::Blocked(answer) => return Ok(Status::Blocked.with_answer(answer)),
            Next::Answer(answer) if run.verify(&answer)? => {
                return Ok(Status::Done.with_answer(answer));
            }
            Next::Answer(_) => {}
        }
    }
    Err(Status::TurnLimit.because(format!(
        "all {max_turns} turns are used; resume, or raise --max-turns"
    )))
}

/// Seeds for the property tests: `usual` of them, or as many as FUZZ_ROUNDS says.
#[cfg(test)]
fn seeds(usual: u64) -> impl Iterator<Item = (u64, fastrand::Rng)> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap());
    (0..rounds).map(|seed| (seed, fastrand::Rng::with_seed(seed)))
}
