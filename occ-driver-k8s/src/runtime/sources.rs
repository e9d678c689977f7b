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

use super::{
    Partition,
    feed::{Change, Feed},
    reading::typed,
};
use crate::api::RawObject;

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
    /// Those that have neither listed nor failed yet.
    silent: BTreeSet<Source>,
    labelled: BTreeSet<NamespaceName>,
    /// What the list of labelled namespaces that is coming in has had so far.
    labelled_listing: BTreeSet<NamespaceName>,
    config_map_listing: Option<RawObject>,
    /// It outlasts a switch to all namespaces, since the rights for those may be missing.
    listed: BTreeSet<NamespaceName>,
    lists_all: bool,
}

impl Sources {
    pub(super) fn watch(client: &Client, spec: ScopeSpec) -> Self {
        let mut silent = BTreeSet::new();
        let mut watches = vec![stream::pending().boxed()];
        if let Some(selector) = spec.selector() {
            let config = watcher::Config::default().labels(selector.as_str());
            let changes = Feed::of::<PartialObjectMeta<Namespace>>().watch(client, &None, config);
            watches.push(changes.map(|change| (Source::Labels, change)).boxed());
            silent.insert(Source::Labels);
        }
        if let Some(name) = spec.config_map() {
            let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
            let home = client.default_namespace().parse().ok();
            let changes = Feed::of::<ConfigMap>().watch(client, &home, config);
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
            listed: BTreeSet::new(),
            lists_all: false,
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
            tracing::warn!(?source, problem, "the last good set of namespaces stays");
        }
        match source {
            Source::Labels => self.take_namespace(change),
            Source::ConfigMap => self.take_config_map(change),
        }
    }

    fn take_namespace(&mut self, change: Change) {
        let name_of = |object: RawObject| object.name_any().parse::<NamespaceName>().ok();
        match change {
            Change::Listing(object) => self.labelled_listing.extend(name_of(object)),
            Change::Listed => self.labelled = std::mem::take(&mut self.labelled_listing),
            Change::Applied(object) => self.labelled.extend(name_of(object)),
            Change::Deleted(object) => _ = self.labelled.remove(object.name_any().as_str()),
            Change::Failed { .. } => self.labelled_listing.clear(),
        }
    }

    fn take_config_map(&mut self, change: Change) {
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
            return tracing::warn!(
                "the ConfigMap has no key `{CONFIG_MAP_KEY}`, so the last good set of namespaces stays"
            );
        };
        if text.trim() == ALL {
            self.lists_all = true;
            return;
        }
        match Scope::parse_list(&text) {
            Ok(names) => {
                self.listed = names;
                self.lists_all = false;
            }
            Err(findings) => tracing::warn!(
                %findings,
                "the last good set of namespaces stays; list names, or write `{ALL}` alone for all namespaces"
            ),
        }
    }

    pub(super) fn wanted(&self) -> BTreeSet<Partition> {
        let Scope::Only(fixed) = self.spec.fixed() else {
            return [None].into();
        };
        let discovered = self
            .labelled
            .iter()
            .chain(&self.listed)
            .filter(|name| self.spec.admits(name));
        let mut wanted: BTreeSet<_> = fixed.iter().chain(discovered).cloned().map(Some).collect();
        if self.lists_all {
            wanted.insert(None);
        }
        wanted
    }
}
