//! Who refers to which Secrets, or to which ConfigMaps.
//!
//! An object is indexed at the start of its reconcile, so that the author's function runs on the
//! reconcile's thread. Until then it needs no entry, since it is waiting for a reconcile anyway.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::{
    api::ObjectMeta,
    runtime::reflector::{ObjectRef, Store},
};
use occ_core::files::References;

use super::{Reconciled, watch_spec::WatchSpec};
use crate::cache::labels_of;

/// One way in which a spec selects Secrets or ConfigMaps.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Selector {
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

#[derive(Default)]
struct Referrer {
    selectors: Vec<Selector>,
    /// The number of the object's last change that the selectors do not show yet.
    unindexed_change: Option<u64>,
}

struct Entries<K: Reconciled> {
    referrers: HashMap<ObjectRef<K>, Referrer>,
    by_selector: HashMap<Selector, HashSet<ObjectRef<K>>>,
    /// Numbers the changes, so that `refresh` notices one that came while it ran.
    changes: u64,
}

#[derive(Clone)]
pub(super) struct ReferenceIndex<K: Reconciled> {
    references_of: Arc<dyn Fn(&K) -> References + Send + Sync>,
    is_of_secrets: bool,
    entries: Arc<Mutex<Entries<K>>>,
}

impl<K: Reconciled> ReferenceIndex<K> {
    pub(super) fn new(
        watch_spec: &WatchSpec,
        references_of: impl Fn(&K) -> References + Send + Sync + 'static,
    ) -> Self {
        let entries = Entries {
            referrers: HashMap::new(),
            by_selector: HashMap::new(),
            changes: 0,
        };
        Self {
            references_of: Arc::new(references_of),
            is_of_secrets: watch_spec.resource.kind == "Secret",
            entries: Arc::new(Mutex::new(entries)),
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries<K>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the object must be indexed again. Call it after the store has the change.
    pub(super) fn note_change(&self, reference: &ObjectRef<K>) {
        let entries = &mut *self.entries();
        entries.changes += 1;
        let referrer = entries.referrers.entry(reference.clone()).or_default();
        referrer.unindexed_change = Some(entries.changes);
    }

    pub(super) fn remove(&self, reference: &ObjectRef<K>) {
        let mut entries = self.entries();
        entries.set_selectors(reference, Vec::new());
        entries.referrers.remove(reference);
    }

    /// Indexes the object if it has changed.
    pub(super) fn refresh(&self, reference: &ObjectRef<K>, store: &Store<K>) {
        let change = self
            .entries()
            .referrers
            .get(reference)
            .and_then(|referrer| referrer.unindexed_change);
        let (Some(change), Some(object)) = (change, store.get(reference)) else {
            return;
        };
        let selectors = self.selectors_of(&object);

        let mut entries = self.entries();
        entries.set_selectors(reference, selectors);
        if let Some(referrer) = entries.referrers.get_mut(reference)
            && referrer.unindexed_change == Some(change)
        {
            referrer.unindexed_change = None;
        }
    }

    fn selectors_of(&self, object: &K) -> Vec<Selector> {
        let references = (self.references_of)(object);
        let mut criteria = Vec::new();
        if self.is_of_secrets {
            criteria.extend(references.secrets.iter().cloned().map(Criterion::Name));
        } else {
            criteria.extend(references.config_maps.iter().cloned().map(Criterion::Name));
            for (key, value) in references.labels {
                criteria.push(Criterion::Label(format!("{key}={value}")));
            }
        }
        let namespace = &object.meta().namespace;
        criteria
            .into_iter()
            .map(|by| Selector {
                namespace: namespace.clone(),
                by,
            })
            .collect()
    }

    /// The objects that select the changed one, or did so by one of its `earlier_labels`.
    pub(super) fn referrers(
        &self,
        changed: &ObjectMeta,
        earlier_labels: &[String],
    ) -> Vec<ObjectRef<K>> {
        let mut criteria = vec![Criterion::Name(changed.name.clone().unwrap_or_default())];
        criteria.extend(labels_of(changed).into_iter().map(Criterion::Label));
        criteria.extend(earlier_labels.iter().cloned().map(Criterion::Label));

        let entries = self.entries();
        let mut found = Vec::new();
        for by in criteria {
            for namespace in [changed.namespace.clone(), None] {
                let selector = Selector {
                    namespace,
                    by: by.clone(),
                };
                found.extend(
                    entries
                        .by_selector
                        .get(&selector)
                        .into_iter()
                        .flatten()
                        .cloned(),
                );
            }
        }
        found
    }
}

impl<K: Reconciled> Entries<K> {
    fn set_selectors(&mut self, reference: &ObjectRef<K>, selectors: Vec<Selector>) {
        let Some(referrer) = self.referrers.get_mut(reference) else {
            return;
        };
        for selector in std::mem::replace(&mut referrer.selectors, selectors) {
            if let Some(referrers) = self.by_selector.get_mut(&selector) {
                referrers.remove(reference);
                if referrers.is_empty() {
                    self.by_selector.remove(&selector);
                }
            }
        }
        for selector in &referrer.selectors {
            self.by_selector
                .entry(selector.clone())
                .or_default()
                .insert(reference.clone());
        }
    }
}
