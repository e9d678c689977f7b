//! What people and chance do to a run.

use occ_core::delivery::{Hold, HoldRecord, Lead};
use proptest::{prelude::*, sample::select};

use crate::{
    cluster::Kind,
    files::{Quality, Value},
    rules::{self, Violation},
    run::{Planner, Run, WorkloadSetup},
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Disturbance {
    /// A new spec. It keeps each good value that is not named, and corrects each bad one.
    Change {
        for_start: Option<Quality>,
        reloadable: Option<Quality>,
        image: Option<Quality>,
    },
    KillAfterWrites(usize),
    WipeStatus,
    StaleReads(i64),
    Unready {
        pod: usize,
        seconds: i64,
    },
    Unreachable {
        pod: usize,
        seconds: i64,
    },
    EndOnce {
        pod: usize,
    },
    SetHold {
        workload: usize,
        hold: Option<Hold>,
    },
    BudgetRefuses(i64),
    GateRefuses(i64),
    LeaderMoves {
        pod: usize,
    },
    FallsBehind {
        pod: usize,
        seconds: i64,
    },
    ChecksAreEvicted(i64),
    /// The user runs the command in the status, if there is one.
    Approve,
}

#[derive(Clone, Debug)]
pub(crate) struct Story {
    pub(crate) workloads: Vec<WorkloadSetup>,
    pub(crate) reloads: bool,
    pub(crate) checks: bool,
    pub(crate) needs_approval: bool,
    /// Each with the seconds until the next.
    pub(crate) disturbances: Vec<(Disturbance, i64)>,
}

pub(crate) fn story() -> impl Strategy<Value = Story> {
    let kinds = select(
        &[
            Kind::OrderedSet,
            Kind::ParallelSet,
            Kind::ClusteredSet,
            Kind::Deployment,
        ][..],
    );
    let workload =
        (kinds, 1..=3_usize, select(&[0, 0, 5][..])).prop_map(|(kind, replicas, min_ready)| {
            WorkloadSetup {
                kind,
                replicas,
                min_ready,
            }
        });
    let pause = prop_oneof![0..4_i64, 0..20_i64, 0..90_i64];
    let disturbances = prop::collection::vec((disturbance(), pause), 1..10);
    (
        prop::collection::vec(workload, 1..=2),
        prop::bool::weighted(0.75),
        prop::bool::weighted(0.25),
        prop::bool::weighted(0.2),
        disturbances,
    )
        .prop_map(
            |(workloads, reloads, checks, needs_approval, disturbances)| Story {
                workloads,
                reloads,
                checks,
                needs_approval,
                disturbances,
            },
        )
}

fn disturbance() -> impl Strategy<Value = Disturbance> {
    use Quality::{Crashes, Good, LocksOut, NeedsRestart, NeedsRestartAndCrashes};
    let for_start = prop::option::weighted(0.35, select(&[Good, Good, Crashes, LocksOut][..]));
    let qualities = &[
        Good,
        Good,
        Crashes,
        LocksOut,
        NeedsRestart,
        NeedsRestartAndCrashes,
    ][..];
    let reloadable = prop::option::weighted(0.7, select(qualities));
    let image = prop::option::weighted(0.15, select(&[Good, Crashes][..]));
    let holds = &[
        None,
        Some(Hold::Partition(1)),
        Some(Hold::Partition(2)),
        Some(Hold::OnDelete),
    ][..];
    prop_oneof![
        8 => (for_start, reloadable, image)
            .prop_map(|(for_start, reloadable, image)| Disturbance::Change { for_start, reloadable, image }),
        2 => (0..5_usize).prop_map(Disturbance::KillAfterWrites),
        1 => Just(Disturbance::WipeStatus),
        1 => (1..6_i64).prop_map(Disturbance::StaleReads),
        1 => (0..6_usize, 1..60_i64).prop_map(|(pod, seconds)| Disturbance::Unready { pod, seconds }),
        1 => (0..6_usize, 1..200_i64).prop_map(|(pod, seconds)| Disturbance::Unreachable { pod, seconds }),
        1 => (0..6_usize).prop_map(|pod| Disturbance::EndOnce { pod }),
        2 => (0..2_usize, select(holds)).prop_map(|(workload, hold)| Disturbance::SetHold { workload, hold }),
        1 => (1..100_i64).prop_map(Disturbance::BudgetRefuses),
        1 => (1..100_i64).prop_map(Disturbance::GateRefuses),
        1 => (0..6_usize).prop_map(|pod| Disturbance::LeaderMoves { pod }),
        1 => (0..6_usize, 1..60_i64).prop_map(|(pod, seconds)| Disturbance::FallsBehind { pod, seconds }),
        1 => (1..60_i64).prop_map(Disturbance::ChecksAreEvicted),
        3 => Just(Disturbance::Approve),
    ]
}

impl Story {
    /// It gives the broken rule, with all that has led to it.
    pub(crate) fn play(&self, planner: Planner) -> Result<(), (Violation, Vec<String>)> {
        let mut run = Run::new(&self.workloads, self.reloads);
        run.planner = planner;
        run.operator.checks = self.checks;
        run.operator.needs_approval = self.needs_approval;
        self.play_in(&mut run).map_err(|violation| {
            run.log
                .push(format!("{}: {:?}", run.cluster.now, run.last_plan));
            run.log
                .extend(run.cluster.pods().map(|pod| format!("{pod:?}")));
            (violation, run.log)
        })
    }

    fn play_in(&self, run: &mut Run) -> Result<(), Violation> {
        for (disturbance, pause) in &self.disturbances {
            run.disturb(*disturbance)?;
            run.wait(*pause)?;
        }
        run.writes_until_kill = None;
        run.operator.needs_approval = false;
        for workload in 0..self.workloads.len() {
            run.disturb(Disturbance::SetHold {
                workload,
                hold: None,
            })?;
        }
        // A pod that hangs has failed only after ten minutes, and each workload may have one.
        run.wait(2000)?;
        run.pass()?;
        rules::check_end(run.last_plan.as_ref().unwrap(), &run.operator, &run.cluster)
    }
}

impl Run {
    pub(crate) fn disturb(&mut self, disturbance: Disturbance) -> Result<(), Violation> {
        let now = self.cluster.now;
        self.log.push(format!("{now}: {disturbance:?}"));
        let names: Vec<String> = self.cluster.pods().map(|pod| pod.name.clone()).collect();
        let name_of = |pod: usize| names.get(pod % names.len().max(1));
        match disturbance {
            Disturbance::Change {
                for_start,
                reloadable,
                image,
            } => {
                let number = u32::try_from(self.log.len()).unwrap() * 3;
                let spec = &mut self.operator.spec;
                change(&mut spec.files.for_start, for_start, number);
                change(&mut spec.files.reloadable, reloadable, number + 1);
                change(&mut spec.image, image, number + 2);
                self.trigger();
            }
            Disturbance::KillAfterWrites(writes) => self.writes_until_kill = Some(writes),
            Disturbance::WipeStatus => {
                self.operator.status = self.operator.backup.clone();
                self.operator.lead = Lead::Unknown;
                self.operator.holds = HoldRecord::default();
                self.trigger();
            }
            Disturbance::StaleReads(seconds) => {
                self.operator.stale_statuses = Some(self.statuses());
                self.wait(seconds)?;
                self.operator.stale_statuses = None;
                self.trigger();
            }
            Disturbance::Unready { pod, seconds } => {
                if let Some(name) = name_of(pod) {
                    self.cluster.pod_mut(name).unready_until = now + seconds;
                }
            }
            Disturbance::Unreachable { pod, seconds } => {
                if let Some(name) = name_of(pod) {
                    self.cluster.pod_mut(name).unreachable_until = now + seconds;
                }
            }
            Disturbance::EndOnce { pod } => {
                if let Some(name) = name_of(pod) {
                    self.cluster.pod_mut(name).end(now);
                }
            }
            Disturbance::SetHold { workload, hold } => {
                let count = self.cluster.workloads.len();
                let workload = &mut self.cluster.workloads[workload % count];
                let is_deployment = workload.kind == Kind::Deployment;
                let hold = hold.filter(|_| workload.kind != Kind::ClusteredSet);
                workload.hold = hold.map(|hold| if is_deployment { Hold::Paused } else { hold });
                workload.is_out_of_turn |= hold.is_some();
                workload.generation += 1;
                self.trigger();
            }
            Disturbance::GateRefuses(seconds) => self.cluster.gate_refuses_until = now + seconds,
            Disturbance::LeaderMoves { pod } => {
                self.cluster.leader = name_of(pod).cloned().unwrap_or_default()
            }
            Disturbance::FallsBehind { pod, seconds } => {
                if let Some(name) = name_of(pod) {
                    self.cluster.pod_mut(name).behind_until = now + seconds;
                }
            }
            Disturbance::ChecksAreEvicted(seconds) => {
                self.cluster.checks_are_evicted_until = now + seconds
            }
            Disturbance::Approve => {
                self.pass()?;
                let message = self.last_plan.as_ref().and_then(|plan| plan.held.first());
                if let Some((_, id)) =
                    message.and_then(|message| message.split_once("occ.dev/approve="))
                {
                    self.operator.approval = Some(id.to_owned());
                    self.allowed
                        .extend([self.operator.spec.files.for_start, self.operator.spec.image]);
                    self.trigger();
                }
            }
            Disturbance::BudgetRefuses(seconds) => {
                self.cluster.budget_refuses_until = now + seconds
            }
        }
        Ok(())
    }
}

fn change(value: &mut Value, quality: Option<Quality>, number: u32) {
    match quality {
        Some(quality) => *value = Value(number, quality),
        None if value.is_bad() => *value = Value::FIRST,
        None => {}
    }
}
