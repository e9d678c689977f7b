//! A model of the workload controllers and the kubelet. Time goes in whole seconds.

use std::collections::BTreeMap;

use occ_core::{
    delivery::{Answer, CheckOutcome, Hold, Note},
    jiff::Timestamp,
};

use crate::files::{Files, Quality, Value};

/// How long a readiness probe needs to fail.
pub(crate) const PROBE_SECONDS: i64 = 6;
const START_SECONDS: i64 = 2;
const CATCH_UP_SECONDS: i64 = 6;
const GRACE_SECONDS: i64 = 2;
/// How often a kubelet refreshes a pod's files if nobody nudges it.
const REFRESH_SECONDS: i64 = 70;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    OrderedSet,
    ParallelSet,
    /// occ replaces its pods, and asks the program first.
    ClusteredSet,
    Deployment,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Template {
    pub(crate) image: Value,
    /// The name of the snapshot or the live copy.
    pub(crate) mounts: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) files: Files,
    pub(crate) changed: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub(crate) name: String,
    pub(crate) ordinal: usize,
    pub(crate) template: Template,
    pub(crate) created: i64,
    pub(crate) deleted: Option<i64>,
    pub(crate) on_disk: Files,
    pub(crate) refresh_at: i64,
    pub(crate) loaded: Files,
    pub(crate) loaded_at: i64,
    /// When its program started. It is `None` between an end and the next start.
    pub(crate) started: Option<i64>,
    pub(crate) next_start: i64,
    pub(crate) ends: u32,
    pub(crate) has_failed_to_start: bool,
    pub(crate) is_ready: bool,
    pub(crate) readiness_changed: i64,
    pub(crate) unready_until: i64,
    pub(crate) unreachable_until: i64,
    /// Until then a clustered program has not caught up, even if it is ready.
    pub(crate) behind_until: i64,
    /// Whether it was already down when it got its files, so that they cannot have cost it.
    pub(crate) was_lost_before: bool,
    pub(crate) note: Option<Note>,
}

/// What a controller last said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) generation: u32,
    pub(crate) is_done: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) replicas: usize,
    pub(crate) min_ready: i64,
    pub(crate) hold: Option<Hold>,
    pub(crate) template: Template,
    /// The template on which pods below a partition come back.
    pub(crate) settled: Template,
    /// Whether its template went out without a turn: it had no ready pod, or a person decides when its pods get it.
    pub(crate) is_out_of_turn: bool,
    /// Whether its next pod replaces one that occ has deleted, which was down.
    pub(crate) replaces_a_lost_pod: bool,
    pub(crate) generation: u32,
    pub(crate) status: Status,
    pub(crate) pods: Vec<Pod>,
}

#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    pub(crate) now: i64,
    pub(crate) objects: BTreeMap<String, Stored>,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) budget_refuses_until: i64,
    pub(crate) gate_refuses_until: i64,
    /// The pod that the clustered program wants restarted last.
    pub(crate) leader: String,
    /// By the check's id, when its pod ends and with what.
    pub(crate) checking_pods: BTreeMap<String, (i64, CheckOutcome)>,
    pub(crate) checks_are_evicted_until: i64,
    pub(crate) pods_made: usize,
}

impl Cluster {
    pub(crate) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.workloads.iter().flat_map(|workload| &workload.pods)
    }

    pub(crate) fn pod_mut(&mut self, name: &str) -> &mut Pod {
        let mut pods = self
            .workloads
            .iter_mut()
            .flat_map(|workload| &mut workload.pods);
        pods.find(|pod| pod.name == name).unwrap()
    }

    pub(crate) fn tick(&mut self) {
        self.now += 1;
        let now = self.now;
        for workload in &mut self.workloads {
            workload.pods.retain(|pod| {
                pod.deleted
                    .is_none_or(|deleted| now < deleted + GRACE_SECONDS)
            });
            for pod in &mut workload.pods {
                pod.run(now, self.objects[&pod.template.mounts].files);
            }
            let wanted = match workload.kind {
                Kind::Deployment => workload.step_deployment(now),
                _ => workload.step_stateful_set(now),
            };
            if let Some((ordinal, template)) = wanted {
                self.pods_made += 1;
                let number = if workload.kind == Kind::Deployment {
                    self.pods_made
                } else {
                    ordinal
                };
                let name = format!("{}-{number}", workload.name);
                let files = self.objects[&template.mounts].files;
                let mut pod = Pod::new(name, ordinal, template, files, now);
                pod.was_lost_before = std::mem::take(&mut workload.replaces_a_lost_pod);
                workload.pods.push(pod);
                workload.pods.sort_by_key(|pod| pod.ordinal);
            }
            let is_done = workload.pods.len() == workload.replicas
                && workload.pods.iter().all(|pod| {
                    pod.template == workload.template && pod.is_available(now, workload.min_ready)
                });
            if is_done {
                workload.settled = workload.template.clone();
            }
            let generation = workload.generation;
            workload.status = Status {
                generation,
                is_done,
            };
        }
    }
}

impl Workload {
    pub(crate) fn holds(&self, pod: &Pod) -> bool {
        match self.hold {
            Some(Hold::Partition(count)) => pod.ordinal < count,
            Some(_) => true,
            None => false,
        }
    }

    /// It gives the ordinal and the template of a pod to make.
    fn step_stateful_set(&mut self, now: i64) -> Option<(usize, Template)> {
        for ordinal in 0..self.replicas {
            let Some(pod) = self.pods.iter().find(|pod| pod.ordinal == ordinal) else {
                let is_held = matches!(self.hold, Some(Hold::Partition(count)) if ordinal < count);
                let template = if is_held {
                    &self.settled
                } else {
                    &self.template
                };
                return Some((ordinal, template.clone()));
            };
            if self.kind == Kind::OrderedSet && !pod.is_available(now, self.min_ready) {
                return None;
            }
        }
        for index in (0..self.pods.len()).rev() {
            let pod = &self.pods[index];
            if self.holds(pod) || self.kind == Kind::ClusteredSet {
                break;
            }
            if pod.template != self.template {
                // Nobody can tell whether a pod that is down for its own reasons would have come back.
                // Its seat stays lost until a successor is ready.
                let is_lost = now < pod.unready_until || (pod.was_lost_before && !pod.is_ready);
                self.replaces_a_lost_pod |= pod.deleted.is_none() && is_lost;
                self.pods[index].deleted.get_or_insert(now);
                break;
            }
            if !pod.is_available(now, self.min_ready) {
                break;
            }
        }
        None
    }

    /// It adds one pod at a time, and takes an old one away once that is available.
    fn step_deployment(&mut self, now: i64) -> Option<(usize, Template)> {
        let lasting: Vec<&Pod> = self
            .pods
            .iter()
            .filter(|pod| pod.deleted.is_none())
            .collect();
        let available = lasting
            .iter()
            .filter(|pod| pod.is_available(now, self.min_ready))
            .count();
        let updated = lasting
            .iter()
            .filter(|pod| pod.template == self.template)
            .count();
        let total = lasting.len();
        if self.hold.is_some() {
            return (total < self.replicas).then(|| (0, self.settled.clone()));
        }
        // An old pod that is down goes only if that leaves room for no more than one new pod that is down.
        let new_and_down = lasting
            .iter()
            .filter(|pod| pod.template == self.template && !pod.is_ready)
            .count();
        let may_go = |pod: &&mut Pod| {
            let is_spare = available > self.replicas || (!pod.is_ready && new_and_down == 0);
            pod.deleted.is_none() && pod.template != self.template && is_spare
        };
        if let Some(pod) = self.pods.iter_mut().find(may_go) {
            pod.deleted = Some(now);
            return None;
        }
        let has_room = total <= self.replicas && new_and_down == 0;
        (has_room && updated < self.replicas).then(|| (0, self.template.clone()))
    }
}

impl Pod {
    fn new(name: String, ordinal: usize, template: Template, files: Files, now: i64) -> Self {
        Self {
            name,
            ordinal,
            template,
            created: now,
            deleted: None,
            on_disk: files,
            refresh_at: now + REFRESH_SECONDS,
            loaded: files,
            loaded_at: now,
            started: None,
            next_start: now + 1,
            ends: 0,
            has_failed_to_start: false,
            is_ready: false,
            readiness_changed: now,
            unready_until: 0,
            unreachable_until: 0,
            behind_until: now + CATCH_UP_SECONDS,
            was_lost_before: false,
            note: None,
        }
    }

    pub(crate) fn is_available(&self, now: i64, min_ready: i64) -> bool {
        self.is_ready && self.deleted.is_none() && now - self.readiness_changed >= min_ready
    }

    fn run(&mut self, now: i64, in_volume: Files) {
        if now >= self.refresh_at {
            self.on_disk = in_volume;
            self.refresh_at = now + REFRESH_SECONDS;
        }
        if self.started.is_none() && now >= self.next_start {
            // The kubelet looks at a pod's volumes before each start.
            self.on_disk = in_volume;
            self.was_lost_before |= self.ends > 0 && self.loaded != in_volume;
            self.loaded = in_volume;
            self.loaded_at = now;
            self.started = Some(now);
            let values = [
                self.template.image,
                self.loaded.for_start,
                self.loaded.reloadable,
            ];
            if values.iter().any(|value| value.keeps_from_starting()) {
                self.end(now);
                self.has_failed_to_start = true;
            }
        }
        let has_come_up = self
            .started
            .is_some_and(|started| now >= started + START_SECONDS);
        let is_lockout_unnoticed = self.is_ready && now < self.loaded_at + PROBE_SECONDS;
        let serves = has_come_up && (!self.is_locked_out() || is_lockout_unnoticed);
        self.set_ready(serves && now >= self.unready_until, now);
    }

    fn set_ready(&mut self, is_ready: bool, now: i64) {
        if self.is_ready != is_ready {
            self.is_ready = is_ready;
            self.readiness_changed = now;
        }
        self.has_failed_to_start &= !is_ready;
    }

    pub(crate) fn end(&mut self, now: i64) {
        self.started = None;
        self.next_start = now + 1 + (10 * i64::from(self.ends.min(6)));
        self.ends += 1;
        self.set_ready(false, now);
    }

    fn is_locked_out(&self) -> bool {
        [self.loaded.for_start, self.loaded.reloadable]
            .iter()
            .any(|value| value.1 == Quality::LocksOut)
    }

    /// What the author's two calls come to.
    pub(crate) fn ask(&mut self, wanted: Files, now: i64) -> Answer {
        if self.started.is_none() || self.is_locked_out() || now < self.unreachable_until {
            return Answer::Unreachable("no answer".into());
        }
        if self.loaded == wanted {
            return Answer::Loaded;
        }
        if self.on_disk != self.loaded {
            match self.on_disk.reloadable.1 {
                Quality::Crashes => return Answer::Refused("a typo".into()),
                Quality::NeedsRestart | Quality::NeedsRestartAndCrashes => {
                    return Answer::NeedsRestart("it is static".into());
                }
                Quality::Good | Quality::LocksOut => {}
            }
            self.loaded = self.on_disk;
            self.loaded_at = now;
            self.was_lost_before = !self.is_ready && now - self.readiness_changed >= 30;
        }
        if self.is_locked_out() {
            Answer::Silent("no answer".into())
        } else if self.loaded == wanted {
            Answer::Loaded
        } else {
            Answer::NotYet("other files".into())
        }
    }
}
