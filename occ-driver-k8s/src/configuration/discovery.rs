//! Finding a tenant's namespace by its label.

use std::fmt;

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use occ_core::model::{NamespaceName, TenantId};
use occ_driver::{Error, ErrorKind, configuration::Layout};

use crate::{
    api::Server,
    object::marks::{annotation, marks_of},
};

/// The label, in the layout's domain, that names the tenant of a namespace.
pub(super) const TENANT_LABEL: &str = "namespace";

/// A product's own rules for [`Placement::discovered_with`](super::Placement::discovered_with). They add to those of
/// [`Placement::discovered`](super::Placement::discovered), which always apply.
///
/// ```
/// use occ::storage::{NamespaceRules, Placement};
/// use k8s_openapi::api::core::v1::Namespace;
/// use kube::ResourceExt;
/// use occ::storage::Layout;
///
/// #[derive(Debug)]
/// struct WithQuota;
///
/// impl NamespaceRules for WithQuota {
///     fn why_not_ready(&self, layout: &Layout, namespace: &Namespace) -> Option<String> {
///         let has_quota = namespace.labels().contains_key(&layout.qualified("quota"));
///         (!has_quota).then(|| "it has no quota; ask an administrator for one".to_owned())
///     }
/// }
///
/// let placement = Placement::discovered_with(WithQuota);
/// ```
pub trait NamespaceRules: fmt::Debug + Send + Sync {
    /// The key of the label by which a namespace claims a tenant, whose id is the label's value. By default it is
    /// `DOMAIN/namespace`.
    fn claim_label(&self, layout: &Layout) -> String {
        layout.qualified(TENANT_LABEL)
    }

    /// Why the namespace that claims the tenant must not be used, if it must not. This gives a
    /// [`Foreign`](ErrorKind::Foreign) error.
    fn why_not_ours(
        &self,
        _layout: &Layout,
        _tenant: &TenantId,
        _namespace: &Namespace,
    ) -> Option<String> {
        None
    }

    /// Why the namespace cannot be used yet, and what to do about it, if it cannot.
    fn why_not_ready(&self, _layout: &Layout, _namespace: &Namespace) -> Option<String> {
        None
    }
}

/// No rules beyond those that always apply.
#[derive(Debug)]
pub(super) struct Labelled;

impl NamespaceRules for Labelled {}

/// Whether this is an existing namespace that was selected for a tenant, and not one that the product made.
pub(super) fn is_external(layout: &Layout, namespace: &Namespace) -> bool {
    let lifecycle = annotation(
        &namespace.metadata,
        &layout.qualified("namespace-lifecycle"),
    );
    lifecycle == Some("external")
}

/// What the namespace is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Creating a Configuration.
    Create,
    /// Anything else.
    Use,
}

pub(super) struct Search<'a> {
    pub(super) server: &'a Server,
    pub(super) rules: &'a dyn NamespaceRules,
    pub(super) layout: &'a Layout,
    pub(super) tenant: &'a TenantId,
    pub(super) purpose: Purpose,
}

impl Search<'_> {
    pub(super) async fn run(&self) -> Result<NamespaceName, Error> {
        let namespace = self.find_claimant().await?;
        let name = namespace.name_any();
        if let Some(why) = self.why_not_ours(&namespace) {
            let problem = format!(
                "is claimed by the namespace {name}, but {why}; correct that, or remove its label {}",
                self.rules.claim_label(self.layout)
            );
            return Err(self.error(ErrorKind::Foreign, &problem));
        }
        if let Some(why) = self.why_not_ready(&namespace) {
            let kind = self.kind_if_not_ready(is_external(self.layout, &namespace));
            let problem = format!("has the namespace {name}, which is not ready: {why}");
            return Err(self.error(kind, &problem));
        }
        Ok(name.parse()?)
    }

    async fn find_claimant(&self) -> Result<Namespace, Error> {
        let label = self.rules.claim_label(self.layout);
        let mut claimants = self.namespaces_with(&label).await?;
        if let [one, other, ..] = claimants.as_slice() {
            let problem = format!(
                "is claimed by both the namespaces {} and {}; remove the label {label} from one",
                one.name_any(),
                other.name_any()
            );
            return Err(self.error(ErrorKind::Foreign, &problem));
        }
        if let Some(claimant) = claimants.pop() {
            return Ok(claimant);
        }

        // Only a create needs to know, so other calls save the request.
        let has_external = self.purpose == Purpose::Create && self.has_external_namespace().await?;
        let problem = format!(
            "has no namespace with the label {label}={} yet; try again once it is provisioned",
            self.tenant
        );
        Err(self.error(self.kind_if_not_ready(has_external), &problem))
    }

    async fn has_external_namespace(&self) -> Result<bool, Error> {
        let label = self.layout.qualified(TENANT_LABEL);
        let namespaces = self.namespaces_with(&label).await?;
        Ok(namespaces
            .iter()
            .any(|namespace| is_external(self.layout, namespace)))
    }

    /// The namespaces in which this label has the tenant as its value.
    async fn namespaces_with(&self, label: &str) -> Result<Vec<Namespace>, Error> {
        let selector = format!("{label}={}", self.tenant);
        self.server.cluster_wide().list(&selector).await
    }

    fn why_not_ours(&self, namespace: &Namespace) -> Option<String> {
        if !is_external(self.layout, namespace) {
            let found = marks_of(&namespace.metadata).owned_by(None);
            if let Some(why) = self.layout.managed.mismatch(&found) {
                return Some(why);
            }
        }
        self.rules.why_not_ours(self.layout, self.tenant, namespace)
    }

    fn why_not_ready(&self, namespace: &Namespace) -> Option<String> {
        if namespace.metadata.deletion_timestamp.is_some() {
            return Some("it is being deleted; provision the tenant again once it is gone".into());
        }
        let phase = namespace
            .status
            .as_ref()
            .and_then(|status| status.phase.as_deref());
        if phase != Some("Active") {
            return Some("its phase is not Active; try again later".into());
        }
        self.rules.why_not_ready(self.layout, namespace)
    }

    /// A namespace that the product makes becomes ready by itself, so the caller should try again. An external one
    /// may need a person first, so a create in it is a conflict.
    fn kind_if_not_ready(&self, is_external: bool) -> ErrorKind {
        if is_external && self.purpose == Purpose::Create {
            ErrorKind::Conflict
        } else {
            ErrorKind::Unavailable
        }
    }

    fn error(&self, kind: ErrorKind, problem: &str) -> Error {
        Error::new(kind, format!("the tenant {} {problem}", self.tenant))
    }
}
