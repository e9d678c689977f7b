use std::{fmt, sync::Arc};

use occ_core::{
    Finding, Findings,
    files::{Inputs, References},
    model::{NamespaceName, ObjectName},
};

use super::{Blueprint, ClusterKind, Service, ServiceConfig};
use crate::oslo::{Catalogue, Protection, policy::PolicyChecker};

type Resolver =
    dyn Fn(ClusterKind, &NamespaceName, &ObjectName) -> Result<Vec<String>, Finding> + Send + Sync;

/// Turns a [`Service`]'s spec into its files.
#[derive(Clone)]
#[must_use]
pub struct Renderer {
    pub(super) protection: Protection,
    pub(super) policy_checker: PolicyChecker,
    pub(super) overlay_label: String,
    pub(super) resolver: Arc<Resolver>,
    pub(super) catalogue: Option<Arc<Catalogue>>,
    pub(super) is_self_contained: bool,
    pub(super) mounted_paths: Vec<String>,
    pub(super) option_limit: usize,
}

impl Default for Renderer {
    fn default() -> Self {
        Self {
            protection: Protection::standard(),
            policy_checker: PolicyChecker::new(),
            catalogue: None,
            is_self_contained: false,
            mounted_paths: Vec::new(),
            option_limit: usize::MAX,
            overlay_label: "c5c3.io/config-overlay".into(),
            resolver: Arc::new(|_, namespace, name| Ok(vec![format!("{name}.{namespace}.svc")])),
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
        Self { protection, ..self }.with_catalogue_applied()
    }

    /// Changes how policy rules are judged.
    pub fn policy_checker(self, policy_checker: PolicyChecker) -> Self {
        Self {
            policy_checker,
            ..self
        }
        .with_catalogue_applied()
    }

    /// Judges overrides and policy rules by the catalogue of the image's own release, and refuses what is wrong.
    /// Without one, the [bundled](Catalogue::bundled) catalogues only warn.
    pub fn catalogue(self, catalogue: impl Into<Arc<Catalogue>>) -> Self {
        Self {
            catalogue: Some(catalogue.into()),
            ..self
        }
        .with_catalogue_applied()
    }

    fn with_catalogue_applied(self) -> Self {
        let Some(catalogue) = self.catalogue.clone() else {
            return self;
        };
        Self {
            policy_checker: self.policy_checker.catalogue(&catalogue),
            protection: self.protection.catalogue(catalogue),
            ..self
        }
    }

    /// Says that the pods get no files but the rendered ones. A spec that leaves out one that the service needs,
    /// such as Keystone's keys, then gets a warning.
    pub fn self_contained(self) -> Self {
        Self {
            is_self_contained: true,
            ..self
        }
    }

    /// Names files or folders that the pods get from elsewhere, such as `/etc/ceph/ceph.conf`. A spec that needs
    /// one of them then gets no warning for leaving it out of `extraFiles`.
    pub fn already_mounted(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.mounted_paths.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Refuses a spec whose overrides and overlays together set more options than this. Each option takes a few
    /// kilobytes of memory while it is rendered, so set this if tenants share an operator. By default only the size of
    /// the files is limited.
    pub fn option_limit(self, option_limit: usize) -> Self {
        Self {
            option_limit,
            ..self
        }
    }

    /// Changes the label that marks a ConfigMap as an overlay, from `c5c3.io/config-overlay`.
    pub fn overlay_label(self, label: impl Into<String>) -> Self {
        Self {
            overlay_label: label.into(),
            ..self
        }
    }

    /// Resolves each `clusterRef`, given its namespace and name, to servers as `host` or `host:port`. The
    /// default is `NAME.NAMESPACE.svc`.
    pub fn resolve_clusters(
        self,
        resolver: impl Fn(ClusterKind, &NamespaceName, &ObjectName) -> Result<Vec<String>, Finding>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            resolver: Arc::new(resolver),
            ..self
        }
    }

    /// The Secrets and ConfigMaps to fetch, and to watch, for a spec.
    pub fn references(&self, service: &dyn Service) -> References {
        Blueprint::of(service, self, None, &Inputs::new()).references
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
        f.debug_struct("Renderer")
            .field("overlay_label", &self.overlay_label)
            .finish_non_exhaustive()
    }
}
