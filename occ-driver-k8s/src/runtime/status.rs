//! What a manager is doing, for health checks and metrics.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::sync::watch;

use super::Partition;

/// Stands for the cluster-wide watches where a namespace's name is expected.
pub(super) const WHOLE_CLUSTER: &str = "*";

/// How a wanted namespace is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NamespaceState {
    /// Its objects are being listed.
    Syncing,
    /// It is watched and reconciled.
    Ready,
    /// It is skipped until this right is granted.
    Forbidden(String),
    /// The watch of some kind fails for this reason, and is being retried. The other kinds are still reconciled.
    Failing(String),
}

/// One word for a metric's label: `syncing`, `ready`, `forbidden` or `failing`.
impl AsRef<str> for NamespaceState {
    fn as_ref(&self) -> &str {
        match self {
            Self::Syncing => "syncing",
            Self::Ready => "ready",
            Self::Forbidden(_) => "forbidden",
            Self::Failing(_) => "failing",
        }
    }
}

/// What a [`Manager`](super::Manager) is doing, for health checks and metrics.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuntimeStatus {
    /// Whether this replica discovers and reconciles.
    pub is_leader: bool,
    /// Each wanted namespace. Cluster-wide watches are under `*`.
    pub namespaces: BTreeMap<String, NamespaceState>,
    /// Those of them in which at least one controller is at work.
    pub working: BTreeSet<String>,
    /// By each controller's kind, how many objects are due for a reconcile and wait for a slot.
    pub queued: BTreeMap<String, usize>,
    /// Who holds the Lease, while this replica stands by.
    pub lease_holder: Option<String>,
    /// The objects that cannot be read as their Rust type, as `Kind NAMESPACE/NAME`.
    pub malformed: BTreeSet<String>,
    /// By namespace, the objects that had finalizers when it left the scope. Nothing removes those now.
    pub finalizers_left_behind: BTreeMap<String, Vec<String>>,
}

impl RuntimeStatus {
    /// The answer for a readiness probe. A replica that stands by is ready. The leader is once it works in some
    /// namespace, since the trouble of one tenant or one kind is not the operator's.
    pub fn is_ready(&self) -> bool {
        !self.is_leader || !self.working.is_empty()
    }
}

/// Reads a manager's [`RuntimeStatus`] from anywhere. Get one from [`Manager::monitor`](super::Manager::monitor).
/// Cloning is cheap.
///
/// ```
/// use occ::runtime::Monitor;
///
/// /// The HTTP status for a readiness probe.
/// fn readyz(monitor: &Monitor) -> u16 {
///     if monitor.status().is_ready() { 200 } else { 503 }
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Monitor {
    status: watch::Sender<RuntimeStatus>,
    /// Each controller's kind, and the length of its queue. That changes too often to be sent.
    queues: Arc<Mutex<Vec<(String, QueueLength)>>>,
}

pub(super) type QueueLength = Arc<AtomicUsize>;

impl Monitor {
    /// The status now.
    pub fn status(&self) -> RuntimeStatus {
        let mut status = self.status.borrow().clone();
        for (kind, length) in self
            .queues
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
        {
            *status.queued.entry(kind.clone()).or_default() += length.load(Ordering::Relaxed);
        }
        status
    }

    pub(super) fn add_queue(&self, kind: String, length: QueueLength) {
        self.queues
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((kind, length));
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut RuntimeStatus)) {
        self.status.send_modify(change);
    }

    /// Sets a partition's state, and logs it if it is new. `None` means that the partition has left the scope.
    pub(super) fn set(&self, partition: &Partition, state: Option<NamespaceState>) {
        let namespace = name_of(partition);
        self.update(|status| {
            let before = match &state {
                Some(state) => status.namespaces.insert(namespace.into(), state.clone()),
                None => status.namespaces.remove(namespace),
            };
            if before == state {
                return;
            }
            match state {
                Some(NamespaceState::Forbidden(problem)) => {
                    tracing::warn!(namespace, problem, "this namespace is skipped until a Role and a RoleBinding there grant the operator that right")
                }
                Some(NamespaceState::Failing(problem)) => {
                    tracing::warn!(namespace, problem, "a watch is being retried")
                }
                Some(state) => tracing::info!(namespace, state = state.as_ref(), "in scope"),
                None => tracing::info!(namespace, "left the scope"),
            }
        });
    }
}

pub(super) fn name_of(partition: &Partition) -> &str {
    partition
        .as_ref()
        .map_or(WHOLE_CLUSTER, |name| name.as_str())
}
