//! The seam: every call to the API server goes through [`Objects`], with a deadline and with our own errors.

mod errors;
mod kind;
mod objects;
mod transport;

pub(crate) use errors::absent_as_none;
pub use errors::kube_error;
pub(crate) use kind::Kind;
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject},
};
pub(crate) use objects::Objects;
use occ_driver::Deadline;

/// A client and its deadline.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) deadline: Deadline,
}

impl Server {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            deadline: Deadline::default(),
        }
    }

    /// The objects of a kind in one namespace.
    pub(crate) fn objects<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Objects<K> {
        Objects::new(self.clone(), ApiResource::erase::<K>(&()), Some(namespace))
    }

    /// The objects of a cluster-scoped kind.
    pub(crate) fn cluster_wide<K: Resource<DynamicType = ()>>(&self) -> Objects<K> {
        Objects::new(self.clone(), ApiResource::erase::<K>(&()), None)
    }

    pub(crate) fn dynamic(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Objects<DynamicObject> {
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
