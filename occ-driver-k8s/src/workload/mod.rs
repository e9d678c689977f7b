//! What occ knows about workloads and their pods. This file has the trait, and finds each built-in kind's pod template.

mod built_in;
mod check_pod;
mod environment;
mod followed;
mod mount;
mod mounted;
mod pod_health;
mod pods;
mod shape;
mod state;

pub use environment::set_environment;
use k8s_openapi::api::{
    apps::v1::{
        DaemonSet, DaemonSetSpec, Deployment, DeploymentSpec, ReplicaSet, ReplicaSetSpec,
        StatefulSet, StatefulSetSpec,
    },
    batch::v1::{CronJob, CronJobSpec, Job, JobSpec},
    core::v1::{Pod, PodSpec, PodTemplateSpec, ReplicationController, ReplicationControllerSpec},
};
use kube::api::ObjectMeta;
pub use mount::{Mount, annotate_with_digest};
use serde::Serialize;
use serde_json::json;
pub use state::{Progress, RolloutState};

#[cfg(feature = "runtime")]
pub(crate) use self::built_in::progress_of_raw;
pub(crate) use self::{
    built_in::{RESTARTS_ANNOTATION, is_built_in, progress_of_job},
    check_pod::{checking_pod, container_with, outcome_of, secrets_of},
    followed::{FollowedKind, WorkloadView},
    mount::POD_INDEX_VARIABLE,
    mounted::{is_live_copy, is_of_series, items_under, mount_like, names_of, objects_in, remount},
    pods::{list_pods, note_annotation, ordinal_of},
    shape::without_files,
};

/// Anything that holds a pod or a pod template.
///
/// Implement it to [mount](crate::Mount) files in a kind of your own. To have its pods reloaded, judged and rolled back
/// as a Deployment's are, also implement [`rollout`](Self::rollout), and call [`Settings::follow`](crate::Settings::follow).
///
/// ```
/// use std::collections::BTreeMap;
/// use k8s_openapi::api::core::v1::{PodSpec, PodTemplateSpec};
/// use kube::api::ObjectMeta;
/// use occ::{Progress, RolloutState, Workload};
///
/// struct Canary {
///     labels: BTreeMap<String, String>,
///     template: PodTemplateSpec,
///     replicas: usize,
///     updated_and_available: usize,
/// }
///
/// impl Workload for Canary {
///     fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec) {
///         self.template.pod_mut()
///     }
///
///     fn rollout(&self) -> Option<RolloutState> {
///         let is_done = self.updated_and_available == self.replicas;
///         let progress = if is_done { Progress::Done } else { Progress::UnderWay };
///         Some(RolloutState::new(progress, self.replicas, self.labels.clone()))
///     }
/// }
/// ```
pub trait Workload {
    /// The pod's metadata and spec, which are made if they are missing.
    fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec);

    /// How far it has got with its pod template, and which pods are its own. It is `None` for a kind that keeps no pods
    /// running, such as a Job.
    fn rollout(&self) -> Option<RolloutState> {
        None
    }
}

impl Workload for Pod {
    fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec) {
        (&mut self.metadata, self.spec.get_or_insert_default())
    }
}

impl Workload for PodTemplateSpec {
    fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec) {
        (
            self.metadata.get_or_insert_default(),
            self.spec.get_or_insert_default(),
        )
    }
}

/// A workload's `spec` is an `Option` in older Kubernetes versions, and required in newer ones.
pub(crate) trait SpecField<Spec> {
    fn or_default(&mut self) -> &mut Spec;
}

impl<Spec> SpecField<Spec> for Spec {
    fn or_default(&mut self) -> &mut Spec {
        self
    }
}

impl<Spec: Default> SpecField<Spec> for Option<Spec> {
    fn or_default(&mut self) -> &mut Spec {
        self.get_or_insert_default()
    }
}

/// Reads a built-in workload's state from its JSON, which is the same in every Kubernetes version.
fn state_of(
    workload: &impl Serialize,
    read: fn(&built_in::Parts<'_>) -> RolloutState,
) -> RolloutState {
    let document = json!(workload);
    read(&built_in::Parts {
        generation: document["metadata"]["generation"].as_i64(),
        is_claimed_by_occ: document["metadata"]["annotations"][RESTARTS_ANNOTATION].is_string(),
        spec: &document["spec"],
        status: &document["status"],
    })
}

/// Implements [`Workload`] for each kind, given the way from its spec to its pod template, and what reads its state.
macro_rules! workloads {
    ($($kind:ty: |$spec:ident: $spec_type:ty| $template:expr $(, $read:path)?;)*) => {$(
        impl Workload for $kind {
            fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec) {
                let $spec = SpecField::<$spec_type>::or_default(&mut self.spec);
                $template.pod_mut()
            }

            $(fn rollout(&self) -> Option<RolloutState> {
                Some(state_of(self, $read))
            })?
        }
    )*};
}

workloads! {
    Deployment: |spec: DeploymentSpec| spec.template, built_in::of_deployment;
    StatefulSet: |spec: StatefulSetSpec| spec.template, built_in::of_stateful_set;
    DaemonSet: |spec: DaemonSetSpec| spec.template, built_in::of_daemon_set;
    Job: |spec: JobSpec| spec.template;
    ReplicaSet: |spec: ReplicaSetSpec| spec.template.get_or_insert_default();
    ReplicationController: |spec: ReplicationControllerSpec| spec.template.get_or_insert_default();
    CronJob: |spec: CronJobSpec| spec.job_template.spec.get_or_insert_default().template;
}
