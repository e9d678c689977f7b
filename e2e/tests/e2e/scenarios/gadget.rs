//! The scenarios' operator. Each group of a gadget has a target, and a Deployment that mounts its snapshot.

use k8s_openapi::api::apps::v1::Deployment;
use kube::{CustomResource, ResourceExt};
use occ::Error;
use occ_driver_k8s::{
    Active, Pass,
    occ_core::{
        Findings,
        files::{ConfigOverrides, File, FileOverride, Files, Inputs, Rendered, SecretKeyRef},
        format::decode,
        management::ManagementPolicy,
    },
    status::ReadyStatus,
};
use occ_render::Yaml;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Gadget",
    namespaced,
    status = "GadgetStatus"
)]
#[serde(default)]
pub(crate) struct GadgetSpec {
    pub(crate) policy: ManagementPolicy,
    pub(crate) groups: Vec<String>,
    /// The groups whose override breaks protection.
    pub(crate) invalid: Vec<String>,
    pub(crate) workers: i32,
    /// It goes into the secret file.
    pub(crate) host: String,
    pub(crate) replicas: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct GadgetStatus {
    #[serde(flatten)]
    pub(crate) ready: ReadyStatus,
    pub(crate) endpoint: Option<String>,
}

impl Default for GadgetSpec {
    /// With no replicas, a rollout ends even where no pod runs.
    fn default() -> Self {
        Self {
            policy: ManagementPolicy::Enforce,
            groups: vec!["a".into()],
            invalid: Vec::new(),
            workers: 1,
            host: "db-1".into(),
            replicas: 0,
        }
    }
}

pub(crate) fn password() -> SecretKeyRef {
    SecretKeyRef::new("database", "password")
}

impl Gadget {
    pub(crate) fn files(&self, group: &str, inputs: &Inputs) -> Result<Rendered, Findings> {
        let mut changes = FileOverride::new().set("workers", self.spec.workers);
        if self.spec.invalid.iter().any(|invalid| invalid == group) {
            changes = changes.set("data", "/etc");
        }
        Files::new()
            .file(
                File::new("app.yaml", Yaml)
                    .layer("defaults", &json!({"workers": 0, "data": "/data"}))
                    .protect(["/data"]),
            )
            .file(
                File::new("db.yaml", Yaml)
                    .layer("spec", &json!({"host": self.spec.host}))
                    .secret("/password", inputs.secret(&password())),
            )
            .overrides(
                "overrides",
                &ConfigOverrides::new().with("app.yaml", changes),
            )
            .render()
    }

    pub(crate) fn deployment(&self, group: &str, config: &Active) -> Deployment {
        let name = format!("{}-{group}", self.name_any());
        let pod = json!({"containers": [{"name": "app", "image": "app"}]});
        let mut deployment = decode(&json!({
            "metadata": {"name": name},
            "spec": {
                "replicas": self.spec.replicas,
                "selector": {"matchLabels": {"app": name}},
                "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
            },
        }))
        .unwrap();
        config
            .mount_at("/etc/app")
            .apply_to(&mut deployment)
            .unwrap();
        deployment
    }

    pub(crate) async fn run(&self, pass: &mut Pass) -> Result<(), Error> {
        let inputs = pass.resolve(&password()).await?;
        for group in &self.spec.groups {
            if let Some(config) = pass.sync(group, self.files(group, &inputs)).await? {
                pass.apply(self.deployment(group, &config)).await?;
            }
        }
        pass.retire_the_rest();
        Ok(())
    }
}
