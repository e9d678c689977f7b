//! A whole operator: it renders an `AppConfig` to YAML, and runs a Deployment on it.
//! `WATCH_NAMESPACE` and `WATCH_NAMESPACE_SELECTOR` set its scope.

mod app;

use std::{sync::Arc, time::Duration};

use app::AppConfig;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, CustomResourceExt, ResourceExt, runtime::controller::Action};
use occ_driver_k8s::{Error, Occ, Settings, kube_error, rbac, runtime::Manager};

const NAME: &str = "minimal-operator";

async fn reconcile(app: Arc<AppConfig>, occ: Arc<Occ>) -> Result<Action, Error> {
    let mut pass = occ.begin(&*app, app.spec.management_policy).await?;
    let inputs = pass.resolve(&app.spec.token).await?;

    if let Some(active) = pass.sync("config", app.spec.files(&inputs)).await? {
        let mut deployment = app.deployment()?;
        active
            .mount_at("/etc/app")
            .path_variable("APP_CONFIG", "app.yaml")
            .apply_to(&mut deployment)?;
        let api = Api::<Deployment>::namespaced(
            occ.client().clone(),
            &app.namespace().unwrap_or_default(),
        );
        let (params, patch) = (PatchParams::apply(NAME).force(), Patch::Apply(deployment));
        api.patch(&app.name_any(), &params, &patch)
            .await
            .map_err(kube_error)?;
    }
    pass.finish().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::new(NAME)?.prune_snapshots(1);
    let rules = rbac::merge([
        settings.rules::<AppConfig>(),
        rbac::allow::<Deployment>(&["create", "patch"]),
    ]);
    if std::env::args().any(|argument| argument == "--print-manifests") {
        let discovery =
            rbac::cluster_role("minimal-operator-discovery", rbac::discover_namespaces());
        let items = (AppConfig::crd(), rbac::cluster_role(NAME, rules), discovery);
        println!(
            "{:#}",
            serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items})
        );
        return Ok(());
    }

    tracing_subscriber::fmt().init();
    let client = Client::try_default().await?;
    let mut manager = Manager::from_env(client.clone())?.require(rules);
    let retry = |_, _: &Error, _| Action::requeue(Duration::from_secs(5));
    manager
        .controller::<AppConfig>()
        .owns::<ConfigMap>()
        .refers_to::<Secret>(|app| (&app.spec.token).into())
        .run(reconcile, retry, Arc::new(Occ::new(client, settings)));
    Ok(manager.run_until_signal().await?)
}

#[cfg(test)]
mod tests;
