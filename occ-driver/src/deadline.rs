//! The time limit on a call to a backend.

use std::time::Duration;

use crate::{Error, ErrorKind};

/// How long one remote call may take. The default is 10 seconds.
///
/// ```
/// use std::time::Duration;
/// use occ::driver::{Deadline, Error, Target};
///
/// async fn is_empty(target: &dyn Target) -> Result<bool, Error> {
///     let deadline = Deadline::from(Duration::from_secs(3));
///     Ok(deadline.read("read the target", target.read()).await?.is_none())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline(pub Duration);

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
    /// Runs a call that changes nothing. `what` completes the words "cannot …" in the error for a late answer.
    ///
    /// # Errors
    ///
    /// The call's own error, or [`Unavailable`](ErrorKind::Unavailable) once the deadline has passed.
    pub async fn read<T>(
        self,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.run(ErrorKind::Unavailable, what, call).await
    }

    /// Runs a call that changes something. `what` completes the words "cannot …" in the error for a late answer.
    ///
    /// # Errors
    ///
    /// The call's own error, or [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) once the deadline has passed.
    pub async fn write<T>(
        self,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.run(ErrorKind::OutcomeUnknown, what, call).await
    }

    async fn run<T>(
        self,
        kind_if_late: ErrorKind,
        what: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        match tokio::time::timeout(self.0, call).await {
            Ok(answer) => answer,
            Err(_) => {
                let message = format!("cannot {what}: no answer within {:.0?}", self.0);
                Err(Error::new(kind_if_late, message))
            }
        }
    }
}
