use std::{collections::BTreeSet, ops::Deref};

use futures::future::join_all;
use occ_core::model::{DigestKey, FileSet, NamespaceName, ObjectName, SecretValue};

use super::{CaseResult, Failures, expect_error};
use crate::{
    Error, ErrorKind,
    snapshot::{Series, Snapshot, SnapshotDriver},
};

/// Checks a [`SnapshotDriver`]. `fresh` also gives an empty namespace that the driver can use.
pub async fn snapshots<'d, D>(fresh: impl AsyncFn() -> (D, NamespaceName)) -> Result<(), Failures>
where
    D: Deref<Target = dyn SnapshotDriver + 'd>,
{
    run_cases!(
        |(driver, namespace)| (&**driver, namespace) in fresh(),
        publishing_again_changes_nothing,
        a_name_with_other_content_is_refused,
        a_name_with_other_marks_is_refused,
        pruning_spares_what_is_kept_or_foreign,
    )
}

fn snapshot(series: &Series, text: &str) -> Result<Snapshot, Error> {
    let mut files = FileSet::new();
    files.add_public("conf.d/app.conf".parse()?, text)?;
    files.add_secret(
        "token".parse()?,
        SecretValue::new([text.as_bytes(), &[0xff]].concat()),
    )?;
    Ok(series.snapshot(files, Some(&DigestKey::new([7; 32])?))?)
}

fn names(snapshot: &Snapshot) -> Vec<ObjectName> {
    snapshot.reference().names().cloned().collect()
}

async fn publishing_again_changes_nothing(
    driver: &dyn SnapshotDriver,
    namespace: &NamespaceName,
) -> CaseResult {
    let series = Series::new(namespace.clone(), "app".parse()?);
    let one = snapshot(&series, "one")?;
    join_all((0..4).map(|_| driver.publish(&one)))
        .await
        .into_iter()
        .collect::<Result<(), _>>()?;
    driver.publish(&one).await?;
    let stored = driver.prune(&series, &[]).await?;
    ensure!(stored.len() == 2, "one snapshot was stored as {stored:?}");
    Ok(())
}

async fn a_name_with_other_content_is_refused(
    driver: &dyn SnapshotDriver,
    namespace: &NamespaceName,
) -> CaseResult {
    let series = Series::new(namespace.clone(), "app".parse()?);
    let one = snapshot(&series, "one")?;
    let mut files = FileSet::new();
    files.add_public("conf.d/app.conf".parse()?, "two")?;
    let name = names(&one).remove(0);
    driver
        .publish(&Snapshot::prescribed(
            namespace.clone(),
            (name.clone(), name),
            series.marks().clone(),
            files,
        ))
        .await?;
    expect_error(
        ErrorKind::Foreign,
        "publishing over other content",
        driver.publish(&one).await,
    )
}

async fn a_name_with_other_marks_is_refused(
    driver: &dyn SnapshotDriver,
    namespace: &NamespaceName,
) -> CaseResult {
    let series = Series::new(namespace.clone(), "app".parse()?);
    driver
        .publish(&snapshot(&series.clone().label("team", "a"), "one")?)
        .await?;
    let rival = driver
        .publish(&snapshot(&series.label("team", "b"), "one")?)
        .await;
    expect_error(ErrorKind::Foreign, "publishing over another team's", rival)
}

async fn pruning_spares_what_is_kept_or_foreign(
    driver: &dyn SnapshotDriver,
    namespace: &NamespaceName,
) -> CaseResult {
    let (ours, theirs) = (
        Series::new(namespace.clone(), "app".parse()?),
        Series::new(namespace.clone(), "app-2".parse()?),
    );
    let (old, new, other) = (
        snapshot(&ours, "old")?,
        snapshot(&ours, "new")?,
        snapshot(&theirs, "old")?,
    );
    for snapshot in [&old, &new, &other] {
        driver.publish(snapshot).await?;
    }
    for (series, keep, gone) in [
        (&ours, names(&new), &old),
        (&ours, Vec::new(), &new),
        (&theirs, Vec::new(), &other),
    ] {
        let deleted = BTreeSet::from_iter(driver.prune(series, &keep).await?);
        ensure!(
            deleted == BTreeSet::from_iter(names(gone)),
            "pruning deleted {deleted:?}"
        );
    }
    Ok(())
}
