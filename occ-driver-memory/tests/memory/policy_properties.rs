//! Random histories of edits, policy switches, outages and restarts.

use std::time::Duration;

use occ_core::{
    management::{Desired, ManagementPolicy, Reason, Record},
    model::SecretValue,
};
use occ_driver_memory::Fault;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use testkit::arbitrary::seeded;

use crate::world::World;

const ALL: &[ManagementPolicy] = &[
    ManagementPolicy::Enforce,
    ManagementPolicy::Observe,
    ManagementPolicy::Seed,
];

#[derive(Clone, Debug)]
enum Step {
    Pass(ManagementPolicy),
    ChangeSpec(u8),
    Edit(Option<u8>),
    Fault(usize, Fault),
    LandLateCalls,
    Outage(bool),
    Wait(u64),
    /// A restart that finds the status as it was this many passes ago.
    Restart(usize),
}

fn steps(
    policies: &'static [ManagementPolicy],
    edit: impl Strategy<Value = Step> + 'static,
) -> impl Strategy<Value = Vec<Step>> {
    let faults = [
        Fault::Unavailable,
        Fault::RequestLost,
        Fault::ReplyLost,
        Fault::LandsLate,
        Fault::Stall,
    ];
    let step = prop_oneof![
        6 => select(policies).prop_map(Step::Pass),
        2 => (0..3u8).prop_map(Step::ChangeSpec),
        2 => edit,
        3 => (0..7usize, select(faults.to_vec())).prop_map(|(call, fault)| Step::Fault(call, fault)),
        1 => Just(Step::LandLateCalls),
        1 => prop::bool::weighted(0.3).prop_map(Step::Outage),
        1 => (0..90u64).prop_map(Step::Wait),
        1 => (0..40usize).prop_map(Step::Restart),
    ];
    vec(step, 0..40)
}

fn edits() -> impl Strategy<Value = Step> {
    prop::option::of(0..3u8).prop_map(Step::Edit)
}

/// Plays the steps, and gives the reasons of all events to `then`.
fn play(steps: Vec<Step>, then: impl AsyncFnOnce(World, Vec<Reason>)) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let (mut world, mut records, mut events) = (
            World::new(json!({"v": 0})),
            Vec::<Record>::new(),
            Vec::new(),
        );
        for step in steps {
            match step {
                Step::Pass(policy) => {
                    events.extend(world.step(policy).await.2);
                    records.push(world.record.clone());
                }
                Step::ChangeSpec(v) => {
                    world.desired = Desired::new(json!({"v": v}))
                        .secret("S", SecretValue::new([v]))
                        .switch("p", Some(true))
                }
                Step::Edit(v) => world.target.force(v.map(|v| json!({"v": v}))),
                Step::Fault(call, fault) => world.target.faults().after(call, fault),
                Step::LandLateCalls => world.target.faults().land_late_calls(),
                Step::Outage(outage) => world.target.faults().set_outage(outage),
                Step::Wait(seconds) => world.wait(Duration::from_secs(seconds)),
                Step::Restart(age) => {
                    world.record = records.iter().rev().nth(age).cloned().unwrap_or_default()
                }
            }
        }
        world.target.faults().clear();
        world.target.faults().land_late_calls();
        then(world, events).await;
    });
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn observe_never_writes(steps in steps(&[ManagementPolicy::Observe], edits())) {
        play(steps, async |world, _| assert_eq!(world.target.writes(), 0));
    }

    #[test]
    fn seed_writes_at_most_once(steps in steps(&ALL[1..], (0..3u8).prop_map(|v| Step::Edit(Some(v))))) {
        play(steps, async |world, _| assert!(world.target.document_writes() <= 1));
    }

    #[test]
    fn without_edits_nothing_is_called_drift(steps in steps(&[ManagementPolicy::Enforce], Just(Step::Wait(1)))) {
        play(steps, async |_, events| assert!(!events.contains(&Reason::Drifted) && !events.contains(&Reason::Contested)));
    }

    #[test]
    fn enforce_converges_and_then_rests(steps in steps(ALL, edits())) {
        play(steps, async |mut world, _| {
            let next_look = world.pass(ManagementPolicy::Enforce).await.next_look();
            world.wait(next_look);
            assert_eq!(world.pass(ManagementPolicy::Enforce).await.applied().status, Some(true));
            assert_eq!(world.target.document().as_ref(), world.desired.document().ok());

            let (writes, record) = (world.target.writes(), world.record.clone());
            assert_eq!(world.step(ManagementPolicy::Enforce).await.2, []);
            assert_eq!((world.target.writes(), world.record), (writes, record));
        });
    }
}
