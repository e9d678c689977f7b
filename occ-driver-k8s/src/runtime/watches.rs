//! The watches of one partition, and what they do to the cache.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use kube::{Client, runtime::watcher};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Cache, NamespaceState, Partition,
    feed::{Change, Feed},
    lineup::Urgency,
    right_of_way::RightOfWay,
};
use crate::{
    api::RawObject,
    cache::Watch,
    marks::{MANAGER_LABEL, SERIES_LABEL, label},
};

/// Reading a page of a list holds up all else on its thread, and takes several times its size in memory.
const PAGE: u32 = 100;

/// A kind that some controller needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchedKind {
    pub(super) feed: Feed,
    /// Whether a controller reconciles it.
    pub(super) is_primary: bool,
}

impl WatchedKind {
    /// Passes read the objects that they reconcile or have applied. Others are fetched if a pass asks for them.
    fn keeps_body_of(&self, object: &RawObject) -> bool {
        let has = |name| label(&object.metadata, name).is_some();
        !self.feed.is_metadata_only && (self.is_primary || has(MANAGER_LABEL) && !has(SERIES_LABEL))
    }
}

/// What is to be watched in one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) kinds: Vec<WatchedKind>,
    /// With this, only the objects that are being deleted are reconciled.
    pub(super) lacking_right: Option<String>,
}

impl Plan {
    /// Whether, in this partition, it reconciles objects of that namespace, or with `None` cluster-scoped ones.
    pub(super) fn covers(&self, partition: &Partition, namespace: Option<&str>) -> bool {
        let is_near = partition
            .as_ref()
            .is_none_or(|own| Some(own.as_str()) == namespace);
        let fits = |kind: &WatchedKind| {
            kind.is_primary && kind.feed.is_cluster_scoped == namespace.is_none()
        };
        is_near && self.kinds.iter().any(fits)
    }
}

pub(super) struct Message {
    pub(super) partition: Partition,
    /// Tells the stragglers of stopped watches from those of their successors.
    pub(super) epoch: u64,
    /// The position in the plan.
    pub(super) kind: usize,
    pub(super) change: Change,
}

/// What all watches share.
#[derive(Clone)]
pub(super) struct Wiring {
    pub(super) client: Client,
    pub(super) cache: Cache,
    pub(super) right_of_way: RightOfWay,
    pub(super) sender: mpsc::Sender<Message>,
}

enum Health {
    Listing,
    Watching,
    Failing(String),
}

/// They stop when this is dropped.
pub(super) struct Watches {
    pub(super) plan: Plan,
    pub(super) epoch: u64,
    /// The least urgency that is reconciled yet. It only ever widens.
    pub(super) admitted: Option<Urgency>,
    partition: Partition,
    wiring: Wiring,
    /// By position in the plan, for the watches that have been started.
    health: BTreeMap<usize, Health>,
    tasks: JoinSet<()>,
}

impl Watches {
    /// The reconciled kinds go first, so that a user's change need not wait for the lists of all the others.
    pub(super) fn start(
        wiring: Wiring,
        partition: Partition,
        plan: Plan,
        epoch: u64,
        delay: Duration,
    ) -> Self {
        let mut watches = Self {
            plan,
            epoch,
            admitted: None,
            partition,
            wiring,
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

    fn cache_key(&self, position: usize) -> Watch {
        let namespace = self.partition.as_ref().map(|name| name.as_str());
        Watch::new(&self.plan.kinds[position].feed.resource, namespace)
    }

    fn start_watch(&mut self, position: usize, delay: Duration) {
        self.health.insert(position, Health::Listing);
        if self.plan.lacking_right.is_none() {
            self.wiring.cache.watch_starts(self.cache_key(position));
        }
        let WatchedKind { feed, is_primary } = self.plan.kinds[position].clone();
        let config = watcher::Config::default().page_size(PAGE);
        let mut changes = feed.watch(&self.wiring.client, &self.partition, config);
        let right_of_way = self.wiring.right_of_way.clone();
        let sender = self.wiring.sender.clone();
        let partition = self.partition.clone();
        let epoch = self.epoch;
        self.tasks.spawn(async move {
            tokio::time::sleep(delay).await;
            let mut listed = 0;
            while let Some(change) = changes.next().await {
                // A change needs no list of related objects, since its pass can read them from the server.
                if !is_primary && matches!(change, Change::Listing(_)) {
                    if listed == 0 {
                        right_of_way.give_way().await;
                    }
                    listed = (listed + 1) % PAGE;
                }
                let message = Message {
                    partition: partition.clone(),
                    epoch,
                    kind: position,
                    change,
                };
                // This fails only while the supervisor is stopping.
                let _ = sender.send(message).await;
            }
        });
    }

    /// Notes a change in the cache, and gives the labels that its object had before.
    pub(super) fn record(&mut self, position: usize, change: &Change) -> Vec<String> {
        let kind = &self.plan.kinds[position];
        let cache = &self.wiring.cache;
        let key = self.cache_key(position);
        match change {
            Change::Applied(object) => {
                return cache.watch_shows(&key, object, true, kind.keeps_body_of(object));
            }
            Change::Deleted(object) => return cache.watch_shows(&key, object, false, false),
            Change::Listing(object) => cache.watch_lists(&key, object, kind.keeps_body_of(object)),
            Change::Listed => {
                cache.watch_listed(&key);
                self.health.insert(position, Health::Watching);
            }
            Change::Failed { problem, .. } => {
                cache.watch_failed(&key);
                let problem = format!(
                    "cannot watch the kind {}: {problem}",
                    kind.feed.resource.kind
                );
                self.health.insert(position, Health::Failing(problem));
            }
        }
        Vec::new()
    }

    /// Takes the next step of the start, once each watch has listed or failed. A kind that fails blocks no other.
    pub(super) fn advance(&mut self) {
        if self
            .health
            .values()
            .any(|health| matches!(health, Health::Listing))
        {
            return;
        }
        self.admitted = Some(Urgency::Routine);
        for position in 0..self.plan.kinds.len() {
            if !self.health.contains_key(&position) {
                self.admitted = Some(Urgency::Change);
                self.start_watch(position, Duration::ZERO);
            }
        }
    }

    pub(super) fn state(&self) -> NamespaceState {
        if let Some(right) = &self.plan.lacking_right {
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
        } else if self.admitted == Some(Urgency::Routine) {
            NamespaceState::Ready
        } else {
            NamespaceState::Syncing
        }
    }

    /// Whether at least one controller is at work here.
    pub(super) fn is_working(&self) -> bool {
        let is_reconciled = |(position, health): (&usize, &Health)| {
            self.plan.kinds[*position].is_primary && matches!(health, Health::Watching)
        };
        match self.state() {
            NamespaceState::Ready => true,
            NamespaceState::Failing(_) => {
                self.admitted.is_some() && self.health.iter().any(is_reconciled)
            }
            _ => false,
        }
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        for position in self.health.keys() {
            self.wiring.cache.watch_ends(&self.cache_key(*position));
        }
    }
}
