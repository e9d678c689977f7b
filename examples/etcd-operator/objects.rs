//! The StatefulSet, the Services and the disruption budget.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service, policy::v1::PodDisruptionBudget};
use kube::ResourceExt;
use occ::prelude::*;
use serde_json::{Value, json};

use crate::spec::Etcd;

fn labels(kv: &Etcd) -> Value {
    json!({"example.occ.dev/etcd": kv.name_any()})
}

pub(crate) fn stateful_set(kv: &Etcd, members: usize) -> Result<StatefulSet, Finding> {
    let container = json!({
        "name": "etcd",
        "image": kv.spec.image,
        "command": ["etcd"],
        "readinessProbe": {"httpGet": {"path": "/health", "port": 2381}, "periodSeconds": 2, "timeoutSeconds": 2},
        // The member serves on until the Service has stopped sending clients to it.
        "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    // etcd would take the variables of a Service named `etcd` for settings.
    let pod = json!({"automountServiceAccountToken": false, "enableServiceLinks": false, "containers": [container]});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": kv.spec.storage}}});
    decode(&json!({
        "metadata": {"name": kv.name_any()},
        "spec": {
            "replicas": members,
            // No member is ready before most of them run.
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels(kv)},
            "template": {"metadata": {"labels": labels(kv)}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
    }))
}

pub(crate) fn claim_name(kv: &Etcd, ordinal: usize) -> String {
    format!("data-{}", kv.member_name(ordinal))
}

pub(crate) fn client_service(kv: &Etcd) -> Result<Service, Finding> {
    let spec = json!({"selector": labels(kv), "ports": [{"name": "client", "port": 2379}]});
    decode(&json!({"metadata": {"name": kv.name_any()}, "spec": spec}))
}

/// It gives a member an address that outlasts its pod, and that needs no DNS.
pub(crate) fn member_service(kv: &Etcd, ordinal: usize) -> Result<Service, Finding> {
    let name = kv.member_name(ordinal);
    let spec = json!({
        "selector": {"statefulset.kubernetes.io/pod-name": name},
        "publishNotReadyAddresses": true,
        "ports": [{"name": "client", "port": 2379}, {"name": "peer", "port": 2380}],
    });
    decode(&json!({"metadata": {"name": name}, "spec": spec}))
}

pub(crate) fn disruption_budget(kv: &Etcd) -> Result<PodDisruptionBudget, Finding> {
    let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels(kv)}});
    decode(&json!({"metadata": {"name": kv.name_any()}, "spec": spec}))
}
