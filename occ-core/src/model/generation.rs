//! The counter of a stored Configuration's changes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Finding;

const LAST: u64 = (1 << 53) - 1;

/// Counts the states of a Configuration, from 1 to 2^53 − 1, which JavaScript can still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Generation(u64);

impl Generation {
    /// The number.
    pub fn get(self) -> u64 {
        self.0
    }
}

/// The generation of a new Configuration.
impl Default for Generation {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<u64> for Generation {
    type Error = Finding;

    fn try_from(number: u64) -> Result<Self, Finding> {
        if (1..=LAST).contains(&number) {
            Ok(Self(number))
        } else {
            Err(not_a_generation())
        }
    }
}

/// Takes digits alone, without a leading zero.
impl FromStr for Generation {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        match text.parse::<u64>() {
            Ok(number) if number.to_string() == text => number.try_into(),
            _ => Err(not_a_generation()),
        }
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn not_a_generation() -> Finding {
    Finding::error(
        "invalid-number",
        "this is not a generation",
        format!("use 1 to {LAST}"),
    )
}
