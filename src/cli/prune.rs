//! `caveman prune`: deletes old runs, and says what that freed.

use std::time::Duration;

use anyhow::{Context, Result};

use super::console::Console;
use crate::base::text::counted;
use crate::config::Places;
use crate::config::sources::Sources;
use crate::state::prune;

pub fn prune(sources: &Sources, console: &Console) -> Result<u8> {
    let days: f64 = sources
        .number("older-than", "a number of days from 0", 0.0..=1e6)?
        .context("prune needs an age, as in: caveman prune --older-than 30")?;
    let state_dir = Places::resolve(sources)?.state_dir;
    let freed = prune::prune(&state_dir, Duration::from_secs_f64(days * 86_400.0))
        .with_context(|| format!("cannot prune {}", state_dir.display()))?;
    let mut line = format!(
        "deleted {} and freed {}",
        counted(freed.runs, "run"),
        readable_size(freed.bytes)
    );
    if freed.live_runs > 0 {
        line += &format!("; kept {} still going", counted(freed.live_runs, "run"));
    }
    console.say(&(line + "\n"))?;
    Ok(0)
}

pub fn readable_size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} bytes"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
