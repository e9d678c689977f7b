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
    let (
        Arguments {
            namespace,
            postgres,
        },
        layout,
    ) = (Arguments::parse(), openclaw::layout()?);
    if let Some((namespace, url)) = namespace.zip(postgres) {
        return on_cluster(layout, namespace, &url).await;
    }
    let service = Configurations::new(MemoryConfigurations::new(layout), MemoryMetadata::new());
    walk_through(&service, &MemorySnapshots::new(), "tenants".parse()?).await
}

async fn walk_through(
    service: &Configurations,
    snapshots: &dyn SnapshotDriver,
    namespace: NamespaceName,
) -> Result<()> {
    let key = service.layout().new_key("ns_acme".parse()?)?;
    let created = service
        .create(&key, &"agent".parse()?, json!({"model": "small"}))
        .await?;
    writeln!(
        stdout(),
        "create    generation {} of {key}",
        created.metadata().generation
    )?;

    let updated = service
        .update(&key, created.version(), json!({"model": "large"}))
        .await?;
    writeln!(
        stdout(),
        "update    generation {}",
        updated.metadata().generation
    )?;

    let second_editor = service
        .update(&key, created.version(), json!({"model": "medium"}))
        .await;
    let conflict = second_editor.err().context("a stale update was accepted")?;
    writeln!(stdout(), "conflict  {}: {conflict}", conflict.http_status())?;

    let admission = Admission::new(service.layout().clone())
        .installation_values(openclaw::proxy_trust(["10.0.0.0/8"])?);
    let revision = admission.admit(&updated, "agt_helpdesk".parse()?)?;
    let snapshot = admission.snapshot(&revision, namespace)?;
    snapshots.publish(&snapshot).await?;
    let name = snapshot
        .reference()
        .names()
        .next()
        .context("the snapshot is empty")?;
    writeln!(
        stdout(),
        "admit     {} as the snapshot {name}, with the installation's proxy trust",
        revision.configuration().values
    )?;

    service.delete(&key, Some(updated.version())).await?;
    let left = service.list(&key.tenant, None, 10).await?.items.len();
    Ok(writeln!(
        stdout(),
        "delete    {left} Configurations are left, and the snapshot stays"
    )?)
}

#[cfg(not(all(feature = "kube", feature = "postgres")))]
async fn on_cluster(_: Layout, _: NamespaceName, _: &str) -> Result<()> {
    anyhow::bail!("this needs `--features kube,postgres`")
}

#[cfg(all(feature = "kube", feature = "postgres"))]
async fn on_cluster(layout: Layout, namespace: NamespaceName, url: &str) -> Result<()> {
    use occ::{
        driver::KubeSnapshots,
        storage::{KubeConfigurations, Placement, PostgresMetadata, sqlx::PgPool},
    };

    let (client, store) = (
        kube::Client::try_default().await?,
        PostgresMetadata::new(PgPool::connect(url).await?),
    );
    store.migrate().await?;
    let service = Configurations::new(
        KubeConfigurations::new(client.clone(), layout, Placement::fixed(namespace.clone())),
        store,
    );
    service.recover().await?;
    walk_through(&service, &KubeSnapshots::new(client), namespace).await
}
