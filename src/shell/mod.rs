//! Everything about a command line: whether it may run, where it may write, and running it.
//! The rest of the crate sees only what this file offers, and what kind of text a line prints.

mod arguments;
pub mod capture;
pub mod kind;
mod lexer;
mod policy;
mod runner;
pub mod sandbox;
mod variables;
mod whitelist;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::base::halt::Halt;
use crate::base::secrets::Secrets;
use crate::base::workspace::Workspace;
use crate::state::event::OutputKind;
use policy::Policy;
pub use policy::Refusal;
pub use runner::KEY_VARIABLES;
use runner::Runner;
use sandbox::Sandbox;

const QUICK: Duration = Duration::from_secs(30);
const SLOW: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum SandboxMode {
    #[default]
    Auto,
    Require,
    Off,
}

#[derive(Clone)]
pub struct ShellSettings {
    pub workspace: Workspace,
    /// From `--allow`: programs that run with any arguments.
    pub allowed: Vec<String>,
    /// From `--allow-write`.
    pub writable: Vec<PathBuf>,
    pub read_only: bool,
    pub no_network: bool,
    pub sandbox: SandboxMode,
    pub timeout: Option<Duration>,
}

/// What a command gave, masked and free of terminal escapes.
pub struct CommandResult {
    pub output: String,
    /// Caveman's own words below the output, such as the exit code.
    pub trailer: String,
    pub failed: bool,
}

pub struct Shell {
    policy: Policy,
    runner: Runner,
    timeout: Option<Duration>,
    /// The commands' `$TMPDIR`, which goes when the run does.
    _scratch: TempDir,
}

impl Shell {
    /// Also gives a warning for each thing that the sandbox cannot enforce here.
    pub fn new(
        settings: &ShellSettings,
        state_dir: &Path,
        secrets: Secrets,
        halt: Halt,
    ) -> Result<(Shell, Vec<String>)> {
        let scratch_in = |folder: &Path| {
            tempfile::Builder::new()
                .prefix("caveman-")
                .tempdir_in(folder)
        };
        let scratch = scratch_in(&std::env::temp_dir())
            .or_else(|_| scratch_in(state_dir))
            .context("no temporary folder can be made; set TMPDIR")?;
        let temp = scratch.path().canonicalize()?;
        let (sandbox, warnings) = confine(settings, &temp, state_dir)?;
        let shell = Shell {
            policy: policy(settings, temp.clone()),
            runner: Runner {
                root: settings.workspace.root.clone(),
                temp,
                sandbox,
                secrets,
                halt,
            },
            timeout: settings.timeout,
            _scratch: scratch,
        };
        Ok((shell, warnings))
    }

    pub fn check(&self, line: &str) -> Result<(), Refusal> {
        self.policy.check(line)
    }

    /// Runs a line without asking the whitelist.
    pub fn run(&self, line: &str, kind: OutputKind) -> CommandResult {
        let is_slow = |kind: &OutputKind| {
            matches!(
                kind,
                OutputKind::Install | OutputKind::Build | OutputKind::Test
            )
        };
        let usual = if is_slow(&kind) || kind::kinds(line).iter().any(is_slow) {
            SLOW
        } else {
            QUICK
        };
        let finished = match self.runner.run(line, self.timeout.unwrap_or(usual)) {
            Ok(finished) => finished,
            Err(error) => {
                let output = format!("error: cannot start the shell: {error}");
                return CommandResult {
                    output,
                    trailer: String::new(),
                    failed: true,
                };
            }
        };
        let failed = finished.failure.is_some();
        let mut notes = Vec::new();
        if finished.dropped > 0 {
            notes.push(format!(
                "[{} more bytes from the middle were not kept]",
                finished.dropped
            ));
        }
        let was_denied = ["Permission denied", "EACCES"]
            .iter()
            .any(|sign| finished.output.contains(sign));
        if failed && was_denied && self.runner.sandbox.is_on() {
            notes.push("[sandbox: commands write only to the project and $TMPDIR; the user can add --allow-write DIR]".into());
        }
        notes.extend(finished.failure);
        CommandResult {
            output: finished.output,
            trailer: notes.join("\n"),
            failed,
        }
    }
}

/// The whitelist's verdict, with nothing set up and nothing run.
pub fn check(settings: &ShellSettings, line: &str) -> Result<(), Refusal> {
    policy(settings, std::env::temp_dir().join("caveman-check")).check(line)
}

/// Has a confined shell try to write where it may and where it may not, and says what holds.
pub fn probe(settings: &ShellSettings, state_dir: &Path, halt: Halt) -> Result<String> {
    let inside = tempfile::tempdir_in(state_dir)?;
    let outside = tempfile::tempdir_in(state_dir)?;
    // The state directory may lie inside the project, or in a folder that the user opened.
    let narrowed = ShellSettings {
        workspace: Workspace {
            root: inside.path().into(),
        },
        writable: Vec::new(),
        ..settings.clone()
    };
    let (sandbox, mut findings) = confine(&narrowed, inside.path(), state_dir)?;
    let is_on = sandbox.is_on();
    let runner = Runner {
        root: outside.path().into(),
        temp: inside.path().into(),
        sandbox,
        secrets: Secrets::default(),
        halt,
    };
    runner
        .run(
            "echo > \"$TMPDIR/probe\"; echo > probe",
            Duration::from_secs(10),
        )
        .context("cannot start /bin/bash or /bin/sh; commands need a shell")?;
    if !inside.path().join("probe").exists() || is_on && outside.path().join("probe").exists() {
        bail!(
            "the sandbox does not hold as it should on this kernel; use --sandbox off inside a container"
        );
    }
    let holds = if is_on {
        "Landlock stopped a write outside the allowed folders"
    } else {
        "none: commands can write wherever you can"
    };
    findings.insert(0, holds.into());
    Ok(findings.join("; "))
}

fn policy(settings: &ShellSettings, temp: PathBuf) -> Policy {
    Policy {
        workspace: settings.workspace.clone(),
        allowed: settings.allowed.clone(),
        temp,
        writable: settings.writable.clone(),
        read_only: settings.read_only,
    }
}

fn confine(
    settings: &ShellSettings,
    temp: &Path,
    state_dir: &Path,
) -> Result<(Sandbox, Vec<String>)> {
    let root = &settings.workspace.root;
    let mut writable = vec![temp.to_owned()];
    let mut guarded = vec![state_dir];
    if settings.read_only {
        guarded.push(root);
    } else {
        writable.push(root.clone());
        writable.extend(settings.writable.iter().cloned());
    }
    let is_wanted = settings.sandbox != SandboxMode::Off;
    let sandbox = Sandbox::new(is_wanted, writable, &guarded, settings.no_network);
    let mut warnings = Vec::new();
    if is_wanted && !sandbox.is_on() {
        warnings.push(
            "there is no sandbox: it needs Linux 5.13 or later, with Landlock enabled".to_owned(),
        );
    }
    warnings.extend(sandbox.shortfall().map(String::from));
    if settings.read_only && !sandbox.is_on() {
        warnings.push(
            "without a sandbox, --read-only cannot stop an interpreter or a build from writing"
                .into(),
        );
    }
    if let (Some(lack), SandboxMode::Require) = (warnings.first(), settings.sandbox) {
        bail!("--sandbox require: {lack}; use --sandbox auto to go on without it");
    }
    Ok((sandbox, warnings))
}
