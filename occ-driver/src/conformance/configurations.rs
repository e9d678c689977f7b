//! The suite for a [`ConfigurationDriver`].

use std::ops::Deref;

use futures::future::try_join_all;
use occ_core::{jiff::Timestamp, management::Version, model::TenantId};
use serde_json::{Value, json};

use super::harness::{CaseResult, MOST_RACE_ATTEMPTS, Report, expect_error};
use crate::{
    Error,
    ErrorKind::{Conflict, Invalid, NotFound},
    configuration::{
        Authorship, Configuration, ConfigurationDriver, ConfigurationDriverExt, Key, Removal,
    },
};

/// The smallest document that the default limits refuse.
const TOO_MANY_BYTES: usize = 1 << 20;

/// Checks a [`ConfigurationDriver`]. `fresh` also gives two tenants that it can serve. Its layout must have the
/// default limits, and accept any map as a document.
///
/// # Errors
///
/// Gives each case that failed.
pub async fn configurations<'d, D>(fresh: impl AsyncFn() -> (D, [TenantId; 2])) -> Result<(), Error>
where
    D: Deref<Target = dyn ConfigurationDriver + 'd>,
{
    let mut report = Report::default();
    run_cases!(
        report,
        fresh().await,
        |(driver, tenants)| &Fixture::new(&**driver, tenants),
        [
            reads_back_what_was_created_and_never_adopts,
            an_update_needs_the_version_and_the_next_generation,
            only_a_rollback_goes_back,
            invalid_documents_are_refused_up_to_the_byte,
            a_delete_heeds_its_condition,
            a_fence_stops_writes_and_changes_nothing_else,
            tenants_cannot_reach_each_other,
            racing_writers_lose_nothing,
        ]
    );
    report.finish()
}

struct Fixture<'a> {
    driver: &'a dyn ConfigurationDriver,
    tenant: &'a TenantId,
    other_tenant: &'a TenantId,
}

impl<'a> Fixture<'a> {
    fn new(driver: &'a dyn ConfigurationDriver, [tenant, other_tenant]: &'a [TenantId; 2]) -> Self {
        Self {
            driver,
            tenant,
            other_tenant,
        }
    }

    /// A new Configuration of the first tenant, which is not stored yet.
    fn sample(&self, values: Value) -> Result<Configuration, Error> {
        let layout = self.driver.layout();
        let Some(kind) = layout.kinds.first() else {
            return Err(Error::new(Invalid, "the layout allows no kind"));
        };
        let key = layout.new_key(self.tenant.clone())?;
        Ok(Configuration::new(key, kind.clone(), values))
    }
}

async fn reads_back_what_was_created_and_never_adopts(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let first = fixture.sample(json!({
        "text": "caf\u{e9} \"\n\0",
        "big": 9007199254740993u64,
        "float": 0.1,
        "none": null,
        "a.b": [{}],
    }))?;
    let key = &first.metadata.key;
    let answer = driver.read(key).await;
    expect_error(NotFound, "reading before the create", answer)?;

    let stored = driver.create(first.clone()).await?;
    ensure!(
        stored.configuration == first && stored.authorship() == Authorship::Ours,
        "the create returned something else"
    );
    let answer = driver.create(first.clone()).await;
    expect_error(Conflict, "a second create", answer)?;
    let answer = driver.repair(first.clone()).await;
    expect_error(Conflict, "repairing what is intact", answer)?;
    ensure!(
        driver.read(key).await? == stored,
        "a read differs from what the create returned"
    );
    Ok(())
}

async fn an_update_needs_the_version_and_the_next_generation(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let first = fixture.sample(json!({"v": 1}))?;
    let second = first.next(json!({"v": 2}))?;
    let answer = driver.update(second.clone(), &Version::new("1")).await;
    expect_error(NotFound, "updating nothing", answer)?;

    let created = driver.create(first.clone()).await?;
    let third = second.next(json!({}))?;
    let mut backdated = second.clone();
    backdated.metadata.created_at = Timestamp::UNIX_EPOCH;
    for wrong in [first.clone(), third, backdated] {
        let answer = driver.update(wrong, created.version()).await;
        expect_error(Invalid, "a wrong generation or creation time", answer)?;
    }
    let answer = driver.update(second.clone(), &Version::new("")).await;
    expect_error(Conflict, "an empty version", answer)?;

    let updated = driver.update(second.clone(), created.version()).await?;
    let answer = driver.update(second.clone(), created.version()).await;
    expect_error(Conflict, "a stale version", answer)?;
    ensure!(
        updated.configuration == second,
        "the update returned something else"
    );
    ensure!(
        driver.read(&first.metadata.key).await? == updated,
        "the update is not what is read"
    );
    Ok(())
}

async fn only_a_rollback_goes_back(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let first = fixture.sample(json!({"v": 1}))?;
    let second = first.next(json!({"v": 2}))?;
    let third = second.next(json!({"v": 3}))?;
    let created = driver.create(first.clone()).await?;
    let updated = driver.update(second.clone(), created.version()).await?;

    let answer = driver.update(first.clone(), updated.version()).await;
    expect_error(Invalid, "an update that goes back", answer)?;
    let answer = driver.roll_back(third, updated.version()).await;
    expect_error(Invalid, "a rollback that goes forward", answer)?;

    let restored = driver.roll_back(first.clone(), updated.version()).await?;
    ensure!(
        restored.configuration == first,
        "the rollback stored something else"
    );
    let answer = driver.update(second, created.version()).await;
    expect_error(Conflict, "a version from before the rollback", answer)
}

fn document_of_size(bytes: usize) -> Value {
    let filling = bytes - r#"{"a":""}"#.len();
    json!({"a": "x".repeat(filling)})
}

async fn invalid_documents_are_refused_up_to_the_byte(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let no_map = fixture.sample(json!([]))?;
    let too_large = fixture.sample(document_of_size(TOO_MANY_BYTES))?;
    let mut unknown_kind = fixture.sample(json!({}))?;
    unknown_kind.metadata.kind = "no-such-kind".parse()?;
    for invalid in [no_map, too_large, unknown_kind] {
        let answer = driver.create(invalid.clone()).await;
        expect_error(Invalid, "creating an invalid document", answer)?;
        let answer = driver.read(&invalid.metadata.key).await;
        expect_error(NotFound, "reading a refused document", answer)?;
    }

    let largest = fixture.sample(document_of_size(TOO_MANY_BYTES - 1))?;
    driver.create(largest).await?;
    Ok(())
}

async fn a_delete_heeds_its_condition(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let configuration = fixture.sample(json!({}))?;
    let key = &configuration.metadata.key;
    let earlier = driver.create(configuration.clone()).await?;
    driver.delete(key).await?;
    expect_error(NotFound, "deleting twice", driver.delete(key).await)?;

    let later = driver.create(configuration.clone()).await?;
    let at_earlier = Removal::AtVersion(earlier.version().clone());
    let answer = driver.remove(key, &at_earlier).await;
    expect_error(Conflict, "deleting an earlier object of that name", answer)?;

    let at_later = Removal::AtVersion(later.version().clone());
    driver.remove(key, &at_later).await?;
    expect_error(NotFound, "reading what was deleted", driver.read(key).await)
}

async fn a_fence_stops_writes_and_changes_nothing_else(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let first = fixture.sample(json!({}))?;
    let key = &first.metadata.key;
    let mut before = driver.create(first.clone()).await?;
    // The second round shows that an object which was fenced can be fenced again.
    for _ in 0..2 {
        driver.fence(key, before.version()).await?;
        let answer = driver
            .update(first.next(json!({}))?, before.version())
            .await;
        expect_error(Conflict, "a fenced update", answer)?;

        let after = driver.read(key).await?;
        ensure!(
            after.configuration == first && after.authorship() == Authorship::Ours,
            "the fence changed the Configuration"
        );
        driver.fence(key, before.version()).await?;
        ensure!(
            driver.read(key).await? == after,
            "fencing an old version changed the object"
        );
        before = after;
    }
    Ok(())
}

async fn tenants_cannot_reach_each_other(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let stored = driver
        .create(fixture.sample(json!({"whose": "first"}))?)
        .await?;
    let own_key = &stored.metadata().key;
    let other_key = Key {
        tenant: fixture.other_tenant.clone(),
        id: own_key.id.clone(),
    };
    let mut intruder = stored.configuration.next(json!({"whose": "second"}))?;
    intruder.metadata.key = other_key.clone();
    ensure!(
        driver.read(&other_key).await.is_err(),
        "the other tenant could read it"
    );

    // Whether these succeed depends on whether the tenants share a namespace. None may touch the first's object.
    let _ = driver.update(intruder.clone(), stored.version()).await;
    let _ = driver.repair(intruder.clone()).await;
    let _ = driver.fence(&other_key, stored.version()).await;
    let _ = driver.create(intruder).await;
    let _ = driver.remove(&other_key, &Removal::EvenIfCorrupt).await;
    ensure!(
        driver.read(own_key).await? == stored,
        "the other tenant changed it"
    );
    Ok(())
}

async fn racing_writers_lose_nothing(fixture: &Fixture<'_>) -> CaseResult {
    let driver = fixture.driver;
    let created = driver.create(fixture.sample(json!({"count": 0}))?).await?;
    let key = &created.metadata().key;
    try_join_all((0..16).map(|_| increment(driver, key))).await?;

    let stored = driver.read(key).await?;
    let generation = stored.metadata().generation;
    ensure!(
        stored.configuration.values["count"] == 16 && generation.get() == 17,
        "16 increments gave {} in generation {generation}",
        stored.configuration.values
    );
    Ok(())
}

async fn increment(driver: &dyn ConfigurationDriver, key: &Key) -> CaseResult {
    for _ in 0..MOST_RACE_ATTEMPTS {
        let stored = driver.read(key).await?;
        let count = stored.configuration.values["count"]
            .as_u64()
            .ok_or("the count is lost")?;
        let next = stored.configuration.next(json!({"count": count + 1}))?;
        match driver.update(next, stored.version()).await {
            Ok(_) => return Ok(()),
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err("a writer keeps getting conflicts that no rival has caused".into())
}
