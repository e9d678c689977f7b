//! What a workload says about its pods.

use std::{collections::BTreeMap, time::Duration};

use occ_core::delivery::Hold;

/// How far a [`Workload`](super::Workload) has got with its pod template, and how to find its pods.
///
/// ```
/// use occ::{Progress, RolloutState};
///
/// let labels = [("app".to_owned(), "shop".to_owned())].into();
/// let mut state = RolloutState::new(Progress::Done, 3, labels);
/// state.has_replica_sets = true;
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RolloutState {
    pub(crate) progress: Progress,
    pub(crate) wanted_pods: usize,
    pub(crate) pod_labels: BTreeMap<String, String>,
    /// Whether it controls its pods through ReplicaSets named `NAME-HASH`, as a Deployment and an Argo Rollout do.
    pub has_replica_sets: bool,
    /// Whether a person has paused it. Its pods are then neither reloaded nor replaced.
    pub is_paused: bool,
    /// A partition or `OnDelete`, which only built-in kinds have.
    pub(crate) strategy_hold: Option<Hold>,
    pub(crate) is_restarted_by_occ: bool,
    /// How long a pod must have been ready before another may be evicted, as `minReadySeconds` says.
    pub min_ready: Duration,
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
            is_paused: false,
            strategy_hold: None,
            is_restarted_by_occ: false,
            min_ready: Duration::ZERO,
            ordinals: None,
        }
    }

    pub(crate) fn hold(&self) -> Option<Hold> {
        if self.is_paused {
            Some(Hold::Paused)
        } else {
            self.strategy_hold
        }
    }
}
