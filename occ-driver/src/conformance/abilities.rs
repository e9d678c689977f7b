//! The cases for a target's optional abilities.

use std::collections::BTreeMap;

use occ_core::model::SecretValue;
use serde_json::Value;

use super::{
    documents::{files, write_files},
    harness::{CaseResult, Report},
};
use crate::{Error, LockState, Target};

const NOT_OFFERED: &str = "the target does not offer this ability";

/// An optional ability of a [`Target`], for [`target_with`](super::target_with).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ability {
    /// [`Target::history`]
    History,
    /// [`Target::writer_lock`]
    WriterLock,
    /// [`Target::secret_store`]
    SecretStore,
    /// [`Target::switches`]
    Switches,
}

impl Ability {
    pub(super) const ALL: [Self; 4] = [
        Self::History,
        Self::WriterLock,
        Self::SecretStore,
        Self::Switches,
    ];

    pub(super) fn is_offered_by(self, target: &dyn Target) -> bool {
        match self {
            Self::History => target.history().is_some(),
            Self::WriterLock => target.writer_lock().is_some(),
            Self::SecretStore => target.secret_store().is_some(),
            Self::Switches => target.switches().is_some(),
        }
    }

    pub(super) async fn check(self, target: &dyn Target) -> CaseResult {
        match self {
            Self::History => history_keeps_what_it_is_given(target).await,
            Self::WriterLock => lock_lets_its_holder_write(target).await,
            Self::SecretStore => secret_versions_follow_writes(target).await,
            Self::Switches => switches_keep_their_state(target).await,
        }
    }
}

/// Checks that the writer lock of a fresh, empty target keeps another writer out, and only while it is engaged.
///
/// `write_as_someone_else` must replace the target's document the way that a person would, with other credentials
/// than the target's own. It gives an error if that is refused. Documents are maps from file names to text.
///
/// ```no_run
/// # use occ::driver::{Error, Target, conformance};
/// # use serde_json::Value;
/// # async fn put_as_a_user(document: Value) -> Result<(), Error> { Ok(()) }
/// # async fn test(target: &dyn Target) {
/// let verdict = conformance::writer_lock(target, put_as_a_user).await;
/// assert!(verdict.is_ok(), "{verdict:?}");
/// # }
/// ```
///
/// # Errors
///
/// Fails if the target has no lock, if the other writer gets past it, or if that writer is refused without it.
pub async fn writer_lock(
    target: &dyn Target,
    write_as_someone_else: impl AsyncFn(Value) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut report = Report::default();
    let case = lock_keeps_others_out(target, write_as_someone_else);
    report.run("lock_keeps_others_out", case).await;
    report.finish()
}

async fn lock_keeps_others_out(
    target: &dyn Target,
    write_as_someone_else: impl AsyncFn(Value) -> Result<(), Error>,
) -> CaseResult {
    let lock = target.writer_lock().ok_or(NOT_OFFERED)?;
    write_files(target, "ours", None).await?;
    // Without this, a writer that can never write would make any lock look sound.
    write_as_someone_else(files("before")).await?;
    ensure!(
        holds(target, "before").await?,
        "the other writer's edit did not reach the open target"
    );

    let state = lock.set_locked(true).await?;
    ensure!(state == LockState::Active, "the engaged lock is {state:?}");
    let answer = write_as_someone_else(files("during")).await;
    ensure!(
        holds(target, "before").await?,
        "the other writer got past the lock"
    );
    ensure!(
        answer.is_err(),
        "the other writer was not told of the refusal"
    );

    lock.set_locked(false).await?;
    write_as_someone_else(files("after")).await?;
    ensure!(
        holds(target, "after").await?,
        "the other writer's edit did not reach the released target"
    );
    Ok(())
}

async fn holds(target: &dyn Target, text: &str) -> Result<bool, Error> {
    let live = target.read().await?;
    Ok(live.is_some_and(|live| live.document == files(text)))
}

async fn lock_lets_its_holder_write(target: &dyn Target) -> CaseResult {
    let lock = target.writer_lock().ok_or(NOT_OFFERED)?;
    write_files(target, "one", None).await?;
    ensure!(
        lock.set_locked(true).await? != LockState::Open,
        "the lock did not engage"
    );

    let locked = target.read().await?;
    lock.set_locked(true).await?;
    ensure!(
        target.read().await? == locked,
        "engaging the lock again changed the target"
    );

    write_files(target, "two", locked.as_ref()).await?;
    ensure!(
        lock.set_locked(false).await? == LockState::Open,
        "the lock was not released"
    );
    Ok(())
}

async fn history_keeps_what_it_is_given(target: &dyn Target) -> CaseResult {
    let history = target.history().ok_or(NOT_OFFERED)?;
    ensure!(
        history.applied().await?.is_none() && history.overwritten().await?.is_empty(),
        "a fresh history is not empty"
    );

    let first = write_files(target, "one", None).await?;
    let second = write_files(target, "two", Some(&first)).await?;
    // The second is given twice, and must be kept once.
    for revision in [&first, &second, &second] {
        history.keep_overwritten(revision).await?;
        history.keep_applied(&revision.document).await?;
    }

    let overwritten = history.overwritten().await?;
    let kept: Vec<&Value> = overwritten.iter().map(|edit| &edit.document).collect();
    ensure!(
        kept == [&files("two"), &files("one")],
        "the history holds {kept:?}"
    );
    ensure!(
        history.applied().await? == Some(files("two")),
        "the applied document is not the last one kept"
    );
    ensure!(
        target.read().await? == Some(second),
        "keeping history changed the target"
    );
    Ok(())
}

async fn secret_versions_follow_writes(target: &dyn Target) -> CaseResult {
    let store = target.secret_store().ok_or(NOT_OFFERED)?;
    let first = store.put("TOKEN", &SecretValue::new("one")).await?;
    let second = store.put("TOKEN", &SecretValue::new("two")).await?;
    ensure!(first != second, "a new value kept the version");
    ensure!(
        store.versions().await? == BTreeMap::from([("TOKEN".to_owned(), second)]),
        "the listed version is not the last one"
    );

    // Deleting what is gone must succeed too.
    store.delete("TOKEN").await?;
    store.delete("TOKEN").await?;
    ensure!(
        store.versions().await?.is_empty(),
        "a deleted secret is still listed"
    );
    Ok(())
}

async fn switches_keep_their_state(target: &dyn Target) -> CaseResult {
    let switches = target.switches().ok_or(NOT_OFFERED)?;
    for wanted in [true, true, false] {
        switches.set("paused", wanted).await?;
        let is_on = switches.states().await?.get("paused") == Some(&true);
        ensure!(
            is_on == wanted,
            "a switch that was set to {wanted} is {is_on}"
        );
    }
    Ok(())
}
