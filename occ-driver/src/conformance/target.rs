//! The suite for a [`Target`].

use std::ops::Deref;

use futures::future::try_join_all;
use occ_core::{
    management::{Desired, ManagementPolicy, Reason, Record, Revision, Version},
    model::WriterId,
};
use serde_json::{Value, json};

use super::{
    abilities::Ability,
    documents::{files, new_write, write_files},
    harness::{CaseResult, MOST_RACE_ATTEMPTS, Report, expect_error},
};
use crate::{Error, ErrorKind::Conflict, Reconciler, Target};

/// Checks a [`Target`] that offers exactly these optional abilities. Documents are maps from file names to text.
///
/// Whether a writer lock keeps others out takes a second writer, so check that with
/// [`writer_lock`](super::writer_lock) too.
///
/// # Errors
///
/// Gives each case that failed. An ability that is listed and not offered is a failure, and so is the reverse.
pub async fn target_with<'t, T>(
    fresh: impl AsyncFn() -> T,
    abilities: &[Ability],
) -> Result<(), Error>
where
    T: Deref<Target = dyn Target + 't>,
{
    let mut report = Report::default();
    run_cases!(
        report,
        fresh().await,
        |target| &**target,
        [
            reads_back_what_was_written,
            creates_only_when_empty,
            replaces_only_the_given_version,
            dry_run_changes_nothing,
            racing_writers_lose_nothing,
            follows_the_policies,
        ]
    );
    for ability in Ability::ALL {
        let name = format!("{ability:?}");
        let target = fresh().await;
        if abilities.contains(&ability) {
            report.run(&name, ability.check(&*target)).await;
        } else if ability.is_offered_by(&*target) {
            report.fail(
                &name,
                "the target offers this ability; list it, so that it is checked",
            );
        }
    }
    report.finish()
}

async fn reads_back_what_was_written(target: &dyn Target) -> CaseResult {
    ensure!(
        target.read().await?.is_none(),
        "a fresh target is not empty"
    );
    let first = new_write(files("one"), None)?;
    let stored = target.write(&first).await?;
    ensure!(
        stored.document == *first.document(),
        "the write returned another document"
    );
    ensure!(
        stored.is_result_of(&first),
        "the write did not return its stamp"
    );
    ensure!(
        target.read().await?.as_ref() == Some(&stored),
        "a read differs from what the write returned"
    );

    let fewer_files = json!({"app.txt": ""});
    let second = new_write(fewer_files.clone(), Some(&stored))?;
    let stored = target.write(&second).await?;
    ensure!(
        stored.document == fewer_files,
        "a write did not replace the whole document"
    );
    Ok(())
}

async fn creates_only_when_empty(target: &dyn Target) -> CaseResult {
    let never_stored = Revision::new(Value::Null, Version::new("1"));
    let answer = write_files(target, "zero", Some(&never_stored)).await;
    expect_error(Conflict, "replacing in an empty target", answer)?;

    let first = write_files(target, "one", None).await?;
    let answer = write_files(target, "two", None).await;
    expect_error(Conflict, "a second create", answer)?;
    ensure!(
        target.read().await? == Some(first),
        "a refused create changed the target"
    );
    Ok(())
}

async fn replaces_only_the_given_version(target: &dyn Target) -> CaseResult {
    let first = write_files(target, "one", None).await?;
    let second = write_files(target, "one", Some(&first)).await?;
    ensure!(
        second.version() != first.version(),
        "a write of the same document kept the version"
    );

    let answer = write_files(target, "two", Some(&first)).await;
    expect_error(Conflict, "a stale write", answer)?;
    ensure!(
        target.read().await? == Some(second),
        "a refused write changed the target"
    );
    Ok(())
}

async fn dry_run_changes_nothing(target: &dyn Target) -> CaseResult {
    target.dry_run(&new_write(files("one"), None)?).await?;
    ensure!(
        target.read().await?.is_none(),
        "a dry run created the document"
    );

    let first = write_files(target, "one", None).await?;
    target
        .dry_run(&new_write(files("two"), Some(&first))?)
        .await?;
    ensure!(
        target.read().await? == Some(first),
        "a dry run changed the target"
    );
    Ok(())
}

async fn racing_writers_lose_nothing(target: &dyn Target) -> CaseResult {
    write_files(target, 0, None).await?;
    try_join_all((0..4).map(|_| increment_five_times(target))).await?;
    let total = target.read().await?.as_ref().and_then(count_in);
    ensure!(total == Some(20), "20 increments gave {total:?}");
    Ok(())
}

fn count_in(revision: &Revision) -> Option<u32> {
    revision.document["app.txt"].as_str()?.parse().ok()
}

async fn increment_five_times(target: &dyn Target) -> CaseResult {
    let mut increments = 0;
    for _ in 0..MOST_RACE_ATTEMPTS {
        let live = target.read().await?.ok_or("the document vanished")?;
        let count = count_in(&live).ok_or("the count is lost")?;
        match write_files(target, count + 1, Some(&live)).await {
            Ok(_) => increments += 1,
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error.into()),
        }
        if increments == 5 {
            return Ok(());
        }
    }
    Err("a writer keeps getting conflicts that no rival has caused".into())
}

/// One step in the life of a target.
enum Step {
    /// Someone else writes the document.
    Edit,
    /// A pass under this policy writes, and gives this reason.
    Writes(ManagementPolicy, Reason),
    /// A pass under this policy does not write, and gives this reason.
    Rests(ManagementPolicy, Reason),
}

async fn follows_the_policies(target: &dyn Target) -> CaseResult {
    use ManagementPolicy::{Enforce, Observe, Seed};
    let steps = [
        Step::Rests(Observe, Reason::Drifted),
        Step::Writes(Seed, Reason::Seeded),
        Step::Edit,
        Step::Rests(Seed, Reason::Seeded),
        Step::Rests(Observe, Reason::Drifted),
        Step::Writes(Enforce, Reason::DriftCorrected),
        Step::Rests(Enforce, Reason::DriftCorrected),
        Step::Rests(Observe, Reason::InSync),
        Step::Writes(Enforce, Reason::Applied),
    ];
    let reconciler = Reconciler::new(WriterId::new("operator")?);
    let desired = Desired::new(files("desired"));
    let mut record = Record::default();

    for (number, step) in steps.into_iter().enumerate() {
        let (Step::Writes(policy, reason) | Step::Rests(policy, reason)) = step else {
            write_files(target, "edited", target.read().await?.as_ref()).await?;
            continue;
        };
        let outcome = reconciler
            .reconcile(target, policy, &desired, &record)
            .await;
        let applied = outcome.applied();
        ensure!(
            applied.reason == reason,
            "step {number} under {policy} must give {reason}, but gave {applied}"
        );
        let must_write = matches!(step, Step::Writes(..));
        ensure!(
            outcome.wrote == must_write,
            "step {number} under {policy} must {}",
            if must_write { "write" } else { "not write" }
        );
        record = outcome.record().clone();
    }
    Ok(())
}
