//! Asking one pod's program to reload, through the author's calls.

use k8s_openapi::api::core::v1::Pod;
use occ_core::{delivery::Answer, files::ChangedKey, management::Reason};

use super::authors_calls::{guarded, reason_in};
use crate::{Error, Reload};

/// `insists` has the program told even if it reports `digest` already. `keys` is `None` if this pass has no files.
pub(super) async fn ask(
    reload: &dyn Reload,
    pod: &Pod,
    keys: Option<&[ChangedKey]>,
    digest: &str,
    insists: bool,
) -> Answer {
    if !insists
        && guarded(reload.running_digest(pod))
            .await
            .is_ok_and(|has| has.trim() == digest)
    {
        return Answer::Loaded;
    }
    let mut told = Ok(());
    if let Some(keys) = keys {
        told = guarded(reload.set_keys(pod, keys, digest)).await;
    }
    if told.is_ok() {
        told = guarded(reload.reload(pod)).await;
    }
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
