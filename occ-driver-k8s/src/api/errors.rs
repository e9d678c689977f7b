//! The API server's failures as our errors.

use std::time::Duration;

use kube::core::Status;
use occ_core::management::Reason;
use occ_driver::{Error, ErrorKind};

/// The pause after a 429 that names none.
pub(super) const DEFAULT_PAUSE: Duration = Duration::from_secs(1);

/// What to say of an object for which [`is_too_deep`] holds.
pub(crate) const TOO_DEEP: &str = "it is nested more than 127 levels deep";

/// A call that got no clear answer may have been a write, so its outcome is unknown.
pub(crate) fn kube_error(error: kube::Error) -> Error {
    convert("complete a request", error, ErrorKind::OutcomeUnknown)
}

pub(crate) fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// Gives a 404 another kind, for calls in which it does not mean that the object is simply absent.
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

/// Whether serde_json gave up on the depth of its input. Only the text of its error shows that.
pub(crate) fn is_too_deep(error: &dyn std::error::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}

/// It leaves out serde's own message, which may quote the content of a Secret.
pub(super) fn malformed_answer(
    what: &str,
    error: &dyn std::error::Error,
    in_doubt: ErrorKind,
) -> Error {
    let message = if is_too_deep(error) {
        format!("cannot {what}: {TOO_DEEP}; flatten it, and its metadata.managedFields too")
    } else {
        format!("cannot {what}: the API server's answer is malformed")
    };
    Error::new(in_doubt, message)
}

pub(super) fn throttled(what: &str, pause: Duration) -> Error {
    let message = format!(
        "cannot {what}: the API server has too many requests, and asks for a pause; the operator tries again afterwards"
    );
    asking_for_a_pause(message, pause)
}

pub(super) fn asking_for_a_pause(message: String, pause: Duration) -> Error {
    let mut error = Error::turned_away(Reason::Throttled, message);
    error.retry_after = Some(pause);
    error
}

pub(super) fn from_status(what: &str, status: &Status, in_doubt: ErrorKind) -> Error {
    let message = format!("cannot {what}: {}", status.message);
    match status.code {
        400 | 413 | 422 => Error::new(ErrorKind::Invalid, message),
        403 if is_missing_right(status) => {
            let message =
                format!("{message}; grant the operator that right in its Role or ClusterRole");
            Error::new(ErrorKind::Unavailable, message)
        }
        403 => Error::turned_away(Reason::Refused, message),
        404 => Error::new(ErrorKind::NotFound, message),
        409 => Error::new(ErrorKind::Conflict, message),
        429 => {
            let seconds = status
                .details
                .as_ref()
                .map_or(0, |details| details.retry_after_seconds);
            throttled(what, Duration::from_secs(seconds.into()).max(DEFAULT_PAUSE))
        }
        // After a timeout, as after a server error, a write may have happened.
        408 => Error::new(in_doubt, message),
        401..500 => Error::new(ErrorKind::Unavailable, message),
        _ => Error::new(in_doubt, message),
    }
}

/// Authorization and admission both answer 403, and only the text tells them apart.
fn is_missing_right(status: &Status) -> bool {
    status.message.contains("is forbidden: User \"")
}
