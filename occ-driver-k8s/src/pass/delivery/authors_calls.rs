//! Guarding the calls with which an author's code asks the program.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::time::timeout;

use crate::{Error, pass::closing::PANIC_MESSAGE};

const LONGEST_CALL: Duration = Duration::from_secs(5);
/// A reason is stored on the pod and goes into an event, so a longer one is cut.
const LONGEST_REASON: usize = 400;

pub(super) fn reason_in(error: &Error) -> String {
    let mut reason = error.to_string();
    reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
    reason.trim().to_owned()
}

/// Keeps a call of the author's from hanging or ending the pass.
pub(super) async fn guarded<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match timeout(LONGEST_CALL, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_panic)) => Err(Error::other(PANIC_MESSAGE)),
        Err(_elapsed) => Err(Error::other(format!(
            "it did not answer within {} s",
            LONGEST_CALL.as_secs()
        ))),
    }
}
