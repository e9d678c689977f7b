//! The suite for a [`MetadataStore`].

use std::ops::Deref;

use futures::future::join_all;
use occ_core::{jiff::Timestamp, model::Generation};

use super::harness::{CaseResult, Report, expect_error};
use crate::{
    Error,
    ErrorKind::{Conflict, Invalid},
    configuration::{Key, Metadata, MetadataStore, Row},
};

const HIGHEST_GENERATION: u64 = (1 << 53) - 1;

/// Checks a [`MetadataStore`].
///
/// # Errors
///
/// Gives each case that failed.
pub async fn metadata_store<'s, S>(fresh: impl AsyncFn() -> S) -> Result<(), Error>
where
    S: Deref<Target = dyn MetadataStore + 's>,
{
    let mut report = Report::default();
    run_cases!(
        report,
        fresh().await,
        |store| &**store,
        [
            writes_are_conditional,
            one_of_racing_writers_wins,
            a_listed_row_keeps_its_kind,
            pages_go_by_bytes,
        ]
    );
    report.finish()
}

/// A live row whose generation and time show it if a store rounds them.
fn row(tenant: &str, id: &str, kind: &str) -> Result<Row, Error> {
    let key = Key {
        tenant: tenant.parse()?,
        id: id.parse()?,
    };
    let generation = Generation::try_from(HIGHEST_GENERATION)?;
    let created_at = Timestamp::from_millisecond(1_790_000_000_123).unwrap_or_default();
    Ok(Row::first(Metadata::new(
        key,
        kind.parse()?,
        generation,
        created_at,
    )))
}

async fn writes_are_conditional(store: &dyn MetadataStore) -> CaseResult {
    let first = row("t", "it's", "k")?;
    let second = first.to_tombstone();
    let key = &first.metadata.key;
    let answer = store.put(&second, Some(&first)).await;
    expect_error(Conflict, "replacing nothing", answer)?;

    store.put(&first, None).await?;
    ensure!(
        store.get(key).await?.as_ref() == Some(&first),
        "another row was read back"
    );
    expect_error(Conflict, "a second insert", store.put(&second, None).await)?;

    store.put(&second, Some(&first)).await?;
    let answer = store.put(&first.to_tombstone(), Some(&first)).await;
    expect_error(Conflict, "a stale write", answer)?;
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
    let template = row("t", "a", "k")?;
    race_to_replace(store, &template, None).await?;
    let inserted = store.get(&template.metadata.key).await?;
    race_to_replace(store, &template, inserted.as_ref()).await
}

/// Lets eight writers store successors of `template` at once. One must win, and the rest get a conflict.
async fn race_to_replace(
    store: &dyn MetadataStore,
    template: &Row,
    replaces: Option<&Row>,
) -> CaseResult {
    let rivals: Vec<Row> = (0..8).map(|_| template.to_tombstone()).collect();
    let answers = join_all(rivals.iter().map(|rival| store.put(rival, replaces))).await;
    let mut winners = 0;
    for answer in answers {
        if answer.is_ok() {
            winners += 1;
        } else {
            expect_error(Conflict, "a write that lost a race", answer)?;
        }
    }
    ensure!(winners == 1, "{winners} of the racing writers won");
    Ok(())
}

async fn a_listed_row_keeps_its_kind(store: &dyn MetadataStore) -> CaseResult {
    let first = row("t", "a", "k")?;
    let of_other_kind = row("t", "a", "other")?;
    store.put(&first, None).await?;
    let answer = store.put(&of_other_kind, Some(&first)).await;
    expect_error(Invalid, "changing the kind", answer)?;

    // Once it is deleted, the key is free for any kind.
    let tombstone = first.to_tombstone();
    store.put(&tombstone, Some(&first)).await?;
    store.put(&of_other_kind, Some(&tombstone)).await?;
    Ok(())
}

/// These keys sort differently by their bytes than under the collation of a human language.
async fn pages_go_by_bytes(store: &dyn MetadataStore) -> CaseResult {
    for (tenant, id) in [("t", "a"), ("t", "_"), ("t", "B"), ("u", "A")] {
        store.put(&row(tenant, id, "k")?, None).await?;
    }
    for (tenant, id) in [("t", "c"), ("t", "C"), ("U", "z")] {
        store
            .put(&row(tenant, id, "k")?.to_tombstone(), None)
            .await?;
    }

    let tenant = "t".parse()?;
    expect_keys(store.list(&tenant, None, 2).await?, &["t/B", "t/_"])?;
    expect_keys(store.list(&tenant, Some(&"_".parse()?), 9).await?, &["t/a"])?;

    expect_keys(store.unsettled(None, 2).await?, &["U/z", "t/C"])?;
    let after = Key {
        tenant,
        id: "C".parse()?,
    };
    expect_keys(store.unsettled(Some(&after), 9).await?, &["t/c"])
}

fn expect_keys(page: Vec<Row>, expected: &[&str]) -> CaseResult {
    let keys: Vec<String> = page
        .iter()
        .map(|row| row.metadata.key.to_string())
        .collect();
    ensure!(keys == expected, "a page holds {keys:?}, not {expected:?}");
    Ok(())
}
