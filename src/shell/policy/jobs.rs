//! Whether the target of a `kill` is one of the run's own jobs.

use std::io::Read;
use std::path::Path;

use libc::pid_t;

use crate::shell::lexer::lex;
use crate::shell::session::session_of;
use crate::shell::syntax::{Command, Item, Part, Word};

const MAX_PID_FILE_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Jobs {
    /// Of the commands that have left something running.
    pub sessions: Vec<pid_t>,
    /// If so, a pid that no process has is taken for a job that has ended.
    pub has_had_any: bool,
}

/// What a `kill` is aimed at.
pub enum Target {
    /// `$!`, `%1` or `$(jobs -p)`, which the shell keeps to its own children.
    ShellJob,
    Pid(String),
    /// The `cat` of a file of pids.
    PidFile(Command),
    Unknown,
}

impl Target {
    pub fn of(word: &Word) -> Target {
        match &word.parts[..] {
            [Part::Text(text)] if text.starts_with('%') => Target::ShellJob,
            [Part::Text(text)] => Target::Pid(text.clone()),
            [Part::Variable { name, .. }] if name == "!" => Target::ShellJob,
            // A whole process group.
            [Part::Text(minus), _] if minus == "-" => Target::of(&word.after(1)),
            [Part::Output(line)] => Target::printed_by(line.trim()),
            _ => Target::Unknown,
        }
    }

    fn printed_by(line: &str) -> Target {
        let line = match line.strip_prefix('<') {
            Some(file) => format!("cat {file}"),
            None => line.into(),
        };
        match &lex(&line).unwrap_or_default()[..] {
            [Item::Command(command)] if command.program() == "jobs" => Target::ShellJob,
            [Item::Command(command)] if command.program() == "cat" => {
                Target::PidFile(command.clone())
            }
            _ => Target::Unknown,
        }
    }
}

impl Jobs {
    pub fn is_own_pid(&self, text: &str) -> bool {
        let Ok(pid @ 2..) = text.trim_start_matches('-').parse::<pid_t>() else {
            return false;
        };
        if self.sessions.contains(&pid) {
            return true;
        }
        match session_of(pid) {
            Some(session) => self.sessions.contains(&session),
            // A group may outlive the process that it is named for.
            None => self.has_had_any && !text.starts_with('-'),
        }
    }

    /// A job that this very line starts has yet to write its file, which may be missing or stale.
    pub fn is_own_pid_file(&self, path: &Path, line_starts_job: bool) -> bool {
        let Some(text) = read_start(path) else {
            return line_starts_job;
        };
        let is_own = |pid| self.is_own_pid(pid) || (line_starts_job && is_gone(pid));
        text.split_whitespace().all(is_own)
    }
}

fn is_gone(pid: &str) -> bool {
    matches!(pid.parse(), Ok(pid @ 2..) if session_of(pid).is_none())
}

fn read_start(path: &Path) -> Option<String> {
    // Opening a FIFO would block.
    if !path.is_file() {
        return None;
    }
    let mut text = String::new();
    let file = std::fs::File::open(path).ok()?;
    file.take(MAX_PID_FILE_BYTES)
        .read_to_string(&mut text)
        .ok()?;
    Some(text)
}
