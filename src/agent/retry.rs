//! Decides whether a failed request is sent again, and after how long. Pure.

use std::time::Duration;

use crate::model::fault::Fault;
use crate::model::message::Purpose;

const BACKOFF_SECONDS: [u64; 3] = [1, 2, 4];

/// A server that asks for a longer wait is out of quota for practical purposes.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Retry {
    pub wait: Duration,
    /// For the person who is waiting.
    pub note: String,
}

/// What has been tried for one request.
pub struct Retries {
    purpose: Purpose,
    waits: usize,
    ran_away: bool,
}

impl Retries {
    pub fn new(purpose: Purpose) -> Retries {
        Retries {
            purpose,
            waits: 0,
            ran_away: false,
        }
    }

    /// Gives the fault back if trying again cannot cure it.
    pub fn after(&mut self, fault: Fault) -> Result<Retry, Fault> {
        match fault {
            Fault::Adapted(change) => Ok(Retry {
                wait: Duration::ZERO,
                note: change,
            }),
            Fault::Runaway(message) if self.purpose == Purpose::Turn && !self.ran_away => {
                self.ran_away = true;
                Ok(Retry {
                    wait: Duration::ZERO,
                    note: format!("{message}; asking once more"),
                })
            }
            // A rewrite or a refresh is optional, and not worth a wait.
            Fault::Transient { message, wait }
                if matches!(self.purpose, Purpose::Turn | Purpose::Summary) =>
            {
                self.wait_out(message, wait)
            }
            fault => Err(fault),
        }
    }

    fn wait_out(&mut self, message: String, named: Option<Duration>) -> Result<Retry, Fault> {
        if let Some(named) = named.filter(|named| *named > LONGEST_WAIT) {
            let seconds = named.as_secs();
            return Err(Fault::Final(format!(
                "{message}; the server asks for a wait of {seconds} s, so resume after that"
            )));
        }
        let Some(usual) = BACKOFF_SECONDS.get(self.waits) else {
            return Err(Fault::Final(message));
        };
        self.waits += 1;
        let wait = named.unwrap_or(Duration::from_secs(*usual));
        Ok(Retry {
            wait,
            note: format!("{message}; retrying in {:.0} s", wait.as_secs_f64()),
        })
    }
}
