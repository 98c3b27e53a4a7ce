//! The time, as an argument, so that cache expiry and retries can be replayed and tested without waiting.

use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::halt::{Halt, Halted};

pub trait Clock {
    /// Unix seconds.
    fn now(&self) -> u64;
    fn sleep(&self, length: Duration, halt: &Halt) -> Result<(), Halted>;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> u64 {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
        since_epoch.unwrap_or_default().as_secs()
    }

    fn sleep(&self, length: Duration, halt: &Halt) -> Result<(), Halted> {
        halt.sleep(length)
    }
}

/// Stands still until someone sleeps on it, which takes no time.
#[derive(Default)]
pub struct ManualClock(Cell<Duration>);

impl Clock for ManualClock {
    fn now(&self) -> u64 {
        self.0.get().as_secs()
    }

    fn sleep(&self, length: Duration, halt: &Halt) -> Result<(), Halted> {
        self.0.set(self.0.get() + length);
        halt.check()
    }
}
