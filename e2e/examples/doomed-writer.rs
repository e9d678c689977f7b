//! Makes one change to a Configuration, and hangs beside one of its metadata writes so that a test can kill it.
//!
//! `doomed-writer KUBECONFIG NAMESPACE DATABASE_URL ID create|update|delete STEP`: steps 0 and 1 are before and
//! after the first metadata write, and 2 and 3 before and after the second.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail};
use occ_driver::{
    Error, async_trait,
    configuration::{Configurations, Key, MetadataStore, Row, openclaw},
    occ_core::model::{ConfigurationId, TenantId},
};
use occ_driver_k8s::configuration::{ConnectionOptions, KubeConfigurations, Placement};
use occ_driver_postgres::{PostgresMetadata, sqlx::PgPool};
use serde_json::json;

struct Hanging {
    store: PostgresMetadata,
    steps_left: AtomicUsize,
}

impl Hanging {
    fn step(&self) {
        if self.steps_left.fetch_sub(1, Ordering::Relaxed) == 0 {
            println!("hanging");
            loop {
                std::thread::park();
            }
        }
    }
}

#[async_trait]
impl MetadataStore for Hanging {
    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error> {
        self.step();
        self.store
            .put(row, replaces)
            .await
            .inspect(|()| self.step())
    }

    async fn get(&self, key: &Key) -> Result<Option<Row>, Error> {
        self.store.get(key).await
    }

    async fn remove(&self, row: &Row) -> Result<(), Error> {
        self.store.remove(row).await
    }

    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.store.list(tenant, after, limit).await
    }

    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error> {
        self.store.unsettled(after, limit).await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Ok([_, kubeconfig, namespace, url, id, change, step]) =
        <[String; 7]>::try_from(Vec::from_iter(std::env::args()))
    else {
        bail!("six arguments are needed");
    };
    let driver = KubeConfigurations::with_options(
        ConnectionOptions::kubeconfig(kubeconfig, "test"),
        openclaw::layout()?,
        Placement::fixed(namespace.parse()?),
    );
    let store = Hanging {
        store: PostgresMetadata::new(PgPool::connect(&url).await?),
        steps_left: step.parse::<usize>()?.into(),
    };
    let (service, key, new) = (
        Configurations::new(driver, store),
        Key {
            tenant: "ns_a".parse()?,
            id: id.parse()?,
        },
        json!({"v": "new"}),
    );
    match change.as_str() {
        "create" => service
            .create(&key, &"agent".parse()?, new)
            .await
            .map(drop)?,
        "update" => service
            .update(&key, service.read(&key).await?.version(), new)
            .await
            .map(drop)?,
        _ => service.delete(&key, None).await?,
    }
    bail!("the change has no such step")
}
