use std::time::Duration;

use occ_core::{
    Finding, Findings,
    management::{Failure, Reason},
};

/// What callers must tell apart, whatever the backend.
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
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    findings: Findings,
    denial: Option<Denial>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// Why a server that answers is unavailable all the same.
#[derive(Clone, Copy, Debug)]
enum Denial {
    Refused,
    Throttled(Duration),
}

impl Error {
    /// An error that says what failed, and if possible what to do.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            findings: Findings::new(),
            denial: None,
            source: None,
        }
    }

    /// A write that a rule of the server's forbids, such as an admission policy or a quota. Its kind is
    /// [`Unavailable`](ErrorKind::Unavailable), since the rule may be lifted.
    pub fn refused(message: impl Into<String>) -> Self {
        Self {
            denial: Some(Denial::Refused),
            ..Self::new(ErrorKind::Unavailable, message)
        }
    }

    /// A call that the server turned away since it has too many. Its kind is [`Unavailable`](ErrorKind::Unavailable).
    pub fn throttled(message: impl Into<String>, retry_after: Duration) -> Self {
        Self {
            denial: Some(Denial::Throttled(retry_after)),
            ..Self::new(ErrorKind::Unavailable, message)
        }
    }

    /// A failure of your own code that is worth another try, so that a reconcile function needs one error type.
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
        match (self.denial, self.kind) {
            (Some(Denial::Refused), _) => Reason::Refused,
            (Some(Denial::Throttled(_)), _) => Reason::Throttled,
            (None, ErrorKind::Invalid) => Reason::Invalid,
            (None, ErrorKind::Foreign) => Reason::NotOwned,
            (None, _) => Reason::Unavailable,
        }
    }

    /// The pause that the server has asked for, if it has.
    pub fn retry_after(&self) -> Option<Duration> {
        match self.denial {
            Some(Denial::Throttled(pause)) => Some(pause),
            _ => None,
        }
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

    /// Whether the same call may succeed later. Writes are conditional, so repeating one whose outcome is
    /// unknown is safe: if it had landed, the repeat is a conflict.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::Unavailable | ErrorKind::OutcomeUnknown
        )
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

    pub(crate) fn to_failure(&self) -> Failure {
        match self.kind {
            ErrorKind::Invalid if self.findings.is_empty() => Failure::Rejected(
                Finding::error("rejected", &self.message, "correct the document").into(),
            ),
            ErrorKind::Invalid => Failure::Rejected(self.findings.clone()),
            ErrorKind::Foreign => Failure::NotOwned(self.message.clone()),
            _ => match self.denial {
                None => Failure::Unavailable(self.message.clone()),
                Some(Denial::Refused) => Failure::Refused(self.message.clone()),
                Some(Denial::Throttled(retry_after)) => Failure::Throttled {
                    message: self.message.clone(),
                    retry_after,
                },
            },
        }
    }
}

impl From<Findings> for Error {
    fn from(findings: Findings) -> Self {
        Self {
            message: findings.to_string(),
            kind: ErrorKind::Invalid,
            findings,
            denial: None,
            source: None,
        }
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Findings::from(finding).into()
    }
}
