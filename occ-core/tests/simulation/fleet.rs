//! Many runs that share one operator, whose upgrade changes a default.

use crate::{
    cluster::Kind,
    files::{Quality, Value},
    run::{Run, WorkloadSetup},
};

struct Objects(Vec<Run>);

impl Objects {
    fn new(count: usize) -> Self {
        let first = Run::new(
            &[WorkloadSetup {
                kind: Kind::OrderedSet,
                replicas: 1,
                min_ready: 0,
            }],
            false,
        );
        let mut runs = vec![first; count];
        for (number, run) in runs.iter_mut().enumerate() {
            run.operator.name = format!("object-{number}");
            run.operator.fleet_size = count;
        }
        Self(runs)
    }

    /// A new operator takes over, which has this default.
    fn start_operator(&mut self, default: Value) {
        for run in &mut self.0 {
            run.operator.spec.files.for_start = default;
            run.operator.is_new = true;
            run.operator.started = run.cluster.now;
            run.trigger();
        }
    }

    fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            for run in &mut self.0 {
                let workload = &run.cluster.workloads[0];
                let is_at_rest =
                    workload.status.is_done && workload.status.generation == workload.generation;
                if is_at_rest && run.cluster.now < run.next_pass {
                    run.cluster.now += 1;
                } else {
                    run.wait(1).unwrap();
                }
            }
        }
    }

    fn count_running(&self, value: Value) -> usize {
        let runs_it = |run: &&Run| {
            run.cluster
                .pods()
                .any(|pod| pod.is_ready && pod.loaded.for_start == value)
        };
        self.0.iter().filter(runs_it).count()
    }

    fn count_restarted(&self) -> usize {
        self.0
            .iter()
            .filter(|run| run.cluster.pods_made > 1)
            .count()
    }

    fn busy_passes(&self) -> usize {
        self.0.iter().map(|run| run.busy_passes).sum()
    }
}

const BAD: Value = Value(1, Quality::Crashes);
const GOOD: Value = Value(2, Quality::Good);

#[test]
fn of_two_thousand_objects_a_bad_default_harms_one_and_a_good_one_reaches_all_within_twelve_waves()
{
    let mut objects = Objects::new(2000);
    objects.start_operator(BAD);
    objects.wait(120);
    assert_eq!(objects.count_restarted(), 1);

    let busy_passes = objects.busy_passes();
    objects.start_operator(BAD);
    objects.wait(100);
    assert_eq!(objects.busy_passes(), busy_passes);

    objects.start_operator(GOOD);
    while objects.count_running(GOOD) < 2000 {
        objects.wait(20);
        assert!(objects.0[0].cluster.now < 2000, "it never ends");
    }
    assert_eq!(objects.0[0].fleet.borrow().wave, 11);
}

#[test]
fn objects_that_are_broken_or_held_stall_nothing() {
    let mut objects = Objects::new(5);
    objects.0[0].cluster.pod_mut("a-0").unready_until = i64::MAX;
    objects.0[1].operator.needs_approval = true;
    objects.0[0].cluster.workloads[0].status.is_done = false;
    objects.wait(5);
    objects.start_operator(GOOD);
    objects.wait(120);
    assert_eq!(objects.count_running(GOOD), 4);
    assert_eq!(objects.0[1].cluster.pods_made, 1);
}

#[test]
fn a_first_object_that_vanishes_is_followed_by_one_other() {
    let mut objects = Objects::new(4);
    objects.start_operator(BAD);
    objects.wait(1);
    objects.0.remove(0);
    objects.wait(1100);
    assert_eq!(objects.count_restarted(), 0);
    objects.wait(400);
    assert_eq!(objects.count_restarted(), 1);
}

#[test]
fn the_next_upgrade_begins_with_one_object_again() {
    let mut objects = Objects::new(7);
    objects.start_operator(GOOD);
    objects.wait(200);
    assert_eq!(objects.count_running(GOOD), 7);
    objects.start_operator(BAD);
    objects.wait(200);
    assert_eq!(
        objects
            .0
            .iter()
            .filter(|run| run.cluster.pods_made > 2)
            .count(),
        1
    );
}
