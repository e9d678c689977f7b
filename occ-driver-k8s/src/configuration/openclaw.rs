//! Where OpenClaw Enterprise keeps a tenant's Configurations, as [`NamespaceRules`].

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use occ_core::model::{Digest, TenantId};
use occ_driver::{Marks, configuration::Layout};

use super::{
    discovery::{NamespaceRules, TENANT_LABEL, is_external},
    placement::Placement,
};
use crate::object::marks::{label, marks_of};

impl Placement {
    /// OpenClaw Enterprise's control namespace, which is separate from the tenant's workloads.
    pub fn openclaw() -> Self {
        Self::discovered_with(OpenClaw::ControlNamespace)
    }

    /// Like [`openclaw`](Self::openclaw), but the namespace of the tenant's workloads may also serve, as in
    /// OpenClaw's later releases. Whoever may edit ConfigMaps there can then edit the Configurations.
    pub fn openclaw_shared() -> Self {
        Self::discovered_with(OpenClaw::ControlOrWorkloadNamespace)
    }
}

#[derive(Debug, PartialEq)]
enum OpenClaw {
    ControlNamespace,
    ControlOrWorkloadNamespace,
}

impl NamespaceRules for OpenClaw {
    fn claim_label(&self, layout: &Layout) -> String {
        layout.qualified("gateway-namespace")
    }

    fn why_not_ours(
        &self,
        layout: &Layout,
        tenant: &TenantId,
        namespace: &Namespace,
    ) -> Option<String> {
        let required =
            Marks::default().annotation(layout.qualified("namespace-id"), tenant.as_str());
        if let Some(why) = required.mismatch(&marks_of(&namespace.metadata).owned_by(None)) {
            return Some(why);
        }
        let may_share = *self == Self::ControlOrWorkloadNamespace;
        let is_allowed = is_control_namespace(layout, tenant, namespace)
            || (may_share && is_workload_namespace(layout, tenant, namespace));
        if is_allowed {
            return None;
        }
        let expected = control_namespace_name(tenant);
        Some(format!(
            "it is not the tenant's control namespace, {expected}"
        ))
    }

    fn why_not_ready(&self, layout: &Layout, namespace: &Namespace) -> Option<String> {
        if !is_external(layout, namespace) {
            return None;
        }
        for mode in ["enforce", "audit", "warn"] {
            let key = format!("pod-security.kubernetes.io/{mode}");
            if label(&namespace.metadata, &key) != Some("restricted") {
                return Some(format!(
                    "its pods are not restricted; label it {key}=restricted"
                ));
            }
        }
        None
    }
}

fn control_namespace_name(tenant: &TenantId) -> String {
    format!(
        "oce-gateways-{}",
        Digest::of_bytes(tenant.as_str()).short(24)
    )
}

fn is_control_namespace(layout: &Layout, tenant: &TenantId, namespace: &Namespace) -> bool {
    let holds_workloads = label(&namespace.metadata, &layout.qualified(TENANT_LABEL)).is_some();
    namespace.name_any() == control_namespace_name(tenant)
        && !holds_workloads
        && !is_external(layout, namespace)
}

fn is_workload_namespace(layout: &Layout, tenant: &TenantId, namespace: &Namespace) -> bool {
    if label(&namespace.metadata, &layout.qualified(TENANT_LABEL)) != Some(tenant.as_str()) {
        return false;
    }
    let name = namespace.name_any();
    let digest = Digest::of_bytes(tenant.as_str());
    let has_current_name = name == format!("oce-{}", digest.short(15));
    let has_legacy_name =
        name.starts_with("oce-ns-") && name.ends_with(&format!("-{}", digest.short(12)));
    has_current_name || has_legacy_name || is_external(layout, namespace)
}
