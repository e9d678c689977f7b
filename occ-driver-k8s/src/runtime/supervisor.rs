//! Starts and stops each namespace's watches, and hands their changes to the controllers.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::StreamExt;
use kube::{Client, runtime::watcher};
use occ_core::scope::Scope;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Discovery, Monitor, NamespaceState, Partition,
    access::{Verdict, Verdicts},
    feed::{Change, Feed},
    router::Route,
    status::name_of,
};

const AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// Between namespaces that join together, whose connections and lists would otherwise all come at once.
const PACE: Duration = Duration::from_millis(25);

struct Message {
    partition: Partition,
    /// Tells the stragglers of stopped watches from those of their successors.
    epoch: u64,
    feed: usize,
    change: Change,
}

/// The watches of one partition, which stop when this is dropped.
struct Watches {
    epoch: u64,
    feeds: Vec<usize>,
    only_finalizes: bool,
    unlisted: BTreeSet<usize>,
    failing: BTreeMap<usize, String>,
    /// Changes wait here until every feed has listed, so that no reconcile runs on half a picture.
    held: Vec<(usize, Change)>,
    _tasks: JoinSet<()>,
}

pub(super) struct Supervisor<'a> {
    client: Client,
    routes: &'a mut [Box<dyn Route>],
    monitor: &'a Monitor,
    feeds: Vec<Feed>,
    is_global: bool,
    verdicts: Verdicts,
    running: BTreeMap<Partition, Watches>,
    sender: mpsc::Sender<Message>,
    last_epoch: u64,
}

/// Runs until it is dropped. The stores stay filled, for the reconciles that are still running.
pub(super) async fn supervise(
    discovery: Discovery,
    routes: &mut [Box<dyn Route>],
    monitor: &Monitor,
) {
    let mut feeds = Vec::new();
    for feed in routes
        .iter()
        .flat_map(|route| route.related().into_iter().chain([route.primary()]))
    {
        if !feeds.contains(feed) {
            feeds.push(feed.clone());
        }
    }
    let namespaced = feeds.iter().filter(|feed| !feed.is_cluster_scoped);
    let mut discovery = discovery.require(namespaced.map(|feed| feed.rule(&["list", "watch"])));
    discovery.reconciled = routes
        .iter()
        .map(|route| route.primary().clone())
        .filter(|feed| !feed.is_cluster_scoped)
        .collect();
    let (client, is_global) = (
        discovery.server.client.clone(),
        *discovery.spec.fixed() == Scope::All,
    );

    let (mut scope, (sender, mut messages), (verdicts, running)) =
        (discovery.start(), mpsc::channel(256), Default::default());
    let mut supervisor = Supervisor {
        client,
        routes,
        monitor,
        feeds,
        is_global,
        verdicts,
        running,
        sender,
        last_epoch: 0,
    };
    loop {
        tokio::select! {
            Ok(()) = scope.verdicts.changed() => {
                let verdicts = scope.verdicts.borrow_and_update().clone();
                supervisor.follow(verdicts.unwrap_or_default());
            }
            Some(message) = messages.recv() => supervisor.take(message),
        }
    }
}

impl Supervisor<'_> {
    fn follow(&mut self, mut verdicts: Verdicts) {
        if !self.is_global && self.feeds.iter().any(|feed| feed.is_cluster_scoped) {
            verdicts.insert(None, Verdict::Granted);
        }
        let before = std::mem::replace(&mut self.verdicts, verdicts.clone());
        for partition in before
            .keys()
            .filter(|partition| !verdicts.contains_key(*partition))
        {
            self.stop(partition, None);
        }
        let mut delay = Duration::ZERO;
        for (partition, verdict) in verdicts
            .iter()
            .filter(|(partition, verdict)| before.get(*partition) != Some(verdict))
        {
            match verdict {
                Verdict::Denied { right, finalizable } if finalizable.is_empty() => {
                    self.stop(partition, Some(NamespaceState::Forbidden(right.clone())));
                    continue;
                }
                Verdict::Denied { right, .. } => self
                    .monitor
                    .set(partition, Some(NamespaceState::Forbidden(right.clone()))),
                Verdict::Granted => self.monitor.set(partition, Some(NamespaceState::Syncing)),
            }
            self.evict(partition);
            self.start(partition.clone(), delay);
            delay += PACE;
        }
    }

    fn is_primary(&self, feed: usize) -> bool {
        self.routes
            .iter()
            .any(|route| *route.primary() == self.feeds[feed])
    }

    fn start(&mut self, partition: Partition, delay: Duration) {
        let finalizable = match self.verdicts.get(&partition) {
            Some(Verdict::Denied { finalizable, .. }) => Some(finalizable),
            _ => None,
        };
        let belongs = |feed: &Feed| {
            (self.is_global || feed.is_cluster_scoped == partition.is_none())
                && finalizable.is_none_or(|kinds| kinds.contains(feed))
        };
        let (feeds, only_finalizes): (Vec<usize>, _) = (
            (0..self.feeds.len())
                .filter(|feed| belongs(&self.feeds[*feed]))
                .collect(),
            finalizable.is_some(),
        );
        self.last_epoch += 1;
        let (epoch, mut tasks) = (self.last_epoch, JoinSet::new());
        for &feed in &feeds {
            let (mut changes, sender, partition) = (
                self.feeds[feed].watch(&self.client, &partition, watcher::Config::default()),
                self.sender.clone(),
                partition.clone(),
            );
            tasks.spawn(async move {
                tokio::time::sleep(delay).await;
                while let Some(change) = changes.next().await {
                    let _ = sender
                        .send(Message {
                            partition: partition.clone(),
                            epoch,
                            feed,
                            change,
                        })
                        .await;
                }
            });
        }
        if feeds.is_empty() {
            self.monitor.set(&partition, Some(NamespaceState::Ready));
        }
        let unlisted = feeds.iter().copied().collect();
        self.running.insert(
            partition,
            Watches {
                epoch,
                feeds,
                only_finalizes,
                unlisted,
                failing: BTreeMap::new(),
                held: Vec::new(),
                _tasks: tasks,
            },
        );
    }

    /// Leaving is not deletion: nothing is reconciled, and nothing is cleaned up.
    fn stop(&mut self, partition: &Partition, state: Option<NamespaceState>) {
        let (namespace, left_behind) = (name_of(partition), self.evict(partition));
        if !left_behind.is_empty() {
            tracing::warn!(namespace, objects = ?left_behind, "these objects have finalizers, and are no longer reconciled");
            self.monitor.update(|status| {
                _ = status
                    .finalizers_left_behind
                    .insert(namespace.into(), left_behind)
            });
        }
        self.monitor.set(partition, state);
    }

    fn evict(&mut self, partition: &Partition) -> Vec<String> {
        let Some(watches) = self.running.remove(partition) else {
            return Vec::new();
        };
        let is_fed = |route: &&mut Box<dyn Route>| {
            watches
                .feeds
                .iter()
                .any(|feed| self.feeds[*feed] == *route.primary())
        };
        self.routes
            .iter_mut()
            .filter(is_fed)
            .flat_map(|route| route.evict(partition))
            .collect()
    }

    fn take(
        &mut self,
        Message {
            partition,
            epoch,
            feed,
            mut change,
        }: Message,
    ) {
        let is_primary = self.is_primary(feed);
        let Some(watches) = self
            .running
            .get_mut(&partition)
            .filter(|watches| watches.epoch == epoch)
        else {
            return;
        };
        let may_change_state = matches!(change, Change::Listed(_) | Change::Failed { .. });
        match &mut change {
            Change::Failed {
                is_forbidden: true,
                problem,
            } => {
                self.stop(
                    &partition,
                    Some(NamespaceState::Forbidden(std::mem::take(problem))),
                );
                return self.start(partition, AFTER_REFUSAL);
            }
            Change::Failed { problem, .. } => _ = watches.failing.insert(feed, problem.clone()),
            Change::Listed(objects) => {
                watches.failing.remove(&feed);
                watches.unlisted.remove(&feed);
                watches.held.retain(|(earlier, _)| *earlier != feed);
                objects.retain(|object| {
                    is_primary
                        && (!watches.only_finalizes || object.metadata.deletion_timestamp.is_some())
                });
                objects.shrink_to_fit();
            }
            Change::Applied(object)
                if watches.only_finalizes && object.metadata.deletion_timestamp.is_none() =>
            {
                return;
            }
            Change::Applied(_) | Change::Deleted(_) => {}
        }
        if is_primary || watches.unlisted.is_empty() || matches!(change, Change::Listed(_)) {
            watches.held.push((feed, change));
        }
        if watches.unlisted.is_empty() {
            // Related feeds go first, so that a new namespace's objects are queued once.
            let is_primary = |feed: usize| {
                self.routes
                    .iter()
                    .any(|route| *route.primary() == self.feeds[feed])
            };
            watches.held.sort_by_key(|(feed, _)| is_primary(*feed));
            for (feed, change) in watches.held.drain(..) {
                self.routes
                    .iter_mut()
                    .for_each(|route| route.take(&self.feeds[feed], &partition, &change));
            }
        }
        if may_change_state && watches.unlisted.is_empty() {
            self.monitor
                .update(|status| _ = status.finalizers_left_behind.remove(name_of(&partition)));
        }
        if may_change_state && !watches.only_finalizes {
            let healthy = if watches.unlisted.is_empty() {
                NamespaceState::Ready
            } else {
                NamespaceState::Syncing
            };
            self.monitor.set(
                &partition,
                Some(
                    watches
                        .failing
                        .values()
                        .next()
                        .cloned()
                        .map_or(healthy, NamespaceState::Failing),
                ),
            );
        }
    }
}

impl Drop for Supervisor<'_> {
    fn drop(&mut self) {
        self.monitor.update(|status| status.namespaces.clear());
    }
}
