//! How a run can end, and the exit code of each way.

use serde::{Deserialize, Serialize};

use crate::base::halt::Halted;
use crate::base::secrets::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Done,
    VerifyFailed,
    Blocked,
    TurnLimit,
    Budget,
    Loop,
    BadReply,
    ProviderError,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub exit_code: u8,
    /// The model's last word, if it gave one.
    pub answer: String,
    /// For the person: the cause, and the cure where there is one.
    pub reason: String,
}

impl Status {
    pub fn because(self, reason: impl Into<String>) -> Ending {
        let exit_code = match self {
            Status::Done => 0,
            Status::VerifyFailed | Status::Blocked => 1,
            Status::TurnLimit | Status::Budget => 3,
            Status::Loop | Status::BadReply => 4,
            Status::ProviderError => 5,
            Status::Interrupted => 130,
        };
        Ending {
            status: self,
            exit_code,
            answer: String::new(),
            reason: reason.into(),
        }
    }

    pub fn with_answer(self, answer: String) -> Ending {
        Ending {
            answer,
            ..self.because("")
        }
    }
}

impl Ending {
    pub fn mask(&mut self, secrets: &Secrets) {
        secrets.mask_in_place(&mut self.answer);
        secrets.mask_in_place(&mut self.reason);
    }
}

impl From<Halted> for Ending {
    fn from(halted: Halted) -> Ending {
        match halted {
            Halted::Deadline => Status::Budget.because("the --deadline has passed"),
            Halted::Signal(n) => Ending {
                exit_code: 128 + n,
                ..Status::Interrupted.because(format!("got signal {n}"))
            },
        }
    }
}
