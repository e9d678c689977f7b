use std::time::Duration;

use crate::{Error, ErrorKind};

/// How long one remote call may take. The default is 10 seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline(Duration);

impl Default for Deadline {
    fn default() -> Self {
        Self(Duration::from_secs(10))
    }
}

impl From<Duration> for Deadline {
    fn from(limit: Duration) -> Self {
        Self(limit)
    }
}

impl Deadline {
    /// What is left of this deadline for an operation that has taken `spent` so far.
    #[must_use]
    #[doc(hidden)]
    pub fn less(self, spent: Duration) -> Self {
        Self(self.0.saturating_sub(spent))
    }

    /// How long a call may take.
    pub fn limit(self) -> Duration {
        self.0
    }

    /// Runs a call that changes nothing. Past the deadline it is [`Unavailable`](ErrorKind::Unavailable).
    pub async fn read<T>(
        self,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.run(ErrorKind::Unavailable, what, call).await
    }

    /// Runs a call that changes something. Past the deadline its [outcome is unknown](ErrorKind::OutcomeUnknown).
    pub async fn write<T>(
        self,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.run(ErrorKind::OutcomeUnknown, what, call).await
    }

    async fn run<T>(
        self,
        kind: ErrorKind,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let late = |_| {
            Err(Error::new(
                kind,
                format!("cannot {what}: no answer within {:.0?}", self.0),
            ))
        };
        tokio::time::timeout(self.0, call)
            .await
            .unwrap_or_else(late)
    }
}
