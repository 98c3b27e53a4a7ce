//! Decides whether a failed request is sent again, and after how long. Pure.

use std::time::Duration;

use crate::model::catalogue::Tier;
use crate::model::fault::Fault;
use crate::model::message::Purpose;

/// After 1, 2 and 4 seconds: enough for a hiccup, and soon enough for a wrong URL.
const QUICK_RETRIES: u32 = 3;

/// The doubling stops here, so that a recovery is noticed soon.
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// Past the quick retries, a server that asks for no wait at all gets this one.
const LEAST_LATER_WAIT: Duration = Duration::from_secs(1);

/// How long a fault is waited out. The flex tier is shed first under load, and is chosen by jobs that can wait.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const FLEX_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// The faults that get more than the quick retries.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitsOut {
    /// Someone wants a verdict now.
    Nothing,
    /// Any other fault could come from a wrong setting.
    Overload,
    /// The run has been paid for, and its settings have worked.
    AnyPassingFault,
}

pub struct Retry {
    pub wait: Duration,
    /// For the person who is waiting.
    pub note: String,
}

/// One try of a request that failed.
pub struct Failure {
    pub fault: Fault,
    pub was_billed: bool,
    /// Unix seconds.
    pub time: u64,
}

/// What has been tried for one request.
pub struct Retries {
    purpose: Purpose,
    waits_out: WaitsOut,
    patience: Duration,
    waits: u32,
    /// Replies that broke off, each of which may have cost a whole prompt.
    billed_failures: u32,
    first_failure: Option<u64>,
    ran_away: bool,
}

impl Retries {
    pub fn new(purpose: Purpose, tier: Tier, waits_out: WaitsOut) -> Retries {
        Retries {
            purpose,
            waits_out,
            patience: match tier {
                Tier::Standard => PATIENCE,
                Tier::Flex => FLEX_PATIENCE,
            },
            waits: 0,
            billed_failures: 0,
            first_failure: None,
            ran_away: false,
        }
    }

    /// Gives the fault back if trying again cannot cure it.
    pub fn after(&mut self, failure: Failure) -> Result<Retry, Fault> {
        // A rewrite or a refresh is optional, and not worth a wait.
        let is_worth_a_wait = matches!(self.purpose, Purpose::Turn | Purpose::Summary);
        match failure.fault {
            Fault::Adapted(change) => Ok(at_once(change)),
            Fault::Runaway(message) if self.purpose == Purpose::Turn && !self.ran_away => {
                self.ran_away = true;
                Ok(at_once(format!("{message}; asking once more")))
            }
            Fault::Busy { message, wait } if is_worth_a_wait => {
                let is_patient = self.waits_out != WaitsOut::Nothing;
                self.wait(message, wait, is_patient, failure.time)
            }
            Fault::Transient { message, wait } if is_worth_a_wait => {
                self.billed_failures += u32::from(failure.was_billed);
                let is_getting_dear = self.billed_failures > QUICK_RETRIES;
                let is_patient = self.waits_out == WaitsOut::AnyPassingFault && !is_getting_dear;
                self.wait(message, wait, is_patient, failure.time)
            }
            fault => Err(fault),
        }
    }

    /// `named` is the wait that the server asked for.
    fn wait(
        &mut self,
        message: String,
        named: Option<Duration>,
        is_patient: bool,
        now: u64,
    ) -> Result<Retry, Fault> {
        // Such a server is out of quota for practical purposes.
        if let Some(named) = named.filter(|named| *named > self.patience) {
            let seconds = named.as_secs();
            return Err(Fault::Final(format!(
                "{message}; the server asks for a wait of {seconds} s, so resume after that"
            )));
        }
        let failing_for = now.saturating_sub(*self.first_failure.get_or_insert(now));
        let is_quick = self.waits < QUICK_RETRIES;
        if !is_quick && !is_patient {
            return Err(Fault::Final(message));
        }
        if !is_quick && failing_for >= self.patience.as_secs() {
            return Err(Fault::Final(format!(
                "{message}; it has failed for {failing_for} s, so resume later"
            )));
        }
        let wait = match named {
            Some(named) if is_quick => named,
            Some(named) => named.max(LEAST_LATER_WAIT),
            None => Duration::from_secs(2u64.saturating_pow(self.waits)).min(LONGEST_BACKOFF),
        };
        self.waits += 1;
        let note = format!("{message}; retrying in {:.0} s", wait.as_secs_f64());
        Ok(Retry { wait, note })
    }
}

fn at_once(note: String) -> Retry {
    Retry {
        wait: Duration::ZERO,
        note,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fault::classify;

    /// The waits, in seconds, until a request that always fails so is given up.
    fn waits(mut retries: Retries, fault: &Fault, was_billed: bool) -> Vec<u64> {
        let mut waits = Vec::new();
        loop {
            let failure = Failure {
                fault: fault.clone(),
                was_billed,
                time: waits.iter().sum(),
            };
            match retries.after(failure) {
                Ok(retry) => waits.push(retry.wait.as_secs()),
                Err(_) => return waits,
            }
        }
    }

    fn turn(waits_out: WaitsOut) -> Retries {
        Retries::new(Purpose::Turn, Tier::Standard, waits_out)
    }

    #[test]
    fn overload_is_waited_out_for_minutes_and_a_wrong_setting_fails_in_seconds() {
        let overloaded = classify(529, "overloaded", None);
        let unreachable = Fault::transient("cannot reach");
        let wrong_key = classify(401, "who?", None);
        for (waits_out, fault, seconds) in [
            (WaitsOut::Overload, &overloaded, 301),
            (WaitsOut::Overload, &unreachable, 7),
            (WaitsOut::AnyPassingFault, &unreachable, 301),
            (WaitsOut::AnyPassingFault, &wrong_key, 0),
            (WaitsOut::Nothing, &overloaded, 7),
        ] {
            let total: u64 = waits(turn(waits_out), fault, false).iter().sum();
            assert_eq!(total, seconds, "{fault}");
        }
    }

    #[test]
    fn the_flex_tier_is_waited_for_half_an_hour() {
        let retries = Retries::new(Purpose::Turn, Tier::Flex, WaitsOut::Overload);
        let waits = waits(retries, &classify(429, "Resource unavailable", None), false);
        assert_eq!(waits.iter().sum::<u64>(), 1801);
    }

    #[test]
    fn a_named_wait_is_obeyed_but_no_server_is_hammered() {
        let asking = |words| waits(turn(WaitsOut::Overload), &classify(429, words, None), false);
        assert_eq!(asking("try again in 11 s"), [11; 28]);
        assert_eq!(asking("try again in 0s")[..5], [0, 0, 0, 1, 1]);
        assert_eq!(asking("try again in 6 minutes"), [0; 0]);
    }

    #[test]
    fn a_reply_that_always_breaks_off_is_paid_for_only_four_times() {
        let broken = Fault::transient("the reply broke off");
        assert_eq!(
            waits(turn(WaitsOut::AnyPassingFault), &broken, true),
            [1, 2, 4]
        );
    }

    #[test]
    fn an_optional_request_is_not_waited_for() {
        for purpose in [Purpose::Rewrite, Purpose::Refresh] {
            let retries = Retries::new(purpose, Tier::Standard, WaitsOut::AnyPassingFault);
            assert_eq!(waits(retries, &classify(529, "", None), false), [0; 0]);
        }
    }
}
