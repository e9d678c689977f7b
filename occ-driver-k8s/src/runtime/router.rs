//! One controller's store and queue, fed by changes.

use std::{collections::HashSet, sync::Arc};

use futures::channel::mpsc::UnboundedSender;
use kube::{
    Resource, ResourceExt,
    api::{DynamicObject, ObjectMeta},
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher::Event,
    },
};
use occ_core::{Finding, format::decode, scope::Shard};
use serde::de::DeserializeOwned;

use super::{
    Monitor, Partition,
    feed::{Change, Feed},
};

/// What a controller can reconcile.
pub trait Reconciled:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Send + Sync + 'static> Reconciled
    for K
{
}

pub(super) type Mapper<K> = Box<dyn Fn(&DynamicObject) -> Vec<ObjectRef<K>> + Send>;

/// A [`Router`] of any kind.
pub(super) trait Route: Send {
    fn primary(&self) -> &Feed;

    fn related(&self) -> Vec<&Feed>;

    fn take(&mut self, feed: &Feed, partition: &Partition, change: &Change);

    /// Forgets a partition's objects without reconciling them, and names those that have finalizers.
    fn evict(&mut self, partition: &Partition) -> Vec<String>;
}

pub(super) struct Router<K: Reconciled> {
    pub(super) primary: Feed,
    pub(super) related: Vec<(Feed, Mapper<K>)>,
    pub(super) writer: Writer<K>,
    pub(super) store: Store<K>,
    pub(super) queue: UnboundedSender<ObjectRef<K>>,
    pub(super) shard: Shard,
    pub(super) monitor: Monitor,
    pub(super) ignores_status: bool,
}

pub(super) fn typed<K: Resource<DynamicType = ()> + DeserializeOwned>(
    object: &DynamicObject,
) -> Result<K, Finding> {
    let mut value = serde_json::json!(object);
    // The items of a list do not say what they are.
    (value["apiVersion"], value["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
    decode(&value)
}

fn describe<K: Resource<DynamicType = ()>>(metadata: &ObjectMeta) -> String {
    format!(
        "{} {}/{}",
        K::kind(&()),
        metadata.namespace.as_deref().unwrap_or_default(),
        metadata.name.as_deref().unwrap_or_default()
    )
}

impl<K: Reconciled> Router<K> {
    fn reference(object: &DynamicObject) -> ObjectRef<K> {
        object.namespace().iter().fold(
            ObjectRef::new(&object.name_any()),
            |reference, namespace| reference.within(namespace),
        )
    }

    fn objects_in(&self, partition: &Partition) -> Vec<Arc<K>> {
        let is_in = |object: &K| {
            partition.as_ref().is_none_or(|namespace| {
                object.meta().namespace.as_deref() == Some(namespace.as_str())
            })
        };
        self.store
            .state()
            .into_iter()
            .filter(|object| is_in(object))
            .collect()
    }

    fn trigger(&self, reference: ObjectRef<K>) {
        // The queue is closed only once its controller has stopped.
        let _ = self.queue.unbounded_send(reference);
    }

    fn forget(&mut self, object: &K) {
        self.writer
            .apply_watcher_event(&Event::Delete(object.clone()));
    }

    /// The store is written first, so that the reconcile finds the object.
    fn update(&mut self, object: &DynamicObject, exists: bool) {
        let (reference, name) = (Self::reference(object), describe::<K>(&object.metadata));
        let (old, new) = (
            self.store.get(&reference),
            (exists && self.shard.owns(object.annotations())).then(|| typed::<K>(object)),
        );
        self.monitor.update(|status| match &new {
            Some(Err(finding)) => {
                _ = status
                    .malformed
                    .insert(name.clone())
                    .then(|| tracing::warn!(object = name, %finding, "skipped"))
            }
            _ => _ = status.malformed.remove(&name),
        });
        let Some(Ok(new)) = new else {
            return old.iter().for_each(|old| self.forget(old));
        };
        let is_news = old.is_none_or(|old| self.differs(old.meta(), new.meta()));
        self.writer.apply_watcher_event(&Event::Apply(new));
        if is_news {
            self.trigger(reference);
        }
    }

    fn differs(&self, old: &ObjectMeta, new: &ObjectMeta) -> bool {
        let steady = |metadata: &ObjectMeta| ObjectMeta {
            resource_version: None,
            ..metadata.clone()
        };
        if self.ignores_status && new.generation.is_some() {
            steady(old) != steady(new)
        } else {
            old.resource_version != new.resource_version
        }
    }

    fn forget_malformed(&self, partition: &Partition) {
        let prefix = format!(
            "{} {}",
            K::kind(&()),
            partition
                .as_ref()
                .map(|namespace| format!("{namespace}/"))
                .unwrap_or_default()
        );
        self.monitor
            .update(|status| status.malformed.retain(|name| !name.starts_with(&prefix)));
    }

    fn take_primary(&mut self, partition: &Partition, change: &Change) {
        match change {
            Change::Applied(object) => self.update(object, true),
            Change::Deleted(object) => self.update(object, false),
            Change::Listed(objects) => {
                let present: HashSet<_> = objects.iter().map(Self::reference).collect();
                let vanished = self
                    .objects_in(partition)
                    .into_iter()
                    .filter(|known| !present.contains(&ObjectRef::from_obj(&**known)));
                vanished.for_each(|known| self.forget(&known));
                self.forget_malformed(partition);
                objects.iter().for_each(|object| self.update(object, true));
            }
            Change::Failed { .. } => {}
        }
    }
}

impl<K: Reconciled> Route for Router<K> {
    fn primary(&self) -> &Feed {
        &self.primary
    }

    fn related(&self) -> Vec<&Feed> {
        self.related.iter().map(|(feed, _)| feed).collect()
    }

    fn take(&mut self, feed: &Feed, partition: &Partition, change: &Change) {
        if *feed == self.primary {
            self.take_primary(partition, change);
        }
        for (_, mapper) in self.related.iter().filter(|(related, _)| related == feed) {
            let concerned = match change {
                Change::Applied(object) | Change::Deleted(object) => mapper(object),
                // Related objects are not cached, so after a gap anything nearby may have been affected.
                Change::Listed(_) => {
                    let nearby = self.objects_in(if self.primary.is_cluster_scoped {
                        &None
                    } else {
                        partition
                    });
                    nearby
                        .iter()
                        .map(|object| ObjectRef::from_obj(&**object))
                        .collect()
                }
                Change::Failed { .. } => Vec::new(),
            };
            concerned
                .into_iter()
                .filter(|reference| self.store.get(reference).is_some())
                .for_each(|reference| self.trigger(reference));
        }
    }

    fn evict(&mut self, partition: &Partition) -> Vec<String> {
        let objects = self.objects_in(partition);
        objects.iter().for_each(|object| self.forget(object));
        self.forget_malformed(partition);
        objects
            .iter()
            .filter(|object| !object.finalizers().is_empty())
            .map(|object| describe::<K>(object.meta()))
            .collect()
    }
}
