//! The two things that stop a run from outside: a signal and the deadline. Every wait polls them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The longest that any wait goes without looking up.
pub const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halted {
    Signal(u8),
    Deadline,
}

#[derive(Clone, Default)]
pub struct Halt {
    signal: Arc<AtomicUsize>,
    deadline: Option<Instant>,
}

impl Halt {
    /// Installs handlers, without which a process that is PID 1 would not hear these signals at all.
    pub fn arm(limit: Option<Duration>) -> std::io::Result<Halt> {
        let halt = Halt {
            signal: Arc::default(),
            deadline: limit.map(|limit| Instant::now() + limit),
        };
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // Under nohup, a hang-up is meant to pass unnoticed.
            if signal == libc::SIGHUP && is_ignored(signal) {
                continue;
            }
            signal_hook::flag::register_usize(signal, halt.signal.clone(), signal as usize)?;
        }
        Ok(halt)
    }

    pub fn check(&self) -> Result<(), Halted> {
        match self.signal.load(Ordering::Relaxed) {
            0 if self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline) =>
            {
                Err(Halted::Deadline)
            }
            0 => Ok(()),
            signal => Err(Halted::Signal(signal as u8)),
        }
    }

    pub fn sleep(&self, length: Duration) -> Result<(), Halted> {
        let start = Instant::now();
        while let Some(left) = length.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(POLL));
        }
        self.check()
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action the call only reports the present one, into a struct for which zeroes are valid.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}
