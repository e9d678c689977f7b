//! A cluster in memory, for unit tests that call your real reconcile function.
//!
//! [`MemoryCluster::client`] is a kube client, so the pass and your own calls both reach it. It creates, reads, lists,
//! updates, patches, applies and deletes objects of any kind. It keeps versions, generations, the status subresource,
//! finalizers and immutability, and it collects garbage.
//!
//! It also runs the pods of Deployments, StatefulSets and DaemonSets, on a [program](MemoryCluster::set_program) that
//! you describe and a [clock](MemoryCluster::run_for) of its own. It honours pauses, partitions, `OnDelete` and
//! disruption budgets.
//!
//! It has no schemas, defaults, admission, RBAC, watches or network, and ignores `minReadySeconds`. An apply replaces lists whole, and nobody
//! owns a field. Test what depends on those against a real API server.
//!
//! ```
//! use occ::{Occ, Settings, memory::MemoryCluster};
//! use occ::{files::{File, Files}, format::Json, management::ManagementPolicy};
//! # use k8s_openapi::api::core::v1::Service as App;
//! # use serde_json::json;
//!
//! # tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
//! let cluster = MemoryCluster::new();
//! let occ = Occ::new(cluster.client(), Settings::new("shop")?);
//! let app: App = cluster.create(serde_json::from_value(json!({"metadata": {"name": "web"}}))?)?;
//!
//! occ.reconcile(&app, ManagementPolicy::Enforce, async |pass| {
//!     let file = File::new("app.json", Json).layer("defaults", &json!({"workers": 2}));
//!     pass.sync("config", Files::new().file(file).render()).await?;
//!     Ok(())
//! })
//! .await?;
//! assert_eq!(cluster.condition::<App>("web", "Ready").unwrap().status, "True");
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod call;
mod controllers;
mod eviction;
mod kubelet;
mod server;
mod store;
mod volumes;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::{api::events::v1::Event, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{Client, Resource, ResourceExt, api::DeleteParams, core::Status};
use kubelet::Kubelet;
use occ_core::format::decode;
use occ_driver::{Error as DriverError, ErrorKind};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use store::{Collection, Part, Store};

use crate::{Error, Workload, api::kube_error, clock, object::Kind};

pub use call::{Call, Fault};
pub use kubelet::Behaviour;

/// An object that a [`MemoryCluster`] can take and give.
pub trait StoredKind:
    Resource<DynamicType = (), Scope: 'static> + Serialize + DeserializeOwned
{
}

impl<K: Resource<DynamicType = (), Scope: 'static> + Serialize + DeserializeOwned> StoredKind
    for K
{
}

const ONE_STEP: Duration = Duration::from_secs(1);

type FaultPlan = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    store: Store,
    kubelet: Kubelet,
    calls: Vec<Call>,
    fault_plan: Option<FaultPlan>,
}

/// A cluster in memory. Its own methods play the people and the controllers: no fault reaches them, and they are not
/// counted as calls. Clones share the cluster. The [module](self) has an example.
#[derive(Clone)]
pub struct MemoryCluster {
    state: Arc<Mutex<State>>,
    /// Where its methods and its clients look. Change it in a clone to see the same cluster from another namespace.
    pub namespace: String,
}

impl Default for MemoryCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl MemoryCluster {
    /// An empty cluster, seen from the namespace `default`.
    pub fn new() -> Self {
        Self {
            state: Arc::default(),
            namespace: "default".to_owned(),
        }
    }

    /// A client for the code under test. Like any kube client, it must be made within a tokio runtime.
    pub fn client(&self) -> Client {
        let cluster = self.clone();
        Client::new(
            tower::service_fn(move |request| server::answer(cluster.clone(), request)),
            &self.namespace,
        )
    }

    /// Creates an object, in its own namespace if it names one, and gives it with its uid and generation.
    ///
    /// # Errors
    ///
    /// Fails if the object has no name, or if there is one of that name already.
    pub fn create<K: StoredKind>(&self, object: K) -> Result<K, Error> {
        let namespace = object.namespace().unwrap_or_else(|| self.namespace.clone());
        let mut in_its_namespace = self.clone();
        in_its_namespace.namespace = namespace;
        let collection = in_its_namespace.collection::<K>();
        Ok(typed(
            self.state().store.create(&collection, json!(object)),
        )?)
    }

    /// An object, if it exists and is a valid `K`.
    pub fn get<K: StoredKind>(&self, name: &str) -> Option<K> {
        let object = self.state().store.get(&self.collection::<K>(), name).ok()?;
        decode(&object).ok()
    }

    /// All objects of a kind, in the order of their names.
    pub fn list<K: StoredKind>(&self) -> Vec<K> {
        let objects = self.state().store.list(&self.collection::<K>());
        objects
            .iter()
            .filter_map(|object| decode(object).ok())
            .collect()
    }

    /// Changes an object, as a person would with `kubectl edit`.
    ///
    /// # Errors
    ///
    /// Fails if there is no such object, or if the change is to an immutable field.
    pub fn edit<K: StoredKind>(&self, name: &str, change: impl FnOnce(&mut K)) -> Result<K, Error> {
        Ok(self.update(name, Part::Main, change)?)
    }

    /// Changes an object's status, as its controller would.
    ///
    /// # Errors
    ///
    /// Fails if there is no such object.
    pub fn edit_status<K: StoredKind>(
        &self,
        name: &str,
        change: impl FnOnce(&mut K),
    ) -> Result<K, Error> {
        Ok(self.update(name, Part::Status, change)?)
    }

    /// Deletes an object and all that it owns, once it has no finalizers.
    ///
    /// # Errors
    ///
    /// Fails if there is no such object.
    pub fn delete<K: StoredKind>(&self, name: &str) -> Result<(), Error> {
        let deleted = self.state().store.delete(
            &self.collection::<K>(),
            name,
            &json!(DeleteParams::default()),
        );
        Ok(typed::<Value>(deleted).map(drop)?)
    }

    /// Lets every Deployment, StatefulSet and DaemonSet get as far as it can, and every Job succeed. No time passes.
    pub fn roll_out(&self) {
        while self.step() {}
    }

    /// Lets this much time pass on the cluster's clock, without waiting for it. In each of its seconds `reconcile` is
    /// called, and the controllers and the pods take one step.
    ///
    /// Only the passes that `reconcile` makes see that clock, so make none besides once you have called this.
    pub async fn run_for<T>(&self, time: Duration, mut reconcile: impl AsyncFnMut() -> T) {
        for _ in 0..time.as_secs() {
            let ahead = self.state().store.ahead;
            // What a pass has found is in the status, where a test looks for it.
            let _ = clock::AHEAD.scope(ahead, reconcile()).await;
            self.state().store.ahead += ONE_STEP;
            self.step();
        }
    }

    /// Says whether a pod was made or deleted.
    fn step(&self) -> bool {
        let State { store, kubelet, .. } = &mut *self.state();
        kubelet.step(store);
        controllers::step(store)
    }

    /// Says what a pod's program does, given the pod's name and by their paths the files that it has loaded. Until this
    /// is called, every pod serves. `program` must not use the cluster.
    pub fn set_program(
        &self,
        program: impl Fn(&str, &BTreeMap<String, String>) -> Behaviour + Send + 'static,
    ) {
        self.state().kubelet.program = Some(Box::new(program));
    }

    /// The files that a pod's program has loaded, by path.
    ///
    /// # Errors
    ///
    /// Fails if there is no such pod, or if its program is not running.
    pub fn loaded_files(&self, pod: &str) -> Result<BTreeMap<String, String>, Error> {
        let State { store, kubelet, .. } = &mut *self.state();
        Ok(kubelet.loaded_files(&typed(store.get(&self.pods(), pod))?)?)
    }

    /// Has a pod's program load the files that its volumes hold now. Call it from the [`Reload`](crate::Reload) of a test.
    ///
    /// # Errors
    ///
    /// Fails as [`loaded_files`](Self::loaded_files) does, or if something that the pod mounts is missing.
    pub fn reload(&self, pod: &str) -> Result<(), Error> {
        let State { store, kubelet, .. } = &mut *self.state();
        Ok(kubelet.reload(store, &typed(store.get(&self.pods(), pod))?)?)
    }

    /// Ends a pod's program once. It starts again in the next step.
    ///
    /// # Errors
    ///
    /// Fails as [`loaded_files`](Self::loaded_files) does.
    pub fn crash(&self, pod: &str) -> Result<(), Error> {
        let State { store, kubelet, .. } = &mut *self.state();
        let pod = typed(store.get(&self.pods(), pod))?;
        Ok(kubelet.crash(store, &self.pods(), pod)?)
    }

    fn pods(&self) -> Collection {
        Collection::pods_in(Some(self.namespace.clone()))
    }

    /// One of an object's conditions.
    pub fn condition<K: StoredKind>(&self, name: &str, kind: &str) -> Option<Condition> {
        let object = self.state().store.get(&self.collection::<K>(), name).ok()?;
        let conditions = object["status"]["conditions"].as_array()?;
        let condition = conditions
            .iter()
            .find(|condition| condition["type"] == kind)?;
        decode(condition).ok()
    }

    /// The events so far, oldest first, each as `Reason: note`.
    pub fn events(&self) -> Vec<String> {
        let mut events = self.list::<Event>();
        events.sort_by_key(|event| {
            event
                .resource_version()
                .and_then(|version| version.parse::<u64>().ok())
        });
        let mut lines = Vec::new();
        for event in events {
            let reason = event.reason.unwrap_or_default();
            let note = event.note.unwrap_or_default();
            lines.push(format!("{reason}: {note}"));
        }
        lines
    }

    /// The files that a new pod of this workload would get from ConfigMaps and Secrets, by path. Of a `Pod`, these are
    /// the files on its disk.
    ///
    /// # Errors
    ///
    /// Fails if there is no such workload, or if something that it mounts is missing, so that no pod could start.
    pub fn files_in<K: StoredKind + Workload>(
        &self,
        name: &str,
    ) -> Result<BTreeMap<String, String>, Error> {
        let mut workload: K = typed(self.state().store.get(&self.collection::<K>(), name))?;
        let (_, pod) = workload.pod_mut();
        Ok(volumes::mounted_files(
            &self.state().store,
            &self.namespace,
            pod,
        )?)
    }

    /// Decides the fault of each call from now on, in place of any earlier plan. `plan` must not use the cluster.
    pub fn inject(&self, plan: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.state().fault_plan = Some(Box::new(plan));
    }

    /// The calls that clients have made since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state().calls)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn collection<K: StoredKind>(&self) -> Collection {
        let kind = Kind::of::<K>();
        Collection {
            namespace: kind.place_for(&self.namespace).map(str::to_owned),
            group: kind.resource.group,
            plural: kind.resource.plural,
        }
    }

    fn update<K: StoredKind>(
        &self,
        name: &str,
        part: Part,
        change: impl FnOnce(&mut K),
    ) -> Result<K, DriverError> {
        let collection = self.collection::<K>();
        let mut object: K = typed(self.state().store.get(&collection, name))?;
        change(&mut object);
        let updated = self
            .state()
            .store
            .update(&collection, name, part, json!(object));
        typed(updated)
    }
}

fn typed<K: DeserializeOwned>(answer: Result<Value, Box<Status>>) -> Result<K, DriverError> {
    let object = answer.map_err(|status| kube_error(kube::Error::Api(status)))?;
    decode(&object).map_err(|finding| DriverError::new(ErrorKind::Corrupt, finding.to_string()))
}

/// Shows no object, which may be a Secret.
impl fmt::Debug for MemoryCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryCluster")
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
