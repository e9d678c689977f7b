//! The namespaces that labels and a ConfigMap ask for.

use std::collections::BTreeSet;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Client, ResourceExt, core::PartialObjectMeta, runtime::watcher};
use occ_core::{
    model::NamespaceName,
    scope::{Scope, ScopeSpec},
};

use super::{Partition, reading::typed, retried_watch::Change, watch_spec::WatchSpec};
use crate::object::RawObject;

const CONFIG_MAP_KEY: &str = "namespaces";
/// As the whole list, it asks for all namespaces.
const ALL: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Labels,
    ConfigMap,
}

/// The last good answer of each source.
pub(super) struct Sources {
    spec: ScopeSpec,
    changes: BoxStream<'static, (Source, Change)>,
    /// The sources that have neither listed nor failed yet.
    silent: BTreeSet<Source>,
    /// The namespaces that the selector matches.
    labelled: BTreeSet<NamespaceName>,
    /// What a list of namespaces has had so far, while it is still coming in.
    labelled_listing: BTreeSet<NamespaceName>,
    /// The same for the list that finds the ConfigMap.
    config_map_listing: Option<RawObject>,
    /// The names in the ConfigMap. They are kept when it switches to all namespaces, since the rights for
    /// that may be missing.
    in_config_map: BTreeSet<NamespaceName>,
    config_map_asks_for_all: bool,
}

impl Sources {
    pub(super) fn watch(client: &Client, spec: ScopeSpec) -> Self {
        let mut silent = BTreeSet::new();
        // With no source at all, `changed` must wait for ever instead of ending at once.
        let mut watches = vec![stream::pending().boxed()];
        if let Some(selector) = &spec.selector {
            let config = watcher::Config::default().labels(&selector.to_string());
            let changes =
                WatchSpec::of::<PartialObjectMeta<Namespace>>().watch(client, &None, config);
            watches.push(changes.map(|change| (Source::Labels, change)).boxed());
            silent.insert(Source::Labels);
        }
        if let Some(name) = &spec.config_map {
            let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
            let home = client.default_namespace().parse().ok();
            let changes = WatchSpec::of::<ConfigMap>().watch(client, &home, config);
            watches.push(changes.map(|change| (Source::ConfigMap, change)).boxed());
            silent.insert(Source::ConfigMap);
        }
        Self {
            spec,
            changes: stream::select_all(watches).boxed(),
            silent,
            labelled: BTreeSet::new(),
            labelled_listing: BTreeSet::new(),
            config_map_listing: None,
            in_config_map: BTreeSet::new(),
            config_map_asks_for_all: false,
        }
    }

    pub(super) fn have_all_answered(&self) -> bool {
        self.silent.is_empty()
    }

    /// Waits for one change, and takes it. Dropping the future loses nothing.
    pub(super) async fn changed(&mut self) {
        let Some((source, change)) = self.changes.next().await else {
            return;
        };
        if !matches!(change, Change::Listing(_)) {
            self.silent.remove(&source);
        }
        if let Change::Failed { problem, .. } = &change {
            tracing::warn!(
                ?source,
                problem,
                "cannot look up which namespaces to watch, so the last good set of namespaces stays"
            );
        }
        match source {
            Source::Labels => self.handle_namespace(change),
            Source::ConfigMap => self.handle_config_map(change),
        }
    }

    fn handle_namespace(&mut self, change: Change) {
        match change {
            Change::Listing(object) => self.labelled_listing.extend(name_of(&object)),
            Change::Listed => self.labelled = std::mem::take(&mut self.labelled_listing),
            Change::Applied(object) => self.labelled.extend(name_of(&object)),
            Change::Deleted(object) => {
                self.labelled.remove(object.name_any().as_str());
            }
            Change::Failed { .. } => self.labelled_listing.clear(),
        }
    }

    fn handle_config_map(&mut self, change: Change) {
        let earlier_listing = self.config_map_listing.take();
        match change {
            Change::Listing(object) => self.config_map_listing = Some(object),
            Change::Listed => self.read_list(earlier_listing),
            Change::Applied(object) => self.read_list(Some(object)),
            Change::Deleted(_) => {
                tracing::warn!(
                    "the ConfigMap that lists namespaces was deleted, which counts as an empty list"
                );
                self.read_list(None);
            }
            Change::Failed { .. } => {}
        }
    }

    fn read_list(&mut self, config_map: Option<RawObject>) {
        let text = match config_map {
            Some(object) => typed::<ConfigMap>(&object)
                .ok()
                .and_then(|map| map.data?.remove(CONFIG_MAP_KEY)),
            None => Some(String::new()),
        };
        let Some(text) = text else {
            tracing::warn!(
                "the ConfigMap that lists namespaces has no key `{CONFIG_MAP_KEY}`, so the last good set of \
                 namespaces stays; add that key"
            );
            return;
        };
        if text.trim() == ALL {
            self.config_map_asks_for_all = true;
            return;
        }
        match Scope::parse_list(&text) {
            Ok(names) => {
                self.in_config_map = names;
                self.config_map_asks_for_all = false;
            }
            Err(findings) => tracing::warn!(
                %findings,
                "the ConfigMap that lists namespaces is invalid, so the last good set of namespaces stays; \
                 list names, or write `{ALL}` alone for all namespaces"
            ),
        }
    }

    pub(super) fn wanted(&self) -> BTreeSet<Partition> {
        let Scope::Only(ref fixed) = self.spec.fixed else {
            return [None].into();
        };
        let mut wanted: BTreeSet<Partition> = fixed.iter().cloned().map(Some).collect();
        for name in self.labelled.union(&self.in_config_map) {
            if self.spec.permits(name.as_str()) {
                wanted.insert(Some(name.clone()));
            }
        }
        if self.config_map_asks_for_all {
            wanted.insert(None);
        }
        wanted
    }
}

fn name_of(namespace: &RawObject) -> Option<NamespaceName> {
    namespace.name_any().parse().ok()
}
