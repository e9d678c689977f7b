use std::ops::Deref;

use futures::future::join_all;
use occ_core::{management::Version, model::TenantId};
use serde_json::{Value, json};

use super::{CaseResult, Failures, expect_error};
use crate::{
    Error,
    ErrorKind::{Conflict, Invalid, NotFound},
    configuration::{
        Authorship, Configuration, ConfigurationDriver, ConfigurationDriverExt, Key, Removal,
    },
};

/// Checks a [`ConfigurationDriver`]. `fresh` also gives two tenants that it can serve.
pub async fn configurations<'d, D>(
    fresh: impl AsyncFn() -> (D, [TenantId; 2]),
) -> Result<(), Failures>
where
    D: Deref<Target = dyn ConfigurationDriver + 'd>,
{
    run_cases!(
        |(driver, tenants)| (&**driver, tenants) in fresh(),
        reads_back_what_was_created_and_never_adopts,
        an_update_needs_the_version_and_the_next_generation,
        only_a_rollback_goes_back,
        invalid_documents_are_refused_up_to_the_byte,
        a_delete_heeds_its_condition,
        a_fence_stops_writes_and_changes_nothing_else,
        tenants_cannot_reach_each_other,
        racing_writers_lose_nothing,
    )
}

type Tenants = [TenantId; 2];

fn sample(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
    values: Value,
) -> Result<Configuration, Error> {
    let kind = driver
        .layout()
        .kinds()
        .first()
        .ok_or_else(|| Error::new(Invalid, "the layout allows no kind"))?;
    Ok(Configuration::new(
        driver.layout().new_key(tenants[0].clone())?,
        kind.clone(),
        values,
    ))
}

async fn reads_back_what_was_created_and_never_adopts(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let values = json!({"text": "caf\u{e9} \"\n\0", "big": 9007199254740993u64, "float": 0.1, "none": null, "a.b": [{}]});
    let first = sample(driver, tenants, values)?;
    expect_error(
        NotFound,
        "reading before the create",
        driver.read(&first.metadata.key).await,
    )?;
    let stored = driver.create(first.clone()).await?;
    ensure!(
        *stored.configuration() == first && stored.authorship() == Authorship::Ours,
        "the create returned something else"
    );
    expect_error(
        Conflict,
        "a second create",
        driver.create(first.clone()).await,
    )?;
    expect_error(
        Conflict,
        "repairing what is intact",
        driver.repair(first.clone()).await,
    )?;
    ensure!(
        driver.read(&first.metadata.key).await? == stored,
        "a read differs from what the create returned"
    );
    Ok(())
}

async fn an_update_needs_the_version_and_the_next_generation(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let first = sample(driver, tenants, json!({"v": 1}))?;
    let second = first.next(json!({"v": 2}))?;
    expect_error(
        NotFound,
        "updating nothing",
        driver.update(second.clone(), &Version::new("1")).await,
    )?;
    let version = driver.create(first.clone()).await?.version().clone();
    let mut reborn = second.clone();
    reborn.metadata.created_at = occ_core::jiff::Timestamp::UNIX_EPOCH;
    for wrong in [first.clone(), second.next(json!({}))?, reborn] {
        expect_error(
            Invalid,
            "a wrong generation or creation time",
            driver.update(wrong, &version).await,
        )?;
    }
    expect_error(
        Conflict,
        "an empty version",
        driver.update(second.clone(), &Version::new("")).await,
    )?;
    let stored = driver.update(second.clone(), &version).await?;
    expect_error(
        Conflict,
        "a stale version",
        driver.update(second.clone(), &version).await,
    )?;
    ensure!(
        driver.read(&first.metadata.key).await? == stored && *stored.configuration() == second,
        "the update is not what is read"
    );
    Ok(())
}

async fn only_a_rollback_goes_back(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let first = sample(driver, tenants, json!({"v": 1}))?;
    let created = driver.create(first.clone()).await?;
    let updated = driver
        .update(first.next(json!({"v": 2}))?, created.version())
        .await?;
    expect_error(
        Invalid,
        "an update that goes back",
        driver.update(first.clone(), updated.version()).await,
    )?;
    expect_error(
        Invalid,
        "a rollback that goes on",
        driver
            .roll_back(updated.configuration().next(json!({}))?, updated.version())
            .await,
    )?;
    ensure!(
        *driver
            .roll_back(first.clone(), updated.version())
            .await?
            .configuration()
            == first,
        "the rollback stored something else"
    );
    expect_error(
        Conflict,
        "a version from before the rollback",
        driver
            .update(first.next(json!({}))?, created.version())
            .await,
    )
}

async fn invalid_documents_are_refused_up_to_the_byte(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let of_size = |bytes: usize| json!({"a": "x".repeat(bytes - 8)});
    let mut unknown_kind = sample(driver, tenants, json!({}))?;
    unknown_kind.metadata.kind = "no-such-kind".parse()?;
    for refused in [
        sample(driver, tenants, json!([]))?,
        sample(driver, tenants, of_size(1 << 20))?,
        unknown_kind,
    ] {
        expect_error(
            Invalid,
            "an invalid document",
            driver.create(refused.clone()).await,
        )?;
        expect_error(
            NotFound,
            "reading a refused document",
            driver.read(&refused.metadata.key).await,
        )?;
    }
    driver
        .create(sample(driver, tenants, of_size((1 << 20) - 1))?)
        .await?;
    Ok(())
}

async fn a_delete_heeds_its_condition(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let first = sample(driver, tenants, json!({}))?;
    let (key, old) = (
        &first.metadata.key,
        Removal::AtVersion(driver.create(first.clone()).await?.version().clone()),
    );
    driver.delete(key).await?;
    expect_error(NotFound, "deleting twice", driver.delete(key).await)?;
    let stored = driver.create(first.clone()).await?;
    expect_error(
        Conflict,
        "deleting an earlier object of that name",
        driver.remove(key, &old).await,
    )?;
    driver
        .remove(key, &Removal::AtVersion(stored.version().clone()))
        .await?;
    expect_error(NotFound, "reading what was deleted", driver.read(key).await)
}

async fn a_fence_stops_writes_and_changes_nothing_else(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let first = sample(driver, tenants, json!({}))?;
    let (key, mut before) = (&first.metadata.key, driver.create(first.clone()).await?);
    for _ in 0..2 {
        driver.fence(key, before.version()).await?;
        expect_error(
            Conflict,
            "a fenced update",
            driver
                .update(first.next(json!({}))?, before.version())
                .await,
        )?;
        let after = driver.read(key).await?;
        driver.fence(key, before.version()).await?;
        ensure!(
            driver.read(key).await? == after,
            "fencing an old version changed the object"
        );
        ensure!(
            *after.configuration() == first && after.authorship() == Authorship::Ours,
            "the fence changed the Configuration"
        );
        before = after;
    }
    Ok(())
}

async fn tenants_cannot_reach_each_other(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let stored = driver
        .create(sample(driver, tenants, json!({"whose": "first"}))?)
        .await?;
    let mut stolen = stored.configuration().next(json!({"whose": "second"}))?;
    stolen.metadata.key = Key::new(tenants[1].clone(), stored.metadata().key.id.clone());
    let key = &stolen.metadata.key;
    ensure!(
        driver.read(key).await.is_err(),
        "the other tenant could read it"
    );
    let _ = driver.update(stolen.clone(), stored.version()).await;
    let _ = driver.repair(stolen.clone()).await;
    let _ = driver.fence(key, stored.version()).await;
    let _ = driver.create(stolen.clone()).await;
    let _ = driver.remove(key, &Removal::EvenIfCorrupt).await;
    ensure!(
        driver.read(&stored.metadata().key).await? == stored,
        "the other tenant changed it"
    );
    Ok(())
}

async fn racing_writers_lose_nothing(
    driver: &dyn ConfigurationDriver,
    tenants: &Tenants,
) -> CaseResult {
    let key = &driver
        .create(sample(driver, tenants, json!({"count": 0}))?)
        .await?
        .metadata()
        .key
        .clone();
    let increment = async || loop {
        let stored = driver.read(key).await?;
        let next = stored
            .configuration()
            .next(json!({"count": stored.values()["count"].as_u64().map(|count| count + 1)}))?;
        match driver.update(next, stored.version()).await {
            Err(error) if error.is_conflict() => {}
            result => break result,
        }
    };
    join_all((0..16).map(|_| increment()))
        .await
        .into_iter()
        .collect::<Result<Vec<_>, Error>>()?;
    let stored = driver.read(key).await?;
    ensure!(
        stored.values()["count"] == 16 && stored.metadata().generation.get() == 17,
        "16 increments gave {}",
        stored.values()
    );
    Ok(())
}
