//! The resource, and what follows from it. All of this is pure.

use k8s_openapi::api::apps::v1::Deployment;
use kube::{CustomResource, Resource, ResourceExt};
use occ_driver_k8s::status::ConfigStatus;
use occ_render::Yaml;
use occ_render::occ_core::files::{ConfigOverrides, File, Files, Inputs, Rendered, SecretKeyRef};
use occ_render::occ_core::{Finding, Findings, format::decode, management::ManagementPolicy};
use serde_json::json;

#[derive(
    CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[kube(
    group = "example.occ.dev",
    version = "v1",
    kind = "AppConfig",
    namespaced,
    status = "ConfigStatus"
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
    pub(crate) fn deployment(&self) -> Result<Deployment, Finding> {
        let labels = json!({"example.occ.dev/app": self.uid()});
        let pod = json!({"containers": [{"name": "app", "image": "nginx:1.29"}]});
        decode(&json!({
            "metadata": {"name": self.name_any(), "ownerReferences": [self.controller_owner_ref(&())]},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }))
    }
}
