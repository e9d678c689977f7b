//! Stories so rare that the first few hundred generated ones lack them.

use occ_core::delivery::plan;

use crate::{
    cluster::Kind,
    disturbances::{Disturbance, Story},
    files::Quality,
    run::{Run, WorkloadSetup},
};

fn story(workloads: &[(Kind, usize)], disturbances: &[(Disturbance, i64)]) -> Story {
    let setup = |&(kind, replicas)| WorkloadSetup {
        kind,
        replicas,
        min_ready: 0,
    };
    Story {
        workloads: workloads.iter().map(setup).collect(),
        reloads: true,
        checks: false,
        needs_approval: false,
        disturbances: disturbances.to_vec(),
    }
}

fn change(for_start: Option<Quality>, reloadable: Option<Quality>) -> Disturbance {
    Disturbance::Change {
        for_start,
        reloadable,
        image: None,
    }
}

fn assert_rules_hold(story: &Story) {
    if let Err((violation, log)) = story.play(plan) {
        panic!("{violation:?}\n{}", log.join("\n"));
    }
}

#[test]
fn a_restart_that_is_let_go_waits_for_the_reload_on_trial() {
    let both = change(Some(Quality::Good), Some(Quality::LocksOut));
    let mut story = story(&[(Kind::Deployment, 1)], &[(both, 2)]);
    story.needs_approval = true;
    assert_rules_hold(&story);
}

#[test]
fn a_gate_does_not_keep_the_cure_from_another_workload() {
    let workloads = [(Kind::OrderedSet, 2), (Kind::ClusteredSet, 1)];
    let bad = change(None, Some(Quality::NeedsRestartAndCrashes));
    let cure = change(Some(Quality::Good), None);
    assert_rules_hold(&story(&workloads, &[(bad, 6), (cure, 0)]));
}

#[test]
fn a_wiped_status_does_not_let_a_held_workload_overtake_the_first() {
    let bad_image = Disturbance::Change {
        for_start: None,
        reloadable: None,
        image: Some(Quality::Crashes),
    };
    let disturbances = [
        (bad_image, 0),
        (Disturbance::Approve, 1),
        (Disturbance::WipeStatus, 4),
    ];
    let mut story = story(&[(Kind::OrderedSet, 1); 2], &disturbances);
    story.reloads = false;
    story.needs_approval = true;
    assert_rules_hold(&story);
}

#[test]
fn a_pod_that_flaps_just_before_two_changes_counts_as_down_before() {
    let disturbances = [
        (Disturbance::Unready { pod: 1, seconds: 3 }, 1),
        (change(Some(Quality::Crashes), None), 1),
        (change(None, Some(Quality::LocksOut)), 0),
    ];
    assert_rules_hold(&story(&[(Kind::ParallelSet, 2)], &disturbances));
}

#[test]
fn a_deployments_new_pod_is_first_looked_at_when_it_can_have_crashed_twice() {
    let mut run = Run::new(&story(&[(Kind::Deployment, 1)], &[]).workloads, false);
    run.disturb(change(Some(Quality::Good), None)).unwrap();
    run.pass().unwrap();
    let pause = run.last_plan.unwrap().next_look.unwrap();
    assert!((12..=15).contains(&pause.as_secs()), "{pause:?}");
}
