//! What a workload says about its pods.

use std::{collections::BTreeMap, time::Duration};

use occ_core::delivery::Hold;

/// How far a [`Workload`](super::Workload) has got with its pod template, and how to find its pods.
///
/// ```
/// use occ::{Progress, RolloutState};
///
/// let labels = [("app".to_owned(), "shop".to_owned())].into();
/// let state = RolloutState::new(Progress::Done, 3, labels).through_replica_sets().paused(false);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RolloutState {
    pub(crate) progress: Progress,
    pub(crate) wanted_pods: usize,
    pub(crate) pod_labels: BTreeMap<String, String>,
    pub(crate) has_replica_sets: bool,
    pub(crate) hold: Option<Hold>,
    pub(crate) is_restarted_by_occ: bool,
    pub(crate) min_ready: Duration,
    /// Only a StatefulSet has these.
    pub(crate) ordinals: Option<Ordinals>,
}

/// How far a workload's controller has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It has not yet seen the newest spec.
    Unobserved,
    /// Some pods are outdated, missing or unavailable.
    UnderWay,
    /// All pods have the newest template, and are available.
    Done,
    /// It has given up. The text goes after the workload's name, as in "has passed its progress deadline".
    Failed(String),
}

/// What a StatefulSet says about its numbered pods.
#[derive(Clone, Debug)]
pub(crate) struct Ordinals {
    pub(crate) first: usize,
    pub(crate) update_revision: Option<String>,
    /// Without a `rollingUpdate` block, a deleted pod that has this many others of the current revision before it comes
    /// back on that revision.
    pub(crate) kept_on_current_revision: Option<KeptPods>,
}

#[derive(Clone, Debug)]
pub(crate) struct KeptPods {
    pub(crate) revision: String,
    pub(crate) count: usize,
}

impl RolloutState {
    /// The state of a workload that should have this many pods. Its pods are those that have all of these labels, and
    /// that it controls.
    pub fn new(
        progress: Progress,
        wanted_pods: usize,
        pod_labels: BTreeMap<String, String>,
    ) -> Self {
        Self {
            progress,
            wanted_pods,
            pod_labels,
            has_replica_sets: false,
            hold: None,
            is_restarted_by_occ: false,
            min_ready: Duration::ZERO,
            ordinals: None,
        }
    }

    /// Says that it controls its pods through ReplicaSets named `NAME-HASH`, as a Deployment and an Argo Rollout do.
    pub fn through_replica_sets(mut self) -> Self {
        self.has_replica_sets = true;
        self
    }

    /// Says whether a person has paused it. Its pods are then neither reloaded nor replaced.
    pub fn paused(mut self, is_paused: bool) -> Self {
        if is_paused {
            self.hold = Some(Hold::Paused);
        }
        self
    }

    /// Says how long a pod must have been ready before another may be evicted, as `minReadySeconds` does.
    pub fn min_ready(mut self, time: Duration) -> Self {
        self.min_ready = time;
        self
    }
}
