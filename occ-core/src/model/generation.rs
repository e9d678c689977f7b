use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Finding;

/// Counts the states of a Configuration, from 1 to 2^53 − 1, which JavaScript can still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Generation(u64);

impl Generation {
    /// That of a new Configuration.
    pub const FIRST: Self = Self(1);

    /// The number.
    pub fn get(self) -> u64 {
        self.0
    }

    /// The one after this.
    pub fn next(self) -> Result<Self, Finding> {
        (self.0 + 1).try_into()
    }
}

impl TryFrom<u64> for Generation {
    type Error = Finding;

    fn try_from(number: u64) -> Result<Self, Finding> {
        let out_of_range = || {
            Finding::error(
                "invalid-number",
                "this is not a generation",
                "use 1 to 9007199254740991",
            )
        };
        (1..1 << 53)
            .contains(&number)
            .then_some(Self(number))
            .ok_or_else(out_of_range)
    }
}

/// Takes digits alone, without a leading zero.
impl FromStr for Generation {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        text.parse::<u64>()
            .ok()
            .filter(|number| number.to_string() == text)
            .unwrap_or_default()
            .try_into()
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
