use std::ops::Deref;

use futures::future::join_all;
use occ_core::{jiff::Timestamp, model::Generation};

use super::{CaseResult, Failures, expect_error};
use crate::{
    Error,
    ErrorKind::{Conflict, Invalid},
    configuration::{Key, Metadata, MetadataStore, Row},
};

/// Checks a [`MetadataStore`].
pub async fn metadata_store<'s, S>(fresh: impl AsyncFn() -> S) -> Result<(), Failures>
where
    S: Deref<Target = dyn MetadataStore + 's>,
{
    run_cases!(|store| (&**store) in fresh(), writes_are_conditional, one_of_racing_writers_wins, a_listed_row_keeps_its_kind, pages_go_by_bytes)
}

fn row(tenant: &str, id: &str, kind: &str) -> Result<Row, Error> {
    let (generation, time) = (
        Generation::try_from((1 << 53) - 1)?,
        Timestamp::from_millisecond(1_790_000_000_123).unwrap_or_default(),
    );
    Ok(Row::first(Metadata::new(
        Key::new(tenant.parse()?, id.parse()?),
        kind.parse()?,
        generation,
        time,
    )))
}

async fn writes_are_conditional(store: &dyn MetadataStore) -> CaseResult {
    let first = row("t", "it's", "k")?;
    let (key, second) = (&first.metadata().key, first.buried());
    expect_error(
        Conflict,
        "replacing nothing",
        store.put(&second, Some(&first)).await,
    )?;
    store.put(&first, None).await?;
    ensure!(
        store.get(key).await?.as_ref() == Some(&first),
        "another row was read back"
    );
    expect_error(Conflict, "a second insert", store.put(&second, None).await)?;
    store.put(&second, Some(&first)).await?;
    expect_error(
        Conflict,
        "a stale write",
        store.put(&first.buried(), Some(&first)).await,
    )?;
    expect_error(Conflict, "a stale removal", store.remove(&first).await)?;
    ensure!(
        store.get(key).await?.as_ref() == Some(&second),
        "a refused write changed the row"
    );
    store.remove(&second).await?;
    ensure!(
        store.get(key).await?.is_none(),
        "a removed row is still there"
    );
    Ok(())
}

async fn one_of_racing_writers_wins(store: &dyn MetadataStore) -> CaseResult {
    let (first, race) = (row("t", "a", "k")?, async |row: &Row, replaces| {
        store.put(&row.buried(), replaces).await.is_ok()
    });
    let inserts = join_all((0..8).map(|_| race(&first, None))).await;
    let winner = store.get(&first.metadata().key).await?;
    let updates = join_all((0..8).map(|_| race(&first, winner.as_ref()))).await;
    ensure!(
        [&inserts, &updates]
            .iter()
            .all(|all| all.iter().filter(|won| **won).count() == 1),
        "{inserts:?} and {updates:?} won"
    );
    Ok(())
}

async fn a_listed_row_keeps_its_kind(store: &dyn MetadataStore) -> CaseResult {
    let (first, other) = (row("t", "a", "k")?, row("t", "a", "other")?);
    let tombstone = first.buried();
    store.put(&first, None).await?;
    expect_error(
        Invalid,
        "changing the kind",
        store.put(&other, Some(&first)).await,
    )?;
    store.put(&tombstone, Some(&first)).await?;
    Ok(store.put(&other, Some(&tombstone)).await?)
}

async fn pages_go_by_bytes(store: &dyn MetadataStore) -> CaseResult {
    let (listed, buried) = (
        [("t", "a"), ("t", "_"), ("t", "B"), ("u", "A")],
        [("t", "c"), ("t", "C"), ("U", "z")],
    );
    for (tenant, id) in listed {
        store.put(&row(tenant, id, "k")?, None).await?;
    }
    for (tenant, id) in buried {
        store.put(&row(tenant, id, "k")?.buried(), None).await?;
    }
    let (tenant, middle) = ("t".parse()?, row("t", "C", "k")?.metadata().key.clone());
    let pages = [
        store.list(&tenant, None, 2).await?,
        store.list(&tenant, Some(&"_".parse()?), 9).await?,
        store.unsettled(None, 2).await?,
        store.unsettled(Some(&middle), 9).await?,
    ];
    let keys = pages.map(|rows| {
        rows.iter()
            .map(|row| row.metadata().key.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    });
    ensure!(
        keys == ["t/B t/_", "t/a", "U/z t/C", "t/c"],
        "the pages are {keys:?}"
    );
    Ok(())
}
