//! Decides when a stream has stalled. Pure: every time is the time since the request was sent.

use std::time::Duration;

use super::http::Flow;
use crate::model::fault::Fault;

/// How long pings alone keep a stream alive: 128,000 tokens of thinking, at 40 a second, and a little more.
const LONGEST_UNSEEN_WORK: Duration = Duration::from_secs(3600);

pub struct StallWatch {
    idle: Duration,
    /// None until the first event.
    last_payload: Option<String>,
    /// When an event last said something new.
    last_news: Duration,
    last_sign_of_life: Duration,
}

impl StallWatch {
    pub fn new(idle: Duration) -> StallWatch {
        StallWatch {
            idle,
            last_payload: None,
            last_news: Duration::ZERO,
            last_sign_of_life: Duration::ZERO,
        }
    }

    /// A ping, or any event that only repeats the last, is a sign of life only while the model works unseen.
    pub fn saw(&mut self, payload: String, flow: Flow, now: Duration) {
        let is_news = self.last_payload.as_ref() != Some(&payload);
        if is_news {
            self.last_news = now;
            self.last_payload = Some(payload);
        }
        let may_be_working =
            flow == Flow::WorkingUnseen && now - self.last_news < LONGEST_UNSEEN_WORK;
        if is_news || may_be_working {
            self.last_sign_of_life = now;
        }
    }

    pub fn check(&self, now: Duration) -> Result<(), Fault> {
        // Reading the prompt takes a local server longer than any gap between tokens.
        let patience = match self.last_payload {
            None => self.idle * 2,
            Some(_) => self.idle,
        };
        if now - self.last_sign_of_life <= patience {
            return Ok(());
        }
        let seconds = patience.as_secs_f64();
        Err(Fault::transient(format!(
            "no event for {seconds} s; raise --idle-timeout for a slow server"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minute in which a stream of one ping a minute is given up, with five minutes of patience.
    fn stalls_at(flow: Flow) -> u64 {
        let mut watch = StallWatch::new(Duration::from_secs(300));
        for minute in 0..100 {
            let now = Duration::from_secs(minute * 60);
            if watch.check(now).is_err() {
                return minute;
            }
            watch.saw("ping".into(), flow, now);
        }
        panic!("it never stalled")
    }

    #[test]
    fn pings_keep_a_stream_alive_only_while_the_model_works_unseen_and_not_for_ever() {
        assert_eq!(stalls_at(Flow::Continue), 6);
        assert_eq!(stalls_at(Flow::WorkingUnseen), 65);
    }
}
