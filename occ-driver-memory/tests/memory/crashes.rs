//! After any fault at any step, the old state or the new is found, whole.

use std::time::Duration;

use occ_driver::{
    Error, ErrorKind,
    configuration::{ConfigurationDriver, Configurations, MetadataStore},
};
use occ_driver_memory::{Fault, Faults, MemoryConfigurations, MemoryMetadata};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use testkit::arbitrary::seeded;
use tokio::time::timeout;

use crate::configurations::{agent, key};

const FAULTS: [Fault; 5] = [
    Fault::Unavailable,
    Fault::RequestLost,
    Fault::ReplyLost,
    Fault::LandsLate,
    Fault::Stall,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Create,
    Update,
    Delete,
}

/// The generation and the value, if the Configuration exists.
type State = Option<(u64, u64)>;

struct System {
    service: Configurations,
    driver: MemoryConfigurations,
    store: MemoryMetadata,
    faults: Faults,
}

impl System {
    fn new() -> Self {
        let faults = Faults::new();
        let (driver, store) = (
            crate::driver().with_faults(faults.clone()),
            MemoryMetadata::new().with_faults(faults.clone()),
        );
        Self {
            service: Configurations::new(driver.clone(), store.clone()).grace(Duration::ZERO),
            driver,
            store,
            faults,
        }
    }

    async fn state(&self) -> State {
        match self.service.read(&key("a")).await {
            Err(error) if error.is_not_found() => None,
            stored => stored
                .map(|stored| {
                    Some((
                        stored.metadata().generation.get(),
                        stored.values()["v"].as_u64().unwrap(),
                    ))
                })
                .unwrap(),
        }
    }

    /// Makes a change under faults, and checks the invariant. With `crashes`, a stalled call ends the process.
    async fn attempt(
        &self,
        change: Change,
        value: u64,
        faults: &[(usize, Fault)],
        crashes: bool,
        lands_early: bool,
    ) {
        let (key, old, values) = (key("a"), self.state().await, json!({"v": value}));
        let (new, version) = match (change, old) {
            (Change::Create, _) | (_, None) => (Some((1, value)), None),
            (change, Some((generation, _))) => (
                (change == Change::Update).then_some((generation + 1, value)),
                Some(self.service.read(&key).await.unwrap().version().clone()),
            ),
        };
        faults
            .iter()
            .for_each(|(call, fault)| self.faults.after(*call, *fault));
        let call = async {
            match &version {
                None => self.service.create(&key, &agent(), values).await.map(drop),
                Some(version) if change == Change::Update => {
                    self.service.update(&key, version, values).await.map(drop)
                }
                Some(version) => self.service.delete(&key, Some(version)).await,
            }
        };
        let answer = timeout(Duration::from_secs(if crashes { 1 } else { 1000 }), call).await;
        self.faults.clear();
        if lands_early {
            self.faults.land_late_calls();
        }

        let found = self.state().await;
        match answer.unwrap_or(Err(Error::new(ErrorKind::OutcomeUnknown, "crashed"))) {
            Ok(()) => assert_eq!(found, new, "an acknowledged write is lost"),
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                assert!(found == old || found == new, "{found:?}")
            }
            Err(error) => assert_eq!(found, old, "a refused write happened: {error}"),
        }
    }

    /// Nothing that arrives late changes what was found, and recovery leaves no trace of it.
    async fn assert_final(&self) {
        let (key, found) = (key("a"), self.state().await);
        self.faults.land_late_calls();
        assert!(self.service.recover().await.unwrap().failed.is_empty());
        assert_eq!(
            self.driver
                .read(&key)
                .await
                .ok()
                .map(|stored| stored.values()["v"].clone()),
            found.map(|(_, value)| json!(value))
        );
        let listed = self
            .store
            .list(&key.tenant, None, 9)
            .await
            .unwrap()
            .pop()
            .map(|row| row.metadata().generation.get());
        assert_eq!(
            (self.state().await, listed),
            (found, found.map(|(generation, _)| generation))
        );

        self.service
            .clone()
            .tombstone_life(Duration::ZERO)
            .recover()
            .await
            .unwrap();
        assert_eq!(self.store.unsettled(None, 9).await.unwrap(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn every_pair_of_faults_at_every_step_leaves_the_old_state_or_the_new() {
    let faults = || (0..9).flat_map(|call| FAULTS.map(|fault| (call, fault)));
    for change in [Change::Create, Change::Update, Change::Delete] {
        for pair in faults().flat_map(|first| {
            faults()
                .filter(move |second| second.0 > first.0)
                .map(move |second| [first, second])
        }) {
            for (crashes, lands_early) in [(false, false), (true, false), (true, true)] {
                let system = System::new();
                if change != Change::Create {
                    system.attempt(Change::Create, 0, &[], false, false).await;
                }
                system.attempt(change, 1, &pair, crashes, lands_early).await;
                system.assert_final().await;
            }
        }
    }
}

#[tokio::test]
async fn a_backend_that_refuses_every_update_can_still_be_read_and_its_rows_forgotten() {
    let (system, key) = (System::new(), key("a"));
    let stored = system
        .service
        .create(&key, &agent(), json!({"v": 0}))
        .await
        .unwrap();
    system.faults.after(3, Fault::Unavailable);
    system
        .service
        .update(&key, stored.version(), json!({"v": 1}))
        .await
        .unwrap_err();
    system.faults.on_next_write(Fault::Unavailable);
    assert_eq!(system.state().await, Some((1, 0)));
    system.service.forget(&key).await.unwrap();
    assert_eq!(system.store.get(&key).await.unwrap(), None);
}

#[tokio::test]
async fn a_reader_leaves_a_write_alone_within_its_grace() {
    let system = System::new();
    let patient = system.service.clone().grace(Duration::from_secs(30));
    let stored = patient
        .create(&key("a"), &agent(), json!({"v": 0}))
        .await
        .unwrap();
    let reader = async {
        for _ in 0..9 {
            patient.read(&key("a")).await.unwrap();
        }
    };
    let key = key("a");
    assert!(
        tokio::join!(
            patient.update(&key, stored.version(), json!({"v": 1})),
            reader
        )
        .0
        .is_ok()
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn calls_that_land_many_changes_later_do_no_harm(
        history in vec((select(vec![Change::Create, Change::Update, Change::Delete]), vec((0..8usize, select(FAULTS.to_vec())), 0..3), any::<bool>(), prop::bool::weighted(0.3)), 1..8),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?.block_on(async {
            let system = System::new();
            for (value, (change, faults, crashes, lands)) in (0..).zip(history) {
                system.attempt(change, value, &faults, crashes, lands).await;
            }
            system.assert_final().await;
        });
    }
}
