use std::ops::Deref;

use futures::future::join_all;
use occ_core::{
    management::{
        Desired, LockState, ManagementPolicy, Reason, Record, Revision, Stamp, Version, Write,
    },
    model::{Digest, SecretValue, WriterId},
};
use serde_json::{Value, json};

use super::{CaseResult, Failures, expect_error};
use crate::{Error, ErrorKind, Reconciler, Target};

/// Checks a [`Target`], and each optional ability that it offers. Documents are maps from file names to text.
pub async fn target<'t, T>(fresh: impl AsyncFn() -> T) -> Result<(), Failures>
where
    T: Deref<Target = dyn Target + 't>,
{
    run_cases!(
        |target| (&**target) in fresh(),
        reads_back_what_was_written,
        creates_only_when_empty,
        replaces_only_the_given_version,
        dry_run_changes_nothing,
        racing_writers_lose_nothing,
        follows_the_policies,
        history_keeps_what_it_is_given,
        lock_lets_its_holder_write,
        secret_versions_follow_writes,
        switches_keep_their_state,
    )
}

fn files(text: impl ToString) -> Value {
    json!({"app.txt": text.to_string(), "conf.d/extra.txt": "caf\u{e9} \"quoted\"\r\n"})
}

fn write(document: Value, replaces: Option<&Revision>) -> Result<Write, Error> {
    let stamp = Stamp::new(
        WriterId::new("conformance")?,
        uuid::Uuid::new_v4(),
        Digest::of(&document),
    );
    Ok(Write::new(
        document,
        replaces.map(|revision| revision.version().clone()),
        stamp,
    ))
}

async fn reads_back_what_was_written(target: &dyn Target) -> CaseResult {
    ensure!(
        target.read().await?.is_none(),
        "a fresh target is not empty"
    );
    let first = write(files("one"), None)?;
    let stored = target.write(&first).await?;
    ensure!(
        stored.document() == first.document(),
        "the write returned another document"
    );
    ensure!(
        stored.is_result_of(&first),
        "the write did not return its stamp"
    );
    ensure!(
        target.read().await? == Some(stored.clone()),
        "a read differs from what the write returned"
    );

    let fewer = target
        .write(&write(json!({"app.txt": ""}), Some(&stored))?)
        .await?;
    ensure!(
        *fewer.document() == json!({"app.txt": ""}),
        "a write did not replace the whole document"
    );
    Ok(())
}

async fn creates_only_when_empty(target: &dyn Target) -> CaseResult {
    let ghost = Revision::new(Value::Null, Version::new("1"));
    expect_error(
        ErrorKind::Conflict,
        "replacing in an empty target",
        target.write(&write(files(0), Some(&ghost))?).await,
    )?;
    let first = target.write(&write(files("one"), None)?).await?;
    expect_error(
        ErrorKind::Conflict,
        "a second create",
        target.write(&write(files("two"), None)?).await,
    )?;
    ensure!(
        target.read().await? == Some(first),
        "a refused create changed the target"
    );
    Ok(())
}

async fn replaces_only_the_given_version(target: &dyn Target) -> CaseResult {
    let first = target.write(&write(files("one"), None)?).await?;
    let second = target.write(&write(files("one"), Some(&first))?).await?;
    ensure!(
        second.version() != first.version(),
        "a write of the same document kept the version"
    );
    expect_error(
        ErrorKind::Conflict,
        "a stale write",
        target.write(&write(files("two"), Some(&first))?).await,
    )?;
    ensure!(
        target.read().await? == Some(second),
        "a refused write changed the target"
    );
    Ok(())
}

async fn dry_run_changes_nothing(target: &dyn Target) -> CaseResult {
    target.dry_run(&write(files("one"), None)?).await?;
    ensure!(
        target.read().await?.is_none(),
        "a dry run created the document"
    );
    let first = target.write(&write(files("one"), None)?).await?;
    target.dry_run(&write(files("two"), Some(&first))?).await?;
    ensure!(
        target.read().await? == Some(first),
        "a dry run changed the target"
    );
    Ok(())
}

async fn racing_writers_lose_nothing(target: &dyn Target) -> CaseResult {
    let count = |revision: &Revision| {
        revision.document()["app.txt"]
            .as_str()
            .and_then(|text| text.parse::<u32>().ok())
    };
    let increment_five_times = async || -> CaseResult {
        let mut done = 0;
        while done < 5 {
            let live = target.read().await?.ok_or("the document vanished")?;
            match target
                .write(&write(
                    files(count(&live).ok_or("the count is lost")? + 1),
                    Some(&live),
                )?)
                .await
            {
                Ok(_) => done += 1,
                Err(error) => ensure!(error.is_conflict(), "{error}"),
            }
        }
        Ok(())
    };
    target.write(&write(files(0), None)?).await?;
    join_all((0..4).map(|_| increment_five_times()))
        .await
        .into_iter()
        .collect::<CaseResult>()?;
    let total = target.read().await?.as_ref().and_then(count);
    ensure!(total == Some(20), "20 increments gave {total:?}");
    Ok(())
}

async fn follows_the_policies(target: &dyn Target) -> CaseResult {
    use ManagementPolicy::{Enforce, Observe, Seed};
    let (reconciler, mut record) = (
        Reconciler::new(WriterId::new("operator")?),
        Record::default(),
    );
    let desired = Desired::new(files("desired"));
    let steps = [
        (Observe, false, Reason::Drifted, false),
        (Seed, false, Reason::Seeded, true),
        (Seed, true, Reason::Seeded, false),
        (Observe, false, Reason::Drifted, false),
        (Enforce, false, Reason::DriftCorrected, true),
        (Enforce, false, Reason::DriftCorrected, false),
        (Observe, false, Reason::InSync, false),
        (Enforce, false, Reason::Applied, true),
    ];
    for (step, (policy, edit_first, reason, writes)) in steps.into_iter().enumerate() {
        if edit_first {
            target
                .write(&write(files("edited"), target.read().await?.as_ref())?)
                .await?;
        }
        let outcome = reconciler
            .reconcile(target, policy, &desired, &record)
            .await;
        let found = (outcome.applied().reason, outcome.wrote());
        ensure!(
            found == (reason, writes),
            "step {step} under {policy} gave {found:?}: {}",
            outcome.applied()
        );
        record = outcome.record().clone();
    }
    Ok(())
}

async fn history_keeps_what_it_is_given(target: &dyn Target) -> CaseResult {
    let Some(history) = target.history() else {
        return Ok(());
    };
    ensure!(
        history.applied().await?.is_none() && history.overwritten().await?.is_empty(),
        "a fresh history is not empty"
    );
    let first = target.write(&write(files("one"), None)?).await?;
    let second = target.write(&write(files("two"), Some(&first))?).await?;
    for revision in [&first, &second, &second] {
        history.keep_overwritten(revision).await?;
        history.keep_applied(revision.document()).await?;
    }
    let kept: Vec<Value> = history
        .overwritten()
        .await?
        .iter()
        .map(|revision| revision.document().clone())
        .collect();
    ensure!(
        kept == [files("two"), files("one")],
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

async fn lock_lets_its_holder_write(target: &dyn Target) -> CaseResult {
    let Some(lock) = target.writer_lock() else {
        return Ok(());
    };
    target.write(&write(files("one"), None)?).await?;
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
    target.write(&write(files("two"), locked.as_ref())?).await?;
    ensure!(
        lock.set_locked(false).await? == LockState::Open,
        "the lock was not released"
    );
    Ok(())
}

async fn secret_versions_follow_writes(target: &dyn Target) -> CaseResult {
    let Some(store) = target.secret_store() else {
        return Ok(());
    };
    let first = store.put("TOKEN", &SecretValue::new("one")).await?;
    let second = store.put("TOKEN", &SecretValue::new("two")).await?;
    ensure!(first != second, "a new value kept the version");
    ensure!(
        store.versions().await? == [("TOKEN".to_owned(), second)].into(),
        "the listed version is not the last one"
    );
    store.delete("TOKEN").await?;
    store.delete("TOKEN").await?;
    ensure!(
        store.versions().await?.is_empty(),
        "a deleted secret is still listed"
    );
    Ok(())
}

async fn switches_keep_their_state(target: &dyn Target) -> CaseResult {
    let Some(switches) = target.switches() else {
        return Ok(());
    };
    for on in [true, true, false] {
        switches.set("paused", on).await?;
        ensure!(
            (switches.states().await?.get("paused") == Some(&true)) == on,
            "the switch is not {on}"
        );
    }
    Ok(())
}
