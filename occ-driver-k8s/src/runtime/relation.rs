//! How a change of one object leads to the reconciled objects that it concerns.

use std::{
    collections::{HashMap, HashSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};
use occ_core::files::References;

use super::{Reconciled, feed::Feed};
use crate::{api::RawObject, cache::labels_of};

pub(super) type Mapper<K> = Box<dyn Fn(&RawObject) -> Vec<ObjectRef<K>> + Send>;

pub(super) struct Relation<K: Reconciled> {
    pub(super) feed: Feed,
    pub(super) link: Link<K>,
}

pub(super) enum Link<K: Reconciled> {
    Owned,
    /// It also finds the owners, as those of snapshots.
    Referenced(ReferenceIndex<K>),
    Mapped(Mapper<K>),
}

impl<K: Reconciled> Link<K> {
    /// `earlier_labels` are those that the object had before this change.
    pub(super) fn concerned(
        &self,
        changed: &RawObject,
        earlier_labels: &[String],
    ) -> Vec<ObjectRef<K>> {
        match self {
            Self::Owned => owners(&changed.metadata),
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
        if !crate::api::Kind::of::<K>().is_cluster_scoped {
            reference.namespace = child.namespace.clone();
        }
        owners.push(reference);
    }
    owners
}

/// One way in which a spec picks Secrets or ConfigMaps.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Pick {
    /// `None` for a cluster-scoped referrer, which may take its references from any namespace.
    namespace: Option<String>,
    by: Criterion,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Criterion {
    Name(String),
    /// As `KEY=VALUE`.
    Label(String),
}

/// Who refers to which Secrets, or to which ConfigMaps.
pub(super) struct ReferenceIndex<K: Reconciled> {
    references_of: Box<dyn Fn(&K) -> References + Send>,
    is_of_secrets: bool,
    referrers: HashMap<Pick, HashSet<ObjectRef<K>>>,
    picks: HashMap<ObjectRef<K>, Vec<Pick>>,
}

impl<K: Reconciled> ReferenceIndex<K> {
    pub(super) fn new(
        feed: &Feed,
        references_of: impl Fn(&K) -> References + Send + 'static,
    ) -> Self {
        Self {
            references_of: Box::new(references_of),
            is_of_secrets: feed.resource.kind == "Secret",
            referrers: HashMap::new(),
            picks: HashMap::new(),
        }
    }

    pub(super) fn update(&mut self, reference: &ObjectRef<K>, object: &K) {
        let picks = self.picks_of(object);
        if self.picks.get(reference) == Some(&picks) {
            return;
        }
        self.remove(reference);
        for pick in &picks {
            self.referrers
                .entry(pick.clone())
                .or_default()
                .insert(reference.clone());
        }
        self.picks.insert(reference.clone(), picks);
    }

    pub(super) fn remove(&mut self, reference: &ObjectRef<K>) {
        for pick in self.picks.remove(reference).unwrap_or_default() {
            if let Some(referrers) = self.referrers.get_mut(&pick) {
                referrers.remove(reference);
                if referrers.is_empty() {
                    self.referrers.remove(&pick);
                }
            }
        }
    }

    fn picks_of(&self, object: &K) -> Vec<Pick> {
        let references = (self.references_of)(object);
        let mut criteria = Vec::new();
        if self.is_of_secrets {
            criteria.extend(references.secrets().iter().cloned().map(Criterion::Name));
        } else {
            criteria.extend(
                references
                    .config_maps()
                    .iter()
                    .cloned()
                    .map(Criterion::Name),
            );
            for (key, value) in references.labels() {
                criteria.push(Criterion::Label(format!("{key}={value}")));
            }
        }
        let namespace = &object.meta().namespace;
        let pick = |by| Pick {
            namespace: namespace.clone(),
            by,
        };
        criteria.into_iter().map(pick).collect()
    }

    fn referrers(&self, changed: &ObjectMeta, earlier_labels: &[String]) -> Vec<ObjectRef<K>> {
        let mut criteria = vec![Criterion::Name(changed.name.clone().unwrap_or_default())];
        criteria.extend(labels_of(changed).into_iter().map(Criterion::Label));
        criteria.extend(earlier_labels.iter().cloned().map(Criterion::Label));

        let mut found = Vec::new();
        for by in criteria {
            for namespace in [changed.namespace.clone(), None] {
                let pick = Pick {
                    namespace,
                    by: by.clone(),
                };
                found.extend(self.referrers.get(&pick).into_iter().flatten().cloned());
            }
        }
        found
    }
}
