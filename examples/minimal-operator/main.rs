//! A whole operator: it renders an `AppConfig` to YAML, and runs a Deployment on it.
//! `WATCH_NAMESPACE` and `WATCH_NAMESPACE_SELECTOR` set its scope.

mod app;

use std::sync::Arc;

use app::AppConfig;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
    rbac::v1::PolicyRule,
};
use kube::{Client, CustomResourceExt, ResourceExt};
use occ::prelude::*;
use serde_json::json;

const NAME: &str = "minimal-operator";

async fn reconcile(app: Arc<AppConfig>, occ: Arc<Occ>) -> Result<Action, Error> {
    // However the closure ends, the status says what happened.
    occ.reconcile(&*app, app.spec.management_policy, async |pass| {
        let inputs = pass.resolve(&app.spec.token).await?;
        // This keeps the files in the ConfigMap NAME-config, and gives an immutable snapshot of them for the pods.
        let Some(config) = pass.sync("config", app.spec.files(&inputs)).await? else {
            // There are no good files yet, and the status says why.
            return Ok(());
        };
        let existing = pass.get::<Deployment>(&app.name_any()).await?;
        let mut deployment = app.deployment(existing.as_ref())?;
        config
            .mount_at("/etc/app")
            .path_variable("APP_CONFIG", "app.yaml")
            .apply_to(&mut deployment)?;
        pass.apply(deployment).await?;
        Ok(())
    })
    .await
}

fn settings() -> Result<Settings, Finding> {
    Settings::new(NAME)
}

/// Prints the CRD and the ClusterRoles, for `kubectl apply`.
fn print_manifests(rules: Vec<PolicyRule>) {
    let role = rbac::cluster_role(NAME, rules);
    // Only an operator that finds its namespaces by a selector needs this one.
    let discovery = rbac::cluster_role("minimal-operator-discovery", rbac::discover_namespaces());
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": [AppConfig::crd(), role, discovery]});
    println!("{list:#}");
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = settings()?;
    let rules = rbac::merge([
        settings.rules::<AppConfig>(),
        rbac::apply::<Deployment>(),
        rbac::watch::<Deployment>(),
    ]);
    if std::env::args().any(|argument| argument == "--print-manifests") {
        print_manifests(rules);
        return Ok(());
    }

    tracing_subscriber::fmt().init();
    let client = Client::try_default().await?;
    let mut manager = Manager::from_env(client.clone())?.require(rules);
    // An AppConfig is reconciled when it changes, and when its ConfigMap, its Deployment or its Secret does.
    manager
        .controller::<AppConfig>()
        .owns::<ConfigMap>()
        .owns_workload::<Deployment>()
        .refers_to::<Secret>(|app| References::from(&app.spec.token))
        .run(reconcile, occ::retry, Arc::new(Occ::new(client, settings)));
    Ok(manager.run_until_signal().await?)
}

#[cfg(test)]
mod tests;
