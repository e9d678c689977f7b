//! The cache behind [`Objects`](crate::api::Objects). The watches tell it which objects exist and at which
//! version. Bodies come from the answers to the passes' own requests, and from the watches for the objects
//! that the operator reconciles or applies.

mod bodies;
mod entry;
mod kind_cache;
mod packing;
mod reconcile_context;
mod table;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bodies::Bodies;
use entry::{ObjectKey, version_of};
use kube::{Resource, api::ApiResource};
use packing::Packer;
use table::{Epoch, Lookup, Packers, Presence, Table};

use crate::object::RawObject;

pub(crate) use entry::{Labels, labels_of};
pub(crate) use kind_cache::{Cached, KindCache, OpenRequest, Part};
pub(crate) use reconcile_context::{ObjectVersion, OwnWrites, PassesSeen, ReconcileContext};

const DEFAULT_BUDGET: usize = 64 << 20;

/// What a `Manager`'s passes read from. It never gives anything older than what a pass has written, and once a watch
/// has failed, the passes read from the API server. Cloning is cheap.
///
/// ```
/// # #[cfg(feature = "runtime")]
/// async fn in_another_task(cache: occ::runtime::Cache) {
///     let task = tokio::spawn(cache.scope(async {
///         // A pass that is made here reads from the cache.
///     }));
///     task.await.ok();
/// }
/// ```
#[derive(Clone)]
pub struct Cache(Arc<Mutex<State>>);

/// Names one watch: a kind, in a namespace or with `None` across the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WatchKey {
    kind: String,
    namespace: Option<String>,
}

impl WatchKey {
    pub(crate) fn new(resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            kind: format!("{}/{}", resource.api_version, resource.plural),
            namespace: namespace.map(str::to_owned),
        }
    }

    fn across_the_cluster(&self) -> Self {
        Self {
            kind: self.kind.clone(),
            namespace: None,
        }
    }
}

struct State {
    tables: HashMap<WatchKey, Table>,
    /// By the kind. They stay when its watches end, since bodies may outlast those.
    packers: HashMap<String, Packers>,
    bodies: Bodies,
    last_epoch: Epoch,
}

/// The table that covers the same objects as `watch` would, or more.
fn covering<'a>(
    tables: &'a mut HashMap<WatchKey, Table>,
    watch: &WatchKey,
) -> Option<&'a mut Table> {
    if tables.contains_key(watch) {
        return tables.get_mut(watch);
    }
    tables.get_mut(&watch.across_the_cluster())
}

impl Default for Cache {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State {
            tables: HashMap::new(),
            packers: HashMap::new(),
            bodies: Bodies::within(DEFAULT_BUDGET),
            last_epoch: Epoch::default(),
        })))
    }
}

impl Cache {
    /// How many bytes of objects it holds now, for a metric.
    pub fn bytes(&self) -> usize {
        self.state().bodies.bytes()
    }

    /// Lets the passes in `work` use this cache. A reconcile function's passes do so by themselves, unless it spawns a
    /// task for them.
    pub fn scope<Work: Future>(
        &self,
        work: Work,
    ) -> impl Future<Output = Work::Output> + use<Work> {
        ReconcileContext::for_any_object(self.clone()).scope(work)
    }

    /// The version of each object of a kind, for tests. `None` if passes would ask the API server.
    #[doc(hidden)]
    pub fn versions<K: Resource<DynamicType = ()>>(
        &self,
        namespace: &str,
    ) -> Option<BTreeMap<String, Option<String>>> {
        let watch = WatchKey::new(&ApiResource::erase::<K>(&()), Some(namespace));
        let mut state = self.state();
        let table = covering(&mut state.tables, &watch)?;
        let mut versions = BTreeMap::new();
        for name in table.names_with(namespace, &[])? {
            let namespace = namespace.to_owned();
            let key = ObjectKey { namespace, name };
            let version = match table.look_up(&key) {
                Lookup::Present(entry) => Some(entry.version.to_string()),
                _ => None,
            };
            versions.insert(key.name, version);
        }
        Some(versions)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_budget(&self, bytes: usize) {
        self.state().bodies = Bodies::within(bytes);
    }

    // The watches report through the methods below.

    pub(crate) fn watch_starts(&self, watch: WatchKey) {
        let state = &mut *self.state();
        let packers = state.packers.entry(watch.kind.clone()).or_default();
        if watch.kind == "v1/secrets" {
            packers.bodies = Packer::for_secrets();
        }
        state.tables.insert(watch, Table::new(packers.clone()));
    }

    pub(crate) fn watch_ends(&self, watch: &WatchKey) {
        let mut state = self.state();
        state.tables.remove(watch);
        if state.tables.is_empty() {
            state.bodies.clear();
        }
    }

    pub(crate) fn watch_failed(&self, watch: &WatchKey) {
        if let Some(table) = self.state().tables.get_mut(watch) {
            table.watch_failed();
        }
    }

    pub(crate) fn watch_lists(&self, watch: &WatchKey, object: &RawObject, keeps_body: bool) {
        let mut state = self.state();
        if let Some(table) = state.tables.get_mut(watch) {
            table.watch_lists(&object.metadata);
            let packer = table.packers.bodies.clone();
            state.update_body(object, keeps_body, &packer);
        }
    }

    pub(crate) fn watch_listed(&self, watch: &WatchKey) {
        let mut state = self.state();
        state.last_epoch.0 += 1;
        let epoch = state.last_epoch;
        if let Some(table) = state.tables.get_mut(watch) {
            table.watch_listed(epoch);
        }
    }

    /// Notes that an object was created or changed, and gives the labels that it had before.
    pub(crate) fn watch_shows_change(
        &self,
        watch: &WatchKey,
        object: &RawObject,
        keeps_body: bool,
    ) -> Vec<String> {
        self.state()
            .apply_event(watch, object, Presence::Exists, keeps_body)
    }

    /// Notes that an object was deleted, and gives the labels that it had before.
    pub(crate) fn watch_shows_deletion(&self, watch: &WatchKey, object: &RawObject) -> Vec<String> {
        self.state()
            .apply_event(watch, object, Presence::Deleted, false)
    }
}

impl State {
    fn apply_event(
        &mut self,
        watch: &WatchKey,
        object: &RawObject,
        presence: Presence,
        keeps_body: bool,
    ) -> Vec<String> {
        let Some(table) = self.tables.get_mut(watch) else {
            return Vec::new();
        };
        let earlier_labels = table.watch_shows(&object.metadata, presence);
        let packer = table.packers.bodies.clone();
        self.update_body(object, keeps_body, &packer);
        earlier_labels
    }

    fn update_body(&mut self, object: &RawObject, keeps_body: bool, packer: &Packer) {
        let (Some(uid), Some(version)) = (&object.metadata.uid, version_of(&object.metadata))
        else {
            return;
        };
        if keeps_body {
            self.bodies
                .put(uid, version, object.json().as_bytes(), packer);
        } else {
            self.bodies.remove_if_older(uid, version);
        }
    }
}

/// Shows no object, which may be a Secret.
impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("bytes", &self.bytes())
            .finish_non_exhaustive()
    }
}
