//! Everything about a command line: whether it may run, where it may write, and running it.
//! The rest of the crate sees only what this file offers, and what kind of text a line prints.

mod arguments;
pub mod capture;
mod environment;
pub mod kind;
mod lexer;
mod pipe;
mod policy;
mod runner;
pub mod sandbox;
mod session;
mod strict;
mod trailer;
mod variables;
mod watchdog;
mod whitelist;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::base::halt::Halt;
use crate::base::secrets::Secrets;
use crate::base::workspace::Workspace;
pub use environment::KEY_VARIABLES;
use policy::Policy;
pub use policy::Refusal;
use runner::{Launch, Runner};
use sandbox::Sandbox;
use strict::Watch;
use trailer::TimeLimit;

/// The shell's own status for a program that cannot be found.
const NO_SHELL: i32 = 127;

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

pub struct Invocation<'a> {
    pub line: &'a str,
    /// Already resolved. None is the project's root.
    pub folder: Option<&'a Path>,
    /// The model's. The user's `--timeout` is its ceiling.
    pub timeout: Option<Duration>,
    /// A final check, in which a failure anywhere in the line counts.
    pub strict: bool,
}

/// What a command gave, masked and free of terminal escapes.
pub struct CommandResult {
    pub output: String,
    /// Caveman's own words below the output, such as the exit code.
    pub trailer: String,
    /// 0 only on success, 124 after a timeout, 127 with no shell, and 128 plus the signal that killed it.
    pub exit_code: i32,
}

/// Dropping it ends the run's jobs.
pub struct Shell {
    policy: Policy,
    runner: Runner,
    /// The user's `--timeout`.
    timeout: Option<Duration>,
    is_sandboxed: bool,
    /// Last, so that the jobs have ended before their `$TMPDIR` goes.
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
        let scratch = scratch_in(&std::env::temp_dir())
            .or_else(|_| scratch_in(state_dir))
            .context("no temporary folder can be made; set TMPDIR")?;
        let temp = scratch.path().canonicalize()?;
        let (sandbox, warnings) = confine(settings, &temp, state_dir)?;
        let shell = Shell {
            policy: policy(settings, temp.clone()),
            is_sandboxed: sandbox.is_on(),
            runner: Runner::new(temp, sandbox, secrets, halt),
            timeout: settings.timeout,
            _scratch: scratch,
        };
        Ok((shell, warnings))
    }

    /// The commands' `$TMPDIR`, free of links.
    pub fn scratch(&self) -> &Path {
        &self.policy.temp
    }

    pub fn check(&self, invocation: &Invocation) -> Result<(), Refusal> {
        self.policy
            .check_from(invocation.line, self.folder(invocation))
    }

    /// Runs a line without asking the whitelist, and calls `waiting` at each poll while it runs.
    pub fn run(&mut self, invocation: &Invocation, waiting: &mut dyn FnMut()) -> CommandResult {
        self.try_run(invocation, waiting)
            .unwrap_or_else(|error| CommandResult {
                output: format!("error: cannot start the shell: {error}"),
                trailer: String::new(),
                exit_code: NO_SHELL,
            })
    }

    /// Whether anything that a command left in the background still runs.
    pub fn has_jobs(&mut self) -> bool {
        self.runner.has_jobs()
    }

    pub fn end_jobs(&mut self) {
        self.runner.end_jobs();
    }

    fn folder<'a>(&'a self, invocation: &Invocation<'a>) -> &'a Path {
        invocation.folder.unwrap_or(&self.policy.workspace.root)
    }

    fn try_run(
        &mut self,
        invocation: &Invocation,
        waiting: &mut dyn FnMut(),
    ) -> io::Result<CommandResult> {
        // An earlier command may have removed it.
        std::fs::create_dir_all(self.scratch())?;
        let mut watch = None;
        if invocation.strict {
            watch = Some(Watch::new(self.scratch())?);
        }
        let limit = TimeLimit::new(invocation.timeout, self.timeout);
        let folder = self.folder(invocation).to_owned();
        let launch = Launch {
            line: invocation.line,
            folder: &folder,
            timeout: limit.length,
            prelude: watch.as_ref().map(Watch::prelude),
        };
        let finished = self.runner.run(&launch, waiting)?;

        let mut failure = trailer::failure(finished.ending, &limit);
        if let (None, Some(watch)) = (&failure, &watch) {
            failure = watch.hidden_failure(invocation.line);
        }
        let mut notes = trailer::notes(&finished);
        let mut exit_code = 0;
        if let Some(failure) = failure {
            if self.is_sandboxed && sandbox::shows_denial(&finished.output) {
                notes.push(sandbox::DENIAL_NOTE.into());
            }
            notes.push(failure.words);
            exit_code = failure.exit_code;
        }
        Ok(CommandResult {
            output: finished.output,
            trailer: notes.join("\n"),
            exit_code,
        })
    }
}

fn scratch_in(folder: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("caveman-")
        .tempdir_in(folder)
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
    let launch = Launch {
        line: "echo > \"$TMPDIR/probe\"; echo > probe",
        folder: outside.path(),
        timeout: Duration::from_secs(10),
        prelude: None,
    };
    Runner::new(inside.path().into(), sandbox, Secrets::default(), halt)
        .run(&launch, &mut || {})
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

#[cfg(test)]
mod tests;
