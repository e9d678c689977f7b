//! An operator for etcd that restarts its members without losing their quorum, and grows and shrinks the cluster
//! without restarting any. `docs/etcd-operator.md` walks through it.

mod gateway;
mod members;
mod objects;
mod reconcile;
mod spec;
#[cfg(test)]
mod tests;

use std::{io::Write, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use clap::Parser;
use gateway::HttpGateway;
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service},
    policy::v1::PodDisruptionBudget,
};
use kube::{Client, CustomResourceExt};
use occ::{Metrics, prelude::*};
use reconcile::{Context, reconcile};
use serde_json::json;
use spec::Etcd;
use tokio::net::TcpListener;

const NAME: &str = "etcd-operator";

/// WATCH_NAMESPACE and WATCH_NAMESPACE_SELECTOR set the scope.
#[derive(Parser)]
struct Arguments {
    /// Print the CRD and the ClusterRole, and exit
    #[arg(long)]
    print_manifests: bool,
    /// How long a member must be ready before its files count as healthy
    #[arg(long, default_value_t = 30)]
    healthy_seconds: u64,
    /// How long a leader that vanished blocks the next
    #[arg(long, default_value_t = 15)]
    lease_seconds: u16,
    /// Serve /metrics here
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
}

fn settings() -> Result<Settings, Finding> {
    Ok(Settings::new(NAME)?.retire::<Service>())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let settings = settings()?.healthy_after(Duration::from_secs(arguments.healthy_seconds));
    let namespace_rules = rbac::merge([
        settings.rules::<Etcd>(),
        rbac::restart(),
        rbac::apply::<StatefulSet>(),
        rbac::watch::<StatefulSet>(),
        rbac::apply::<Service>(),
        rbac::watch::<Service>(),
        rbac::apply::<PodDisruptionBudget>(),
        rbac::watch::<PodDisruptionBudget>(),
        rbac::allow::<PersistentVolumeClaim>(&["delete", "get"]),
    ]);
    if arguments.print_manifests {
        let rules = rbac::merge([
            namespace_rules,
            rbac::elect_leader(),
            rbac::discover_namespaces(),
        ]);
        let items = json!([Etcd::crd(), rbac::cluster_role(NAME, rules)]);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        return Ok(writeln!(std::io::stdout(), "{list:#}")?);
    }

    tracing_subscriber::fmt().init();
    // This fails only if there is a provider already.
    #[allow(deprecated, reason = "kube is built with ring here")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::try_default().await?;
    let context = Context {
        occ: Occ::new(client.clone(), settings),
        gateway: Arc::new(HttpGateway::new()?),
    };
    let mut manager = Manager::from_env(client)?
        .require(namespace_rules)
        .elect_leader(NAME.parse()?)
        .lease_seconds(arguments.lease_seconds);
    if let Some(address) = arguments.metrics_listen {
        let metrics = Metrics::new(&context.occ, &manager);
        let scrape = async move || ([("content-type", Metrics::CONTENT_TYPE)], metrics.text());
        let routes = Router::new().route("/metrics", get(scrape));
        tokio::spawn(axum::serve(TcpListener::bind(address).await?, routes).into_future());
    }
    manager
        .controller::<Etcd>()
        .owns::<ConfigMap>()
        .owns::<Service>()
        .owns::<PodDisruptionBudget>()
        .owns_workload::<StatefulSet>()
        .refers_to::<Secret>(Etcd::references)
        .run(reconcile, occ::retry, Arc::new(context));
    Ok(manager.run_until_signal().await?)
}
