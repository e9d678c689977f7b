//! Asking one pod's program to reload, through the author's calls.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use occ_core::{delivery::Answer, management::Reason};
use tokio::time::timeout;

use crate::{Error, Reload, pass::closing::PANIC_MESSAGE};

const LONGEST_CALL: Duration = Duration::from_secs(5);
/// A reason is stored on the pod and goes into an event, so a longer one is cut.
const LONGEST_REASON: usize = 400;

/// `insists` has the program told even if it reports `digest` already.
pub(super) async fn ask(reload: &dyn Reload, pod: &Pod, digest: &str, insists: bool) -> Answer {
    if !insists
        && guarded(reload.running_digest(pod))
            .await
            .is_ok_and(|has| has.trim() == digest)
    {
        return Answer::Loaded;
    }
    let told = guarded(reload.reload(pod)).await;
    if let Err(error) = &told
        && let Some(verdict) = verdict_in(error)
    {
        return verdict;
    }
    match (told, guarded(reload.running_digest(pod)).await) {
        (Err(error), Ok(_)) if insists => Answer::NotYet(reason_in(&error)),
        (_, Ok(running)) if running.trim() == digest => Answer::Loaded,
        (Ok(()), Ok(_)) => Answer::NotYet("it still reports the digest of other files".to_owned()),
        (Err(error), Ok(_)) => Answer::NotYet(reason_in(&error)),
        (Ok(()), Err(error)) => verdict_in(&error).unwrap_or(Answer::Silent(reason_in(&error))),
        (Err(error), Err(_)) => Answer::Unreachable(reason_in(&error)),
    }
}

/// What the program has said about the files, if the error is more than a failure to ask it.
fn verdict_in(error: &Error) -> Option<Answer> {
    match error.reason() {
        Reason::Invalid => Some(Answer::Refused(reason_in(error))),
        Reason::RestartNeeded => Some(Answer::NeedsRestart(reason_in(error))),
        _ => None,
    }
}

fn reason_in(error: &Error) -> String {
    let mut reason = error.to_string();
    reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
    reason.trim().to_owned()
}

/// Keeps a call of the author's from hanging or ending the pass.
async fn guarded<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match timeout(LONGEST_CALL, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_panic)) => Err(Error::other(PANIC_MESSAGE)),
        Err(_elapsed) => Err(Error::other(format!(
            "it did not answer within {} s",
            LONGEST_CALL.as_secs()
        ))),
    }
}
