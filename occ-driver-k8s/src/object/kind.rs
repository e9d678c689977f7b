//! Kinds of objects, whether they are known at compile time or not.

use std::any::TypeId;

use kube::{
    Resource,
    api::ApiResource,
    core::{ClusterResourceScope, discovery::Scope},
};

/// A kind of object, and whether it lives in namespaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Kind {
    pub(crate) resource: ApiResource,
    pub(crate) is_cluster_scoped: bool,
}

impl Kind {
    pub(crate) fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        Self {
            resource: ApiResource::erase::<K>(&()),
            is_cluster_scoped: TypeId::of::<K::Scope>() == TypeId::of::<ClusterResourceScope>(),
        }
    }

    pub(crate) fn dynamic(resource: &ApiResource, scope: Scope) -> Self {
        Self {
            resource: resource.clone(),
            is_cluster_scoped: scope == Scope::Cluster,
        }
    }

    /// Whether this is `K`, in any version.
    pub(crate) fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.resource.group == K::group(&()) && self.resource.kind == K::kind(&())
    }

    /// The namespace, unless objects of this kind have none.
    pub(crate) fn place_for<'a>(&self, namespace: &'a str) -> Option<&'a str> {
        if self.is_cluster_scoped {
            None
        } else {
            Some(namespace)
        }
    }
}
