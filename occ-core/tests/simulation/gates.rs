//! Stories of a clustered program that chance would seldom tell.

use crate::{
    cluster::Kind,
    disturbances::Disturbance,
    files::{Files, Quality},
    run::{Run, WorkloadSetup},
};

fn two_groups() -> Run {
    let group = WorkloadSetup {
        kind: Kind::ClusteredSet,
        replicas: 2,
        min_ready: 0,
    };
    Run::new(&[group, group], false)
}

fn change(run: &mut Run, quality: Quality) {
    run.disturb(Disturbance::Change {
        for_start: Some(quality),
        reloadable: None,
        image: None,
    })
    .unwrap();
}

fn pods_by_age(run: &Run) -> Vec<&str> {
    let mut pods: Vec<_> = run.cluster.pods().collect();
    pods.sort_by_key(|pod| pod.created);
    pods.iter().map(|pod| pod.name.as_str()).collect()
}

#[test]
fn the_leader_goes_last_across_all_groups_wherever_it_moves() {
    let mut run = two_groups();
    change(&mut run, Quality::Good);
    run.wait(5).unwrap();
    run.cluster.leader = "b-1".into();
    run.wait(60).unwrap();
    assert_eq!(pods_by_age(&run), ["a-1", "a-0", "b-0", "b-1"]);

    run.cluster.leader = "a-1".into();
    change(&mut run, Quality::Good);
    run.wait(60).unwrap();
    assert_eq!(pods_by_age(&run), ["a-0", "b-1", "b-0", "a-1"]);
}

#[test]
fn a_gate_that_stays_shut_does_not_block_the_cure() {
    let mut run = two_groups();
    change(&mut run, Quality::Crashes);
    run.wait(5).unwrap();
    assert!(run.cluster.pods().any(|pod| !pod.is_ready));
    run.cluster.gate_refuses_until = i64::MAX;
    run.wait(90).unwrap();
    assert!(
        run.cluster
            .pods()
            .all(|pod| pod.is_ready && pod.loaded == Files::FIRST)
    );
}
