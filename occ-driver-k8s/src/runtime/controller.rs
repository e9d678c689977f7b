//! Setting a controller up.

use std::{
    convert::Infallible,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{FutureExt, StreamExt, TryFuture, TryFutureExt, future};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Resource,
    api::ApiResource,
    core::PartialObjectMeta,
    runtime::{
        applier,
        controller::{self, Action},
        reflector::{ObjectRef, Store},
    },
};
use occ_core::files::References;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::{
    Manager, Reconciled,
    object_tracker::{AnyTracker, ObjectTracker},
    queue::{QueueOutputs, ReconcileQueue},
    reading::{reference_to, typed},
    reference_index::ReferenceIndex,
    relation::{Link, Milestones, Relation},
    reporter::Reporter,
    watch_spec::WatchSpec,
    worker::Worker,
};
use crate::{
    object::{Kind, RawObject},
    workload,
};

const DEFAULT_CONCURRENCY: u16 = 16;

/// A controller of a [`Manager`], while it is being set up. Like kube's, it has one store and one queue.
///
/// ```
/// # use std::sync::Arc;
/// # use kube::runtime::controller::Action;
/// # use occ::{Occ, Error, retry, runtime::Manager};
/// # use k8s_openapi::api::{apps::v1::Deployment, core::v1::{ConfigMap, Secret, Service as App}};
/// # use occ::files::References;
/// # async fn reconcile(_: Arc<App>, _: Arc<Occ>) -> Result<Action, Error> { Ok(Action::await_change()) }
/// fn add_controller(manager: &mut Manager, occ: Arc<Occ>) {
///     manager
///         .controller::<App>()
///         .owns::<ConfigMap>()
///         .owns_workload::<Deployment>()
///         .refers_to::<Secret>(|_app| References::new().secret("token"))
///         .concurrency(4)
///         .run(reconcile, retry, occ);
/// }
/// ```
#[must_use = "a controller does nothing until `run` adds it to its manager"]
pub struct ScopedController<'m, K: Reconciled> {
    manager: &'m mut Manager,
    tracker: ObjectTracker<K>,
    outputs: QueueOutputs<K>,
}

impl Manager {
    /// Starts setting up a controller for the objects of kind `K` in the scope and the shard. A cluster-scoped kind
    /// is watched across the cluster.
    pub fn controller<K: Reconciled>(&mut self) -> ScopedController<'_, K> {
        let (queue, outputs) = ReconcileQueue::new(self.right_of_way.clone());
        queue.set_limit(DEFAULT_CONCURRENCY);
        self.monitor()
            .add_queue(K::kind(&()).into_owned(), queue.length.clone());
        let reporter = Reporter {
            server: self.discovery.server.clone(),
            resource: ApiResource::erase::<K>(&()),
            passes_seen: watch::Sender::default(),
        };
        let tracker =
            ObjectTracker::new(queue, self.discovery.spec.clone(), self.monitor(), reporter);
        ScopedController {
            manager: self,
            tracker,
            outputs,
        }
    }
}

impl<K: Reconciled> ScopedController<'_, K> {
    /// The objects that this controller handles, across its namespaces.
    pub fn store(&self) -> Store<K> {
        self.tracker.store.clone()
    }

    /// Also reconciles an object when one that it owns changes, and lets passes read this kind from the cache.
    /// Of ConfigMaps and Secrets, only the metadata is watched.
    pub fn owns<Child: Resource<DynamicType = ()> + 'static>(self) -> Self {
        let mut watch_spec = WatchSpec::of::<Child>();
        let kind = Kind::of::<Child>();
        watch_spec.is_metadata_only |= kind.is::<ConfigMap>() || kind.is::<Secret>();
        self.relate(watch_spec, Link::Owned)
    }

    /// As [`owns`](Self::owns) for a Deployment, StatefulSet, DaemonSet or Job, but its status counts only when a rollout
    /// ends, fails or comes undone. That is all that `Ready` needs, and saves a pass for each step of each pod.
    pub fn owns_workload<Child: Resource<DynamicType = ()> + 'static>(self) -> Self {
        let kind = Kind::of::<Child>();
        if !workload::is_built_in(&kind) || Child::metadata_api() {
            return self.owns::<Child>();
        }
        self.relate(
            WatchSpec::of::<Child>(),
            Link::OwnedWorkload(Milestones::of(kind)),
        )
    }

    /// Also reconciles the objects that `mapper` names when a related one changes. With a
    /// `PartialObjectMeta`, only metadata is watched.
    pub fn watches<Other, Concerned>(
        self,
        mapper: impl Fn(Other) -> Concerned + Send + 'static,
    ) -> Self
    where
        Other: Resource<DynamicType = ()> + DeserializeOwned + 'static,
        Concerned: IntoIterator<Item = ObjectRef<K>>,
    {
        let link = Link::Mapped(Box::new(move |object: &RawObject| match typed(object) {
            Ok(other) => mapper(other).into_iter().collect(),
            Err(_does_not_fit_the_type) => Vec::new(),
        }));
        self.relate(WatchSpec::of::<Other>(), link)
    }

    /// Also reconciles an object when a `Secret`, or a `ConfigMap`, that it refers to or owns changes. `references` is
    /// asked before the reconcile that follows each change of the object.
    pub fn refers_to<Other: Resource<DynamicType = ()> + 'static>(
        self,
        references: impl Fn(&K) -> References + Send + Sync + 'static,
    ) -> Self {
        let watch_spec = WatchSpec::of::<PartialObjectMeta<Other>>();
        let index = ReferenceIndex::new(&watch_spec, references);
        self.relate(watch_spec, Link::Referenced(index))
    }

    fn relate(mut self, watch_spec: WatchSpec, link: Link<K>) -> Self {
        self.tracker.relations.push(Relation { watch_spec, link });
        self
    }

    /// Does not reconcile an object when only its status changed. A pass's own writes never lead to another.
    pub fn ignore_status_changes(mut self) -> Self {
        self.tracker.ignores_status = true;
        self
    }

    /// How many objects are reconciled at once, across all namespaces. The default is 16, and 0 means no limit.
    pub fn concurrency(self, limit: u16) -> Self {
        self.tracker.queue.set_limit(limit);
        self
    }

    /// Adds the controller to its manager, which runs it. Errors are logged, and `error_policy` says when to retry.
    /// Each reconcile has a thread of its own, and is cancelled if leadership is lost.
    pub fn run<Reconcile, Context>(
        self,
        reconcile: impl FnMut(Arc<K>, Arc<Context>) -> Reconcile + Send + 'static,
        error_policy: impl Fn(Arc<K>, &Reconcile::Error, Arc<Context>) -> Action + Send + Sync + 'static,
        context: Arc<Context>,
    ) where
        Reconcile:
            TryFuture<Ok = Action, Error: std::error::Error + Send + 'static> + Send + 'static,
        Context: Send + Sync + 'static,
    {
        let reconcile = Mutex::new(reconcile);
        let error_policy = Arc::new(error_policy);
        let work = move |object: Arc<K>| {
            let mut reconcile = reconcile.lock().unwrap_or_else(PoisonError::into_inner);
            let reconciled = reconcile(object.clone(), context.clone());
            let error_policy = error_policy.clone();
            let context = context.clone();
            reconciled
                .unwrap_or_else(move |error| {
                    let reference = reference_to::<K>(object.meta());
                    tracing::warn!(object = %reference, %error, "the reconcile failed");
                    error_policy(object, &error, context)
                })
                .boxed()
        };
        let worker = Worker {
            work: Arc::new(work),
            store: self.store(),
            indexes: self.tracker.indexes().cloned().collect(),
            owned_kinds: self.tracker.owned_kinds().collect(),
            queue: self.tracker.queue.clone(),
            cache: self.manager.cache(),
            reporter: self.tracker.reporter().clone(),
            is_leader: self.manager.is_leader.subscribe(),
        };
        self.manager
            .tasks
            .push(run_reconciles(worker, self.outputs).boxed());
        self.manager.trackers.push(Box::new(self.tracker));
    }
}

/// Runs a reconcile for each slot that the queue gives out. It ends once the queue is closed and the
/// last reconcile is over.
async fn run_reconciles<K: Reconciled>(worker: Worker<K>, outputs: QueueOutputs<K>) {
    let queue = &worker.queue;
    // kube's applier only keeps time here: see the `queue` module.
    let alarm_clock = applier(
        |object: Arc<K>, _| future::ok::<_, Infallible>(queue.ring(&reference_to(object.meta()))),
        |_, never, _| match *never {},
        Arc::new(()),
        worker.store.clone(),
        outputs.for_the_alarm_clock.map(Ok::<_, Infallible>),
        controller::Config::default(),
    );
    let reconciles = outputs
        .slots
        .for_each_concurrent(None, |slot| worker.clone().reconcile(slot));
    tokio::select! {
        _ = future::join(alarm_clock.count(), reconciles) => {}
        () = queue.right_of_way.on_each_change(|| queue.admit_waiters()) => {}
    }
}

impl<K: Reconciled> fmt::Debug for ScopedController<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedController")
            .field("kind", &K::kind(&()))
            .finish_non_exhaustive()
    }
}
