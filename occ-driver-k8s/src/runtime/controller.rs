use std::{convert::Infallible, fmt, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, TryFuture, TryFutureExt, channel::mpsc};
use kube::{
    Resource,
    core::PartialObjectMeta,
    runtime::{
        applier,
        controller::{self, Action},
        reflector::{ObjectRef, Store, store},
        utils::CancelableJoinHandle,
        watcher::Event,
    },
};
use occ_core::files::References;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::{
    Manager,
    feed::Feed,
    router::{Reconciled, Router, typed},
};
use crate::referrers;

/// A controller of a [`Manager`], while it is being set up. Like kube's, it has one store and one queue.
#[must_use = "a controller does nothing until `run` adds it to its manager"]
pub struct ScopedController<'m, K: Reconciled> {
    manager: &'m mut Manager,
    router: Router<K>,
    queue: mpsc::UnboundedReceiver<ObjectRef<K>>,
    config: controller::Config,
}

impl Manager {
    /// Starts setting up a controller for the objects of kind `K` in the scope and the shard. A cluster-scoped kind
    /// is watched across the cluster.
    pub fn controller<K: Reconciled>(&mut self) -> ScopedController<'_, K> {
        let ((store, mut writer), (sender, queue)) = (store(), mpsc::unbounded());
        // The only such pair: a later one would swap out every namespace's objects.
        [Event::Init, Event::InitDone]
            .iter()
            .for_each(|event| writer.apply_watcher_event(event));
        let (shard, monitor) = (self.discovery.spec.shard().clone(), self.monitor());
        let router = Router {
            primary: Feed::of::<K>(),
            related: Vec::new(),
            writer,
            store,
            queue: sender,
            shard,
            monitor,
            ignores_status: false,
        };
        ScopedController {
            manager: self,
            router,
            queue,
            config: controller::Config::default().concurrency(16),
        }
    }
}

impl<K: Reconciled> ScopedController<'_, K> {
    /// The objects that this controller handles, across its namespaces.
    pub fn store(&self) -> Store<K> {
        self.router.store.clone()
    }

    /// Also reconciles an object when one that it owns changes. Only their metadata is watched.
    pub fn owns<Child: Resource<DynamicType = ()> + 'static>(self) -> Self {
        let is_cluster_scoped = self.router.primary.is_cluster_scoped;
        self.watches(move |child: PartialObjectMeta<Child>| {
            let namespace = child.metadata.namespace.filter(|_| !is_cluster_scoped);
            let owners = child.metadata.owner_references.into_iter().flatten();
            let is_ours = |group_version: &str| {
                group_version
                    .rsplit_once('/')
                    .map_or("", |(group, _)| group)
                    == K::group(&())
            };
            let owners =
                owners.filter(|owner| owner.kind == K::kind(&()) && is_ours(&owner.api_version));
            owners
                .map(|owner| {
                    namespace
                        .iter()
                        .fold(ObjectRef::new(&owner.name), |owner, namespace| {
                            owner.within(namespace)
                        })
                })
                .collect::<Vec<_>>()
        })
    }

    /// Also reconciles the objects that `mapper` names when a related one changes. With a
    /// `PartialObjectMeta`, only metadata is watched.
    pub fn watches<Other, Concerned>(
        mut self,
        mapper: impl Fn(Other) -> Concerned + Send + 'static,
    ) -> Self
    where
        Other: Resource<DynamicType = ()> + DeserializeOwned + 'static,
        Concerned: IntoIterator<Item = ObjectRef<K>>,
    {
        let map = move |object: &_| typed(object).into_iter().flat_map(&mapper).collect();
        self.router
            .related
            .push((Feed::of::<Other>(), Box::new(map)));
        self
    }

    /// Also reconciles an object when a `Secret`, or a `ConfigMap`, that it refers to changes.
    pub fn refers_to<Other: Resource<DynamicType = ()> + 'static>(
        self,
        references: impl Fn(&K) -> References + Send + Sync + 'static,
    ) -> Self {
        let mapper = referrers::<K, PartialObjectMeta<Other>>(self.store(), references);
        self.watches(mapper)
    }

    /// Does not reconcile an object when only its status changed.
    pub fn ignore_status_changes(mut self) -> Self {
        self.router.ignores_status = true;
        self
    }

    /// How many objects are reconciled at once, across all namespaces. The default is 16, and 0 means no limit.
    pub fn concurrency(self, limit: u16) -> Self {
        Self {
            config: self.config.concurrency(limit),
            ..self
        }
    }

    /// How long an object must be quiet before it is reconciled. By default it is reconciled at once.
    pub fn debounce(self, debounce: Duration) -> Self {
        Self {
            config: self.config.debounce(debounce),
            ..self
        }
    }

    /// Adds the controller to its manager, which runs it. Errors are logged, and `error_policy` says when to retry.
    /// A reconcile is cancelled if leadership is lost.
    pub fn run<Reconcile, Context>(
        self,
        mut reconcile: impl FnMut(Arc<K>, Arc<Context>) -> Reconcile + Send + 'static,
        error_policy: impl Fn(Arc<K>, &Reconcile::Error, Arc<Context>) -> Action + Send + Sync + 'static,
        context: Arc<Context>,
    ) where
        Reconcile:
            TryFuture<Ok = Action, Error: std::error::Error + Send + 'static> + Send + 'static,
        Context: Send + Sync + 'static,
    {
        let is_leader = self.manager.is_leader.subscribe();
        let spawn = move |object, context| {
            let (mut is_leader, work) = (
                is_leader.clone(),
                TryFutureExt::into_future(reconcile(object, context)),
            );
            let while_leading = async move {
                tokio::select! {
                    biased;
                    _ = is_leader.wait_for(|is_leader| !is_leader) => Ok(Action::await_change()),
                    result = work => result,
                }
            };
            CancelableJoinHandle::spawn(
                while_leading.in_current_span(),
                &tokio::runtime::Handle::current(),
            )
        };
        let results = applier(
            spawn,
            error_policy,
            context,
            self.router.store.clone(),
            self.queue.map(Ok::<_, Infallible>),
            self.config,
        );
        let log = |result| {
            if let Err(controller::Error::ReconcilerFailed(error, object)) = result {
                tracing::warn!(%object, %error, "the reconcile failed");
            }
            std::future::ready(())
        };
        self.manager.appliers.push(results.for_each(log).boxed());
        self.manager.routes.push(Box::new(self.router));
    }
}

impl<K: Reconciled> fmt::Debug for ScopedController<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedController")
            .field("kind", &K::kind(&()))
            .finish_non_exhaustive()
    }
}
