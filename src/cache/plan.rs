//! What the planner did to one request, and why. Journals store it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub reason: String,
    pub marks: usize,
    pub keyed: bool,
    /// An estimate, in uncached input tokens. None where the economics are unavailable.
    pub expected_saving: Option<i64>,
    pub break_even_calls: Option<u64>,
}

impl Plan {
    pub fn unchanged(reason: &str) -> Plan {
        Plan {
            reason: reason.into(),
            ..Plan::default()
        }
    }

    pub fn hinted(&self) -> bool {
        self.marks > 0 || self.keyed
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)?;
        if !self.hinted() {
            return Ok(());
        }
        write!(f, ": {} marks", self.marks)?;
        if self.keyed {
            f.write_str(" and a key")?;
        }
        match (self.expected_saving, self.break_even_calls) {
            (Some(saving), Some(calls)) => write!(
                f,
                ", break-even at {calls} calls, estimated saving {saving} tokens"
            ),
            _ => f.write_str(", economics unavailable"),
        }
    }
}
