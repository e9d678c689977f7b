//! How far the built-in kinds have got, judged from their status as `kubectl rollout status` and kstatus judge it.

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    batch::v1::Job,
};
use kube::api::DynamicObject;
use occ_core::{delivery::Hold, format::decode, management::Rollout};
use serde_json::Value;

use super::{
    Progress, RolloutState,
    state::{KeptPods, Ordinals},
};
use crate::object::{Kind, marks::annotation};

/// Says that a StatefulSet has the strategy `OnDelete` from occ, and not from a person.
pub(crate) const RESTARTS_ANNOTATION: &str = "occ.dev/restarted-by-operator";

/// Whether `Ready` waits for objects of this kind, even if the operator follows no kind of its own.
pub(crate) fn is_built_in(kind: &Kind) -> bool {
    kind.is::<Deployment>()
        || kind.is::<StatefulSet>()
        || kind.is::<DaemonSet>()
        || kind.is::<Job>()
}

/// The parts of an object that say how far it has got.
pub(super) struct Parts<'a> {
    pub(super) generation: Option<i64>,
    pub(super) is_claimed_by_occ: bool,
    pub(super) spec: &'a Value,
    pub(super) status: &'a Value,
}

impl<'a> Parts<'a> {
    pub(super) fn of(object: &'a DynamicObject) -> Self {
        Self {
            generation: object.metadata.generation,
            is_claimed_by_occ: annotation(&object.metadata, RESTARTS_ANNOTATION).is_some(),
            spec: &object.data["spec"],
            status: &object.data["status"],
        }
    }

    fn state(&self, is_done: bool, wanted: usize) -> RolloutState {
        let progress = if self.status["observedGeneration"].as_i64() < self.generation {
            Progress::Unobserved
        } else if condition(self.status, "Progressing")["reason"] == "ProgressDeadlineExceeded" {
            let text = "has passed its progress deadline; look at the events and logs of its pods";
            Progress::Failed(text.to_owned())
        } else if is_done {
            Progress::Done
        } else {
            Progress::UnderWay
        };
        let labels = decode(&self.spec["selector"]["matchLabels"]).unwrap_or_default();
        let min_ready = self.spec["minReadySeconds"].as_u64().unwrap_or(0);
        let mut state = RolloutState::new(progress, wanted, labels);
        state.min_ready = Duration::from_secs(min_ready);
        if self.spec["updateStrategy"]["type"] == "OnDelete" {
            state.strategy_hold = Some(Hold::OnDelete);
        }
        state
    }

    fn replicas(&self) -> usize {
        decode(&self.spec["replicas"]).unwrap_or(1)
    }

    fn count(&self, field: &str) -> usize {
        decode(&self.status[field]).unwrap_or(0)
    }

    /// Pods that a partition or `OnDelete` holds on an older template mean that it is not done.
    fn has_all_replicas(&self) -> bool {
        let wanted = self.replicas();
        self.count("replicas") == wanted
            && self.count("updatedReplicas") >= wanted
            && self.count("availableReplicas") >= wanted
    }
}

pub(super) fn of_deployment(parts: &Parts<'_>) -> RolloutState {
    let mut state = parts.state(parts.has_all_replicas(), parts.replicas());
    state.has_replica_sets = true;
    state.is_paused = parts.spec["paused"] == true;
    state
}

pub(super) fn of_stateful_set(parts: &Parts<'_>) -> RolloutState {
    let mut state = parts.state(parts.has_all_replicas(), parts.replicas());
    state.is_restarted_by_occ = state
        .strategy_hold
        .take_if(|_| parts.is_claimed_by_occ)
        .is_some();
    let rolling_update = &parts.spec["updateStrategy"]["rollingUpdate"];
    let partition = decode(&rolling_update["partition"]).unwrap_or(0);
    if partition > 0 && state.strategy_hold.is_none() {
        state.strategy_hold = Some(Hold::Partition(partition));
    }

    let current_revision = &parts.status["currentRevision"];
    let update_revision = &parts.status["updateRevision"];
    let mut kept_on_current_revision = None;
    if parts.spec["updateStrategy"]["type"] == "RollingUpdate"
        && rolling_update.is_null()
        && current_revision != update_revision
    {
        kept_on_current_revision = Some(KeptPods {
            revision: current_revision.as_str().unwrap_or_default().to_owned(),
            count: parts.count("currentReplicas"),
        });
    }
    state.ordinals = Some(Ordinals {
        first: decode(&parts.spec["ordinals"]["start"]).unwrap_or(0),
        update_revision: update_revision.as_str().map(str::to_owned),
        kept_on_current_revision,
    });
    state
}

pub(super) fn of_daemon_set(parts: &Parts<'_>) -> RolloutState {
    let wanted = parts.count("desiredNumberScheduled");
    let is_done =
        parts.count("updatedNumberScheduled") >= wanted && parts.count("numberAvailable") >= wanted;
    parts.state(is_done, wanted)
}

/// It gives `None` for any kind but a Deployment, a StatefulSet and a DaemonSet.
pub(super) fn state_of(kind: &Kind, parts: &Parts<'_>) -> Option<RolloutState> {
    if kind.is::<Deployment>() {
        Some(of_deployment(parts))
    } else if kind.is::<StatefulSet>() {
        Some(of_stateful_set(parts))
    } else if kind.is::<DaemonSet>() {
        Some(of_daemon_set(parts))
    } else {
        None
    }
}

/// How far a Job has got. `name` is what the messages call it.
pub(crate) fn progress_of_job(name: &str, status: &Value) -> Rollout {
    if condition(status, "Complete")["status"] == "True" {
        return Rollout::Done;
    }
    let failure = condition(status, "Failed");
    if failure["status"] == "True" {
        let reason = failure["reason"].as_str().unwrap_or("no reason given");
        return Rollout::Failed(format!(
            "{name} has failed ({reason}); read its logs, and delete it to run it again"
        ));
    }
    Rollout::Pending(format!("{name} has not finished yet"))
}

/// How far an object of a built-in kind has got. It does not read the pod template, which is most of a workload.
#[cfg(feature = "runtime")]
pub(crate) fn progress_of_raw(kind: &Kind, object: &crate::object::RawObject) -> Rollout {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Outline {
        spec: Spec,
        status: Value,
    }
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    #[serde(default)]
    struct Spec {
        replicas: Value,
    }
    if object.metadata.deletion_timestamp.is_some() {
        return Rollout::under_way("");
    }
    let outline: Outline = serde_json::from_str(object.json()).unwrap_or_default();
    let parts = Parts {
        generation: object.metadata.generation,
        is_claimed_by_occ: false,
        spec: &serde_json::json!(outline.spec),
        status: &outline.status,
    };
    match state_of(kind, &parts) {
        Some(state) => state.progress.described_for(""),
        None => progress_of_job("", &outline.status),
    }
}

impl Progress {
    /// `name` is what the messages call the workload.
    pub(crate) fn described_for(&self, name: &str) -> Rollout {
        match self {
            Self::Done => Rollout::Done,
            Self::Unobserved | Self::UnderWay => Rollout::under_way(name),
            Self::Failed(text) => Rollout::Failed(format!("{name} {text}")),
        }
    }
}

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}
