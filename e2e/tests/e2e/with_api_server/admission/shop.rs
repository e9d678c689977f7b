//! A resource with a catalogue and a secret, and an operator whose webhook and pass share one function.

use std::{net::SocketAddr, time::Duration};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, CustomResource, CustomResourceExt};
use occ::{
    admission::{Endpoint, Reviewer, RunningWebhook, Validator, Webhook},
    model::OperatorName,
    parameters::{Parameter, Parameters},
    prelude::*,
    runtime::Discovery,
    scope::{Scope, ScopeSpec},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::free_port;

use crate::{
    examples::run,
    space::{Space, until},
};

pub(super) const TOKEN: &str = "correct-horse-battery";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Shop",
    namespaced,
    status = "ReadyStatus"
)]
#[serde(default)]
pub(super) struct ShopSpec {
    pub(super) policy: ManagementPolicy,
    overrides: ConfigOverrides,
    /// The Secret with the token.
    secret: Option<String>,
    /// The CRD takes any 32-bit number here.
    port: Option<u16>,
    /// Makes rendering `slow`, or has it `panic`.
    fault: Option<String>,
}

pub(super) fn references(shop: &Shop) -> References {
    match &shop.spec.secret {
        Some(name) => References::new().secret(name),
        None => References::new(),
    }
}

pub(super) fn files(shop: &Shop, inputs: &Inputs) -> Result<Rendered, Findings> {
    assert_ne!(shop.spec.fault.as_deref(), Some("panic"));
    if shop.spec.fault.as_deref() == Some("slow") {
        std::thread::sleep(Duration::from_secs(4));
    }
    let parameters = Parameters::new()
        .with("level", Parameter::text().reloads())
        .with("workers", Parameter::integer())
        .with("encoding", Parameter::text().fixed_once_set())
        .with("data", Parameter::text());
    let defaults = json!({"level": "info", "workers": 2, "encoding": "utf8", "data": "/data"});
    let settings = File::new("shop.yaml", Yaml)
        .layer("defaults", &defaults)
        .protect(["/data"])
        .parameters(parameters)
        .digest_at("/digest");
    let mut files = Files::new()
        .file(settings)
        .file(File::new("free.json", Json).layer("defaults", &json!({"a": 1})))
        .overrides("spec.overrides", &shop.spec.overrides);
    if let Some(name) = &shop.spec.secret {
        let token = inputs.secret(&SecretKeyRef::new(name, "token"));
        let login = File::new("login.json", Json).layer("defaults", &json!({"user": "shop"}));
        files = files.file(login.secret("/token", token));
    }
    files.render()
}

/// What kubectl has said.
#[derive(Debug, PartialEq)]
pub(crate) struct Said {
    pub(crate) is_accepted: bool,
    /// Without the prefix that names the object.
    pub(crate) warnings: Vec<String>,
    /// All of standard error.
    pub(crate) text: String,
}

impl Said {
    #[track_caller]
    pub(crate) fn assert_has(&self, part: &str) {
        assert!(self.text.contains(part), "no `{part}` in:\n{}", self.text);
    }
}

pub(crate) fn kubectl(space: &Space, arguments: &[&str]) -> Said {
    let mut command = space.cluster.kubectl_command().unwrap();
    command.args(["--namespace", &space.name]).args(arguments);
    // kubectl blocks, and the webhook that it waits for runs on this runtime.
    let (status, _, text) = tokio::task::block_in_place(|| run(&mut command));
    let mut warnings = Vec::new();
    for line in text.lines() {
        if let Some(warning) = line.strip_prefix("Warning: ") {
            let without_object = warning.split_once(": ").filter(|(at, _)| at.contains('/'));
            warnings.push(without_object.map_or(warning, |(_, rest)| rest).to_owned());
        }
    }
    Said {
        is_accepted: status == 0,
        warnings,
        text,
    }
}

pub(super) fn apply(space: &Space, object: &Value, flags: &[&str]) -> Said {
    let name = format!("{}-{:?}.json", space.name, std::thread::current().id());
    let file = space.cluster.folder().write(&name, object.to_string());
    let file = file.unwrap();
    kubectl(space, &[&["apply", "--filename", &file], flags].concat())
}

pub(super) fn shop(spec: Value) -> Value {
    json!({"apiVersion": "test.occ.dev/v1", "kind": "Shop", "metadata": {"name": "s"}, "spec": spec})
}

/// A spec that sets keys of `shop.yaml`.
pub(super) fn setting(keys: Value) -> Value {
    json!({"overrides": {"shop.yaml": {"set": keys}}})
}

pub(super) struct Shops {
    pub(super) space: Space,
    pub(super) client: Client,
    pub(super) occ: Occ,
}

impl Shops {
    /// An operator with exactly the published rules. Its webhook has the name of the namespace.
    pub(super) async fn new() -> Self {
        let space = Space::new().await;
        let mut crd = json!(Shop::crd());
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"]["spec"]["properties"]["port"] = json!({"type": "integer"});
        space.apply(crd);
        space
            .kubectl("wait --for condition=established crd/shops.test.occ.dev")
            .unwrap();
        let name = space.name.parse().unwrap();
        space.bind_cluster_wide("operator", rbac::register_webhook(&name));
        let settings = Settings::new("shops").unwrap();
        let rules = rbac::merge([
            rbac::apply::<Deployment>(),
            settings.rules::<Shop>(),
            settings.home_rules(),
            rbac::reload(),
            rbac::keep_webhook_authority(&name),
        ]);
        let client = space.client("operator", rules).await;
        let token = json!({"stringData": {"token": TOKEN, "other-key": "x"}});
        space.create::<Secret>("token", token).await;
        Self {
            occ: Occ::new(client.clone(), settings),
            client,
            space,
        }
    }

    pub(super) fn name(&self) -> OperatorName {
        self.space.name.parse().unwrap()
    }

    pub(super) fn reviewer(&self) -> Reviewer {
        let scope = ScopeSpec::from(Scope::Only([self.space.namespace()].into()));
        let validator = Validator::new("config", files)
            .references(references)
            .policy(|shop| shop.spec.policy);
        Reviewer::new(&self.occ)
            .within(&occ::runtime::Manager::new(Discovery::new(
                self.client.clone(),
                scope,
            )))
            .validate(validator)
    }

    /// A webhook that the API server looks for at this port.
    pub(super) fn webhook(&self, port: u16) -> Webhook {
        let endpoint = Endpoint::url(&format!("https://127.0.0.1:{port}/validate")).unwrap();
        Webhook::new(self.name(), self.reviewer(), endpoint)
    }

    pub(super) async fn start_webhook(&self) -> RunningWebhook {
        let port = free_port().unwrap();
        let running = self.webhook(port).start(loopback(port)).await.unwrap();
        running.registered().await;
        self.await_checks().await;
        running
    }

    /// Whether an invalid spec is refused by the webhook.
    pub(super) fn is_checked(&self) -> bool {
        let said = self.preview(setting(json!({"data": "/probe"})));
        !said.is_accepted && said.text.contains("protected-key")
    }

    pub(super) async fn await_checks(&self) {
        until(async || self.is_checked()).await;
    }

    pub(super) fn apply(&self, spec: Value) -> Said {
        apply(&self.space, &shop(spec), &[])
    }

    pub(super) fn preview(&self, spec: Value) -> Said {
        apply(&self.space, &shop(spec), &["--dry-run=server"])
    }

    /// Makes one pass, and gives what pods would mount.
    pub(super) async fn pass(&self) -> Option<Active> {
        self.pass_with(Some(NoPods)).await
    }

    pub(super) async fn pass_without_reloading(&self) {
        self.pass_with(None).await;
    }

    async fn pass_with(&self, reload: Option<NoPods>) -> Option<Active> {
        let shop: Shop = self.space.get("s").await.unwrap();
        let mut active = None;
        let _ = self
            .occ
            .reconcile(&shop, shop.spec.policy, async |pass| {
                let inputs = pass.resolve(references(&shop)).await.unwrap();
                if let Some(reload) = reload {
                    pass.reload_with("config", reload);
                }
                active = pass.sync("config", files(&shop, &inputs)).await.unwrap();
                if let Some(config) = &active {
                    pass.apply(deployment_without_pods(config)).await?;
                }
                Ok(())
            })
            .await
            .unwrap();
        active
    }
}

/// A live copy is changed only for the sake of a workload that mounts it.
fn deployment_without_pods(config: &Active) -> Deployment {
    let labels = json!({"app": "shop"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
    let mut deployment = decode(&json!({"metadata": {"name": "s"}, "spec": spec})).unwrap();
    config
        .mount_at("/etc/shop")
        .apply_to(&mut deployment)
        .unwrap();
    deployment
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

/// These tests run no pods, so nothing calls this.
struct NoPods;

#[occ::driver::async_trait]
impl occ::Reload for NoPods {
    async fn reload(&self, _: &k8s_openapi::api::core::v1::Pod) -> Result<(), Error> {
        Err(Error::other("there are no pods"))
    }

    async fn running_digest(&self, _: &k8s_openapi::api::core::v1::Pod) -> Result<String, Error> {
        Err(Error::other("there are no pods"))
    }
}
