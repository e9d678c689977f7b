//! An operator for PostgreSQL that reloads what can be reloaded, restarts for the rest, and goes back if the servers
//! crash. `docs/postgres-operator.md` walks through it.

mod reload;
mod spec;
mod storage;
mod workload;

use std::{collections::BTreeMap, io::Write, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use clap::Parser;
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Secret},
};
use kube::{Client, CustomResourceExt, ResourceExt};
use occ::{
    Metrics,
    admission::{Endpoint, Reviewer, Validator, Webhook},
    model::{OperatorName, SecretValue},
    prelude::*,
};
use reload::ThroughSql;
use serde_json::json;
use spec::Postgres;
use storage::Storage;
use tokio::net::TcpListener;

const NAME: &str = "postgres-operator";

/// WATCH_NAMESPACE and WATCH_NAMESPACE_SELECTOR set the scope.
#[derive(Parser)]
struct Arguments {
    /// Print the CRD and the ClusterRole, and exit
    #[arg(long)]
    print_manifests: bool,
    /// How long a server must be ready before its files count as healthy
    #[arg(long, default_value_t = 30)]
    healthy_seconds: u64,
    /// How long a server may stay on its earlier files, before it counts as having refused the new ones
    #[arg(long, default_value_t = 120)]
    reload_seconds: u64,
    /// How long a leader that vanished blocks the next
    #[arg(long, default_value_t = 15)]
    lease_seconds: u16,
    /// Serve /metrics here
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<SocketAddr>,
    /// A setting for all servers, unless their spec has its own
    #[arg(long = "default", value_name = "NAME=VALUE", value_parser = name_and_value)]
    defaults: Vec<(String, String)>,
    /// Serve the validating webhook here
    #[arg(long, value_name = "ADDRESS", requires = "webhook_url")]
    webhook_listen: Option<SocketAddr>,
    /// Register the webhook at this URL
    #[arg(long, value_name = "URL", requires = "webhook_listen", value_parser = Endpoint::url)]
    webhook_url: Option<Endpoint>,
    /// The name of the registration; each shard and each installation needs its own
    #[arg(long, value_name = "NAME", default_value = NAME)]
    webhook_name: OperatorName,
}

fn name_and_value(argument: &str) -> Result<(String, String), &'static str> {
    let (name, value) = argument.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

struct Context {
    occ: Occ,
    defaults: BTreeMap<String, String>,
}

async fn reconcile(db: Arc<Postgres>, context: Arc<Context>) -> Result<Action, Error> {
    let Context { occ, defaults } = &*context;
    occ.reconcile(&*db, db.spec.management_policy, async |pass| {
        pass.hold(&db.spec.rollout);
        let password = pass.generate_password("password").await?.value("password");
        if let Ok(password) = password.clone() {
            pass.reload_with("config", ThroughSql { password });
        }
        let existing = pass.get::<StatefulSet>(&db.name_any()).await?;
        let storage = Storage::of(&db, existing.as_ref())?;
        storage.report(pass);
        let files = db.spec.files(defaults, password);
        if storage == Storage::AtRisk {
            // While the spec is invalid, `sync` would still restart the servers for a new password.
            files.clone()?;
        }
        let Some(config) = pass.sync("config", files).await? else {
            return Ok(());
        };
        let mut servers = workload::stateful_set(&db, storage, existing.as_ref())?;
        config.mount_at("/etc/postgresql").apply_to(&mut servers)?;
        if storage == Storage::AtRisk && workload::would_restart(existing.as_ref(), &servers) {
            pass.wait("this change needs a restart, which would lose the data; see the condition DataKept");
            return Ok(());
        }
        pass.apply(servers).await?;
        Ok(())
    })
    .await
}

/// The password is not generated before the first pass, and no answer of the webhook depends on it.
fn validator(defaults: BTreeMap<String, String>) -> Validator<Postgres> {
    Validator::new("config", move |db: &Postgres, _inputs| {
        db.spec
            .files(&defaults, Ok(SecretValue::new("any password")))
    })
    .policy(|db| db.spec.management_policy)
    .rollout(|db| db.spec.rollout.clone())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let settings = Settings::new(NAME)?
        .healthy_after(Duration::from_secs(arguments.healthy_seconds))
        .reload_within(Duration::from_secs(arguments.reload_seconds));
    let namespace_rules = rbac::merge([
        settings.rules::<Postgres>(),
        rbac::reload(),
        rbac::apply::<StatefulSet>(),
        rbac::watch::<StatefulSet>(),
    ]);
    if arguments.print_manifests {
        let rules = rbac::merge([
            namespace_rules,
            rbac::elect_leader(),
            rbac::discover_namespaces(),
            rbac::register_webhook(&arguments.webhook_name),
            rbac::keep_webhook_authority(&arguments.webhook_name),
        ]);
        let items = json!([Postgres::crd(), rbac::cluster_role(NAME, rules)]);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        return Ok(writeln!(std::io::stdout(), "{list:#}")?);
    }

    tracing_subscriber::fmt().init();
    let defaults = BTreeMap::from_iter(arguments.defaults);
    let client = Client::try_default().await?;
    let occ = Occ::new(client.clone(), settings);
    let mut manager = Manager::from_env(client)?
        .require(namespace_rules)
        .elect_leader(NAME.parse()?)
        .lease_seconds(arguments.lease_seconds);
    let mut _webhook = None;
    if let (Some(address), Some(endpoint)) = (arguments.webhook_listen, arguments.webhook_url) {
        let reviewer = Reviewer::new(&occ)
            .within(&manager)
            .validate(validator(defaults.clone()));
        let webhook = Webhook::new(arguments.webhook_name, reviewer, endpoint);
        _webhook = Some(webhook.start(address).await?);
    }
    if let Some(address) = arguments.metrics_listen {
        let metrics = Metrics::new(&occ, &manager);
        let scrape = async move || ([("content-type", Metrics::CONTENT_TYPE)], metrics.text());
        let routes = Router::new().route("/metrics", get(scrape));
        tokio::spawn(axum::serve(TcpListener::bind(address).await?, routes).into_future());
    }
    manager
        .controller::<Postgres>()
        .owns::<ConfigMap>()
        .owns_workload::<StatefulSet>()
        .refers_to::<Secret>(|db| References::new().secret(format!("{}-password", db.name_any())))
        .run(reconcile, occ::retry, Arc::new(Context { occ, defaults }));
    Ok(manager.run_until_signal().await?)
}
