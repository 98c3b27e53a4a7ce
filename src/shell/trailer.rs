//! Caveman's own words below a command's output: how it ended, and what the model can do about that.

use std::time::Duration;

use super::runner::{Ending, Finished};
use super::session::Exit;
use crate::base::halt::Halted;

/// Roomy enough for a cold build and a whole suite, since a command that is cut short costs a turn.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The shell's own conventions.
const TIMED_OUT: i32 = 124;
const SIGNAL_BASE: i32 = 128;

/// Enough for a server's last traceback.
const JOB_OUTPUT_BYTES: usize = 2000;
const MAX_PIDS_SHOWN: usize = 8;

pub struct TimeLimit {
    pub length: Duration,
    /// The user's `--timeout`, which the model cannot raise.
    is_ceiling: bool,
}

pub struct Failure {
    pub exit_code: i32,
    pub words: String,
}

impl TimeLimit {
    pub fn new(models: Option<Duration>, users: Option<Duration>) -> TimeLimit {
        let wanted = models.or(users).unwrap_or(DEFAULT_TIMEOUT);
        match users {
            Some(ceiling) if wanted >= ceiling => TimeLimit {
                length: ceiling,
                is_ceiling: true,
            },
            _ => TimeLimit {
                length: wanted,
                is_ceiling: false,
            },
        }
    }

    fn words(&self) -> String {
        let cure = if self.is_ceiling {
            "the user's --timeout allows no more"
        } else {
            "if it needs longer, give a larger `timeout` argument"
        };
        let seconds = self.length.as_secs_f64();
        format!("timed out after {seconds} s and was killed; {cure}")
    }
}

/// None if the shell exited with 0.
pub fn failure(ending: Ending, limit: &TimeLimit) -> Option<Failure> {
    let exit_code = match ending {
        Ending::Exited(Exit::Code(0)) => return None,
        Ending::Exited(Exit::Code(code)) => code,
        Ending::Exited(Exit::Signal(signal)) => SIGNAL_BASE + signal,
        Ending::Halted(Halted::Signal(signal)) => SIGNAL_BASE + i32::from(signal),
        Ending::TimedOut | Ending::Halted(Halted::Deadline) => TIMED_OUT,
    };
    let words = match ending {
        Ending::Exited(Exit::Code(_)) => format!("exit code {exit_code}"),
        Ending::Exited(Exit::Signal(signal)) => {
            format!("exit code {exit_code} (killed by signal {signal})")
        }
        Ending::TimedOut => limit.words(),
        Ending::Halted(_) => "interrupted: the run was stopped, and the command killed".into(),
    };
    Some(Failure { exit_code, words })
}

/// What the output alone does not show.
pub fn notes(finished: &Finished) -> Vec<String> {
    let mut notes = Vec::new();
    if finished.dropped > 0 {
        let dropped = finished.dropped;
        notes.push(format!(
            "[{dropped} more bytes from the middle were not kept]"
        ));
    }
    if !finished.job_output.trim().is_empty() {
        notes.push(job_output(finished.job_output.trim_end()));
    }
    if !finished.left_running.is_empty() {
        let shown = finished.left_running.iter().take(MAX_PIDS_SHOWN);
        let pids: Vec<_> = shown.map(i32::to_string).collect();
        notes.push(format!("[still running: pid {}]", pids.join(" ")));
    }
    notes
}

fn job_output(text: &str) -> String {
    if text.len() <= JOB_OUTPUT_BYTES {
        return format!("[background jobs printed]\n{text}");
    }
    let end = &text[text.ceil_char_boundary(text.len() - JOB_OUTPUT_BYTES)..];
    let whole_lines = end.split_once('\n').map_or(end, |(_, rest)| rest);
    format!(
        "[background jobs printed more, ending thus; redirect a job to a file to keep it all]\n{whole_lines}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_sets_the_timeout_below_the_users_ceiling() {
        for (models, users, seconds, cure) in [
            (None, None, 600, "`timeout`"),
            (Some(900), None, 900, "`timeout`"),
            (None, Some(700), 700, "--timeout"),
            (Some(5), Some(60), 5, "`timeout`"),
            (Some(90), Some(60), 60, "--timeout"),
        ] {
            let limit = TimeLimit::new(
                models.map(Duration::from_secs),
                users.map(Duration::from_secs),
            );
            assert_eq!(limit.length.as_secs(), seconds);
            assert!(limit.words().contains(cure), "{}", limit.words());
        }
    }
}
