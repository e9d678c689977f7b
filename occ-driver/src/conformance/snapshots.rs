//! The suite for a [`SnapshotDriver`].

use std::{collections::BTreeSet, ops::Deref};

use futures::future::try_join_all;
use occ_core::model::{DigestKey, FileSet, NamespaceName, ObjectName, SecretValue};

use super::harness::{CaseResult, Report, expect_error};
use crate::{
    Error,
    ErrorKind::Foreign,
    snapshot::{Series, Snapshot, SnapshotDriver},
};

const PUBLIC_FILE: &str = "conf.d/app.conf";

/// Checks a [`SnapshotDriver`]. `fresh` also gives an empty namespace that the driver can use.
///
/// # Errors
///
/// Gives each case that failed.
pub async fn snapshots<'d, D>(fresh: impl AsyncFn() -> (D, NamespaceName)) -> Result<(), Error>
where
    D: Deref<Target = dyn SnapshotDriver + 'd>,
{
    let mut report = Report::default();
    run_cases!(
        report,
        fresh().await,
        |(driver, namespace)| &Fixture {
            driver: &**driver,
            namespace
        },
        [
            publishing_again_changes_nothing,
            a_name_with_other_content_is_refused,
            a_name_with_other_marks_is_refused,
            pruning_spares_what_is_kept_or_foreign,
        ]
    );
    report.finish()
}

struct Fixture<'a> {
    driver: &'a dyn SnapshotDriver,
    namespace: &'a NamespaceName,
}

impl Fixture<'_> {
    fn series(&self, name: &str) -> Result<Series, Error> {
        Ok(Series::new(self.namespace.clone(), name.parse()?))
    }
}

/// A snapshot of two objects: a public file with this text, and a secret file that is not UTF-8.
fn snapshot(series: &Series, text: &str) -> Result<Snapshot, Error> {
    let secret = SecretValue::new([text.as_bytes(), &[0xff]].concat());
    let mut files = FileSet::default();
    files.add_public(PUBLIC_FILE.parse()?, text)?;
    files.add_secret("token".parse()?, secret)?;
    Ok(series.snapshot(files, Some(&DigestKey::new([7; 32])?))?)
}

/// The names of its objects, the public one first.
fn names(snapshot: &Snapshot) -> Vec<ObjectName> {
    snapshot.reference().names().cloned().collect()
}

/// Fails the case unless exactly the objects of `expected` were deleted.
fn expect_deleted(deleted: Vec<ObjectName>, expected: &Snapshot) -> CaseResult {
    let expected = names(expected);
    let is_same = deleted.len() == expected.len()
        && BTreeSet::from_iter(&deleted) == BTreeSet::from_iter(&expected);
    ensure!(is_same, "pruning deleted {deleted:?}, not {expected:?}");
    Ok(())
}

async fn publishing_again_changes_nothing(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let series = fixture.series("app")?;
    let one = snapshot(&series, "one")?;
    try_join_all((0..4).map(|_| driver.publish(&one))).await?;
    driver.publish(&one).await?;
    // Pruning is the trait's only way to learn what is stored.
    expect_deleted(driver.prune(&series, &[]).await?, &one)
}

async fn a_name_with_other_content_is_refused(fixture: &Fixture<'_>) -> CaseResult {
    let series = fixture.series("app")?;
    let one = snapshot(&series, "one")?;

    let mut other_files = FileSet::default();
    other_files.add_public(PUBLIC_FILE.parse()?, "two")?;
    let impostor = Snapshot::prescribed(
        fixture.namespace.clone(),
        one.reference().series.clone(),
        names(&one).remove(0),
        series.marks.clone(),
        other_files,
    );
    fixture.driver.publish(&impostor).await?;

    let answer = fixture.driver.publish(&one).await;
    expect_error(Foreign, "publishing over other content", answer)
}

async fn a_name_with_other_marks_is_refused(fixture: &Fixture<'_>) -> CaseResult {
    let mut series = fixture.series("app")?;
    series.marks = series.marks.label("team", "a");
    let of_team_a = snapshot(&series, "one")?;
    series.marks = series.marks.label("team", "b");
    let of_team_b = snapshot(&series, "one")?;
    fixture.driver.publish(&of_team_a).await?;
    let answer = fixture.driver.publish(&of_team_b).await;
    expect_error(Foreign, "publishing over another team's snapshot", answer)
}

async fn pruning_spares_what_is_kept_or_foreign(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let ours = fixture.series("app")?;
    let theirs = fixture.series("app-2")?;
    let our_old = snapshot(&ours, "old")?;
    let our_new = snapshot(&ours, "new")?;
    let their_old = snapshot(&theirs, "old")?;
    for snapshot in [&our_old, &our_new, &their_old] {
        driver.publish(snapshot).await?;
    }

    expect_deleted(driver.prune(&ours, &names(&our_new)).await?, &our_old)?;
    expect_deleted(driver.prune(&ours, &[]).await?, &our_new)?;
    expect_deleted(driver.prune(&theirs, &[]).await?, &their_old)
}
