//! Keeps one controller's store up to date, and queues the objects that a change concerns.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use kube::{
    ResourceExt,
    api::{ApiResource, ObjectMeta},
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::Event,
    },
};
use occ_core::{Finding, management::Reason, scope::ScopeSpec};
use tokio::task::JoinSet;

use super::{
    Monitor, Partition, Reconciled,
    queue::{ReconcileQueue, Trigger, Urgency},
    reading::{observed_generation, reference_to, typed},
    reference_index::ReferenceIndex,
    relation::{Link, Relation},
    reporter::Reporter,
    retried_watch::Change,
    watch_spec::WatchSpec,
};
use crate::{cache::ObjectVersion, object::RawObject, pass::PANIC_MESSAGE};

/// A change, and where it has come from.
pub(super) struct WatchEvent<'a> {
    pub(super) watch_spec: &'a WatchSpec,
    pub(super) partition: &'a Partition,
    pub(super) change: &'a Change,
    /// The labels that the changed object had before.
    pub(super) earlier_labels: &'a [String],
}

/// Which of a partition's triggers go on to the queue. The others are held back until more is admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// The reconciled kinds are still being listed.
    Nothing,
    /// The related kinds are still being listed, which a user's change need not wait for.
    ChangesOnly,
    Everything,
}

impl Admission {
    fn admits(self, urgency: Urgency) -> bool {
        match self {
            Self::Nothing => false,
            Self::ChangesOnly => urgency == Urgency::Change,
            Self::Everything => true,
        }
    }
}

/// An object with finalizers that is no longer reconciled.
pub(super) struct LeftBehind {
    pub(super) namespace: Option<String>,
    pub(super) description: String,
}

/// An [`ObjectTracker`] without its type parameter, so that one list holds those of all controllers.
pub(super) trait AnyTracker: Send {
    /// The kind that the controller reconciles.
    fn primary(&self) -> &WatchSpec;

    /// The other kinds whose changes may lead to a reconcile.
    fn related(&self) -> Vec<&WatchSpec>;

    fn reporter(&self) -> &Reporter;

    fn handle(&mut self, event: &WatchEvent<'_>);

    /// Sets which of the partition's triggers go on to the queue, and sends on those that now may.
    fn admit(&mut self, partition: &Partition, admission: Admission);

    /// Forgets a partition's objects without reconciling them.
    fn evict(&mut self, partition: &Partition) -> Vec<LeftBehind>;
}

pub(super) struct ObjectTracker<K: Reconciled> {
    primary: WatchSpec,
    pub(super) relations: Vec<Relation<K>>,
    pub(super) ignores_status: bool,
    pub(super) store: Store<K>,
    pub(super) queue: ReconcileQueue<K>,
    writer: Writer<K>,
    scope: ScopeSpec,
    monitor: Monitor,
    reporter: Reporter,
    /// By namespace, the objects that are in the store or malformed.
    known: BTreeMap<Option<String>, HashSet<ObjectRef<K>>>,
    /// The task that reports each malformed object.
    malformed: HashMap<ObjectRef<K>, JoinSet<()>>,
    /// For each list that is still coming in, the objects that it has had so far.
    listings: HashMap<Partition, HashSet<ObjectRef<K>>>,
    /// The partitions that are starting.
    gates: HashMap<Partition, Gate<K>>,
}

/// The triggers that a starting partition holds back.
struct Gate<K: Reconciled> {
    admission: Admission,
    held: HashMap<ObjectRef<K>, Urgency>,
}

fn describe<K: Reconciled>(reference: &ObjectRef<K>) -> String {
    let namespace = reference.namespace.as_deref().unwrap_or_default();
    format!("{} {namespace}/{}", K::kind(&()), reference.name)
}

impl<K: Reconciled> ObjectTracker<K> {
    pub(super) fn new(
        queue: ReconcileQueue<K>,
        scope: ScopeSpec,
        monitor: Monitor,
        reporter: Reporter,
    ) -> Self {
        let mut writer = Writer::default();
        // This marks the store as ready. The real lists are never sent like this, since each would
        // replace the objects of all other namespaces too.
        writer.apply_watcher_event(&Event::Init);
        writer.apply_watcher_event(&Event::InitDone);
        Self {
            primary: WatchSpec::of::<K>(),
            relations: Vec::new(),
            ignores_status: false,
            store: writer.as_reader(),
            queue,
            writer,
            scope,
            monitor,
            reporter,
            known: BTreeMap::new(),
            malformed: HashMap::new(),
            listings: HashMap::new(),
            gates: HashMap::new(),
        }
    }

    fn known_in(&self, partition: &Partition) -> Vec<ObjectRef<K>> {
        match partition {
            Some(namespace) => {
                let known = self.known.get(&Some(namespace.to_string()));
                known.into_iter().flatten().cloned().collect()
            }
            None => self.known.values().flatten().cloned().collect(),
        }
    }

    fn is_ours(&self, object: &RawObject) -> bool {
        let namespace = object.metadata.namespace.as_deref();
        self.scope.shard.owns(object.annotations())
            && namespace.is_none_or(|name| self.scope.permits(name))
    }

    fn trigger(&mut self, partition: &Partition, reference: ObjectRef<K>, trigger: Trigger) {
        if self.store.get(&reference).is_none() {
            return;
        }
        if let Some(gate) = self.gates.get_mut(partition)
            && !gate.admission.admits(trigger.urgency)
        {
            let held = gate.held.entry(reference).or_insert(trigger.urgency);
            *held = trigger.urgency.min(*held);
            return;
        }
        self.queue.trigger(&reference, trigger);
    }

    fn remove_from_store(&mut self, reference: &ObjectRef<K>) {
        if let Some(object) = self.store.get(reference) {
            self.writer
                .apply_watcher_event(&Event::Delete(K::clone(&object)));
        }
        for index in self.indexes() {
            index.remove(reference);
        }
        self.queue.forget(reference);
    }

    fn forget(&mut self, reference: &ObjectRef<K>) {
        self.remove_from_store(reference);
        self.clear_malformed(reference);
        if let Some(neighbours) = self.known.get_mut(&reference.namespace) {
            neighbours.remove(reference);
            if neighbours.is_empty() {
                self.known.remove(&reference.namespace);
            }
        }
    }

    fn clear_malformed(&mut self, reference: &ObjectRef<K>) {
        if self.malformed.remove(reference).is_some() {
            self.monitor.update(|status| {
                status.malformed.remove(&describe(reference));
            });
        }
    }

    fn skip_as_malformed(
        &mut self,
        reference: ObjectRef<K>,
        object: &RawObject,
        reason: Reason,
        message: String,
    ) {
        self.remove_from_store(&reference);
        if !self.malformed.contains_key(&reference) {
            tracing::warn!(
                object = describe(&reference),
                problem = message,
                "skipped until it changes"
            );
            self.monitor.update(|status| {
                status.malformed.insert(describe(&reference));
            });
        }
        let mut task = JoinSet::new();
        task.spawn(self.reporter.clone().report_unreadable(
            object.metadata.clone(),
            reason,
            message,
        ));
        // This drops, and so stops, the task that reports an earlier version of the object.
        self.malformed.insert(reference, task);
    }

    pub(super) fn owned_kinds(&self) -> impl Iterator<Item = ApiResource> {
        self.relations
            .iter()
            .filter(|relation| matches!(relation.link, Link::Owned | Link::OwnedWorkload(_)))
            .map(|relation| relation.watch_spec.resource.clone())
    }

    pub(super) fn indexes(&self) -> impl Iterator<Item = &ReferenceIndex<K>> {
        self.relations
            .iter()
            .filter_map(|relation| match &relation.link {
                Link::Referenced(index) => Some(index),
                _ => None,
            })
    }

    /// Stores the object, and says how urgent its reconcile is if it needs one.
    fn update(
        &mut self,
        object: &RawObject,
        urgency_if_new: fn(&RawObject) -> Urgency,
    ) -> Option<Urgency> {
        let reference = reference_to::<K>(&object.metadata);
        if !self.is_ours(object) {
            self.forget(&reference);
            return None;
        }
        self.known
            .entry(reference.namespace.clone())
            .or_default()
            .insert(reference.clone());
        // This runs the author's `Deserialize`, which may panic.
        let stored = catch_unwind(AssertUnwindSafe(|| {
            self.read_into_store(&reference, object, urgency_if_new)
        }));
        match stored {
            Ok(Ok(urgency)) => {
                self.clear_malformed(&reference);
                return urgency;
            }
            Ok(Err(finding)) => {
                let message = format!(
                    "the operator cannot read this object, and skips it until it changes: {finding}"
                );
                self.skip_as_malformed(reference, object, Reason::Invalid, message);
            }
            Err(_panic) => self.skip_as_malformed(
                reference,
                object,
                Reason::Unavailable,
                PANIC_MESSAGE.to_owned(),
            ),
        }
        None
    }

    fn read_into_store(
        &mut self,
        reference: &ObjectRef<K>,
        object: &RawObject,
        urgency_if_new: fn(&RawObject) -> Urgency,
    ) -> Result<Option<Urgency>, Finding> {
        let new = typed::<K>(object)?;
        let urgency = match self.store.get(reference) {
            Some(old) => self.urgency_of_change(old.meta(), new.meta()),
            None => Some(urgency_if_new(object)),
        };
        self.writer.apply_watcher_event(&Event::Apply(new));
        if urgency.is_some() {
            for index in self.indexes() {
                index.note_change(reference);
            }
        }
        Ok(urgency)
    }

    fn urgency_of_change(&self, old: &ObjectMeta, new: &ObjectMeta) -> Option<Urgency> {
        if old.resource_version == new.resource_version {
            return None;
        }
        // A change of the spec raises the generation, so with equal metadata only the status is left.
        let is_only_status =
            new.generation.is_some() && without_version(old) == without_version(new);
        if !is_only_status {
            Some(Urgency::Change)
        } else if self.ignores_status {
            None
        } else {
            Some(Urgency::Unfinished)
        }
    }

    /// Takes a change of the reconciled kind into the store, and says how urgent it is for the changed object.
    fn handle_primary(
        &mut self,
        partition: &Partition,
        change: &Change,
    ) -> Option<(ObjectRef<K>, Urgency)> {
        match change {
            Change::Listing(object) => {
                let reference = reference_to(&object.metadata);
                self.listings
                    .entry(partition.clone())
                    .or_default()
                    .insert(reference.clone());
                let urgency = self.update(object, urgency_at_start)?;
                return Some((reference, urgency));
            }
            Change::Applied(object) => {
                let urgency = self.update(object, |_| Urgency::Change)?;
                return Some((reference_to(&object.metadata), urgency));
            }
            Change::Deleted(object) => self.forget(&reference_to(&object.metadata)),
            Change::Listed => {
                // What the list lacks was deleted while the watch was down.
                let listed = self.listings.remove(partition).unwrap_or_default();
                for reference in self.known_in(partition) {
                    if !listed.contains(&reference) {
                        self.forget(&reference);
                    }
                }
            }
            Change::Failed { .. } => {
                self.listings.remove(partition);
            }
        }
        None
    }

    /// The reconciled objects that a change of a related kind concerns.
    fn handle_related(&mut self, event: &WatchEvent<'_>) -> Vec<ObjectRef<K>> {
        let mut concerned = Vec::new();
        let mut is_related = false;
        for relation in &mut self.relations {
            if event.watch_spec.is_same_kind(&relation.watch_spec) {
                is_related = true;
                concerned.extend(relation.link.concerned(event.change, event.earlier_labels));
            }
        }
        // A new list does not say what has changed meanwhile, so any object may be concerned.
        if is_related && matches!(event.change, Change::Listed) {
            if self.primary.is_cluster_scoped {
                return self.known_in(&None);
            }
            return self.known_in(event.partition);
        }
        concerned
    }
}

fn without_version(metadata: &ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        resource_version: None,
        ..metadata.clone()
    }
}

fn urgency_of_related(change: &Change) -> Urgency {
    match change {
        // What has a generation also has a controller, which keeps changing its status.
        Change::Applied(object) if object.metadata.generation.is_some() => Urgency::Unfinished,
        Change::Applied(_) | Change::Deleted(_) => Urgency::Change,
        _ => Urgency::Routine,
    }
}

/// The urgency of an object that is first seen in a list.
fn urgency_at_start(object: &RawObject) -> Urgency {
    if object.metadata.deletion_timestamp.is_some() {
        return Urgency::Change;
    }
    match (observed_generation(object), object.metadata.generation) {
        (Some(observed), Some(current)) if observed >= current => Urgency::Routine,
        // The spec has changed while nobody was watching.
        (Some(_), Some(_)) => Urgency::Change,
        _ => Urgency::Unfinished,
    }
}

impl<K: Reconciled> AnyTracker for ObjectTracker<K> {
    fn primary(&self) -> &WatchSpec {
        &self.primary
    }

    fn related(&self) -> Vec<&WatchSpec> {
        self.relations
            .iter()
            .map(|relation| &relation.watch_spec)
            .collect()
    }

    fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    fn handle(&mut self, event: &WatchEvent<'_>) {
        // One event triggers each object once, by however many ways it concerns it.
        let mut concerned = HashMap::new();
        if event.watch_spec.is_same_kind(&self.primary) {
            concerned.extend(self.handle_primary(event.partition, event.change));
        }
        for reference in self.handle_related(event) {
            concerned
                .entry(reference)
                .or_insert(urgency_of_related(event.change));
        }
        for (reference, urgency) in concerned {
            let cause = match event.change {
                Change::Applied(object) => Some(ObjectVersion::of(&object.metadata)),
                Change::Deleted(object) => object
                    .metadata
                    .uid
                    .as_deref()
                    .map(ObjectVersion::of_deleted),
                _ => None,
            };
            self.trigger(event.partition, reference, Trigger { urgency, cause });
        }
    }

    fn admit(&mut self, partition: &Partition, admission: Admission) {
        let earlier = self.gates.remove(partition);
        if admission != Admission::Everything {
            let gate = Gate {
                admission,
                held: HashMap::new(),
            };
            self.gates.insert(partition.clone(), gate);
        }
        // The first in line start at once, so the order counts.
        let mut held: Vec<_> = earlier.into_iter().flat_map(|gate| gate.held).collect();
        held.sort_by_cached_key(|(reference, urgency)| (*urgency, describe(reference)));
        for (reference, urgency) in held {
            self.trigger(
                partition,
                reference,
                Trigger {
                    urgency,
                    cause: None,
                },
            );
        }
    }

    fn evict(&mut self, partition: &Partition) -> Vec<LeftBehind> {
        self.listings.remove(partition);
        let mut left_behind = Vec::new();
        for reference in self.known_in(partition) {
            if self
                .store
                .get(&reference)
                .is_some_and(|object| !object.finalizers().is_empty())
            {
                left_behind.push(LeftBehind {
                    namespace: reference.namespace.clone(),
                    description: describe(&reference),
                });
            }
            self.forget(&reference);
        }
        left_behind
    }
}

impl<K: Reconciled> Drop for ObjectTracker<K> {
    fn drop(&mut self) {
        self.queue.close();
    }
}
