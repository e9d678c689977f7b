//! What each management policy does to a target.

use std::time::Duration;

use occ_core::{
    Finding, Findings,
    drift::{Differ, Rule},
    files::{File, Files},
    format::{Formats, Json},
    management::{Desired, ManagementPolicy::*, Planner, Reason::*, Record},
    model::Pointer,
};
use occ_driver::{Error, History, Reconciler};
use occ_driver_memory::{DriverFault, MemoryTarget};
use serde_json::json;

use crate::world::{World, rested, wrote};

async fn enforced() -> World {
    let mut world = World::new(json!({"a": 1, "b": 1}));
    assert_eq!(world.step(Enforce).await, wrote(Applied, &[Applied]));
    world
}

/// Says that the keys `a` and `b` come from two objects of those names.
fn with_parts(world: &mut World) {
    let owners = ["a", "b"].map(|part| (Pointer::root().join(part), part));
    world.desired = world.desired.clone().attributed_to(owners);
}

#[tokio::test]
async fn enforce_undoes_an_edit_keeps_it_and_says_so_until_its_next_write() {
    let mut world = enforced().await;
    world.target.force(Some(json!({"a": 2, "b": 1})));
    let outcome = world.pass(Enforce).await;
    assert_eq!(outcome.applied().reason, DriftCorrected);
    assert_eq!(
        outcome.events[0].message.as_str(),
        "someone else changed /a in the live configuration; the operator undoes such edits, so make the change in the spec"
    );
    assert_eq!(
        world.target.overwritten().await.unwrap()[0].document,
        json!({"a": 2, "b": 1})
    );

    world.schedule.set_outage(true);
    assert_eq!(world.pass(Enforce).await.next_look, Duration::from_secs(10));
    world.schedule.set_outage(false);
    world.record = Record::default();
    assert_eq!(world.step(Enforce).await, rested(DriftCorrected, &[]));

    world.desired = Desired::new(json!({"a": 3}));
    assert_eq!(world.step(Enforce).await, wrote(Applied, &[Applied]));
}

#[tokio::test]
async fn when_both_sides_changed_only_theirs_is_drift() {
    let mut world = enforced().await;
    world.desired = Desired::new(json!({"a": 5, "b": 1}));
    world.target.force(Some(json!({"a": 1, "b": 2})));
    assert_eq!(
        world.pass(Enforce).await.events[0].message,
        "someone else changed /b in the live configuration; the operator undoes such edits, so make the change in the spec"
    );
}

#[tokio::test]
async fn our_own_write_is_never_drift_whatever_became_of_its_reply() {
    for fault in [
        DriverFault::ReplyLost,
        DriverFault::RequestLost,
        DriverFault::LandsLate,
    ] {
        let mut world = enforced().await;
        world.desired = Desired::new(json!({"a": 2}));
        world.schedule.on_next_write(fault);
        let first = world.step(Enforce).await;
        world.target.faults.land_late_calls();
        world.desired = Desired::new(json!({"a": 3}));
        assert_eq!(
            first.reason,
            if fault == DriverFault::ReplyLost {
                Applied
            } else {
                Unavailable
            }
        );
        assert_eq!(
            world.step(Enforce).await,
            wrote(Applied, &[Applied]),
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn an_edit_between_the_comparison_and_the_write_is_seen() {
    let mut world = enforced().await;
    world.desired = Desired::new(json!({"a": 2, "b": 1}));
    let target = world.target.clone();
    let schedule = world.schedule.clone();
    let edit_after_the_read = async {
        let calls = schedule.calls();
        while schedule.calls() < calls + 1 {
            tokio::task::yield_now().await;
        }
        target.force(Some(json!({"a": 1, "b": 9})));
    };
    let (step, ()) = tokio::join!(world.step(Enforce), edit_after_the_read);
    assert_eq!(step, wrote(DriftCorrected, &[Drifted, Applied]));
}

#[tokio::test(start_paused = true)]
async fn a_stalled_target_is_unavailable() {
    let mut world = enforced().await;
    world.schedule.after(0, DriverFault::Stall);
    assert_eq!(world.step(Enforce).await, rested(Unavailable, &[]));
}

#[tokio::test]
async fn an_invalid_document_is_announced_once_and_the_target_is_still_watched() {
    let mut world = enforced().await;
    world.desired = Findings::from(Finding::error("syntax", "broken", "mend it")).into();
    assert_eq!(world.step(Enforce).await, rested(Invalid, &[Invalid]));
    assert_eq!(
        world.pass(Enforce).await.next_look,
        Duration::from_secs(300)
    );
    world.target.force(Some(json!({"a": 2, "b": 1})));
    assert_eq!(world.step(Enforce).await, rested(Invalid, &[Drifted]));
}

#[tokio::test]
async fn a_target_that_alters_writes_gets_a_growing_back_off() {
    let mut world = World::new(json!({"a": 1}));
    world.target = MemoryTarget::default().admitting(|document| {
        document["a"] = 0.into();
        Ok(())
    });
    for seconds in [2, 4, 8, 16, 32, 64, 128, 256, 300, 300] {
        let outcome = world.pass(Enforce).await;
        assert_eq!(outcome.applied().reason, NotConverging);
        assert!(outcome.wrote);
        assert_eq!(outcome.next_look.as_secs(), seconds);
        assert_eq!(world.step(Enforce).await, rested(NotConverging, &[]));
        world.wait(outcome.next_look);
    }
}

#[tokio::test]
async fn two_controllers_that_fight_slow_down() {
    let mut ours = enforced().await;
    let mut theirs = World::new(json!({"a": 2}));
    theirs.target = ours.target.clone();
    theirs.planner = Planner::new("rival".parse().unwrap());
    let mut reasons = Vec::new();
    for _ in 0..600 {
        for world in [&mut ours, &mut theirs] {
            reasons.push(world.step(Enforce).await.reason);
            world.wait(Duration::from_secs(1));
        }
    }
    assert!(
        reasons.contains(&Contested) && ours.target.document_writes() < 30,
        "{}",
        ours.target.document_writes()
    );
}

#[tokio::test]
async fn observe_reports_each_part_once_and_writes_nothing() {
    let mut world = World::new(json!({"a": 1, "b": 1}));
    with_parts(&mut world);
    world.target.force(Some(json!({"a": 2, "b": 1})));
    let outcome = world.pass(Observe).await;
    assert_eq!(
        [
            outcome.applied().reason,
            outcome.parts["a"].reason,
            outcome.parts["b"].reason
        ],
        [Drifted, Drifted, InRevision]
    );
    assert_eq!(outcome.events.len(), 1);
    assert_eq!(world.step(Observe).await, rested(Drifted, &[]));
    assert_eq!(world.schedule.writes(), 0);
}

#[tokio::test]
async fn a_rejected_document_is_blamed_on_its_part() {
    for policy in [Observe, Enforce, Seed] {
        let mut world = World::new(json!({"a": 1, "b": 1}));
        with_parts(&mut world);
        world.target = MemoryTarget::default().admitting(|_| {
            Err(Error::from(
                Finding::error("rejected", "too low", "raise it").at("/a"),
            ))
        });
        let outcome = world.pass(policy).await;
        assert_eq!(
            [
                outcome.applied().reason,
                outcome.parts["a"].reason,
                outcome.parts["b"].reason
            ],
            [Invalid, Invalid, Blocked]
        );
    }
}

#[tokio::test]
async fn seed_writes_once_and_again_only_if_told_to() {
    let mut world = World::new(json!({"a": 1, "b": 1}));
    with_parts(&mut world);
    let outcome = world.pass(Seed).await;
    let conditions: Vec<_> = outcome
        .conditions()
        .take(2)
        .chain(outcome.parts.values())
        .map(|one| (one.status, one.reason))
        .collect();
    assert_eq!(
        conditions,
        [
            (Some(true), Seeded),
            (None, NotManaged),
            (Some(false), NotManaged),
            (Some(false), NotManaged)
        ]
    );

    world.target.force(None);
    assert_eq!(world.step(Seed).await, rested(Wiped, &[Wiped]));
    world.planner.reseeds_when_wiped = true;
    assert_eq!(world.step(Seed).await, wrote(Seeded, &[Applied]));
}

#[tokio::test]
async fn of_the_six_switches_only_those_to_enforce_write_and_only_those_with_it_restart() {
    for (from, to) in [
        (Observe, Enforce),
        (Seed, Enforce),
        (Enforce, Observe),
        (Enforce, Seed),
        (Observe, Seed),
        (Seed, Observe),
    ] {
        let mut world = enforced().await;
        let _ = world.pass(from).await;
        let first = world.pass(to).await;
        let second = world.pass(to).await;
        assert_eq!(first.wrote, to == Enforce, "{from} to {to}");
        assert!(!second.wrote, "{from} to {to}");
        assert_eq!(
            first.lock.as_ref().unwrap().status == Some(true),
            to == Enforce,
            "{from} to {to}"
        );
        assert_eq!(world.target.edit(|_| {}).is_err(), to == Enforce);
        let writer = world.planner.writer;
        assert_eq!(
            from.bootstrap_digest(&writer) != to.bootstrap_digest(&writer),
            from == Enforce || to == Enforce
        );
    }
}

#[tokio::test]
async fn a_change_behind_a_mask_is_still_applied() {
    let mut world = World::new(json!({}));
    world.target = MemoryTarget::default().redacting("/env".parse().unwrap(), "***");
    for mode in ["slow", "fast"] {
        let differ = Differ::new([Rule::redacted("/env", "***")], &Formats::default()).unwrap();
        world.desired = Desired::new(json!({"env": {"MODE": mode}}));
        world.desired.differ = differ;
        assert_eq!(
            [
                world.pass(Enforce).await.wrote,
                world.pass(Enforce).await.wrote
            ],
            [true, false]
        );
        assert_eq!(world.target.document().unwrap()["env"]["MODE"], mode);
    }
    assert!(
        world
            .pass(Observe)
            .await
            .applied()
            .message
            .contains("it masks /env/MODE")
    );
}

#[tokio::test]
async fn under_seed_a_protected_value_that_only_the_spec_changed_is_no_edit() {
    let target = MemoryTarget::default();
    let mut record = Record::default();
    let mut is_usable = async |url: &str| {
        let file = File::new("app.json", Json)
            .layer("spec", &json!({"url": url}))
            .protect(["/url"]);
        let files = Files::new()
            .file(file)
            .protected_text(format!("{url}.sh"), "");
        let rendered = files.render().unwrap();
        let reconciler = Reconciler::new("operator".parse().unwrap());
        let outcome = reconciler
            .reconcile(&target, Seed, &Desired::from(&rendered), &record)
            .await;
        record = outcome.record().clone();
        let applied = outcome
            .last_applied
            .as_ref()
            .map(|revision| &revision.document);
        rendered
            .with_live(&outcome.settled.as_ref().unwrap().document, applied)
            .is_ok()
    };
    let edit = |text: &str| {
        target
            .edit(|files| files["app.json"] = text.into())
            .unwrap()
    };

    assert!(is_usable("old").await);
    assert!(is_usable("new").await);
    edit(r#"{"url": "old", "tuned": true}"#);
    assert!(is_usable("new").await);
    edit(r#"{"url": "mine"}"#);
    assert!(!is_usable("new").await);
}
