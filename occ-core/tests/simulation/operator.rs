//! What a pass does around the planner: choosing the files, taking the look, and carrying out the steps.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use occ_core::{
    delivery::{
        self, Caution, CheckRecord, Content, HoldRecord, Holds, Lag, Lead, LiveCopy, Look, Mounted,
        Objects, Obstacle, Plan, PodList, Readiness, Record, Reloading, Source, Step, Target,
        Timing, Writing, needs_pods,
    },
    jiff::Timestamp,
    management::Rollout,
};

use crate::{
    cluster::{Cluster, Kind, PROBE_SECONDS, Pod, Status, Stored, Template, Workload},
    files::{Files, Value},
    holding::either,
};

pub(crate) const TARGET: &str = "config";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spec {
    pub(crate) files: Files,
    pub(crate) image: Value,
}

/// What outlasts a pass, in the status or on a snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) record: Option<Record>,
    /// The spec's files, if they are rejected.
    pub(crate) rejected: Option<Files>,
}

#[derive(Clone, Debug)]
pub(crate) struct Operator {
    pub(crate) spec: Spec,
    pub(crate) name: String,
    pub(crate) reloads: bool,
    pub(crate) checks: bool,
    pub(crate) needs_approval: bool,
    pub(crate) approval: Option<String>,
    /// Whether it has just taken over from an operator that may have wanted something else.
    pub(crate) is_new: bool,
    pub(crate) started: i64,
    pub(crate) fleet_size: usize,
    /// The files that the last pass has chosen for the pods.
    pub(crate) chosen: Files,
    /// The image that it has chosen for each workload.
    pub(crate) images: Vec<Value>,
    pub(crate) holds: HoldRecord,
    pub(crate) check_records: Vec<CheckRecord>,
    pub(crate) status: Memory,
    pub(crate) backup: Memory,
    pub(crate) lead: Lead,
    /// The statuses that a stale cache shows in place of the workloads' own.
    pub(crate) stale_statuses: Option<Vec<Status>>,
    /// Makes each look later than the last, within one second too.
    pub(crate) looks: i32,
}

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn one(name: &str) -> Objects {
    Objects::from([name.to_owned()])
}

impl Operator {
    pub(crate) fn last_healthy(&self, cluster: &Cluster) -> Option<Files> {
        let digest = self.status.record.as_ref()?.healthy.as_ref()?;
        Some(cluster.objects[&format!("snapshot-{digest}")].files)
    }

    /// What `sync` gives the author to mount.
    fn sync(&mut self, cluster: &mut Cluster, holds: &mut Holds) -> String {
        self.status
            .rejected
            .take_if(|rejected| *rejected != self.spec.files);
        self.chosen = match self.last_healthy(cluster) {
            Some(healthy) if self.status.rejected.is_some() => healthy,
            _ => self.without_held_values(cluster, holds),
        };
        holds.has_seen_all = self.status.rejected.is_none();
        let files = self.chosen;
        let stored = Stored {
            files,
            changed: None,
        };
        cluster.objects.insert(files.snapshot(), stored.clone());
        if !self.reloads {
            return files.snapshot();
        }
        let recorded = self
            .status
            .record
            .as_ref()
            .and_then(|record| record.objects.first());
        match recorded.filter(|name| name.starts_with(&files.shared_copy())) {
            Some(name) => name.clone(),
            None => {
                cluster.objects.entry(files.shared_copy()).or_insert(stored);
                files.shared_copy()
            }
        }
    }

    pub(crate) fn look(&mut self, cluster: &mut Cluster) -> Look {
        let mut holds = self.begin_holds();
        let mounts = self.sync(cluster, &mut holds);
        self.images.clear();
        for workload in &cluster.workloads {
            self.images.push(either(
                &mut holds,
                &workload.name,
                workload.template.image,
                self.spec.image,
                true,
            ));
        }
        self.looks += 1;
        let mut look = Look {
            now: Timestamp::new(cluster.now, self.looks).unwrap(),
            timing: Timing::default(),
            caution: Caution::GoBack,
            only_observes: false,
            targets: vec![self.target(cluster, false)],
            workloads: Vec::new(),
            pods: PodList::Skipped,
            lead: self.lead.clone(),
            holds,
            wanted_checks: Vec::new(),
            check_records: self.check_records.clone(),
            checking_pods: BTreeMap::new(),
            skips_gate: false,
        };
        self.describe_checks(cluster, &mut look);
        for (index, workload) in cluster.workloads.iter().enumerate() {
            let stale = self.stale_statuses.as_ref().map(|statuses| statuses[index]);
            let wanted = Template {
                image: self.images[index],
                mounts: mounts.clone(),
            };
            look.workloads.push(describe(
                workload,
                stale.unwrap_or(workload.status),
                &wanted,
            ));
        }
        if needs_pods(&look) {
            look.pods = PodList::Read;
            look.targets = vec![self.target(cluster, true)];
            for (described, workload) in look.workloads.iter_mut().zip(&cluster.workloads) {
                described.pods = workload
                    .pods
                    .iter()
                    .map(|pod| describe_pod(workload, pod, cluster.now))
                    .collect();
            }
        }
        look
    }

    fn target(&self, cluster: &Cluster, knows_pods: bool) -> Target {
        let files = self.chosen;
        let mut mounted: BTreeSet<&String> = cluster
            .workloads
            .iter()
            .map(|workload| &workload.template.mounts)
            .collect();
        if knows_pods {
            mounted.extend(cluster.pods().map(|pod| &pod.template.mounts));
        }
        let mut copies = BTreeMap::new();
        for name in mounted
            .into_iter()
            .filter(|name| name.starts_with(&files.shared_copy()))
        {
            let stored = &cluster.objects[name];
            let copy = LiveCopy {
                content: if stored.files == files {
                    Content::Wanted
                } else {
                    Content::Other
                },
                changed: stored.changed,
                was_mended: false,
                lacks_values_for_the_next_start: false,
            };
            copies.insert(name.clone(), copy);
        }
        Target {
            name: TARGET.into(),
            group: TARGET.into(),
            record: self.status.record.clone(),
            digest: files.digest(),
            snapshot: one(&files.snapshot()),
            source: if self.status.rejected.is_some() {
                Source::LastHealthy
            } else {
                Source::Spec
            },
            way_back: match self.last_healthy(cluster) {
                None => Err(Obstacle::NeverHealthy),
                Some(healthy) if healthy == files => Err(Obstacle::SameSettings),
                Some(_) => Ok(vec!["key".into()]),
            },
            keys_awaiting_restart: Vec::new(),
            awaits_job: false,
            reloading: self.reloads.then(|| Reloading {
                shared_name: files.shared_copy(),
                own_name: files.own_copy(),
                copies,
                can_ask: true,
            }),
        }
    }

    pub(crate) fn store(&mut self, plan: &Plan) {
        self.status.record = plan.records.get(TARGET).cloned();
        self.lead = plan.lead.clone();
        self.holds = plan.holds.clone();
        self.check_records.clone_from(&plan.checks);
        self.is_new = false;
        if plan.rejections.contains_key(TARGET) {
            self.status.rejected = Some(self.spec.files);
        }
    }

    /// `files` are those that the plan was made for.
    pub(crate) fn act(&self, step: &Step, files: Files, look: &Look, cluster: &mut Cluster) {
        let now = cluster.now;
        match step {
            Step::WriteCopy {
                name, is_mounted, ..
            } => {
                if cluster
                    .objects
                    .get(name)
                    .is_none_or(|stored| stored.files != files)
                {
                    let changed = is_mounted.then_some(look.now);
                    cluster
                        .objects
                        .insert(name.clone(), Stored { files, changed });
                }
            }
            Step::Apply { id, files } | Step::Remount { id, files } => {
                let mut workloads = cluster.workloads.iter_mut().zip(&self.images);
                let (workload, image) = workloads
                    .find(|(workload, _)| workload.name == *id)
                    .unwrap();
                let template = Template {
                    image: *image,
                    mounts: files[TARGET].first().unwrap().clone(),
                };
                if template != workload.template {
                    workload.template = template;
                    workload.generation += 1;
                    let has_ready_pod = workload.pods.iter().any(|pod| pod.is_available(now, 0));
                    workload.is_out_of_turn = !has_ready_pod || workload.hold.is_some();
                }
            }
            Step::Nudge { pod, note, .. } => {
                let pod = cluster.pod_mut(pod);
                pod.note = Some(note.clone());
                pod.refresh_at = now + 1;
            }
            Step::Ask { pod, note, .. } => {
                let pod = cluster.pod_mut(pod);
                let answer = pod.ask(files, now);
                pod.note = Some(note.after(answer, look.now, &look.timing));
            }
            Step::StartCheck { id } => self.start_check(id, cluster),
            Step::EndCheck { id } => _ = cluster.checking_pods.remove(id),
            Step::RestartOneOf { .. } if now < cluster.gate_refuses_until => {}
            Step::RestartOneOf { pods, why } => {
                let pod = pods
                    .iter()
                    .min_by_key(|pod| **pod == cluster.leader)
                    .unwrap()
                    .clone();
                self.act(
                    &Step::Evict {
                        pod,
                        why: why.clone(),
                    },
                    files,
                    look,
                    cluster,
                );
            }
            Step::Evict { .. } if now < cluster.budget_refuses_until => {}
            Step::Evict { pod, .. } | Step::Delete { pod, .. } => {
                cluster.pod_mut(pod).deleted.get_or_insert(now);
                for workload in &mut cluster.workloads {
                    let is_its_own = pod.starts_with(&workload.name);
                    workload.replaces_a_lost_pod |=
                        is_its_own && matches!(step, Step::Delete { .. });
                }
            }
        }
    }
}

fn describe(workload: &Workload, status: Status, wanted: &Template) -> delivery::Workload {
    let is_observed = status.generation == workload.generation;
    let files = Mounted {
        present: one(&workload.template.mounts),
        wanted: one(&wanted.mounts),
    };
    delivery::Workload {
        id: workload.name.clone(),
        description: workload.name.clone(),
        created: at(0),
        progress: if is_observed && status.is_done {
            Rollout::Done
        } else {
            Rollout::under_way(&workload.name)
        },
        is_observed,
        wanted_pods: workload.replicas,
        hold: workload.hold,
        waits_for_unready_pods: workload.kind != Kind::Deployment,
        is_restarted_by_occ: workload.kind == Kind::ClusteredSet,
        min_ready: Duration::from_secs(workload.min_ready.unsigned_abs()),
        probe_time: Duration::from_secs(PROBE_SECONDS.unsigned_abs()),
        images: one(&workload.template.image.0.to_string()),
        writing: if *wanted == workload.template {
            Writing::SameTemplate
        } else if wanted.image == workload.template.image {
            Writing::OtherFiles
        } else {
            Writing::OtherTemplate
        },
        files: BTreeMap::from([(TARGET.to_owned(), files)]),
        pods: Vec::new(),
    }
}

fn describe_pod(workload: &Workload, pod: &Pod, now: i64) -> delivery::Pod {
    let crash = "its container has ended".to_owned();
    delivery::Pod {
        name: pod.name.clone(),
        keeps_its_name: workload.kind != Kind::Deployment,
        created: at(pod.created),
        ends_by: pod.deleted.map(|deleted| at(deleted + 30)),
        is_held: workload.holds(pod),
        is_updated: pod.template == workload.template,
        returns_updated: true,
        readiness: match (pod.is_ready, pod.started, pod.ends) {
            (true, ..) => Readiness::ReadySince(at(pod.readiness_changed)),
            (false, None, 0) => Readiness::NotStarted,
            (false, ..) => Readiness::NotReadySince(at(pod.readiness_changed)),
        },
        lag: (workload.kind == Kind::ClusteredSet && pod.is_ready && now < pod.behind_until)
            .then_some(Lag::Behind),
        ends: pod.ends,
        crash: (pod.has_failed_to_start && pod.ends >= 2).then_some(crash),
        hindrance: None,
        images: one(&pod.template.image.0.to_string()),
        shape: pod.template.image.0.to_string(),
        files: BTreeMap::from([(TARGET.to_owned(), one(&pod.template.mounts))]),
        notes: pod
            .note
            .iter()
            .map(|note| (TARGET.to_owned(), note.clone()))
            .collect(),
    }
}
