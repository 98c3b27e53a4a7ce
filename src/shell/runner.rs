//! Runs a line in a session of its own, with no input, no keys and a deadline. What the line leaves running in the
//! background is a job, and lives until the runner ends it.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libc::pid_t;

use super::environment;
use super::pipe::OutputPipe;
use super::sandbox::Sandbox;
use super::session::{self, Exit, Session};
use super::watchdog::Watchdog;
use crate::base::halt::{Halt, Halted, POLL};
use crate::base::secrets::Secrets;

/// Models write for bash. Small images have only sh.
const BASH: &str = "/bin/bash";
const SH: &str = "/bin/sh";

pub struct Runner {
    scratch: PathBuf,
    sandbox: Sandbox,
    secrets: Secrets,
    halt: Halt,
    jobs: Vec<Job>,
    has_had_jobs: bool,
    /// Started with the first command.
    watchdog: Option<Watchdog>,
}

struct Job {
    session: Session,
    pipe: OutputPipe,
}

pub struct Launch<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    pub timeout: Duration,
    /// A file for bash to read before the line.
    pub prelude: Option<&'a Path>,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Exited(Exit),
    TimedOut,
    Halted(Halted),
}

/// Its texts are masked.
pub struct Finished {
    pub ending: Ending,
    pub output: String,
    /// Bytes from the middle of the output that were not kept.
    pub dropped: usize,
    /// The processes that this line left running.
    pub left_running: Vec<pid_t>,
    /// What earlier lines' jobs have printed since the last command.
    pub job_output: String,
}

impl Runner {
    pub fn new(scratch: PathBuf, sandbox: Sandbox, secrets: Secrets, halt: Halt) -> Runner {
        Runner {
            scratch,
            sandbox,
            secrets,
            halt,
            jobs: Vec::new(),
            has_had_jobs: false,
            watchdog: None,
        }
    }

    pub fn run(&mut self, launch: &Launch, waiting: &mut dyn FnMut()) -> io::Result<Finished> {
        let job = self.start(launch)?;
        let ending = self.wait(&job.session, launch.timeout, waiting);
        let was_stopped = !matches!(ending, Ending::Exited(_));
        if was_stopped {
            job.session.terminate();
        }
        job.pipe.wait_for_end();

        let captured = job.pipe.take();
        let job_output = self.collect_jobs();
        let mut left_running = Vec::new();
        if !was_stopped {
            left_running = job.session.members();
        }
        if left_running.is_empty() {
            drop(job);
        } else {
            self.jobs.push(job);
            self.has_had_jobs = true;
        }
        self.after_jobs_changed();
        Ok(Finished {
            ending,
            output: self.secrets.mask(captured.text),
            dropped: captured.dropped,
            left_running,
            job_output: self.secrets.mask(job_output),
        })
    }

    pub fn has_jobs(&self) -> bool {
        self.jobs.iter().any(Job::is_running)
    }

    pub fn has_had_jobs(&self) -> bool {
        self.has_had_jobs
    }

    pub fn end_jobs(&mut self) {
        for job in self.jobs.drain(..) {
            job.session.terminate();
        }
        self.after_jobs_changed();
    }

    pub fn job_sessions(&self) -> Vec<pid_t> {
        self.jobs.iter().map(|job| job.session.id()).collect()
    }

    fn start(&mut self, launch: &Launch) -> io::Result<Job> {
        if self.watchdog.is_none() {
            self.watchdog = Watchdog::start().ok();
        }
        // One pipe for both streams keeps their order.
        let (reader, writer) = io::pipe()?;
        let mut command = self.command(launch)?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let session = Session::start(command)?;

        let mut sessions = self.job_sessions();
        sessions.push(session.id());
        self.tell_watchdog(&sessions);
        let pipe = OutputPipe::read(reader);
        Ok(Job { session, pipe })
    }

    fn command(&self, launch: &Launch) -> io::Result<Command> {
        let has_bash = Path::new(BASH).exists();
        let mut command = Command::new(if has_bash { BASH } else { SH });
        command
            .args(["-c", "--", launch.line])
            .current_dir(launch.folder)
            .stdin(Stdio::null());
        environment::prepare(&mut command, &self.scratch, &self.secrets);
        if let Some(prelude) = launch.prelude.filter(|_| has_bash) {
            command.env("BASH_ENV", prelude);
        }
        let enter_sandbox = self.sandbox.entry()?;
        // SAFETY: the closure makes only system calls that are safe after a fork.
        unsafe {
            command.pre_exec(move || {
                // A new session has no terminal to open, and marks every process that the line starts.
                libc::setsid();
                // Covers the moment before the watchdog hears of this session.
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                enter_sandbox()
            });
        }
        Ok(command)
    }

    fn wait(&self, session: &Session, timeout: Duration, waiting: &mut dyn FnMut()) -> Ending {
        let start = Instant::now();
        loop {
            if let Some(exit) = session.wait(POLL) {
                return Ending::Exited(exit);
            }
            if let Err(halted) = self.halt.check() {
                return Ending::Halted(halted);
            }
            if start.elapsed() >= timeout {
                return Ending::TimedOut;
            }
            waiting();
        }
    }

    /// Gives what the jobs have printed, and forgets those that are over.
    fn collect_jobs(&mut self) -> String {
        let mut printed = String::new();
        self.jobs.retain(|job| {
            let is_running = job.is_running();
            if !is_running {
                job.pipe.wait_for_end();
            }
            printed += &job.pipe.take().text;
            is_running
        });
        printed
    }

    fn after_jobs_changed(&mut self) {
        let sessions = self.job_sessions();
        self.tell_watchdog(&sessions);
        session::reap_orphans(&sessions);
    }

    fn tell_watchdog(&mut self, sessions: &[pid_t]) {
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.watch(sessions);
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.end_jobs();
    }
}

impl Job {
    fn is_running(&self) -> bool {
        !self.session.members().is_empty()
    }
}
