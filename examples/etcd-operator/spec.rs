//! The resource, and the files that follow from it. All of this is pure.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{CustomResource, ResourceExt};
use occ::{
    files::FileOverride,
    parameters::{Parameter, Parameters},
    prelude::*,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const FOLDER: &str = "/etc/etcd";
pub(crate) const FILE: &str = "etcd.yaml";

/// An etcd cluster.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "example.occ.dev",
    version = "v1",
    kind = "Etcd",
    namespaced,
    status = "EtcdStatus"
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(printcolumn = r#"{"name": "Members", "type": "integer", "jsonPath": ".status.members"}"#)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.storage == oldSelf.storage",
    "message": "storage cannot be changed; create a new object for that",
}]))]
#[serde(rename_all = "camelCase")]
pub(crate) struct EtcdSpec {
    /// Any image with etcd 3.4 or later on its PATH.
    pub(crate) image: String,
    /// The number of members. Of three, one may be down.
    #[serde(default = "three")]
    #[schemars(range(min = 1, max = 9))]
    pub(crate) members: u8,
    /// The size of each member's volume. It cannot be changed.
    #[serde(default = "one_gibibyte")]
    pub(crate) storage: Quantity,
    /// Settings for etcd's configuration file.
    #[serde(default)]
    #[schemars(schema_with = "map_of_any_values")]
    pub(crate) settings: BTreeMap<String, Value>,
    /// A Secret with tls.crt and tls.key, which clients are then served with.
    pub(crate) tls_secret_name: Option<String>,
    /// When the members may be restarted for a change.
    #[serde(default)]
    pub(crate) rollout: RolloutPolicy,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct EtcdStatus {
    #[serde(flatten)]
    common: ReadyStatus,
    /// How many members etcd has. It is missing until they have first elected a leader.
    pub(crate) members: Option<u8>,
}

fn three() -> u8 {
    3
}

fn one_gibibyte() -> Quantity {
    Quantity("1Gi".to_owned())
}

fn map_of_any_values(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// With these, a user could split the cluster, lose its data, or lock the operator out.
const PROTECTED: [&str; 15] = [
    "/name",
    "/data-dir",
    "/wal-dir",
    "/listen-*",
    "/advertise-client-urls",
    "/initial-advertise-peer-urls",
    "/initial-cluster*",
    "/discovery*",
    "/force-new-cluster*",
    "/proxy*",
    "/*-transport-security",
    "/enable-grpc-gateway",
    "/strict-reconfig-check",
    "/unsafe-no-fsync",
    "/config-file",
];

pub(crate) fn peer_url(address: &str) -> String {
    format!("http://{address}:2380")
}

impl Etcd {
    pub(crate) fn references(&self) -> References {
        match &self.spec.tls_secret_name {
            Some(name) => References::new().secret(name),
            None => References::new(),
        }
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.spec.tls_secret_name.is_some() {
            "https"
        } else {
            "http"
        }
    }

    pub(crate) fn member_name(&self, ordinal: usize) -> String {
        format!("{}-{ordinal}", self.name_any())
    }

    /// `addresses` has each member's, by its ordinal. Once the cluster `is_formed`, a member without data must join it,
    /// and never found another.
    pub(crate) fn files(
        &self,
        inputs: &Inputs,
        addresses: &[String],
        is_formed: bool,
    ) -> Result<Rendered, Findings> {
        let scheme = self.scheme();
        let mut peers = Vec::new();
        let mut own_values = Vec::new();
        for (ordinal, address) in addresses.iter().enumerate() {
            let name = self.member_name(ordinal);
            peers.push(format!("{name}={}", peer_url(address)));
            own_values.push(json!({
                "name": name,
                "initial-advertise-peer-urls": peer_url(address),
                "advertise-client-urls": format!("{scheme}://{address}:2379"),
            }));
        }
        let mut defaults = json!({
            "data-dir": "/data/etcd",
            "listen-client-urls": format!("{scheme}://0.0.0.0:2379"),
            "listen-peer-urls": peer_url("0.0.0.0"),
            "listen-metrics-urls": "http://0.0.0.0:2381",
            "enable-grpc-gateway": true,
            "initial-cluster": peers.join(","),
            "initial-cluster-state": if is_formed { "existing" } else { "new" },
            "initial-cluster-token": self.name_any(),
            // Without these two, a member that comes back calls an election.
            "pre-vote": true,
            "initial-election-tick-advance": false,
        });

        let mut files = Files::new();
        if let Some(secret) = &self.spec.tls_secret_name {
            for key in ["tls.crt", "tls.key"] {
                files = files.secret(key, inputs.secret(&SecretKeyRef::new(secret, key)));
            }
            defaults["client-transport-security"] = json!({"cert-file": format!("{FOLDER}/tls.crt"), "key-file": format!("{FOLDER}/tls.key")});
        }
        // A member reads these only when it starts without data.
        let catalogue = Parameters::new()
            .with("initial-cluster", Parameter::text().at_next_start())
            .with("initial-cluster-state", Parameter::text().at_next_start())
            .with("initial-cluster-token", Parameter::text())
            .allow_unknown();
        let file = File::new(FILE, Yaml)
            .layer("defaults", &defaults)
            .layer_for_each_pod("the member's own", own_values)
            .protect(PROTECTED)
            .parameters(catalogue);

        let mut settings = FileOverride::new();
        for (name, value) in &self.spec.settings {
            settings = settings.set(name, value.clone());
        }
        files
            .file(file)
            .overrides(
                "spec.settings",
                &ConfigOverrides::new().with(FILE, settings),
            )
            .render()
    }
}
