//! Setting a controller up.

use std::{
    convert::Infallible,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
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
    feed::Feed,
    lineup::{Lineup, Outlets},
    reading::{reference_to, typed},
    reference_index::ReferenceIndex,
    relation::{Link, Milestones, Relation},
    reporter::Reporter,
    router::{Route, Router},
    worker::Worker,
};
use crate::{
    api::{Kind, RawObject},
    rollout,
};

const DEFAULT_CONCURRENCY: u16 = 16;

/// A controller of a [`Manager`], while it is being set up. Like kube's, it has one store and one queue.
#[must_use = "a controller does nothing until `run` adds it to its manager"]
pub struct ScopedController<'m, K: Reconciled> {
    manager: &'m mut Manager,
    router: Router<K>,
    outlets: Outlets<K>,
    config: controller::Config,
}

impl Manager {
    /// Starts setting up a controller for the objects of kind `K` in the scope and the shard. A cluster-scoped kind
    /// is watched across the cluster.
    pub fn controller<K: Reconciled>(&mut self) -> ScopedController<'_, K> {
        let (lineup, outlets) = Lineup::new(self.right_of_way.clone());
        lineup.set_limit(DEFAULT_CONCURRENCY);
        let reporter = Reporter {
            server: self.discovery.server.clone(),
            resource: ApiResource::erase::<K>(&()),
            passes_seen: watch::Sender::default(),
        };
        let router = Router::new(
            lineup,
            self.discovery.spec.clone(),
            self.monitor(),
            reporter,
        );
        ScopedController {
            manager: self,
            router,
            outlets,
            config: controller::Config::default(),
        }
    }
}

impl<K: Reconciled> ScopedController<'_, K> {
    /// The objects that this controller handles, across its namespaces.
    pub fn store(&self) -> Store<K> {
        self.router.store.clone()
    }

    /// Also reconciles an object when one that it owns changes, and lets passes read this kind from the cache.
    /// Of ConfigMaps and Secrets, only the metadata is watched.
    pub fn owns<Child: Resource<DynamicType = ()> + 'static>(self) -> Self {
        let mut feed = Feed::of::<Child>();
        let kind = Kind::of::<Child>();
        feed.is_metadata_only |= kind.is::<ConfigMap>() || kind.is::<Secret>();
        self.relate(feed, Link::Owned)
    }

    /// As [`owns`](Self::owns) for a Deployment, StatefulSet, DaemonSet or Job, but its status counts only when a rollout
    /// ends, fails or comes undone. That is all that `Ready` needs, and saves a pass for each step of each pod.
    pub fn owns_workload<Child: Resource<DynamicType = ()> + 'static>(self) -> Self {
        let kind = Kind::of::<Child>();
        if !rollout::is_workload(&kind) || Child::metadata_api() {
            return self.owns::<Child>();
        }
        self.relate(
            Feed::of::<Child>(),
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
        let map = move |object: &RawObject| typed(object).into_iter().flat_map(&mapper).collect();
        self.relate(Feed::of::<Other>(), Link::Mapped(Box::new(map)))
    }

    /// Also reconciles an object when a `Secret`, or a `ConfigMap`, that it refers to or owns changes. `references` is
    /// asked before the reconcile that follows each change of the object.
    pub fn refers_to<Other: Resource<DynamicType = ()> + 'static>(
        self,
        references: impl Fn(&K) -> References + Send + Sync + 'static,
    ) -> Self {
        let feed = Feed::of::<PartialObjectMeta<Other>>();
        let index = ReferenceIndex::new(&feed, references);
        self.relate(feed, Link::Referenced(index))
    }

    fn relate(mut self, feed: Feed, link: Link<K>) -> Self {
        self.router.relations.push(Relation { feed, link });
        self
    }

    /// Does not reconcile an object when only its status changed. A pass's own writes never lead to another.
    pub fn ignore_status_changes(mut self) -> Self {
        self.router.ignores_status = true;
        self
    }

    /// How many objects are reconciled at once, across all namespaces. The default is 16, and 0 means no limit.
    pub fn concurrency(self, limit: u16) -> Self {
        self.router.lineup.set_limit(limit);
        self
    }

    /// How long an object must be quiet before it is reconciled. By default it is reconciled at once.
    pub fn debounce(self, debounce: Duration) -> Self {
        Self {
            config: self.config.debounce(debounce),
            ..self
        }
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
            let on_error = move |error| {
                let reference = reference_to::<K>(object.meta());
                tracing::warn!(object = %reference, %error, "the reconcile failed");
                error_policy(object, &error, context)
            };
            reconciled.unwrap_or_else(on_error).boxed()
        };
        let worker = Worker {
            work: Arc::new(work),
            store: self.store(),
            indexes: self.router.indexes().cloned().collect(),
            owned_kinds: self.router.owned_kinds().collect(),
            lineup: self.router.lineup.clone(),
            cache: self.manager.cache(),
            reporter: self.router.reporter().clone(),
            is_leader: self.manager.is_leader.subscribe(),
        };
        self.manager
            .tasks
            .push(drive(worker, self.outlets, self.config).boxed());
        self.manager.routes.push(Box::new(self.router));
    }
}

/// It ends once the lineup is closed and the last reconcile is over.
async fn drive<K: Reconciled>(worker: Worker<K>, outlets: Outlets<K>, config: controller::Config) {
    let lineup = &worker.lineup;
    let alarm_clock = applier(
        |object: Arc<K>, _| future::ok::<_, Infallible>(lineup.ring(&reference_to(object.meta()))),
        |_, never, _| match *never {},
        Arc::new(()),
        worker.store.clone(),
        outlets.for_the_alarm_clock.map(Ok::<_, Infallible>),
        config,
    );
    let reconciles = outlets
        .slots
        .for_each_concurrent(None, |slot| worker.clone().reconcile(slot));
    tokio::select! {
        _ = future::join(alarm_clock.count(), reconciles) => {}
        () = lineup.right_of_way.on_each_change(|| lineup.admit_waiters()) => {}
    }
}

impl<K: Reconciled> fmt::Debug for ScopedController<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedController")
            .field("kind", &K::kind(&()))
            .finish_non_exhaustive()
    }
}
