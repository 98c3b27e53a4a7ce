//! Runs a checked line in a session of its own, with no input, no keys and a deadline.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::capture::Capture;
use super::sandbox::Sandbox;
use crate::base::halt::{Halt, POLL};
use crate::base::secrets::Secrets;

/// Between TERM and KILL, and for output still on its way once the command is over.
const GRACE: Duration = Duration::from_millis(300);

/// Tools that see these neither page, prompt, watch nor colour.
const QUIET: [(&str, &str); 8] = [
    ("CI", "true"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Or a timeout would lose what Python had buffered.
    ("PYTHONUNBUFFERED", "1"),
];

pub const KEY_VARIABLES: [&str; 7] = [
    "CAVEMAN_API_KEY",
    "API_KEY",
    "CAVEMAN_REWRITE_KEY",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
];

pub struct Runner {
    pub root: PathBuf,
    pub temp: PathBuf,
    pub sandbox: Sandbox,
    pub secrets: Secrets,
    pub halt: Halt,
}

pub struct Finished {
    pub output: String,
    /// How it failed, in words for the model. None if it succeeded.
    pub failure: Option<String>,
    /// Bytes from the middle of the output that were not kept.
    pub dropped: usize,
}

impl Runner {
    pub fn run(&self, line: &str, timeout: Duration) -> io::Result<Finished> {
        // One pipe for both streams keeps their order.
        let (mut reader, writer) = io::pipe()?;
        let mut child = self
            .shell(line)?
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let capture = Arc::new(Mutex::new(Some(Capture::default())));
        let (shared, (closing, closed)) = (capture.clone(), mpsc::channel::<()>());
        std::thread::spawn(move || {
            let (mut buffer, _closing) = (vec![0; 64 << 10], closing);
            let keep = |bytes: &[u8]| {
                shared
                    .lock()
                    .ok()?
                    .as_mut()
                    .map(|capture| capture.push(bytes))
            };
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let Some(()) = keep(&buffer[..count]) else {
                    break;
                };
            }
        });

        let failure = self.wait(&mut child, timeout);
        signal_group(&child, libc::SIGKILL);
        child.wait()?;
        // A process that left the group may hold the pipe for ever, so its end is not waited for.
        let _ = closed.recv_timeout(GRACE);
        // As PID 1, caveman inherits every orphan.
        // SAFETY: no other child is being waited for, and a null status pointer is allowed.
        while std::process::id() == 1
            && unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } > 0
        {}
        let (output, dropped) = capture
            .lock()
            .ok()
            .and_then(|mut capture| capture.take())
            .unwrap_or_default()
            .finish();
        Ok(Finished {
            output: self.secrets.mask(output),
            failure: failure?,
            dropped,
        })
    }

    fn wait(&self, child: &mut Child, timeout: Duration) -> io::Result<Option<String>> {
        let start = Instant::now();
        let stopped = loop {
            if let Some(status) = child.wait_timeout(POLL)? {
                let code = status
                    .code()
                    .or(status.signal().map(|signal| 128 + signal))
                    .unwrap_or(1);
                let signal = status
                    .signal()
                    .map(|signal| format!(" (killed by signal {signal})"))
                    .unwrap_or_default();
                return Ok((code != 0).then(|| format!("exit code {code}{signal}")));
            }
            if self.halt.check().is_err() {
                break "interrupted: the run was stopped, and the command killed".to_owned();
            }
            if start.elapsed() >= timeout {
                break format!("timed out after {} s and was killed", timeout.as_secs_f64());
            }
        };
        signal_group(child, libc::SIGTERM);
        child.wait_timeout(GRACE)?;
        Ok(Some(stopped))
    }

    fn shell(&self, line: &str) -> io::Result<Command> {
        // Models write for bash. Small images have only sh.
        let mut command = Command::new(if Path::new("/bin/bash").exists() {
            "/bin/bash"
        } else {
            "/bin/sh"
        });
        command
            .args(["-c", "--", line])
            .current_dir(&self.root)
            .stdin(Stdio::null());
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy();
            let ours = KEY_VARIABLES.contains(&&*text) || text == "CAVEMAN_HEADER";
            // These make the shell run code that the whitelist never saw, or send `cd` elsewhere.
            let hook = text.starts_with("BASH_FUNC_")
                || ["BASH_ENV", "SHELLOPTS", "CDPATH", "SSH_CLIENT"].contains(&&*text);
            if ours || hook || self.secrets.holds_key(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.envs(QUIET).env("TMPDIR", &self.temp);
        let enter_sandbox = self.sandbox.entry()?;
        // SAFETY: the closure makes only system calls that are safe after a fork.
        unsafe {
            command.pre_exec(move || {
                // A new session has no terminal to open, and is one group to kill.
                libc::setsid();
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                enter_sandbox()
            });
        }
        Ok(command)
    }
}

fn signal_group(child: &Child, signal: i32) {
    // SAFETY: the child leads a group of its own, whose id is not reused while any member lives.
    unsafe { libc::killpg(child.id() as libc::pid_t, signal) };
}
