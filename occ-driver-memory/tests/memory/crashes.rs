//! After any fault at any step, the old state or the new is found, whole.

use std::time::Duration;

use occ_driver::{
    Error, ErrorKind,
    configuration::{ConfigurationDriver, Configurations, MetadataStore, Stored},
};
use occ_driver_memory::{DriverFault, Faults, MemoryConfigurations, MemoryMetadata};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use testkit::arbitrary::seeded;
use tokio::time::timeout;

use crate::{
    samples::{agent, driver, key},
    schedule::Schedule,
    world::{ALL_FAULTS, with_paused_time},
};

const ALL_CHANGES: [Change; 3] = [Change::Create, Change::Update, Change::Delete];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug)]
struct PlannedFault {
    /// How many calls come before the faulty one.
    after: usize,
    fault: DriverFault,
}

/// What goes wrong during one change.
#[derive(Clone, Debug, Default)]
struct Trouble {
    faults: Vec<PlannedFault>,
    /// Whether a stalled call ends the writer's process. Otherwise the writer lives to see its deadline.
    crashes: bool,
    /// Whether late calls arrive before anyone reads. Otherwise they stay on their way.
    lands_before_next_read: bool,
}

/// What a reader sees of a Configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
struct State {
    generation: u64,
    value: u64,
}

impl State {
    fn of(stored: &Stored) -> Self {
        Self {
            generation: stored.metadata().generation.get(),
            value: stored.configuration.values["v"].as_u64().unwrap(),
        }
    }
}

/// A service with at most one Configuration, under the key `a`.
struct System {
    service: Configurations,
    driver: MemoryConfigurations,
    store: MemoryMetadata,
    faults: Faults,
    schedule: Schedule,
}

impl System {
    fn new() -> Self {
        let (driver, mut store) = (driver(), MemoryMetadata::new());
        let faults = driver.faults.clone();
        store.faults = faults.clone();
        let mut service = Configurations::new(driver.clone(), store.clone());
        service.grace = Duration::ZERO;
        Self {
            service,
            driver,
            store,
            schedule: Schedule::of(&faults),
            faults,
        }
    }

    async fn create(&self) -> Stored {
        let values = json!({"v": 0});
        self.service
            .create(&key("a"), &agent(), values)
            .await
            .unwrap()
    }

    async fn read(&self) -> Option<Stored> {
        match self.service.read(&key("a")).await {
            Err(error) if error.is_not_found() => None,
            answer => Some(answer.unwrap()),
        }
    }

    async fn state(&self) -> Option<State> {
        self.read().await.as_ref().map(State::of)
    }

    /// Where there is nothing to update or delete, it creates.
    async fn change(&self, change: Change, old: Option<&Stored>, value: u64) -> Result<(), Error> {
        let service = &self.service;
        let key = key("a");
        let values = json!({"v": value});
        match (change, old) {
            (Change::Update, Some(old)) => {
                service.update(&key, old.version(), values).await.map(drop)
            }
            (Change::Delete, Some(old)) => service.delete(&key, Some(old.version())).await,
            _ => service.create(&key, &agent(), values).await.map(drop),
        }
    }

    /// Makes a change under trouble, and checks that what is then found agrees with the writer's answer.
    async fn attempt(&self, change: Change, value: u64, trouble: &Trouble) {
        let stored = self.read().await;
        let old = stored.as_ref().map(State::of);
        let new = match (change, old) {
            (Change::Update, Some(old)) => Some(State {
                generation: old.generation + 1,
                value,
            }),
            (Change::Delete, Some(_)) => None,
            _ => Some(State {
                generation: 1,
                value,
            }),
        };

        for planned in &trouble.faults {
            self.schedule.after(planned.after, planned.fault);
        }
        let lifetime = Duration::from_secs(if trouble.crashes { 1 } else { 1000 });
        let answer = timeout(lifetime, self.change(change, stored.as_ref(), value)).await;
        let answer = answer.unwrap_or(Err(Error::new(ErrorKind::OutcomeUnknown, "crashed")));
        self.schedule.clear();
        if trouble.lands_before_next_read {
            self.faults.land_late_calls();
        }

        let found = self.state().await;
        match answer {
            Ok(()) => assert_eq!(found, new, "an acknowledged write is lost"),
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                assert!(found == old || found == new, "{found:?}")
            }
            Err(error) => assert_eq!(found, old, "a refused write happened: {error}"),
        }
    }

    /// Nothing that arrives late changes what was found, and recovery leaves no trace of it.
    async fn assert_final(&self) {
        let key = key("a");
        let found = self.state().await;
        self.faults.land_late_calls();
        assert!(self.service.recover().await.unwrap().failed.is_empty());

        let object = self.driver.read(&key).await.ok();
        assert_eq!(object.as_ref().map(State::of), found);
        let row = self.store.list(&key.tenant, None, 9).await.unwrap().pop();
        assert_eq!(
            row.map(|row| row.metadata.generation.get()),
            found.map(|state| state.generation)
        );
        assert_eq!(self.state().await, found);

        let mut without_tombstones = self.service.clone();
        without_tombstones.tombstone_life = Duration::ZERO;
        without_tombstones.recover().await.unwrap();
        assert_eq!(self.store.unsettled(None, 9).await.unwrap(), []);
    }
}

/// Every two faults in two different ones of the first nine calls.
fn every_pair_of_faults() -> Vec<Vec<PlannedFault>> {
    let mut singles = Vec::new();
    for after in 0..9 {
        for fault in ALL_FAULTS {
            singles.push(PlannedFault { after, fault });
        }
    }
    let mut pairs = Vec::new();
    for first in &singles {
        for second in &singles {
            if first.after < second.after {
                pairs.push(vec![*first, *second]);
            }
        }
    }
    pairs
}

#[tokio::test(start_paused = true)]
async fn every_pair_of_faults_at_every_step_leaves_the_old_state_or_the_new() {
    for change in ALL_CHANGES {
        for faults in every_pair_of_faults() {
            for (crashes, lands_before_next_read) in [(false, false), (true, false), (true, true)] {
                let system = System::new();
                if change != Change::Create {
                    system.create().await;
                }
                let trouble = Trouble {
                    faults: faults.clone(),
                    crashes,
                    lands_before_next_read,
                };
                system.attempt(change, 1, &trouble).await;
                system.assert_final().await;
            }
        }
    }
}

#[tokio::test]
async fn a_backend_that_refuses_every_update_can_still_be_read_and_its_rows_forgotten() {
    let system = System::new();
    let stored = system.create().await;
    // An update reads the row and the object, and writes the row, before it writes the object.
    system.schedule.after(3, DriverFault::Unavailable);
    system
        .change(Change::Update, Some(&stored), 1)
        .await
        .unwrap_err();

    // The read's attempt to cancel that update is refused too.
    system.schedule.on_next_write(DriverFault::Unavailable);
    assert_eq!(system.state().await, Some(State::of(&stored)));

    system.service.forget(&key("a")).await.unwrap();
    assert_eq!(system.store.get(&key("a")).await.unwrap(), None);
}

#[tokio::test]
async fn a_reader_leaves_a_write_alone_within_its_grace() {
    let mut system = System::new();
    system.service.grace = Duration::from_secs(30);
    let stored = system.create().await;
    let reader = async {
        for _ in 0..9 {
            system.read().await.unwrap();
        }
    };
    let (answer, ()) = tokio::join!(system.change(Change::Update, Some(&stored), 1), reader);
    answer.unwrap();
}

prop_compose! {
    fn planned_fault()(after in 0..8usize, fault in select(ALL_FAULTS.to_vec())) -> PlannedFault {
        PlannedFault { after, fault }
    }
}

prop_compose! {
    fn trouble()(
        faults in vec(planned_fault(), 0..3),
        crashes in any::<bool>(),
        lands_before_next_read in prop::bool::weighted(0.3),
    ) -> Trouble {
        Trouble { faults, crashes, lands_before_next_read }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn calls_that_land_many_changes_later_do_no_harm(
        history in vec((select(ALL_CHANGES.to_vec()), trouble()), 1..8),
    ) {
        with_paused_time(async {
            let system = System::new();
            for (value, (change, trouble)) in (0..).zip(history) {
                system.attempt(change, value, &trouble).await;
            }
            system.assert_final().await;
        });
    }
}
