//! Gathering what the planner needs. Nothing is decided here, and nothing is written.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::DynamicObject};
use occ_core::{
    delivery::{
        self, Content, Holds, Lead, Look, Mounted, Objects, Obstacle, PodList, Reloading, Source,
        Target, Writing, needs_pods,
    },
    management::ManagementPolicy,
    model::ObjectName,
    parameters::Effect,
};
use occ_driver::{Error, snapshot::SnapshotRef};
use serde_json::Value;

use super::{Published, choice::Restored, last_good::have_same_names};
use crate::{
    Pass, Progress, clock,
    object::marks::marks_of,
    pass::applied::AppliedWorkload,
    snapshots::StoredFiles,
    status::records::DeliveryRecord,
    workload::{WorkloadView, list_pods, names_of, objects_in, remount, without_files},
};

/// The status names no more keys than this.
const MOST_KEYS: usize = 50;
/// The clocks of two API servers may differ by this much.
const CLOCK_MARGIN: Duration = Duration::from_secs(5);

/// The objects behind a look, which its plan names.
#[derive(Default)]
pub(super) struct Seen {
    /// By their ids.
    pub(super) workloads: BTreeMap<String, AppliedWorkload>,
    /// By their names.
    pub(super) pods: BTreeMap<String, Pod>,
    /// The copies that had been edited or deleted.
    pub(super) damaged_copies: BTreeSet<String>,
    /// The names of the pods that occ restarts.
    pub(super) members: Vec<String>,
    /// What a user must name to overrule the program's say in those restarts.
    pub(super) gate_id: String,
    /// By the check's id, the pod that would run it.
    pub(super) checking_pods: BTreeMap<String, Value>,
}

impl Pass {
    pub(super) async fn look(&mut self, has_failed: bool) -> Result<(Look, Seen), Error> {
        let lead = match &self.records.pass.lead {
            Some(lead) => lead.clone(),
            None if self.owner.records().pass.workloads.is_empty() => Lead::Unknown,
            None => Lead::Nobody,
        };
        let mut look = Look {
            now: clock::now(),
            timing: self.occ.settings.timing,
            caution: self.occ.settings.caution,
            only_observes: self.policy == ManagementPolicy::Observe,
            targets: Vec::new(),
            workloads: Vec::new(),
            pods: PodList::Skipped,
            lead,
            holds: Holds::default(),
            wanted_checks: Vec::new(),
            check_records: Vec::new(),
            checking_pods: BTreeMap::new(),
            skips_gate: false,
        };
        let mut all_series = BTreeMap::new();
        for name in self.records.targets.keys() {
            if let Some(target) = self.target_to_plan(name) {
                all_series.insert(name.clone(), self.object_name(name)?);
                look.targets.push(target);
            }
        }

        let mut workloads = Vec::new();
        for workload in self.all_workloads(has_failed).await? {
            if let Some(view) = workload.kind.view(&workload.live) {
                look.workloads
                    .push(self.describe_workload(&workload, &view, &all_series));
                workloads.push((workload, view));
            }
        }
        self.read_live_copies(&mut look).await?;
        self.check_recorded_copies(&mut look).await?;

        let mut seen = Seen::default();
        if needs_pods(&look) {
            self.read_pods(&mut look, &mut seen, &workloads, &all_series)
                .await;
            // The pods may mount copies that no template has any more.
            self.read_live_copies(&mut look).await?;
            self.compare_with_earlier_files(&mut look, &seen).await?;
            self.ask_who_is_back(&mut look, &seen).await;
            look.now = clock::now();
        }

        for (described, (workload, _)) in look.workloads.iter().zip(workloads) {
            seen.workloads.insert(described.id.clone(), workload);
        }
        for reloading in look.targets.iter().flat_map(|target| &target.reloading) {
            for (name, copy) in &reloading.copies {
                if copy.content == Content::Damaged {
                    seen.damaged_copies.insert(name.clone());
                }
            }
        }
        if !seen.members.is_empty() {
            seen.gate_id = self.id_for_the_gate(&look, &seen);
            look.skips_gate = self.owner.skip_gate.as_ref() == Some(&seen.gate_id);
        }
        self.describe_checks(&mut look, &mut seen).await?;
        self.describe_holds(&mut look, has_failed);
        Ok((look, seen))
    }

    async fn read_pods(
        &self,
        look: &mut Look,
        seen: &mut Seen,
        workloads: &[(AppliedWorkload, WorkloadView)],
        all_series: &BTreeMap<String, ObjectName>,
    ) {
        let views: Vec<&WorkloadView> = workloads.iter().map(|(_, view)| view).collect();
        let mut pods = match list_pods(&views, &self.objects()).await {
            Ok(pods) => pods,
            Err(error) => {
                self.draft().pause_for(error.retry_after);
                look.pods = PodList::Unreadable(error.to_string());
                return;
            }
        };
        look.pods = PodList::Read;
        for (described, (workload, view)) in look.workloads.iter_mut().zip(workloads) {
            for pod in pods.extract_if(.., |pod| view.has(&workload.live.metadata, pod)) {
                described.pods.push(view.describe(&pod, all_series));
                if described.is_restarted_by_occ {
                    seen.members.push(pod.name_any());
                }
                seen.pods.insert(pod.name_any(), pod);
            }
        }
    }

    /// It gives `None` for a target that has no snapshot.
    fn target_to_plan(&self, name: &str) -> Option<Target> {
        let stored = self.records.targets.get(name)?;
        let active = stored.snapshots.active()?;
        let record = stored
            .delivery
            .as_ref()
            .map(|delivery| delivery.for_the_planner(active));
        let published = self.published.get(name);
        let mut target = Target {
            name: name.to_owned(),
            group: self
                .groups
                .get(name)
                .cloned()
                .unwrap_or_else(|| name.to_owned()),
            digest: match published {
                Some(published) => published.digest.clone(),
                None => record.as_ref()?.digest.clone(),
            },
            snapshot: names_of(self.snapshot_for_pods(name)?),
            source: published.map_or(Source::Record, |published| published.source),
            way_back: Err(Obstacle::CannotRestore(
                "the operator cannot make any files until the problem in ConfigApplied is solved"
                    .to_owned(),
            )),
            keys_awaiting_restart: Vec::new(),
            awaits_job: published.is_some_and(|published| published.awaits_job),
            reloading: None,
            record,
        };

        let can_ask = self.reloads.contains_key(name);
        if let Some(live) = published.and_then(|published| published.live.as_ref()) {
            target.reloading = Some(Reloading {
                shared_name: live.shared_name().to_string(),
                own_name: live.own_name().to_string(),
                copies: BTreeMap::new(),
                can_ask,
            });
        } else if published.is_none()
            && let Some(delivery) = &stored.delivery
        {
            target.reloading = recorded_copy(delivery, can_ask);
        }
        Some(target)
    }

    /// The snapshot of this pass's files, or else of those that the record is about.
    pub(super) fn snapshot_for_pods(&self, name: &str) -> Option<&SnapshotRef> {
        if let Some(published) = self.published.get(name) {
            return Some(&published.snapshot);
        }
        let former = self.records.delivery(name)?.former_snapshot.as_ref();
        former.or(self.active_snapshot(name))
    }

    /// The workloads that the author has applied, and those of earlier passes that this one has not come to.
    async fn all_workloads(&mut self, has_failed: bool) -> Result<Vec<AppliedWorkload>, Error> {
        let mut workloads = mem::take(&mut self.applied().workloads);
        if has_failed {
            workloads.retain(|workload| !workload.is_absent);
            for workload in &mut workloads {
                workload.wanted = None;
                workload.tried = None;
            }
        }
        let has_named_all = !workloads.is_empty() && self.draft().verdict.has_reached_every_part();
        if has_named_all {
            return Ok(workloads);
        }

        for id in &self.records.pass.workloads {
            for kind in &self.occ.settings.followed_kinds {
                let Some(name) = kind.name_in(id) else {
                    continue;
                };
                let is_this_one =
                    |workload: &AppliedWorkload| workload.kind.id(&workload.live.name_any()) == *id;
                if workloads.iter().any(is_this_one) {
                    continue;
                }
                let objects = self.objects_of_kind::<DynamicObject>(&kind.kind);
                if let Some(live) = objects.get(name).await?
                    && live.metadata.deletion_timestamp.is_none()
                    && self.marks().mismatch(&marks_of(&live.metadata)).is_none()
                {
                    workloads.push(AppliedWorkload {
                        kind: kind.clone(),
                        live,
                        wanted: None,
                        tried: None,
                        is_absent: false,
                    });
                }
            }
        }
        Ok(workloads)
    }

    fn describe_workload(
        &self,
        workload: &AppliedWorkload,
        view: &WorkloadView,
        all_series: &BTreeMap<String, ObjectName>,
    ) -> delivery::Workload {
        let name = workload.live.name_any();
        let description = self
            .objects_of_kind::<DynamicObject>(&workload.kind.kind)
            .describe(&name);
        let tried = workload
            .tried
            .as_ref()
            .and_then(|tried| workload.kind.view(tried));
        let writing = match &tried {
            Some(tried) => {
                let all_series: Vec<ObjectName> = all_series.values().cloned().collect();
                let [new, old] =
                    [tried, view].map(|view| without_files(&view.template, &all_series));
                if new == old && !workload.is_absent {
                    Writing::OtherFiles
                } else {
                    Writing::OtherTemplate
                }
            }
            None if workload.wanted.is_some() => Writing::SameTemplate,
            None => Writing::NotAsked,
        };

        let mut files = BTreeMap::new();
        for (target, series) in all_series {
            let mut present = objects_in(&view.template["spec"], series);
            if workload.is_absent {
                present.clear();
            }
            let mut wanted = present.clone();
            if let Some(tried) = &tried {
                wanted = objects_in(&tried.template["spec"], series);
            } else if let Some(snapshot) = self.snapshot_for_pods(target)
                && !present.is_empty()
                && !present.is_subset(&names_of(snapshot))
            {
                let mut pod_spec = view.template["spec"].clone();
                remount(&mut pod_spec, snapshot);
                wanted = objects_in(&pod_spec, series);
            }
            if !wanted.is_empty() {
                files.insert(target.clone(), Mounted { present, wanted });
            }
        }

        let state = &view.state;
        delivery::Workload {
            id: workload.kind.id(&name),
            created: workload
                .live
                .creation_timestamp()
                .map(|time| time.0)
                .unwrap_or_default(),
            progress: state.progress.described_for(&description),
            is_observed: state.progress != Progress::Unobserved,
            wanted_pods: state.wanted_pods,
            hold: state.hold(),
            waits_for_unready_pods: state.ordinals.is_some(),
            is_restarted_by_occ: state.is_restarted_by_occ,
            min_ready: state.min_ready,
            images: view.images(),
            probe_time: view.probe_time(),
            pods: Vec::new(),
            description,
            writing,
            files,
        }
    }

    /// Reads each live copy that a template or a pod mounts, and that the wanted files would fit.
    async fn read_live_copies(&self, look: &mut Look) -> Result<(), Error> {
        for target in &mut look.targets {
            let (Some(published), Some(reloading)) =
                (self.published.get(&target.name), &mut target.reloading)
            else {
                continue;
            };
            let Some(live) = &published.live else {
                continue;
            };
            let mut mounted = Objects::new();
            let mut pods = Vec::new();
            for workload in &look.workloads {
                if let Some(files) = workload.files.get(&target.name) {
                    mounted.extend(files.present.iter().cloned());
                }
                for pod in &workload.pods {
                    if let Some(objects) = pod.files.get(&target.name) {
                        mounted.extend(objects.iter().cloned());
                        pods.push((objects, pod.created));
                    }
                }
            }
            for name in mounted.into_iter().filter(|name| live.fits_name(name)) {
                let (mut copy, created) =
                    self.read_live_copy(&published.series, live, &name).await?;
                // A copy that is younger than one of its pods was deleted and made again, maybe with other files.
                let has_older_pod = pods.iter().any(|(objects, pod_created)| {
                    objects.contains(&name) && Some(*pod_created + CLOCK_MARGIN) < created
                });
                let recorded = target
                    .record
                    .as_ref()
                    .and_then(|record| record.changed_in_place);
                if copy.changed.is_none()
                    && live.is_reloaded
                    && created.is_some()
                    && (has_older_pod || recorded == created)
                {
                    copy.changed = created;
                    copy.was_mended = true;
                }
                reloading.copies.insert(name, copy);
            }
        }
        Ok(())
    }

    /// Without files to compare a live copy with, its digest says whether it has those of the record.
    async fn check_recorded_copies(&self, look: &mut Look) -> Result<(), Error> {
        for target in &mut look.targets {
            let delivery = self.records.delivery(&target.name);
            let recorded = delivery.and_then(|delivery| delivery.live_copy.as_ref());
            if target.source == Source::Record
                && let (Some(recorded), Some(reloading)) = (recorded, &mut target.reloading)
            {
                let copy = self
                    .read_marks_of_copy(&recorded.objects, &target.digest)
                    .await?;
                reloading.copies.insert(reloading.shared_name.clone(), copy);
            }
        }
        Ok(())
    }

    /// Says in which keys the wanted files differ from the last healthy ones, and from those of outdated pods.
    async fn compare_with_earlier_files(&self, look: &mut Look, seen: &Seen) -> Result<(), Error> {
        for target in &mut look.targets {
            let Some(published) = self.published.get(&target.name) else {
                continue;
            };
            let is_at_rest = target
                .record
                .as_ref()
                .is_none_or(|record| record.trial.is_none() && record.digest == target.digest);
            if !is_at_rest {
                target.way_back = self.way_back(&target.name, published).await?;
            }

            let mut older_files = BTreeSet::new();
            for pod in seen.pods.values() {
                let stored = StoredFiles::mounted_by(pod, &published.snapshot.series);
                let is_current = stored.names().all(|name| match &published.live {
                    Some(_) => published.to_mount.names().any(|ours| ours.as_str() == name),
                    None => target.snapshot.contains(name),
                });
                if !is_current {
                    older_files.insert(stored);
                }
            }
            // A pod on older files gets no change in place, so every key in which it differs waits for its restart.
            let mut keys = BTreeSet::new();
            for older in older_files {
                if let Some(files) = older
                    .read(&self.occ.server, self.namespace.as_str())
                    .await?
                {
                    let change = published.rendered.change_from(&files);
                    let needed = change
                        .keys
                        .iter()
                        .filter(|key| key.effect > Effect::NextStart);
                    keys.extend(needed.map(ToString::to_string));
                }
            }
            target.keys_awaiting_restart = keys.into_iter().take(MOST_KEYS).collect();
        }
        Ok(())
    }

    async fn way_back(
        &self,
        name: &str,
        published: &Published,
    ) -> Result<Result<Vec<String>, Obstacle>, Error> {
        let delivery = self.records.delivery(name);
        let Some(healthy) = delivery.and_then(|delivery| delivery.last_healthy.as_ref()) else {
            return Ok(Err(Obstacle::NeverHealthy));
        };
        let restored = match self.restore(healthy, &published.rendered).await? {
            Restored::Files(restored) => restored,
            Restored::Impossible { why } => return Ok(Err(Obstacle::CannotRestore(why))),
        };
        if published.source == Source::LastGood
            && !have_same_names(restored.files(), published.rendered.files())
        {
            let why = "a file has been added or removed since, and the spec is invalid";
            return Ok(Err(Obstacle::CannotRestore(why.to_owned())));
        }
        let mut change = published.rendered.change_from(restored.files());
        change
            .keys
            .retain(|key| key.effect > Effect::NextStart || key.key.is_some());
        if let Some(key) = change.keys.iter().find(|key| key.is_one_way) {
            return Ok(Err(Obstacle::OneWayKey(key.to_string())));
        }
        if change.keys.is_empty() {
            return Ok(Err(Obstacle::SameSettings));
        }
        // The versions of a file for each pod mostly change alike.
        let keys: BTreeSet<String> = change.keys.iter().map(ToString::to_string).collect();
        Ok(Ok(keys.into_iter().collect()))
    }
}

/// The live copy as the record has it, for a pass that has no files to compare it with.
fn recorded_copy(delivery: &DeliveryRecord, can_ask: bool) -> Option<Reloading> {
    let recorded = delivery.live_copy.as_ref()?;
    let name = recorded.objects.names().next()?.to_string();
    Some(Reloading {
        copies: BTreeMap::new(),
        shared_name: name.clone(),
        own_name: name,
        can_ask,
    })
}
