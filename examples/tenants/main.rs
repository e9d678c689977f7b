//! A tenant's Configuration from create to delete.
//!
//! ```text
//! cargo run --example tenants
//! cargo run --example tenants --features kube,postgres -- --namespace NAMESPACE --postgres URL
//! ```

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use clap::Parser;
use occ::{
    driver::snapshot::SnapshotDriver,
    memory::driver::{MemoryConfigurations, MemoryMetadata, MemorySnapshots},
    model::NamespaceName,
    storage::{Admission, Configurations, Layout, openclaw},
};
use serde_json::json;

#[derive(Parser)]
struct Arguments {
    /// Store ConfigMaps in this namespace of the current cluster, and not in memory
    #[arg(long, requires = "postgres")]
    namespace: Option<NamespaceName>,
    /// Store the metadata in this database
    #[arg(long, requires = "namespace", value_name = "URL")]
    postgres: Option<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let layout = openclaw::layout()?;
    match (arguments.namespace, arguments.postgres) {
        (Some(namespace), Some(url)) => on_cluster(layout, namespace, &url).await,
        _ => in_memory(layout).await,
    }
}

async fn in_memory(layout: Layout) -> Result<()> {
    let service = Configurations::new(MemoryConfigurations::new(layout), MemoryMetadata::new());
    walk_through(&service, &MemorySnapshots::default(), "tenants".parse()?).await
}

#[cfg(all(feature = "kube", feature = "postgres"))]
async fn on_cluster(layout: Layout, namespace: NamespaceName, url: &str) -> Result<()> {
    use occ::{
        driver::KubeSnapshots,
        storage::{KubeConfigurations, Placement, PostgresMetadata, sqlx::PgPool},
    };

    let mut config = kube::Config::infer().await?;
    // A resent write could collide with its own first attempt.
    config.default_retry = false;
    let client = kube::Client::try_from(config)?;
    let placement = Placement::fixed(namespace.clone());
    let driver = KubeConfigurations::new(client.clone(), layout, placement);

    let store = PostgresMetadata::new(PgPool::connect(url).await?);
    store.migrate().await?;

    let service = Configurations::new(driver, store);
    service.recover().await?;
    walk_through(&service, &KubeSnapshots::new(client), namespace).await
}

#[cfg(not(all(feature = "kube", feature = "postgres")))]
async fn on_cluster(_: Layout, _: NamespaceName, _: &str) -> Result<()> {
    anyhow::bail!("this needs `--features kube,postgres`")
}

async fn walk_through(
    service: &Configurations,
    snapshots: &dyn SnapshotDriver,
    namespace: NamespaceName,
) -> Result<()> {
    // Unlike `println!`, writing gives an error and no panic when the pipe is closed.
    let mut out = stdout();
    let key = service.layout().new_key("ns_acme".parse()?)?;

    let values = json!({"model": "small"});
    let created = service.create(&key, &"agent".parse()?, values).await?;
    let generation = created.metadata().generation;
    writeln!(out, "create    generation {generation} of {key}")?;

    let values = json!({"model": "large"});
    let updated = service.update(&key, created.version(), values).await?;
    let generation = updated.metadata().generation;
    writeln!(out, "update    generation {generation}")?;

    // A second editor has not seen that update, and is refused.
    let values = json!({"model": "medium"});
    let answer = service.update(&key, created.version(), values).await;
    let conflict = answer.err().context("a stale update was accepted")?;
    writeln!(out, "conflict  {}: {conflict}", conflict.http_status())?;

    let proxy_trust = openclaw::proxy_trust(["10.0.0.0/8"])?;
    let admission = Admission::new(service.layout().clone()).installation_values(proxy_trust);
    let revision = admission.admit(&updated, "agt_helpdesk".parse()?)?;
    let snapshot = admission.snapshot(&revision, namespace)?;
    snapshots.publish(&snapshot).await?;
    let values = &revision.configuration.values;
    let mut names = snapshot.reference().names();
    let name = names.next().context("the snapshot is empty")?;
    writeln!(
        out,
        "admit     {values} as the snapshot {name}, with the installation's proxy trust"
    )?;

    service.delete(&key, Some(updated.version())).await?;
    let left = service.list(&key.tenant, None, 10).await?.items.len();
    writeln!(
        out,
        "delete    {left} Configurations are left, and the snapshot stays"
    )?;
    Ok(())
}
