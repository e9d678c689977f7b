//! How a change of one object leads to the reconciled objects that it concerns.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind},
};

use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};

use super::{
    Reconciled, reference_index::ReferenceIndex, retried_watch::Change, watch_spec::WatchSpec,
};
use crate::{
    object::{Kind, RawObject, marks::MANAGER_LABEL},
    workload,
};

/// The Deployment controller sets it on each rollout.
const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

pub(super) type Mapper<K> = Box<dyn Fn(&RawObject) -> Vec<ObjectRef<K>> + Send>;

/// A kind that a controller watches beside the one that it reconciles.
pub(super) struct Relation<K: Reconciled> {
    pub(super) watch_spec: WatchSpec,
    pub(super) link: Link<K>,
}

/// How to get from an object of the related kind to the reconciled objects.
pub(super) enum Link<K: Reconciled> {
    Owned,
    OwnedWorkload(Milestones),
    /// It finds the changed object's owners too, since a Secret or ConfigMap may be one of their snapshots.
    Referenced(ReferenceIndex<K>),
    Mapped(Mapper<K>),
}

impl<K: Reconciled> Link<K> {
    /// The objects that one event concerns. `earlier_labels` are those that its object had before it.
    pub(super) fn concerned(
        &mut self,
        change: &Change,
        earlier_labels: &[String],
    ) -> Vec<ObjectRef<K>> {
        if let Self::OwnedWorkload(milestones) = self
            && !milestones.is_reached_by::<K>(change)
        {
            return Vec::new();
        }
        let (Change::Applied(changed) | Change::Deleted(changed)) = change else {
            return Vec::new();
        };
        match self {
            Self::Owned | Self::OwnedWorkload(_) => {
                owners_or_former(&changed.metadata, earlier_labels)
            }
            Self::Referenced(index) => {
                let mut concerned = index.referrers(&changed.metadata, earlier_labels);
                concerned.extend(owners_or_former(&changed.metadata, earlier_labels));
                concerned
            }
            Self::Mapped(mapper) => run_mapper(mapper, changed),
        }
    }
}

/// The mapper is the author's code, and its panic must not stop the watches.
fn run_mapper<K: Reconciled>(mapper: &Mapper<K>, changed: &RawObject) -> Vec<ObjectRef<K>> {
    match catch_unwind(AssertUnwindSafe(|| mapper(changed))) {
        Ok(concerned) => concerned,
        Err(_panic) => {
            let ObjectMeta {
                namespace, name, ..
            } = &changed.metadata;
            tracing::error!(
                namespace,
                name,
                "a mapper panicked, so this change triggers nothing"
            );
            Vec::new()
        }
    }
}

/// Tells the changes of workloads that matter to a pass from the many small steps of a rollout.
pub(super) struct Milestones {
    kind: Kind,
    /// By uid, a hash of what mattered at the last event.
    last: HashMap<Option<String>, u64>,
}

impl Milestones {
    pub(super) fn of(kind: Kind) -> Self {
        Self {
            kind,
            last: HashMap::new(),
        }
    }

    fn is_reached_by<K: Reconciled>(&mut self, change: &Change) -> bool {
        match change {
            Change::Applied(workload) if !owners::<K>(&workload.metadata).is_empty() => {
                let state = self.state_of(workload);
                let earlier = self.last.insert(workload.metadata.uid.clone(), state);
                return earlier != Some(state);
            }
            Change::Applied(workload) | Change::Deleted(workload) => {
                self.last.remove(&workload.metadata.uid);
            }
            // Events may have been missed.
            Change::Listed => self.last.clear(),
            Change::Listing(_) | Change::Failed { .. } => {}
        }
        true
    }

    fn state_of(&self, workload: &RawObject) -> u64 {
        let metadata = &workload.metadata;
        let mut hasher = DefaultHasher::new();
        metadata.generation.hash(&mut hasher);
        metadata.labels.hash(&mut hasher);
        for (key, value) in metadata.annotations.iter().flatten() {
            if key != REVISION_ANNOTATION {
                key.hash(&mut hasher);
                value.hash(&mut hasher);
            }
        }
        for owner in metadata.owner_references.iter().flatten() {
            owner.uid.hash(&mut hasher);
        }
        std::mem::discriminant(&workload::progress_of_raw(&self.kind, workload)).hash(&mut hasher);
        hasher.finish()
    }
}

/// An edit such as `kubectl replace` may drop the owner of an object that was ours. Its name still starts with the
/// owner's, and a guess that names no reconciled object triggers nothing.
fn owners_or_former<K: Reconciled>(
    child: &ObjectMeta,
    earlier_labels: &[String],
) -> Vec<ObjectRef<K>> {
    let has_owner = child.owner_references.iter().flatten().next().is_some();
    let was_ours = earlier_labels.iter().any(|label| {
        label
            .split_once('=')
            .is_some_and(|(key, _)| key == MANAGER_LABEL)
    });
    if has_owner || !was_ours {
        return owners(child);
    }
    let name = child.name.as_deref().unwrap_or_default();
    let mut guesses = vec![reference_beside(child, name)];
    for (end, _) in name.match_indices('-') {
        guesses.push(reference_beside(child, &name[..end]));
    }
    guesses
}

fn reference_beside<K: Reconciled>(child: &ObjectMeta, name: &str) -> ObjectRef<K> {
    let mut reference = ObjectRef::new(name);
    if !Kind::of::<K>().is_cluster_scoped {
        reference.namespace = child.namespace.clone();
    }
    reference
}

fn owners<K: Reconciled>(child: &ObjectMeta) -> Vec<ObjectRef<K>> {
    let mut owners = Vec::new();
    for owner in child.owner_references.iter().flatten() {
        let group = owner
            .api_version
            .rsplit_once('/')
            .map_or("", |(group, _)| group);
        if owner.kind != K::kind(&()) || group != K::group(&()) {
            continue;
        }
        owners.push(reference_beside(child, &owner.name));
    }
    owners
}
