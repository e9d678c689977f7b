//! The resource, and what follows from it. All of this is pure.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use kube::{CustomResource, ResourceExt};
use occ::{model::ObjectName, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "example.occ.dev",
    version = "v1",
    kind = "AppConfig",
    namespaced,
    status = "ReadyStatus"
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Config", "type": "string", "jsonPath": ".status.conditions[?(@.type=='ConfigApplied')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AppSpec {
    pub(crate) token: SecretKeyRef,
    #[serde(default)]
    pub(crate) config_overrides: ConfigOverrides,
    #[serde(default)]
    pub(crate) management_policy: ManagementPolicy,
}

impl AppSpec {
    pub(crate) fn files(&self, inputs: &Inputs) -> Result<Rendered, Findings> {
        let defaults =
            json!({"server": {"port": 8080, "workers": 2}, "storage": {"path": "/data"}});
        Files::new()
            .file(
                File::new("app.yaml", Yaml)
                    .layer("defaults", &defaults)
                    .protect(["/storage/path"]),
            )
            .secret("token", inputs.secret(&self.token))
            .overrides("configOverrides", &self.config_overrides)
            .render()
    }
}

impl AppConfig {
    /// A selector cannot change, so a Deployment that exists keeps the one that it was made with.
    pub(crate) fn deployment(&self, existing: Option<&Deployment>) -> Result<Deployment, Finding> {
        let labels: BTreeMap<String, String> = match existing {
            Some(existing) => decode(&json!(existing)["spec"]["selector"]["matchLabels"])?,
            None => [(
                "example.occ.dev/app".to_owned(),
                ObjectName::new(self.name_any())?.to_label(),
            )]
            .into(),
        };
        let pod = json!({"containers": [{"name": "app", "image": "nginx:1.29"}]});
        decode(&json!({
            "metadata": {"name": self.name_any()},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }))
    }
}
