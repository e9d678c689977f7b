//! The one error type of all drivers.

use std::time::Duration;

use occ_core::{
    Finding, Findings,
    management::{Failure, Reason},
};

/// The sorts of failure that callers must tell apart. They are the same for every backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is refused as it stands. [`Error::findings`] may say where.
    Invalid,
    /// There is no such object.
    NotFound,
    /// A precondition failed: the object exists already, or has changed. Read it again.
    Conflict,
    /// The backend cannot be reached or used just now. Nothing was written.
    Unavailable,
    /// The stored object is ours, but malformed.
    Corrupt,
    /// The stored object is not provably ours, so it is left alone.
    Foreign,
    /// A write may or may not have happened. Read back before deciding.
    OutcomeUnknown,
}

/// The error of every driver. Its text never holds a configuration value.
///
/// ```
/// use occ::{driver::Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Conflict, "the document has changed; read it again");
/// assert!(error.is_conflict());
/// assert_eq!(error.http_status(), 409);
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    findings: Findings,
    reason: Reason,
    /// The pause that the server has asked for, if it has.
    pub retry_after: Option<Duration>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error that says what failed, and if possible what to do.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let reason = match kind {
            ErrorKind::Invalid => Reason::Invalid,
            ErrorKind::Foreign => Reason::NotOwned,
            _ => Reason::Unavailable,
        };
        Self {
            kind,
            message: message.into(),
            findings: Findings::new(),
            reason,
            retry_after: None,
            source: None,
        }
    }

    /// A call that was turned away by a server that can be reached, such as [`Refused`](Reason::Refused) by a quota or
    /// [`Throttled`](Reason::Throttled). Its kind is [`Unavailable`](ErrorKind::Unavailable), since the cause may pass.
    pub fn turned_away(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            ..Self::new(ErrorKind::Unavailable, message)
        }
    }

    /// Wraps a failure of your own code, so that a reconcile function needs only one error type. Its kind is
    /// [`Unavailable`](ErrorKind::Unavailable), so the call is tried again.
    pub fn other(error: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, error.to_string())
    }

    /// Adds the backend's own error, which the message should not repeat.
    #[must_use]
    pub fn caused_by(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self {
            source: Some(source.into()),
            ..self
        }
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong with the input, if it was refused by validation.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// The reason that a condition gives for this error.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The status with which an HTTP API should pass this error on.
    pub fn http_status(&self) -> u16 {
        match self.kind {
            ErrorKind::Invalid => 400,
            ErrorKind::NotFound => 404,
            ErrorKind::Conflict => 409,
            ErrorKind::Corrupt | ErrorKind::Foreign => 500,
            ErrorKind::Unavailable => 503,
            ErrorKind::OutcomeUnknown => 504,
        }
    }

    /// Whether there is no such object.
    pub fn is_not_found(&self) -> bool {
        self.kind == ErrorKind::NotFound
    }

    /// Whether a precondition failed.
    pub fn is_conflict(&self) -> bool {
        self.kind == ErrorKind::Conflict
    }

    /// Whether a write that gave this error may still have happened. A conflict counts, since a client that
    /// resends a request can collide with its own first attempt.
    pub fn may_have_written(&self) -> bool {
        matches!(self.kind, ErrorKind::Conflict | ErrorKind::OutcomeUnknown)
    }

    /// The error as the planner takes it.
    pub(crate) fn to_failure(&self) -> Failure {
        let message = self.message.clone();
        match self.reason {
            Reason::Refused => Failure::Refused(message),
            Reason::Throttled => Failure::Throttled {
                message,
                retry_after: self.retry_after.unwrap_or_default(),
            },
            Reason::Invalid if self.findings.is_empty() => {
                let remedy = "change the configuration so that it is accepted";
                Failure::Rejected(Finding::error("rejected", message, remedy).into())
            }
            Reason::Invalid => Failure::Rejected(self.findings.clone()),
            Reason::NotOwned => Failure::NotOwned(message),
            _ => Failure::Unavailable(message),
        }
    }
}

impl From<Findings> for Error {
    fn from(findings: Findings) -> Self {
        let error = Self::new(ErrorKind::Invalid, findings.to_string());
        Self { findings, ..error }
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Findings::from(finding).into()
    }
}
