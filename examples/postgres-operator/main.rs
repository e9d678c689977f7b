//! An operator for PostgreSQL that reloads what can be reloaded, restarts for the rest, and goes back if the servers
//! crash. `docs/postgres-operator.md` walks through it.

mod reload;
mod spec;
mod storage;
mod workload;

use std::{io::Write, net::SocketAddr, sync::Arc, time::Duration};

use clap::Parser;
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Secret},
};
use kube::{Client, CustomResourceExt, ResourceExt};
use occ::{
    admission::{Endpoint, Reviewer, Validator, Webhook},
    model::{OperatorName, SecretValue},
    prelude::*,
    runtime::LeaseTiming,
};
use reload::ThroughSql;
use serde_json::json;
use spec::Postgres;
use storage::Storage;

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

async fn reconcile(db: Arc<Postgres>, occ: Arc<Occ>) -> Result<Action, Error> {
    occ.reconcile(&*db, db.spec.management_policy, async |pass| {
        let password = pass.generate_password("password").await?.value("password");
        if let Ok(password) = password.clone() {
            pass.reload_with("config", ThroughSql { password });
        }
        let existing = pass.get::<StatefulSet>(&db.name_any()).await?;
        let storage = Storage::of(&db, existing.as_ref())?;
        storage.report(pass);
        let files = db.spec.files(password);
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
fn validator() -> Validator<Postgres> {
    Validator::new("config", |db: &Postgres, _inputs| {
        db.spec.files(Ok(SecretValue::new("any password")))
    })
    .policy(|db| db.spec.management_policy)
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
    let client = Client::try_default().await?;
    let occ = Occ::new(client.clone(), settings);
    let mut manager = Manager::from_env(client)?
        .require(namespace_rules)
        .elect_leader(NAME.parse()?)
        .lease_timing(LeaseTiming::lasting_seconds(arguments.lease_seconds));
    let mut _webhook = None;
    if let (Some(address), Some(endpoint)) = (arguments.webhook_listen, arguments.webhook_url) {
        let reviewer = Reviewer::new(&occ).within(&manager).validate(validator());
        let webhook = Webhook::new(arguments.webhook_name, reviewer, endpoint);
        _webhook = Some(webhook.start(address).await?);
    }
    manager
        .controller::<Postgres>()
        .owns::<ConfigMap>()
        .owns_workload::<StatefulSet>()
        .refers_to::<Secret>(|db| References::new().secret(format!("{}-password", db.name_any())))
        .run(reconcile, occ::retry, Arc::new(occ));
    Ok(manager.run_until_signal().await?)
}
