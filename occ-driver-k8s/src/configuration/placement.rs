use std::{fmt, sync::Arc};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use occ_core::{
    Finding,
    model::{Digest, NamespaceName, TenantId},
};
use occ_driver::{Error, ErrorKind, Marks, configuration::Layout};

use crate::{
    api::Server,
    marks::{annotation, label, marks_of},
};

type Naming = dyn Fn(&TenantId) -> Result<NamespaceName, Finding> + Send + Sync;

/// Finds the namespace that holds a tenant's Configurations. Discovery runs for each operation, and needs
/// [`rbac::discover_tenants`](crate::rbac::discover_tenants); the other placements need no cluster-wide right.
#[derive(Clone)]
pub struct Placement(Strategy);

#[derive(Clone)]
enum Strategy {
    Named(Arc<Naming>),
    Discovered(Discovery),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Discovery {
    Labelled,
    OpenClaw,
    OpenClawShared,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Create,
    Use,
}

impl Placement {
    /// One namespace for all tenants. Their marks keep them apart.
    pub fn fixed(namespace: NamespaceName) -> Self {
        Self::named(move |_| Ok(namespace.clone()))
    }

    /// A namespace whose name follows from the tenant.
    pub fn named(
        name: impl Fn(&TenantId) -> Result<NamespaceName, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self(Strategy::Named(Arc::new(name)))
    }

    /// The one namespace with the label `DOMAIN/namespace=TENANT`. It must also have the layout's managed-by
    /// label, or, if it is a selected existing one, the annotation `DOMAIN/namespace-lifecycle=external`.
    pub fn discovered() -> Self {
        Self(Strategy::Discovered(Discovery::Labelled))
    }

    /// OpenClaw Enterprise's control namespace, which is separate from the tenant's workloads.
    pub fn openclaw() -> Self {
        Self(Strategy::Discovered(Discovery::OpenClaw))
    }

    /// Like [`openclaw`](Self::openclaw), but the tenant's own namespace, managed or adopted, may also serve, as in
    /// its later releases.
    pub fn openclaw_shared() -> Self {
        Self(Strategy::Discovered(Discovery::OpenClawShared))
    }

    pub(super) async fn find(
        &self,
        server: &Server,
        layout: &Layout,
        tenant: &TenantId,
        purpose: Purpose,
    ) -> Result<NamespaceName, Error> {
        match &self.0 {
            Strategy::Named(name) => Ok(name(tenant)?),
            Strategy::Discovered(discovery) => {
                Search {
                    discovery: *discovery,
                    layout,
                    tenant,
                }
                .run(server, purpose)
                .await
            }
        }
    }
}

struct Search<'a> {
    discovery: Discovery,
    layout: &'a Layout,
    tenant: &'a TenantId,
}

impl Search<'_> {
    async fn run(&self, server: &Server, purpose: Purpose) -> Result<NamespaceName, Error> {
        let namespaces = server.cluster_wide::<Namespace>();
        let labelled = async |name| {
            namespaces
                .list(&format!("{}={}", self.layout.qualified(name), self.tenant))
                .await
        };
        let fail = |kind, problem: String| {
            Err(Error::new(
                kind,
                format!("the tenant {} {problem}", self.tenant),
            ))
        };
        let not_ready = |is_selected: bool| {
            if is_selected && purpose == Purpose::Create {
                ErrorKind::Conflict
            } else {
                ErrorKind::Unavailable
            }
        };

        let claimants = labelled(if self.discovery == Discovery::Labelled {
            "namespace"
        } else {
            "gateway-namespace"
        })
        .await?;
        let namespace = match &claimants[..] {
            [only] => only,
            [] => {
                let is_selected = purpose == Purpose::Create
                    && labelled("namespace")
                        .await?
                        .iter()
                        .any(|other| self.is_selected(other));
                return fail(
                    not_ready(is_selected),
                    "has no namespace yet; try again once it is provisioned".into(),
                );
            }
            [one, other, ..] => {
                return fail(
                    ErrorKind::Foreign,
                    format!(
                        "is claimed by both {} and {}",
                        one.name_any(),
                        other.name_any()
                    ),
                );
            }
        };
        let name = namespace.name_any();
        match (self.why_not_ours(namespace), self.is_ready(namespace)) {
            (Some(why), _) => fail(
                ErrorKind::Foreign,
                format!("is claimed by the namespace {name}, but {why}"),
            ),
            (None, false) => fail(
                not_ready(self.is_selected(namespace)),
                format!("has the namespace {name}, which is not ready"),
            ),
            (None, true) => Ok(name.parse()?),
        }
    }

    fn is_selected(&self, namespace: &Namespace) -> bool {
        annotation(
            &namespace.metadata,
            &self.layout.qualified("namespace-lifecycle"),
        ) == Some("external")
    }

    fn is_ready(&self, namespace: &Namespace) -> bool {
        let is_restricted = |mode| {
            label(
                &namespace.metadata,
                &format!("pod-security.kubernetes.io/{mode}"),
            ) == Some("restricted")
        };
        let must_be_restricted =
            self.discovery != Discovery::Labelled && self.is_selected(namespace);
        namespace.metadata.deletion_timestamp.is_none()
            && namespace
                .status
                .as_ref()
                .and_then(|status| status.phase.as_deref())
                == Some("Active")
            && (!must_be_restricted || ["enforce", "audit", "warn"].into_iter().all(is_restricted))
    }

    fn why_not_ours(&self, namespace: &Namespace) -> Option<String> {
        let (found, tenant) = (
            marks_of(&namespace.metadata).owned_by(None),
            self.tenant.as_str(),
        );
        let managed = if self.is_selected(namespace) {
            Marks::new()
        } else {
            self.layout.managed()
        };
        if self.discovery == Discovery::Labelled {
            return managed.mismatch(&found);
        }
        let (name, hash) = (namespace.name_any(), |digits| {
            Digest::of_bytes(tenant).short(digits)
        });
        let is_legacy = name.starts_with("oce-ns-") && name.ends_with(&format!("-{}", hash(12)));
        let is_expected = match found.labels.get(&self.layout.qualified("namespace")) {
            None => name == format!("oce-gateways-{}", hash(24)) && !self.is_selected(namespace),
            Some(owner) if owner != tenant || self.discovery == Discovery::OpenClaw => false,
            Some(_) => {
                self.is_selected(namespace) || name == format!("oce-{}", hash(15)) || is_legacy
            }
        };
        let misplaced =
            (!is_expected).then(|| "it is not the tenant's control namespace".to_owned());
        managed
            .annotation(self.layout.qualified("namespace-id"), tenant)
            .mismatch(&found)
            .or(misplaced)
    }
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Strategy::Named(_) => f.write_str("Named"),
            Strategy::Discovered(discovery) => discovery.fmt(f),
        }
    }
}
