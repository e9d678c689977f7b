//! Finding a workload's pods, and describing them for the planner.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ObjectMeta};
use occ_core::{
    delivery::{self, Hold},
    jiff::Timestamp,
    model::ObjectName,
};
use occ_driver::Error;
use serde_json::{Value, json};

use super::{
    Progress, WorkloadView,
    mounted::objects_in,
    pod_health::{crash_of, hindrance_of, most_ends_in, readiness_of},
    shape::{authors_containers, containers_in, shape_of},
};
use crate::{
    api::Objects,
    object::marks::{annotation, label, marks_of},
};

const REVISION_LABEL: &str = "controller-revision-hash";

/// The annotation in which a pod has its [`Note`](delivery::Note) about one series.
pub(crate) fn note_annotation(series: &ObjectName) -> String {
    format!("reload.occ.dev/{}", series.to_label())
}

/// For each label, the values that a pod may have.
type SetSelector<'a> = BTreeMap<&'a String, BTreeSet<&'a str>>;

/// The pods that any of these workloads selects, as the server has them now, in the order of their ordinals.
/// Workloads that select by the same labels, as those of one owner mostly do, share a request.
pub(crate) async fn list_pods(
    workloads: &[&WorkloadView],
    all_pods: &Objects<Pod>,
) -> Result<Vec<Pod>, Error> {
    let mut selectors_by_labels: BTreeMap<Vec<&String>, SetSelector<'_>> = BTreeMap::new();
    for workload in workloads {
        let labels = &workload.state.pod_labels;
        let selector = selectors_by_labels
            .entry(labels.keys().collect())
            .or_default();
        for (key, value) in labels {
            selector.entry(key).or_default().insert(value);
        }
    }
    let mut pods = Vec::new();
    for selector in selectors_by_labels.into_values() {
        let mut terms = Vec::new();
        for (key, values) in selector {
            terms.push(format!("{key} in ({})", Vec::from_iter(values).join(",")));
        }
        pods.extend(all_pods.fresh().list(&terms.join(",")).await?);
    }
    pods.sort_by_cached_key(|pod| (ordinal_of(pod), pod.name_any()));
    pods.dedup_by_key(|pod| pod.name_any());
    Ok(pods)
}

impl WorkloadView {
    /// Whether the pod is one of this workload's, and has not ended.
    pub(crate) fn has(&self, workload: &ObjectMeta, pod: &Pod) -> bool {
        let mut labels = self.state.pod_labels.iter();
        labels.all(|(key, value)| label(&pod.metadata, key) == Some(value))
            && self.controls(workload, pod)
            && !has_ended(pod)
    }

    /// A selector may also fit the pods of someone else, which must never be touched.
    fn controls(&self, workload: &ObjectMeta, pod: &Pod) -> bool {
        let Some(controller) = marks_of(&pod.metadata).owner else {
            return false;
        };
        if !self.state.has_replica_sets {
            return workload.uid.as_ref() == Some(&controller.uid);
        }
        // A ReplicaSet is named after its workload and a hash, and cut to the longest name.
        let Some((start, hash)) = controller.name.rsplit_once('-') else {
            return false;
        };
        let name = workload.name.as_deref().unwrap_or_default();
        let room = 253_usize.saturating_sub("-".len() + hash.len());
        controller.kind == "ReplicaSet" && start == &name[..name.len().min(room)]
    }

    pub(crate) fn images(&self) -> BTreeSet<String> {
        images_of(&self.template, &self.template)
    }

    /// How long the slowest readiness probe needs to fail, even if each try hangs.
    pub(crate) fn probe_time(&self) -> Duration {
        let mut seconds = 0;
        for container in containers_in(&self.template) {
            let probe = &container["readinessProbe"];
            if probe.is_object() {
                let number = |field: &str, default: u64| probe[field].as_u64().unwrap_or(default);
                let each_try = number("periodSeconds", 10).max(number("timeoutSeconds", 1));
                seconds = seconds.max(number("failureThreshold", 3).saturating_mul(each_try));
            }
        }
        Duration::from_secs(seconds.min(u32::MAX.into()))
    }

    /// `all_series` has the series of each target, by the target's name.
    pub(crate) fn describe(
        &self,
        pod: &Pod,
        all_series: &BTreeMap<String, ObjectName>,
    ) -> delivery::Pod {
        let document =
            json!({"metadata": {"annotations": pod.metadata.annotations}, "spec": pod.spec});
        let mut files = BTreeMap::new();
        let mut notes = BTreeMap::new();
        let mut has_the_templates_files = true;
        for (target, series) in all_series {
            let objects = objects_in(&document["spec"], series);
            has_the_templates_files &= objects == objects_in(&self.template["spec"], series);
            if !objects.is_empty() {
                files.insert(target.clone(), objects);
            }
            if let Some(text) = annotation(&pod.metadata, &note_annotation(series))
                && let Ok(note) = serde_json::from_str(text)
            {
                notes.insert(target.clone(), note);
            }
        }

        let images = images_of(&document, &self.template);
        let ordinals = self.state.ordinals.as_ref();
        let is_updated = match ordinals.and_then(|ordinals| ordinals.update_revision.as_deref()) {
            Some(revision) => label(&pod.metadata, REVISION_LABEL) == Some(revision),
            None if self.state.progress == Progress::Done => true,
            None => has_the_templates_files && images == self.images(),
        };
        let all_series: Vec<ObjectName> = all_series.values().cloned().collect();
        delivery::Pod {
            name: pod.name_any(),
            keeps_its_name: ordinals.is_some(),
            created: pod
                .creation_timestamp()
                .map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            ends_by: pod.metadata.deletion_timestamp.as_ref().map(|time| time.0),
            is_held: self.holds(pod),
            is_updated,
            returns_updated: self.would_return_updated(pod),
            readiness: readiness_of(pod),
            lag: None,
            ends: most_ends_in(pod),
            crash: crash_of(pod),
            hindrance: hindrance_of(pod),
            shape: shape_of(&document, &self.template, &all_series),
            images,
            files,
            notes,
        }
    }

    /// How many pods of a StatefulSet come before this one.
    fn position_of(&self, pod: &Pod) -> Option<usize> {
        ordinal_of(pod)?.checked_sub(self.state.ordinals.as_ref()?.first)
    }

    fn holds(&self, pod: &Pod) -> bool {
        match self.state.hold() {
            Some(Hold::Partition(count)) => self
                .position_of(pod)
                .is_some_and(|position| position < count),
            Some(Hold::Paused | Hold::OnDelete) => true,
            None => false,
        }
    }

    fn would_return_updated(&self, pod: &Pod) -> bool {
        let ordinals = self.state.ordinals.as_ref();
        let kept = ordinals.and_then(|ordinals| ordinals.kept_on_current_revision.as_ref());
        let (Some(kept), Some(position)) = (kept, self.position_of(pod)) else {
            return true;
        };
        let counts_itself = label(&pod.metadata, REVISION_LABEL) == Some(&kept.revision);
        position + usize::from(counts_itself) >= kept.count
    }
}

fn images_of(pod: &Value, template: &Value) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for container in authors_containers(pod, template) {
        images.extend(container["image"].as_str().map(str::to_owned));
    }
    images
}

/// A pod that its node has evicted stays listed, although its workload has replaced it.
fn has_ended(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Failed" | "Succeeded")) && pod.metadata.deletion_timestamp.is_none()
}

pub(crate) fn ordinal_of(pod: &Pod) -> Option<usize> {
    pod.metadata.name.as_ref()?.rsplit_once('-')?.1.parse().ok()
}
