//! Flags, the environment and the two settings files, resolved once into typed settings. Every fault names the setting and its cure.

mod attempts;
mod bill;
mod dotenv;
pub mod endpoints;
pub mod flags;
pub mod grid;
pub mod guards;
mod secrets;
pub mod sources;
mod state_dir;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::agent::RunSettings;
use crate::agent::budget::Budget;
use crate::base::halt::Halt;
use crate::base::protected::Protected;
use crate::base::workspace::Workspace;
use crate::shell::ShellSettings;
pub use bill::{facts, marks, theta};
pub use secrets::secrets;
use sources::Sources;

/// All that a run needs.
pub struct Settings {
    pub run: RunSettings,
    /// Armed with `--deadline`, which covers asking the server for its model too.
    pub halt: Halt,
    pub warnings: Vec<String>,
}

/// Where the project and the stored runs are: all that the commands on earlier runs need.
pub struct Places {
    pub workspace: Workspace,
    pub state_dir: PathBuf,
    pub warning: Option<String>,
}

impl Settings {
    pub fn resolve(sources: &Sources) -> Result<Settings> {
        let halt = Halt::arm(seconds(sources, "deadline")?)?;
        let places = Places::resolve(sources)?;
        let usd = sources.number(
            "budget-usd",
            "a number of dollars above 0, such as 0.50",
            1e-12..=1e9,
        )?;
        let budget = Budget {
            tokens: count(sources, "budget-tokens")?,
            usd,
        };
        let shell = shell(sources)?;
        let remembers = sources.switch("memory")?;
        let attempts = attempts::resolve(sources, &halt, budget)?;
        let run = RunSettings {
            state_dir: places.state_dir,
            shell,
            attempts: attempts.settings,
            budget,
            verify: guards::verify(sources),
            protected: Protected::new(&places.workspace.root, &guards::protect(sources))?,
            guards: guards::in_force(sources)?,
            attached: sources.flags("file"),
            instructions: instructions(sources)?,
            remembers,
        };
        Ok(Settings {
            run,
            halt,
            warnings: places
                .warning
                .into_iter()
                .chain(attempts.warnings)
                .collect(),
        })
    }
}

impl Places {
    pub fn resolve(sources: &Sources) -> Result<Places> {
        let (state_dir, warning) = state_dir::choose(sources)?;
        Ok(Places {
            workspace: workspace()?,
            state_dir,
            warning,
        })
    }
}

fn instructions(sources: &Sources) -> Result<Option<String>> {
    let Some(given) = sources.get("instructions") else {
        return Ok(None);
    };
    std::fs::metadata(&given.value)
        .with_context(|| format!("cannot use {} {}", given.source, given.value))?;
    Ok(Some(given.value))
}

pub fn workspace() -> Result<Workspace> {
    let root = std::env::current_dir().and_then(|folder| folder.canonicalize());
    Ok(Workspace {
        root: root.context("the current folder cannot be used; go to the project's root")?,
    })
}

pub fn shell(sources: &Sources) -> Result<ShellSettings> {
    let mut writable = Vec::new();
    for folder in sources.list("allow-write", &[',', ':']) {
        let real = Path::new(&folder).canonicalize();
        writable.push(
            real.with_context(|| format!("--allow-write {folder} must exist; make it first"))?,
        );
    }
    Ok(ShellSettings {
        workspace: workspace()?,
        allowed: sources.list("allow", &[',', ' ']),
        writable,
        read_only: sources.switch("read-only")?,
        no_network: sources.switch("no-network")?,
        sandbox: sources
            .named("sandbox", "auto, require or off")?
            .unwrap_or_default(),
        timeout: seconds(sources, "timeout")?,
    })
}

/// Large enough for any use, and small enough that no sum overflows.
const MOST: u64 = 1 << 40;

fn count(sources: &Sources, name: &str) -> Result<Option<u64>> {
    sources.number(name, "a whole number from 1", 1..=MOST)
}

pub fn seconds(sources: &Sources, name: &str) -> Result<Option<Duration>> {
    let seconds = sources.number(name, "a number of seconds above 0", 0.001..=1e9)?;
    Ok(seconds.map(Duration::from_secs_f64))
}
