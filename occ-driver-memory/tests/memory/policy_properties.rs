//! Random histories of edits, policy switches, outages and restarts.

use std::time::Duration;

use occ_core::{
    management::{
        Desired,
        ManagementPolicy::{self, Enforce, Observe, Seed},
        Reason, Record,
    },
    model::SecretValue,
};
use occ_driver_memory::DriverFault;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use testkit::arbitrary::seeded;

use crate::world::{ALL_FAULTS, World, with_paused_time};

#[derive(Clone, Debug)]
enum Step {
    Pass(ManagementPolicy),
    ChangeSpec(u8),
    /// Someone else writes this value.
    Edit(u8),
    /// Someone else empties the target.
    Wipe,
    DriverFault {
        after: usize,
        fault: DriverFault,
    },
    LandLateCalls,
    Outage(bool),
    Wait {
        seconds: u64,
    },
    /// A restart that finds the status as it was this many passes ago.
    Restart {
        passes_ago: usize,
    },
}

/// Histories with passes under these policies, in which other people take the steps of `by_others`.
fn histories(
    policies: &'static [ManagementPolicy],
    by_others: impl Strategy<Value = Step> + 'static,
) -> impl Strategy<Value = Vec<Step>> {
    let fault = (0..7usize, select(ALL_FAULTS.to_vec()));
    let step = prop_oneof![
        6 => select(policies).prop_map(Step::Pass),
        2 => (0..3u8).prop_map(Step::ChangeSpec),
        2 => by_others,
        3 => fault.prop_map(|(after, fault)| Step::DriverFault { after, fault }),
        1 => Just(Step::LandLateCalls),
        1 => prop::bool::weighted(0.3).prop_map(Step::Outage),
        1 => (0..90u64).prop_map(|seconds| Step::Wait { seconds }),
        1 => (0..40usize).prop_map(|passes_ago| Step::Restart { passes_ago }),
    ];
    vec(step, 0..40)
}

fn edits() -> impl Strategy<Value = Step> {
    (0..3u8).prop_map(Step::Edit)
}

fn edits_and_wipes() -> impl Strategy<Value = Step> {
    prop_oneof![edits(), Just(Step::Wipe)]
}

/// A world, and what has happened in it.
struct Play {
    world: World,
    records: Vec<Record>,
    events: Vec<Reason>,
    /// Whether someone else wrote the target before the operator ever did.
    was_filled_by_hand: bool,
}

impl Play {
    /// Takes the steps, and then ends all faults.
    async fn through(steps: Vec<Step>) -> Self {
        let mut play = Self {
            world: World::new(json!({"v": 0})),
            records: Vec::new(),
            events: Vec::new(),
            was_filled_by_hand: false,
        };
        for step in steps {
            play.take(step).await;
        }
        play.world.schedule.clear();
        play.world.target.faults.land_late_calls();
        play
    }

    async fn take(&mut self, step: Step) {
        let world = &mut self.world;
        match step {
            Step::Pass(policy) => {
                self.events.extend(world.step(policy).await.events);
                self.records.push(world.record.clone());
            }
            Step::ChangeSpec(value) => {
                world.desired = Desired::new(json!({"v": value}));
                world
                    .desired
                    .secrets
                    .insert("S".into(), SecretValue::new([value]));
                world.desired.switches.insert("p".into(), Some(true));
            }
            Step::Edit(value) => {
                if world.target.document_writes() == 0 {
                    self.was_filled_by_hand = true;
                }
                world.target.force(Some(json!({"v": value})));
            }
            Step::Wipe => world.target.force(None),
            Step::DriverFault { after, fault } => world.schedule.after(after, fault),
            Step::LandLateCalls => world.target.faults.land_late_calls(),
            Step::Outage(outage) => world.schedule.set_outage(outage),
            Step::Wait { seconds } => world.wait(Duration::from_secs(seconds)),
            Step::Restart { passes_ago } => {
                let old_record = self.records.iter().rev().nth(passes_ago);
                world.record = old_record.cloned().unwrap_or_default();
            }
        }
    }
}

/// Makes a pass, and waits as long as it asks, so that no back-off holds the next one up.
async fn pass_and_wait(world: &mut World, policy: ManagementPolicy) {
    let next_look = world.pass(policy).await.next_look;
    world.wait(next_look);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn observe_never_writes(steps in histories(&[Observe], edits_and_wipes())) {
        with_paused_time(async {
            let play = Play::through(steps).await;
            assert_eq!(play.world.schedule.writes(), 0);
        });
    }

    #[test]
    fn seed_writes_exactly_once_unless_the_target_was_filled_by_hand(steps in histories(&[Observe, Seed], edits())) {
        with_paused_time(async {
            let mut play = Play::through(steps).await;
            pass_and_wait(&mut play.world, Seed).await;
            pass_and_wait(&mut play.world, Seed).await;
            let expected = if play.was_filled_by_hand { 0 } else { 1 };
            assert_eq!(play.world.target.document_writes(), expected);
        });
    }

    #[test]
    fn without_edits_nothing_is_called_drift(steps in histories(&[Enforce], Just(Step::Wait { seconds: 1 }))) {
        with_paused_time(async {
            let events = Play::through(steps).await.events;
            assert!(!events.contains(&Reason::Drifted));
            assert!(!events.contains(&Reason::Contested));
        });
    }

    #[test]
    fn enforce_converges_and_then_rests(steps in histories(&[Enforce, Observe, Seed], edits_and_wipes())) {
        with_paused_time(async {
            let mut world = Play::through(steps).await.world;
            pass_and_wait(&mut world, Enforce).await;
            assert_eq!(world.pass(Enforce).await.applied().status, Some(true));
            assert_eq!(world.target.document().as_ref(), world.desired.document.as_ref().ok());

            let writes = world.schedule.writes();
            let record = world.record.clone();
            assert_eq!(world.step(Enforce).await.events, []);
            assert_eq!(world.schedule.writes(), writes);
            assert_eq!(world.record, record);
        });
    }
}
