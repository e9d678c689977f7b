//! One run: a cluster, its operator, and the passes between them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use occ_core::delivery::{Fleet, HoldRecord, Lead, Look, Plan, PodList, plan};

use crate::{
    cluster::{Cluster, Kind, Status, Stored, Template, Workload},
    files::{Files, Value},
    operator::{Memory, Operator, Spec},
    rules::{self, Violation},
};

/// The longest time between two passes.
const INTERVAL_SECONDS: i64 = 300;

pub(crate) type Planner = fn(&Look) -> Plan;

#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkloadSetup {
    pub(crate) kind: Kind,
    pub(crate) replicas: usize,
    pub(crate) min_ready: i64,
}

#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) cluster: Cluster,
    pub(crate) operator: Operator,
    pub(crate) planner: Planner,
    /// The ledger, which all runs of one fleet share.
    pub(crate) fleet: Rc<RefCell<Fleet>>,
    /// The values that a user has let restart the pods.
    pub(crate) allowed: BTreeSet<Value>,
    /// How many passes have sent a request.
    pub(crate) busy_passes: usize,
    pub(crate) last_plan: Option<Plan>,
    pub(crate) next_pass: i64,
    pub(crate) operator_is_down_until: i64,
    /// The next pass that takes steps is killed after this many of its writes.
    pub(crate) writes_until_kill: Option<usize>,
    /// Each step and each rejection so far, with its time.
    pub(crate) log: Vec<String>,
}

impl Run {
    /// It gives the run once its pods are healthy on their first files.
    pub(crate) fn new(setups: &[WorkloadSetup], reloads: bool) -> Self {
        let files = Files::FIRST;
        let template = Template {
            image: Value::FIRST,
            mounts: if reloads {
                files.shared_copy()
            } else {
                files.snapshot()
            },
        };
        let mut workloads = Vec::new();
        for (setup, name) in setups.iter().zip(["a", "b", "c"]) {
            workloads.push(Workload {
                name: name.to_owned(),
                kind: setup.kind,
                replicas: setup.replicas,
                min_ready: setup.min_ready,
                hold: None,
                template: template.clone(),
                settled: template.clone(),
                is_out_of_turn: false,
                replaces_a_lost_pod: false,
                generation: 1,
                status: Status {
                    generation: 0,
                    is_done: false,
                },
                pods: Vec::new(),
            });
        }
        let mut run = Self {
            cluster: Cluster {
                now: 0,
                objects: [(
                    template.mounts,
                    Stored {
                        files,
                        changed: None,
                    },
                )]
                .into(),
                workloads,
                budget_refuses_until: 0,
                gate_refuses_until: 0,
                leader: "a-0".into(),
                checking_pods: BTreeMap::new(),
                checks_are_evicted_until: 0,
                pods_made: 0,
            },
            operator: Operator {
                spec: Spec {
                    files,
                    image: Value::FIRST,
                },
                name: "db".into(),
                reloads,
                checks: false,
                needs_approval: false,
                approval: None,
                is_new: false,
                started: 0,
                fleet_size: 1,
                chosen: files,
                images: Vec::new(),
                holds: HoldRecord::default(),
                check_records: Vec::new(),
                status: Memory::default(),
                backup: Memory::default(),
                lead: Lead::Unknown,
                stale_statuses: None,
                looks: 0,
            },
            planner: plan,
            fleet: Rc::default(),
            allowed: BTreeSet::from([Value::FIRST]),
            busy_passes: 0,
            last_plan: None,
            next_pass: 0,
            operator_is_down_until: 0,
            writes_until_kill: None,
            log: Vec::new(),
        };
        run.wait(90).unwrap();
        run
    }

    /// Has a pass come at once, as after an event of a watch.
    pub(crate) fn trigger(&mut self) {
        self.next_pass = 0;
    }

    pub(crate) fn wait(&mut self, seconds: i64) -> Result<(), Violation> {
        for _ in 0..seconds {
            // A pass may ask for the next one within the same second.
            for _ in 0..3 {
                if self.cluster.now >= self.next_pass.max(self.operator_is_down_until) {
                    self.pass()?;
                }
            }
            let before = self.statuses();
            self.cluster.tick();
            let is_done = |statuses: Vec<Status>| {
                statuses
                    .iter()
                    .map(|status| status.is_done)
                    .collect::<Vec<_>>()
            };
            if is_done(before) != is_done(self.statuses()) {
                self.trigger();
            }
            rules::check_pods(&self.cluster)?;
            rules::check_what_has_gone_out(self)?;
        }
        Ok(())
    }

    pub(crate) fn statuses(&self) -> Vec<Status> {
        self.cluster
            .workloads
            .iter()
            .map(|workload| workload.status)
            .collect()
    }

    pub(crate) fn pass(&mut self) -> Result<(), Violation> {
        let now = self.cluster.now;
        let mut look = self.operator.look(&mut self.cluster);
        if look.holds.needs_fleet() {
            look.holds.fleet = Some(Ok(self.fleet.borrow().clone()));
        }
        let files = self.operator.chosen;
        let mut plan = (self.planner)(&look);
        let has_news = plan.holds != self.operator.holds
            || self
                .last_plan
                .as_ref()
                .is_none_or(|last| last.held != plan.held);
        if has_news || look.pods == PodList::Read || plan.fleet.is_some() || !plan.steps.is_empty()
        {
            self.busy_passes += 1;
        }
        if let Some(fleet) = plan.fleet.take() {
            self.fleet.replace(fleet);
        }
        rules::check_status(&plan, files, &self.cluster)?;
        for message in plan.rejections.values() {
            self.log.push(format!("{now}: {message}"));
        }

        // The first write stores the record, the second its backup, and each further one is a step.
        let has_work = !plan.steps.is_empty()
            || !plan.rejections.is_empty()
            || plan.holds != self.operator.holds;
        let kill = self.writes_until_kill.take_if(|_| has_work);
        for write in 0..kill.unwrap_or(usize::MAX).min(plan.steps.len() + 2) {
            match write {
                0 => self.operator.store(&plan),
                1 => self.operator.backup = self.operator.status.clone(),
                _ => {
                    let step = &plan.steps[write - 2];
                    self.log.push(format!("{now}: {step:?}"));
                    rules::check_step(step, files, &self.cluster)?;
                    self.operator.act(step, files, &look, &mut self.cluster);
                }
            }
        }
        let pause = plan
            .next_look
            .map_or(INTERVAL_SECONDS, |pause| pause.as_secs_f64().round() as i64);
        self.next_pass = now + pause.min(INTERVAL_SECONDS);
        if kill.is_some() {
            self.log.push(format!("{now}: the operator is killed"));
            self.operator_is_down_until = now + 15;
            self.trigger();
        }
        self.last_plan = Some(plan);
        Ok(())
    }
}
