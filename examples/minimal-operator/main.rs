//! A whole operator: it renders an `AppConfig` to YAML, and runs a Deployment on it.

mod app;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use app::AppConfig;
use futures::StreamExt;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action},
};
use occ_driver_k8s::{Error, Occ, Settings, rbac, referrers};

const NAME: &str = "minimal-operator";

async fn reconcile(app: Arc<AppConfig>, occ: Arc<Occ>) -> Result<Action, Error> {
    let mut pass = occ.begin(&*app, app.spec.management_policy).await?;
    let inputs = pass.resolve(&app.spec.token).await?;

    if let Some(active) = pass.sync("config", app.spec.files(&inputs)).await? {
        let mut deployment = app.deployment()?;
        active.mount_at("/etc/app").path_variable("APP_CONFIG", "app.yaml").apply_to(&mut deployment)?;
        let api = Api::<Deployment>::namespaced(occ.client().clone(), &app.namespace().unwrap_or_default());
        let applied =
            api.patch(&app.name_any(), &PatchParams::apply(NAME).force(), &Patch::Apply(deployment)).await;
        applied.map_err(Error::other)?;
    }
    pass.finish().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let settings = Settings::new(NAME)?.prune_snapshots(1);
    if std::env::args().any(|argument| argument == "--print-manifests") {
        let rules = [settings.rules::<AppConfig>(), rbac::allow::<Deployment>(&["create", "patch"])];
        let items = (AppConfig::crd(), rbac::cluster_role(NAME, rbac::merge(rules)));
        println!("{:#}", serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}));
        return Ok(());
    }
    let client = Client::try_default().await?;
    let controller = Controller::new(Api::<AppConfig>::all(client.clone()), Default::default());
    let users_of_secret = referrers(controller.store(), |app| (&app.spec.token).into());
    let retry = |_, _: &Error, _| Action::requeue(Duration::from_secs(5));
    controller
        .owns(Api::<ConfigMap>::all(client.clone()), Default::default())
        .watches(Api::<Secret>::all(client.clone()), Default::default(), users_of_secret)
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(Occ::new(client, settings)))
        .for_each(async |result| result.err().into_iter().for_each(|error| eprintln!("{error:?}")))
        .await;
    Ok(())
}

#[cfg(test)]
mod tests;
