//! Every call to the API server goes through [`Objects`], which adds a deadline, the cache and our own errors.

mod errors;
mod eviction;
mod objects;
pub(crate) mod references;
mod spec_check;
mod transport;

use std::sync::Arc;

pub(crate) use errors::absent_as_none;
pub(crate) use errors::kube_error;
#[cfg(feature = "runtime")]
pub(crate) use errors::{TOO_DEEP, is_too_deep};
pub(crate) use eviction::Eviction;
use kube::{Client, Resource, api::ApiResource};
pub(crate) use objects::Objects;
use occ_driver::Deadline;
pub(crate) use spec_check::SpecCheck;

use crate::{
    cache::ReconcileContext,
    object::{Kind, RawObject},
};

/// A client and its deadline, and within a controller's pass the cache.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) deadline: Deadline,
    /// The reconcile that the calls belong to, if a `Manager` runs it. Every answer goes into its cache.
    pub(crate) context: Option<ReconcileContext>,
    /// Whether reads go past the cache.
    pub(crate) reads_fresh: bool,
    /// Asked before the first write, so that nothing is written for an outdated spec.
    pub(crate) spec_check: Option<Arc<SpecCheck>>,
}

impl Server {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            deadline: Deadline::default(),
            context: None,
            reads_fresh: false,
            spec_check: None,
        }
    }

    /// The same server, with reads that go past the cache.
    pub(crate) fn fresh(&self) -> Self {
        Self {
            reads_fresh: true,
            ..self.clone()
        }
    }

    /// The objects of a kind in one namespace, or of a cluster-scoped kind, whatever they hold.
    pub(crate) fn raw(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Objects<RawObject> {
        Objects::new(self.clone(), resource.clone(), namespace)
    }

    /// The objects of a kind in one namespace.
    pub(crate) fn objects<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Objects<K> {
        Objects::new(self.clone(), ApiResource::erase::<K>(&()), Some(namespace))
    }

    /// The objects of a cluster-scoped kind.
    #[cfg(any(feature = "runtime", feature = "storage"))]
    pub(crate) fn cluster_wide<K: Resource<DynamicType = ()>>(&self) -> Objects<K> {
        Objects::new(self.clone(), ApiResource::erase::<K>(&()), None)
    }

    #[cfg(feature = "admission")]
    pub(crate) fn dynamic(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Objects<kube::api::DynamicObject> {
        Objects::new(self.clone(), resource.clone(), namespace)
    }

    /// The objects of a kind in this namespace, or all of them if the kind is cluster-scoped.
    pub(crate) fn of_kind<K>(&self, kind: &Kind, namespace: &str) -> Objects<K> {
        Objects::new(
            self.clone(),
            kind.resource.clone(),
            kind.place_for(namespace),
        )
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server")
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
