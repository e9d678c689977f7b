//! An operator for six OpenStack services. It keeps their configuration, runs them on it, and can migrate their
//! databases. `docs/openstack-operator.md` walks from an empty cluster to a token.

mod manifests;
mod probes;
mod reconcile;
mod resources;
mod webhook;
mod workloads;

use std::{io::Write, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Result;
use clap::{ArgAction, Parser};
use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::Job,
    core::v1::{ConfigMap, Secret, Service},
};
use kube::Client;
use occ::{
    Finding, Metrics, Occ, Settings,
    openstack::Renderer,
    runtime::{Discovery, Manager, scope_from_env},
    scope::Variables,
};
use serde_json::Value;

use reconcile::Context;
use resources::ServiceResource;
use webhook::WebhookArguments;

const NAME: &str = "openstack-operator";
/// This is more than any service has, and keeps one tenant from using up the operator's memory.
const MOST_OPTIONS: usize = 3000;

/// WATCH_NAMESPACE, WATCH_NAMESPACE_SELECTOR and OPERATOR_ID set the scope and the shard.
#[derive(Parser)]
struct Arguments {
    /// Print the six CRDs, and exit
    #[arg(long)]
    print_crds: bool,
    /// Print the RBAC rules and the writer lock that the chart installs, and exit
    #[arg(long)]
    print_rules: bool,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Run each service's database migration as a Job, and wait for it before changing its Deployments
    #[arg(long)]
    migrate: bool,
    /// Go back to the last healthy files if pods crash on new ones, or do not get ready
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    roll_back: bool,
    /// Lock targets against other writers under Enforce
    #[arg(long)]
    writer_lock: bool,
    /// How long a leader that vanished blocks the next
    #[arg(long, default_value_t = 15)]
    lease_seconds: u16,
    /// How long namespaces must be quiet before the scope changes
    #[arg(long, default_value_t = 500)]
    debounce_millis: u64,
    #[command(flatten)]
    webhook: WebhookArguments,
}

/// The settings that no flag changes.
fn base_settings() -> Result<Settings, Finding> {
    Ok(Settings::new(NAME)?
        .prune_snapshots(3)
        .retire::<Deployment>()
        .retire::<Service>())
}

fn print(document: &Value) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{document:#}")?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut settings = base_settings()?;
    if arguments.print_crds {
        return print(&manifests::crds());
    }
    if arguments.print_rules {
        return print(&manifests::rules(&settings)?);
    }
    if !arguments.roll_back {
        settings = settings.without_rollback();
    }
    tracing_subscriber::fmt().json().init();

    let client = Client::try_default().await?;
    let scope = scope_from_env(&client, &Variables::default())?;
    let mut discovery =
        Discovery::new(client.clone(), scope).require(manifests::namespace_rules(&settings));
    discovery.debounce = Duration::from_millis(arguments.debounce_millis);
    let mut manager = Manager::new(discovery)
        .elect_leader(NAME.parse()?)
        .lease_seconds(arguments.lease_seconds);

    if arguments.writer_lock {
        settings = settings.writer_lock();
    }
    let context = Arc::new(Context {
        occ: Occ::new(client, settings),
        renderer: Renderer::new().self_contained().option_limit(MOST_OPTIONS),
        runs_migrations: arguments.migrate,
    });
    resources::for_each_kind!(add_controller(&mut manager, &context));

    let _webhook =
        webhook::start(arguments.webhook, &context.occ, &manager, &context.renderer).await?;
    probes::serve(
        arguments.listen,
        manager.monitor(),
        Metrics::new(&context.occ, &manager),
    )
    .await?;
    Ok(manager.run_until_signal().await?)
}

fn add_controller<K: ServiceResource>(manager: &mut Manager, context: &Arc<Context>) {
    let renderer = context.renderer.clone();
    let references = move |service: &K| renderer.references(service.service());
    let mut controller = manager.controller::<K>();
    if context.runs_migrations {
        controller = controller.owns_workload::<Job>();
    }
    controller
        .owns::<ConfigMap>()
        .owns_workload::<Deployment>()
        .owns::<Service>()
        .refers_to::<Secret>(references.clone())
        .refers_to::<ConfigMap>(references)
        .ignore_status_changes()
        .concurrency(4)
        .run(reconcile::reconcile, occ::retry, context.clone());
}
