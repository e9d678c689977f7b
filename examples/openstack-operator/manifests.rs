//! What an administrator installs.

use k8s_openapi::api::{
    apps::v1::Deployment, batch::v1::Job, core::v1::Service, rbac::v1::PolicyRule,
};
use occ::{Finding, Settings, rbac};
use serde_json::{Value, json};

use crate::resources::{ServiceResource, for_each_kind};

pub(crate) fn crds() -> Value {
    fn crd<K: ServiceResource>() -> Value {
        json!(K::crd())
    }
    let items = for_each_kind!(crd());
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// What the operator needs in each watched namespace.
pub(crate) fn namespace_rules(settings: &Settings) -> Vec<PolicyRule> {
    fn rules<K: ServiceResource>(settings: &Settings) -> Vec<PolicyRule> {
        settings.rules::<K>()
    }
    let workloads = [
        rbac::apply::<Deployment>(),
        rbac::watch::<Deployment>(),
        rbac::apply::<Service>(),
        rbac::watch::<Service>(),
        rbac::apply::<Job>(),
        rbac::watch::<Job>(),
    ];
    rbac::merge(for_each_kind!(rules(settings)).into_iter().chain(workloads))
}

/// The chart's `rules.json`. The chart puts its own names in place of `WRITERS`, `webhook-name` and `tls-secret`.
pub(crate) fn rules(settings: &Settings) -> Result<Value, Finding> {
    let webhook = "webhook-name".parse()?;
    Ok(json!({
        "namespace": namespace_rules(settings),
        "home": rbac::merge([settings.home_rules(), rbac::elect_leader()]),
        "discovery": rbac::discover_namespaces(),
        "webhook": {
            "registration": rbac::register_webhook(&webhook),
            "authority": rbac::keep_webhook_authority(&webhook),
            "tlsSecret": rbac::read_tls_secret(&"tls-secret".parse()?),
        },
        "writerLock": settings.writer_lock_policy(["WRITERS"])?,
    }))
}
