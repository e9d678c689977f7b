//! Which kind to watch, and how much of each object.

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::{Resource, api::ApiResource};

use crate::object::Kind;

/// What is watched. Controllers that name the same kind share its watches.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct WatchSpec {
    pub(super) resource: ApiResource,
    pub(super) is_cluster_scoped: bool,
    pub(super) is_metadata_only: bool,
}

impl WatchSpec {
    pub(super) fn of<K: Resource<DynamicType = ()> + 'static>() -> Self {
        let kind = Kind::of::<K>();
        Self {
            resource: kind.resource,
            is_cluster_scoped: kind.is_cluster_scoped,
            is_metadata_only: K::metadata_api(),
        }
    }

    pub(super) fn is_same_kind(&self, other: &Self) -> bool {
        self.resource == other.resource
    }

    pub(super) fn rule(&self, verbs: &[&str]) -> PolicyRule {
        crate::rbac::rule(&self.resource.group, &self.resource.plural, verbs)
    }
}
