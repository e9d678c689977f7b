//! The watches of one partition, and what they do to the cache.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use kube::{Client, runtime::watcher};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Cache, NamespaceState, Partition, object_tracker::Admission, retried_watch::Change,
    right_of_way::RightOfWay, watch_spec::WatchSpec,
};
use crate::{
    cache::WatchKey,
    object::{
        RawObject,
        marks::{MANAGER_LABEL, SERIES_LABEL, label},
    },
};

/// Pages are small, since parsing one holds up all else on its thread and takes several times its size
/// in memory.
const PAGE_SIZE: u32 = 100;

/// A kind that some controller needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchedKind {
    pub(super) watch_spec: WatchSpec,
    /// Whether a controller reconciles it.
    pub(super) is_primary: bool,
}

impl WatchedKind {
    pub(super) fn primary(watch_spec: &WatchSpec) -> Self {
        Self {
            watch_spec: watch_spec.clone(),
            is_primary: true,
        }
    }

    pub(super) fn related(watch_spec: &WatchSpec) -> Self {
        Self {
            watch_spec: watch_spec.clone(),
            is_primary: false,
        }
    }

    /// Passes read the objects that they reconcile or have applied. Others are fetched if a pass asks for them.
    fn keeps_body_of(&self, object: &RawObject) -> bool {
        if self.watch_spec.is_metadata_only {
            return false;
        }
        let was_written_by_occ = label(&object.metadata, MANAGER_LABEL).is_some();
        let is_snapshot = label(&object.metadata, SERIES_LABEL).is_some();
        self.is_primary || (was_written_by_occ && !is_snapshot)
    }
}

/// What is to be watched in one partition.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchPlan {
    pub(super) kinds: Vec<WatchedKind>,
    /// A right that the operator lacks here. Then only the objects that are being deleted are reconciled.
    pub(super) missing_right: Option<String>,
}

impl WatchPlan {
    pub(super) fn watches(&self, watch_spec: &WatchSpec) -> bool {
        self.kinds
            .iter()
            .any(|kind| kind.watch_spec.is_same_kind(watch_spec))
    }

    /// Whether, in this partition, it reconciles objects of that namespace, or with `None` cluster-scoped ones.
    pub(super) fn covers(&self, partition: &Partition, namespace: Option<&str>) -> bool {
        if let Some(own) = partition
            && Some(own.as_str()) != namespace
        {
            return false;
        }
        let is_cluster_scoped = namespace.is_none();
        self.kinds
            .iter()
            .any(|kind| kind.is_primary && kind.watch_spec.is_cluster_scoped == is_cluster_scoped)
    }
}

/// A change on its way from a watch's task to the scope follower.
pub(super) struct WatchMessage {
    pub(super) partition: Partition,
    /// Which start of the partition's watches has sent it. Late messages of stopped ones are dropped.
    pub(super) start_number: u64,
    /// The position of the watched kind in the plan.
    pub(super) position: usize,
    pub(super) change: Change,
}

/// What all watches share.
#[derive(Clone)]
pub(super) struct WatchContext {
    pub(super) client: Client,
    pub(super) cache: Cache,
    pub(super) right_of_way: RightOfWay,
    pub(super) sender: mpsc::Sender<WatchMessage>,
}

enum Health {
    Listing,
    Watching,
    Failing(String),
}

/// The running watches of one partition. They stop when this is dropped.
pub(super) struct Watches {
    pub(super) plan: WatchPlan,
    pub(super) start_number: u64,
    /// How much may be reconciled yet. It widens as the lists come in.
    pub(super) admitted: Admission,
    partition: Partition,
    context: WatchContext,
    /// By position in the plan, for the watches that have been started.
    health: BTreeMap<usize, Health>,
    tasks: JoinSet<()>,
}

impl Watches {
    /// The reconciled kinds go first, so that a user's change need not wait for the lists of all the others.
    pub(super) fn start(
        context: WatchContext,
        partition: Partition,
        plan: WatchPlan,
        start_number: u64,
        delay: Duration,
    ) -> Self {
        let mut watches = Self {
            plan,
            start_number,
            admitted: Admission::Nothing,
            partition,
            context,
            health: BTreeMap::new(),
            tasks: JoinSet::new(),
        };
        for position in 0..watches.plan.kinds.len() {
            if watches.plan.kinds[position].is_primary {
                watches.start_watch(position, delay);
            }
        }
        watches
    }

    fn cache_key(&self, position: usize) -> WatchKey {
        let namespace = self.partition.as_ref().map(|name| name.as_str());
        WatchKey::new(&self.plan.kinds[position].watch_spec.resource, namespace)
    }

    fn start_watch(&mut self, position: usize, delay: Duration) {
        self.health.insert(position, Health::Listing);
        if self.plan.missing_right.is_none() {
            self.context.cache.watch_starts(self.cache_key(position));
        }
        let WatchedKind {
            watch_spec,
            is_primary,
        } = self.plan.kinds[position].clone();
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut changes = watch_spec.watch(&self.context.client, &self.partition, config);
        let right_of_way = self.context.right_of_way.clone();
        let sender = self.context.sender.clone();
        let partition = self.partition.clone();
        let start_number = self.start_number;
        self.tasks.spawn(async move {
            tokio::time::sleep(delay).await;
            let mut place_in_page = 0;
            while let Some(change) = changes.next().await {
                // The list of a related kind pauses at each page while a user's change is reconciled.
                // That reconcile can read what it needs from the server.
                if !is_primary && matches!(change, Change::Listing(_)) {
                    if place_in_page == 0 {
                        right_of_way.give_way().await;
                    }
                    place_in_page = (place_in_page + 1) % PAGE_SIZE;
                }
                let message = WatchMessage {
                    partition: partition.clone(),
                    start_number,
                    position,
                    change,
                };
                // This fails only while the scope follower is stopping.
                let _ = sender.send(message).await;
            }
        });
    }

    /// Notes a change in the cache, and gives the labels that its object had before.
    pub(super) fn record(&mut self, position: usize, change: &Change) -> Vec<String> {
        let kind = &self.plan.kinds[position];
        let cache = &self.context.cache;
        let key = self.cache_key(position);
        match change {
            Change::Applied(object) => {
                return cache.watch_shows_change(&key, object, kind.keeps_body_of(object));
            }
            Change::Deleted(object) => return cache.watch_shows_deletion(&key, object),
            Change::Listing(object) => cache.watch_lists(&key, object, kind.keeps_body_of(object)),
            Change::Listed => {
                cache.watch_listed(&key);
                self.health.insert(position, Health::Watching);
            }
            Change::Failed { problem, .. } => {
                cache.watch_failed(&key);
                let problem = format!(
                    "cannot watch the kind {}: {problem}",
                    kind.watch_spec.resource.kind
                );
                self.health.insert(position, Health::Failing(problem));
            }
        }
        Vec::new()
    }

    /// Once each started watch has listed or failed, this starts those of the related kinds. Once those
    /// have too, it admits everything. A kind that fails blocks no other.
    pub(super) fn continue_start_up(&mut self) {
        if self
            .health
            .values()
            .any(|health| matches!(health, Health::Listing))
        {
            return;
        }
        self.admitted = Admission::Everything;
        for position in 0..self.plan.kinds.len() {
            if !self.health.contains_key(&position) {
                self.admitted = Admission::ChangesOnly;
                self.start_watch(position, Duration::ZERO);
            }
        }
    }

    pub(super) fn state(&self) -> NamespaceState {
        if let Some(right) = &self.plan.missing_right {
            return NamespaceState::Forbidden(right.clone());
        }
        let mut problems = Vec::new();
        for health in self.health.values() {
            if let Health::Failing(problem) = health {
                problems.push(problem.as_str());
            }
        }
        if !problems.is_empty() {
            NamespaceState::Failing(problems.join("; "))
        } else if self.admitted == Admission::Everything {
            NamespaceState::Ready
        } else {
            NamespaceState::Syncing
        }
    }

    /// Whether at least one controller is at work here.
    pub(super) fn is_working(&self) -> bool {
        match self.state() {
            NamespaceState::Ready => true,
            NamespaceState::Failing(_) => {
                self.admitted != Admission::Nothing && self.watches_a_primary_kind()
            }
            _ => false,
        }
    }

    fn watches_a_primary_kind(&self) -> bool {
        self.health.iter().any(|(position, health)| {
            self.plan.kinds[*position].is_primary && matches!(health, Health::Watching)
        })
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        for position in self.health.keys() {
            self.context.cache.watch_ends(&self.cache_key(*position));
        }
    }
}
