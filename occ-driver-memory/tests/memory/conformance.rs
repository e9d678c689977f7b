//! The memory drivers pass the suites, and broken drivers fail them.

use occ_core::management::{Revision, Version, Write};
use occ_driver::{
    Error, ErrorKind, LockState, Target, WriterLock, async_trait,
    configuration::{
        ConfigurationDriver, Configurations, Key, Layout, MetadataStore, Put, PutMode, Removal,
        Stored,
    },
    conformance::{self, Ability},
    snapshot::SnapshotDriver,
};
use occ_driver_memory::{
    DriverFault, MemoryConfigurations, MemoryMetadata, MemorySnapshots, MemoryTarget,
};
use serde_json::Value;

use crate::samples::{agent, driver, key};
use crate::schedule::Schedule;

const EVERY_ABILITY: [Ability; 4] = [
    Ability::History,
    Ability::WriterLock,
    Ability::SecretStore,
    Ability::Switches,
];

async fn check_target<T: Target + 'static>(
    fresh: impl Fn() -> T,
    abilities: &[Ability],
) -> Result<(), Error> {
    conformance::target_with(async || Box::new(fresh()) as Box<dyn Target>, abilities).await
}

async fn check_driver<D: ConfigurationDriver + 'static>(
    fresh: impl Fn() -> D,
) -> Result<(), Error> {
    conformance::configurations(async || {
        let tenants = ["a".parse().unwrap(), "b".parse().unwrap()];
        (Box::new(fresh()) as Box<dyn ConfigurationDriver>, tenants)
    })
    .await
}

async fn check_store(fresh: impl Fn() -> MemoryMetadata) -> Result<(), Error> {
    conformance::metadata_store(async || Box::new(fresh()) as Box<dyn MetadataStore>).await
}

fn configuration_target() -> impl Target {
    Configurations::new(driver(), MemoryMetadata::new()).target(key("a"), agent())
}

fn edit(target: &MemoryTarget, document: Value) -> Result<(), Error> {
    target.edit(|old| *old = document)
}

#[track_caller]
fn assert_fails_with(verdict: Result<(), Error>, problem: &str) {
    let failures = verdict.unwrap_err().to_string();
    assert!(failures.contains(problem), "{failures}");
}

#[tokio::test]
async fn the_configuration_driver_conforms() {
    check_driver(driver).await.unwrap();
}

#[tokio::test]
async fn the_metadata_store_conforms() {
    check_store(MemoryMetadata::new).await.unwrap();
}

#[tokio::test]
async fn a_configuration_conforms_as_a_target() {
    check_target(configuration_target, &[]).await.unwrap();
}

#[tokio::test]
async fn the_target_conforms() {
    check_target(MemoryTarget::default, &EVERY_ABILITY)
        .await
        .unwrap();
    let target = MemoryTarget::default();
    conformance::writer_lock(&target, async |document| edit(&target, document))
        .await
        .unwrap();
}

#[tokio::test]
async fn the_snapshot_driver_conforms() {
    conformance::snapshots(async || {
        let driver: Box<dyn SnapshotDriver> = Box::new(MemorySnapshots::default());
        (driver, "test".parse().unwrap())
    })
    .await
    .unwrap();
}

#[tokio::test]
async fn an_ability_that_is_absent_or_unlisted_fails() {
    for ability in EVERY_ABILITY {
        let absent = check_target(configuration_target, &[ability]).await;
        assert_fails_with(absent, &format!("{ability:?}: the target does not offer"));
        let unlisted = check_target(MemoryTarget::default, &[]).await;
        assert_fails_with(unlisted, &format!("{ability:?}: the target offers"));
    }
}

/// Its lock says that it is engaged, and keeps nobody out.
struct FalseLock(MemoryTarget);

#[async_trait]
impl Target for FalseLock {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        self.0.read().await
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        self.0.write(write).await
    }

    fn writer_lock(&self) -> Option<&dyn WriterLock> {
        Some(self)
    }
}

#[async_trait]
impl WriterLock for FalseLock {
    async fn set_locked(&self, _locked: bool) -> Result<LockState, Error> {
        Ok(LockState::Active)
    }
}

#[tokio::test]
async fn a_lock_that_does_not_lock_fails() {
    let target = FalseLock(MemoryTarget::default());
    let verdict = conformance::writer_lock(&target, async |document| edit(&target.0, document));
    assert_fails_with(verdict.await, "got past the lock");

    let fresh = async || Box::new(FalseLock(MemoryTarget::default())) as Box<dyn Target>;
    let verdict = conformance::target_with(fresh, &[conformance::Ability::WriterLock]);
    assert_fails_with(verdict.await, "was not released");
}

#[tokio::test]
async fn a_second_writer_that_never_writes_proves_no_lock() {
    let target = MemoryTarget::default();
    let verdict = conformance::writer_lock(&target, async |_| Ok(())).await;
    assert_fails_with(verdict, "did not reach the open target");
}

/// It answers every write but the first with a conflict.
struct AlwaysConflicts<T>(T);

fn conflict() -> Error {
    Error::new(ErrorKind::Conflict, "it has changed")
}

#[async_trait]
impl Target for AlwaysConflicts<MemoryTarget> {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        self.0.read().await
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        if write.replaces().is_some() {
            return Err(conflict());
        }
        self.0.write(write).await
    }
}

#[async_trait]
impl ConfigurationDriver for AlwaysConflicts<MemoryConfigurations> {
    fn layout(&self) -> &Layout {
        self.0.layout()
    }

    async fn read(&self, key: &Key) -> Result<Stored, Error> {
        self.0.read(key).await
    }

    async fn put(&self, put: &Put) -> Result<Stored, Error> {
        if put.mode != PutMode::Create {
            return Err(conflict());
        }
        self.0.put(put).await
    }

    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error> {
        self.0.remove(key, condition).await
    }

    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error> {
        self.0.fence(key, version).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_race_that_nobody_wins_fails_and_does_not_hang() {
    let problem = "racing_writers_lose_nothing: a writer keeps getting conflicts";
    let verdict = check_target(|| AlwaysConflicts(MemoryTarget::default()), &[]).await;
    assert_fails_with(verdict, problem);
    assert_fails_with(check_driver(|| AlwaysConflicts(driver())).await, problem);
}

/// A store whose second call gets this fault.
fn store_with(fault: DriverFault) -> MemoryMetadata {
    let store = MemoryMetadata::new();
    Schedule::of(&store.faults).after(1, fault);
    store
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_never_answered_fails_and_does_not_hang() {
    let verdict = check_store(|| store_with(DriverFault::Stall)).await;
    assert_fails_with(verdict, "one_of_racing_writers_wins: it did not finish");
}

#[tokio::test]
async fn the_loser_of_a_race_must_get_a_conflict() {
    let verdict = check_store(|| store_with(DriverFault::Unavailable)).await;
    assert_fails_with(verdict, "a write that lost a race failed as Unavailable");
}
