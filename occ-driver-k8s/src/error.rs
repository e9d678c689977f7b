//! The error of a reconcile function.

use std::{fmt, sync::Arc, time::Duration};

use kube::runtime::{controller::Action, finalizer};
use occ_core::{Finding, Findings, management::Reason};
use occ_driver::{Error as DriverError, ErrorKind};

use crate::api::kube_error;

/// The error of a reconcile function. The errors of occ and of kube, and findings, become one with `?`.
/// For any other, use [`other`](Self::other).
///
/// Its text goes into the object's status, so it must hold no secret.
///
/// ```
/// use occ::{Error, management::Reason};
///
/// fn check(replicas: i32) -> Result<(), Error> {
///     if replicas % 2 == 0 {
///         return Err(Error::invalid("spec.replicas is even; a quorum needs an odd number"));
///     }
///     Ok(())
/// }
/// assert_eq!(check(2).unwrap_err().reason(), Reason::Invalid);
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] DriverError);

impl Error {
    /// A failure of your own code that is worth another try. The status gives the reason `Unavailable`.
    pub fn other(error: impl fmt::Display) -> Self {
        Self(DriverError::other(error))
    }

    /// Something that the object's user must correct. The status gives the reason `Invalid`. From a
    /// [`Reload`](crate::Reload), it says that the program refuses the files.
    pub fn invalid(problem: impl fmt::Display) -> Self {
        Self(DriverError::new(ErrorKind::Invalid, problem.to_string()))
    }

    /// For a [`Reload`](crate::Reload): the program can take the files only when it starts.
    pub fn needs_restart(reason: impl fmt::Display) -> Self {
        Self(DriverError::turned_away(
            Reason::RestartNeeded,
            reason.to_string(),
        ))
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The reason that a condition gives for this error.
    pub fn reason(&self) -> Reason {
        self.0.reason()
    }

    /// How long to wait before the next pass.
    pub(crate) fn pause(&self) -> Duration {
        if let Some(pause) = self.0.retry_after {
            return pause;
        }
        if self.0.is_conflict() {
            Duration::from_secs(1)
        } else if self.reason() == Reason::Unavailable {
            Duration::from_secs(5)
        } else {
            Duration::from_secs(30)
        }
    }
}

/// An error policy for a controller's `run`, which tries again after the pause that the server has asked for, if it has.
/// Otherwise it waits 1 second after a conflict, 5 after an outage, and 30 after anything else.
pub fn retry<K, Context>(_object: Arc<K>, error: &Error, _context: Arc<Context>) -> Action {
    Action::requeue(error.pause())
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self(kube_error(error))
    }
}

/// Lets `?` take the result of kube's `finalizer`.
impl From<finalizer::Error<Error>> for Error {
    fn from(error: finalizer::Error<Error>) -> Self {
        use finalizer::Error::{AddFinalizer, ApplyFailed, CleanupFailed, RemoveFinalizer};
        match error {
            ApplyFailed(error) | CleanupFailed(error) => error,
            AddFinalizer(error) | RemoveFinalizer(error) => error.into(),
            other => Self::other(other),
        }
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self(finding.into())
    }
}

impl From<Findings> for Error {
    fn from(findings: Findings) -> Self {
        Self(findings.into())
    }
}

impl From<Error> for DriverError {
    fn from(error: Error) -> Self {
        error.0
    }
}
