use std::{fmt, sync::Arc};

use occ_core::{
    Finding, Findings,
    files::{Inputs, References},
    model::{NamespaceName, ObjectName},
};

use super::{Blueprint, ClusterKind, Service, ServiceConfig};
use crate::oslo::{Catalogue, Protection, policy::PolicyChecker};

type Resolver = dyn Fn(ClusterKind, &ObjectName, &str) -> Result<Vec<String>, Finding> + Send + Sync;

/// Turns a [`Service`]'s spec into its files.
#[derive(Clone)]
#[must_use]
pub struct Renderer {
    pub(super) protection: Protection,
    pub(super) policy_checker: PolicyChecker,
    pub(super) overlay_label: String,
    pub(super) resolver: Arc<Resolver>,
}

impl Default for Renderer {
    fn default() -> Self {
        Self {
            protection: Protection::standard(),
            policy_checker: PolicyChecker::new(),
            overlay_label: "c5c3.io/config-overlay".into(),
            resolver: Arc::new(|_, name, namespace| Ok(vec![format!("{name}.{namespace}.svc")])),
        }
    }
}

impl Renderer {
    /// A renderer with the [standard](Protection::standard) protection.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes what is protected. The options in secret files always are.
    pub fn protection(self, protection: Protection) -> Self {
        Self { protection, ..self }
    }

    /// Changes how policy rules are judged.
    pub fn policy_checker(self, policy_checker: PolicyChecker) -> Self {
        Self { policy_checker, ..self }
    }

    /// Judges overrides and policy rules by a release's catalogue. Call it after [`protection`](Self::protection)
    /// and [`policy_checker`](Self::policy_checker), which replace what it sets.
    pub fn catalogue(self, catalogue: Catalogue) -> Self {
        Self {
            policy_checker: self.policy_checker.catalogue(&catalogue),
            protection: self.protection.catalogue(catalogue),
            ..self
        }
    }

    /// Changes the label that marks a ConfigMap as an overlay, from `c5c3.io/config-overlay`.
    pub fn overlay_label(self, label: impl Into<String>) -> Self {
        Self { overlay_label: label.into(), ..self }
    }

    /// Resolves each `clusterRef`, given its name and namespace, to servers as `host` or `host:port`. The
    /// default is `NAME.NAMESPACE.svc`.
    pub fn resolve_clusters(
        self,
        resolver: impl Fn(ClusterKind, &ObjectName, &str) -> Result<Vec<String>, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self { resolver: Arc::new(resolver), ..self }
    }

    /// The Secrets and ConfigMaps to fetch, and to watch, for a spec.
    pub fn references(&self, service: &dyn Service) -> References {
        let unresolved = Self { resolver: Self::default().resolver, ..self.clone() };
        Blueprint::of(service, &unresolved, None, &Inputs::new()).references
    }

    /// Renders a spec, or reports everything that is wrong with it.
    pub fn render(
        &self,
        service: &dyn Service,
        namespace: &NamespaceName,
        inputs: &Inputs,
    ) -> Result<ServiceConfig, Findings> {
        Blueprint::of(service, self, Some(namespace), inputs).assemble()
    }
}

impl fmt::Debug for Renderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renderer").field("overlay_label", &self.overlay_label).finish_non_exhaustive()
    }
}
