//! The API server's failures as our errors.

use std::time::Duration;

use kube::core::Status;
use occ_driver::{Error, ErrorKind};

/// The pause after a 429 that names none.
pub(super) const DEFAULT_PAUSE: Duration = Duration::from_secs(1);

/// The failure of a kube call of your own, as a driver's error. In a reconcile function that returns
/// [`ReconcileError`](crate::ReconcileError), `?` does this.
///
/// A call that got no clear answer may have been a write, so its outcome is unknown.
pub fn kube_error(error: kube::Error) -> Error {
    convert("complete a request", error, ErrorKind::OutcomeUnknown)
}

pub(crate) fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn reclassify_absence(error: Error, kind: ErrorKind) -> Error {
    if error.is_not_found() {
        Error::new(kind, error.to_string())
    } else {
        error
    }
}

/// `in_doubt` is the kind for a call that got no clear answer.
pub(super) fn convert(what: &str, error: kube::Error, in_doubt: ErrorKind) -> Error {
    match error {
        kube::Error::Api(status) => from_status(what, &status, in_doubt),
        kube::Error::SerdeError(error) => malformed_answer(what, &error, in_doubt),
        kube::Error::FromUtf8(error) => malformed_answer(what, &error, in_doubt),
        kube::Error::BuildRequest(error) => {
            Error::new(ErrorKind::Invalid, format!("cannot {what}: {error}"))
        }
        other => Error::new(
            in_doubt,
            format!("cannot {what}: the API server cannot be reached"),
        )
        .caused_by(other),
    }
}

/// It leaves out serde's message, which would quote the content, and that may be a Secret's.
/// serde's own message may quote a secret.
pub(super) fn malformed_answer(
    what: &str,
    error: &dyn std::error::Error,
    in_doubt: ErrorKind,
) -> Error {
    let problem = if error.to_string().starts_with("recursion limit") {
        "it is nested more than 127 levels deep; flatten it, and look at its managedFields too"
    } else {
        "the answer is malformed"
    };
    Error::new(in_doubt, format!("cannot {what}: {problem}"))
}

pub(super) fn throttled(what: &str, pause: Duration) -> Error {
    Error::throttled(
        format!("cannot {what}: the API server has too many requests, and asks for a pause"),
        pause,
    )
}

pub(super) fn from_status(what: &str, status: &Status, in_doubt: ErrorKind) -> Error {
    let message = format!("cannot {what}: {}", status.message);
    match status.code {
        400 | 413 | 422 => Error::new(ErrorKind::Invalid, message),
        403 if !is_missing_right(status) => Error::refused(message),
        404 => Error::new(ErrorKind::NotFound, message),
        409 => Error::new(ErrorKind::Conflict, message),
        429 => {
            let seconds = status
                .details
                .as_ref()
                .map_or(0, |details| details.retry_after_seconds);
            throttled(what, Duration::from_secs(seconds.into()).max(DEFAULT_PAUSE))
        }
        401..500 if status.code != 408 => Error::new(ErrorKind::Unavailable, message),
        _ => Error::new(in_doubt, message),
    }
}

/// Authorization and admission both answer 403, and only the text tells them apart.
fn is_missing_right(status: &Status) -> bool {
    status.message.contains("is forbidden: User \"")
}
