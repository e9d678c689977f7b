//! How a change of one object leads to the reconciled objects that it concerns.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind},
};

use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};

use super::{
    Reconciled,
    feed::{Change, Feed},
    reference_index::ReferenceIndex,
};
use crate::{
    api::{Kind, RawObject},
    rollout,
};

/// The Deployment controller sets it on each rollout.
const REVISION_ANNOTATION: &str = "deployment.kubernetes.io/revision";

pub(super) type Mapper<K> = Box<dyn Fn(&RawObject) -> Vec<ObjectRef<K>> + Send>;

pub(super) struct Relation<K: Reconciled> {
    pub(super) feed: Feed,
    pub(super) link: Link<K>,
}

pub(super) enum Link<K: Reconciled> {
    Owned,
    OwnedWorkload(Milestones),
    /// It also finds the owners, as those of snapshots.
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
            Self::Owned | Self::OwnedWorkload(_) => owners(&changed.metadata),
            Self::Referenced(index) => {
                let mut concerned = index.referrers(&changed.metadata, earlier_labels);
                concerned.extend(owners(&changed.metadata));
                concerned
            }
            Self::Mapped(mapper) => catch_unwind(AssertUnwindSafe(|| mapper(changed)))
                .unwrap_or_else(|_| {
                    let ObjectMeta {
                        namespace, name, ..
                    } = &changed.metadata;
                    tracing::error!(
                        namespace,
                        name,
                        "a mapper panicked, so this change triggers nothing"
                    );
                    Vec::new()
                }),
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
                return self.last.insert(workload.metadata.uid.clone(), state) != Some(state);
            }
            Change::Applied(workload) | Change::Deleted(workload) => {
                _ = self.last.remove(&workload.metadata.uid)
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
        for annotation in metadata.annotations.iter().flatten() {
            if annotation.0 != REVISION_ANNOTATION {
                annotation.hash(&mut hasher);
            }
        }
        for owner in metadata.owner_references.iter().flatten() {
            owner.uid.hash(&mut hasher);
        }
        std::mem::discriminant(&rollout::judge_raw(&self.kind, workload)).hash(&mut hasher);
        hasher.finish()
    }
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
        let mut reference = ObjectRef::new(&owner.name);
        if !Kind::of::<K>().is_cluster_scoped {
            reference.namespace = child.namespace.clone();
        }
        owners.push(reference);
    }
    owners
}
