//! What an operator's author has chosen for every spec that is rendered.

use std::{fmt, sync::Arc};

use occ_core::{
    Finding,
    model::{NamespaceName, ObjectName},
};

use crate::oslo::{Catalogue, Protection, policy::PolicyChecker};

/// What a `clusterRef` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterKind {
    /// A MariaDB or MySQL cluster.
    Database,
    /// A RabbitMQ cluster.
    Messaging,
    /// A memcached cluster.
    Cache,
}

impl ClusterKind {
    /// The usual port.
    pub fn port(self) -> u16 {
        match self {
            Self::Database => 3306,
            Self::Messaging => 5672,
            Self::Cache => 11211,
        }
    }
}

/// Finds the servers of the cluster with a namespace and a name.
type ClusterResolver =
    dyn Fn(ClusterKind, &NamespaceName, &ObjectName) -> Result<Vec<String>, Finding> + Send + Sync;

/// The content of a `Renderer`, whose methods explain each field.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) protection: Protection,
    pub(super) policy_checker: PolicyChecker,
    pub(super) overlay_label: String,
    pub(super) resolve_cluster: Arc<ClusterResolver>,
    pub(super) catalogue: Option<Arc<Catalogue>>,
    pub(super) is_self_contained: bool,
    pub(super) mounted_paths: Vec<String>,
    pub(super) option_limit: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            protection: Protection::standard(),
            policy_checker: PolicyChecker::new(),
            overlay_label: "c5c3.io/config-overlay".into(),
            resolve_cluster: Arc::new(|_, namespace, name| {
                Ok(vec![format!("{name}.{namespace}.svc")])
            }),
            catalogue: None,
            is_self_contained: false,
            mounted_paths: Vec::new(),
            option_limit: usize::MAX,
        }
    }
}

/// Leaves out the catalogue, which has thousands of entries.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("overlay_label", &self.overlay_label)
            .finish_non_exhaustive()
    }
}
