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
mod syntax;
mod trailer;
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
pub use policy::Refusal;
use policy::{Bounds, Jobs, Policy};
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
        let sandbox = Sandbox::new(settings, &temp, state_dir)?;
        let warnings = sandbox.warnings.clone();
        let guarded = [&settings.workspace.root, state_dir];
        let shell = Shell {
            policy: policy(settings, temp.clone(), &guarded),
            runner: Runner::new(temp, sandbox, secrets, halt),
            timeout: settings.timeout,
            _scratch: scratch,
        };
        Ok((shell, warnings))
    }

    /// The commands' `$TMPDIR`, free of links.
    fn scratch(&self) -> &Path {
        &self.policy.bounds.scratch
    }

    /// The commands' `$TMPDIR`, and then the shared temporary folders that they may write.
    pub fn scratch_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.scratch().to_owned()];
        folders.extend(self.policy.bounds.shared_temp.iter().cloned());
        folders
    }

    pub fn check(&self, invocation: &Invocation) -> Result<(), Refusal> {
        let jobs = Jobs {
            sessions: self.runner.job_sessions(),
            has_had_any: self.runner.has_had_jobs(),
        };
        self.policy
            .check(invocation.line, self.folder(invocation), &jobs)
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
        invocation
            .folder
            .unwrap_or(&self.policy.bounds.workspace.root)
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
            if self.policy.bounds.is_sandboxed && sandbox::shows_denial(&finished.output) {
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
    let temp = std::env::temp_dir();
    let scratch = temp.canonicalize().unwrap_or(temp).join("caveman-check");
    let root = &settings.workspace.root;
    policy(settings, scratch, &[root]).check(line, root, &Jobs::default())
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
    let sandbox = Sandbox::new(&narrowed, inside.path(), state_dir)?;
    let mut findings = sandbox.warnings.clone();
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
    let wrote_inside = inside.path().join("probe").exists();
    let escaped = is_on && outside.path().join("probe").exists();
    if !wrote_inside || escaped {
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

/// No shared temporary folder is opened that holds one of `guarded`.
fn policy(settings: &ShellSettings, scratch: PathBuf, guarded: &[&Path]) -> Policy {
    Policy {
        allowed: settings.allowed.clone(),
        bounds: Bounds {
            workspace: settings.workspace.clone(),
            scratch,
            shared_temp: sandbox::shared_temp(settings.sandbox, guarded),
            writable: settings.writable.clone(),
            read_only: settings.read_only,
            is_sandboxed: sandbox::will_confine(settings),
        },
    }
}

#[cfg(test)]
mod tests;
