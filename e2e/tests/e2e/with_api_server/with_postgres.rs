//! The metadata store on PostgreSQL, alone and together with ConfigMaps.

mod refusals;

use std::{process::Command, sync::LazyLock, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use occ_driver::{
    Target,
    configuration::{Configurations, Key, MetadataStore},
    conformance,
};
use occ_driver_postgres::{
    PostgresMetadata,
    sqlx::{self, PgPool},
};
use serde_json::{Value, json};
use testkit::{Postgres, Process};
use tokio::task::JoinSet;

use super::configurations::driver_in;
use crate::{
    examples::{example, run},
    space::Space,
};

pub(super) fn fresh_database() -> String {
    static SERVER: LazyLock<Postgres> = LazyLock::new(|| Postgres::start().unwrap());
    SERVER.fresh_database().unwrap()
}

async fn store(url: &str) -> PostgresMetadata {
    let store = PostgresMetadata::new(PgPool::connect(url).await.unwrap());
    store.migrate().await.unwrap();
    store
}

fn key(id: &str) -> Key {
    Key {
        tenant: "ns_a".parse().unwrap(),
        id: id.parse().unwrap(),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_store_conforms() {
    conformance::metadata_store(async || {
        Box::new(store(&fresh_database()).await) as Box<dyn MetadataStore>
    })
    .await
    .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn replicas_may_migrate_together() {
    let url = fresh_database();
    let mut replicas = JoinSet::new();
    for _ in 0..8 {
        let url = url.clone();
        replicas.spawn(async move { store(&url).await.get(&key("cfg_a")).await.unwrap() });
    }
    assert_eq!(replicas.join_all().await, vec![None; 8]);
}

#[tokio::test]
#[ignore = "needs an API server and PostgreSQL"]
async fn a_configuration_conforms_as_a_target_and_no_value_reaches_the_database() {
    let url = fresh_database();
    let service = Configurations::new(driver_in(&Space::new().await).await, store(&url).await);
    let fresh = async || {
        let key = service.layout().new_key("ns_a".parse().unwrap()).unwrap();
        Box::new(service.target(key, "agent".parse().unwrap())) as Box<dyn Target>
    };
    conformance::target_with(fresh, &[]).await.unwrap();

    let pool = PgPool::connect(&url).await.unwrap();
    let rows: Vec<String> = sqlx::query_scalar("SELECT c::text FROM occ_configurations c")
        .fetch_all(&pool)
        .await
        .unwrap();
    assert!(!rows.is_empty());
    assert!(!rows.concat().contains("app.txt"));
}

/// What a reader sees of a Configuration.
#[derive(Debug, PartialEq)]
struct State {
    generation: u64,
    values: Value,
}

fn state(generation: u64, value: &str) -> Option<State> {
    let values = json!({"v": value});
    Some(State { generation, values })
}

#[tokio::test]
#[ignore = "needs an API server and PostgreSQL"]
async fn a_writer_that_is_killed_between_the_writes_leaves_the_old_state_or_the_new() {
    let space = Space::new().await;
    let url = fresh_database();
    let store = store(&url).await;
    let kubeconfig = space.account("api", Vec::new()).await;
    let mut service = Configurations::new(driver_in(&space).await, store.clone());
    service.grace = Duration::ZERO;
    service.tombstone_life = Duration::ZERO;
    for (change, before, after) in [
        ("create", None, state(1, "new")),
        ("update", state(1, "old"), state(2, "new")),
        ("delete", state(1, "old"), None),
    ] {
        // The writer hangs before or after one of its two writes of the row. From step 2 on, the object is changed.
        for step in 0..4 {
            let key = key(&format!("cfg_{change}-{step}"));
            if let Some(before) = &before {
                let kind = "agent".parse().unwrap();
                service
                    .create(&key, &kind, before.values.clone())
                    .await
                    .unwrap();
            }
            let log = space.cluster.folder().file(&format!("{}.log", key.id));
            let arguments = [
                &kubeconfig,
                &space.name,
                &url,
                key.id.as_str(),
                change,
                &step.to_string(),
            ]
            .map(str::to_owned);
            let mut writer =
                Process::start(example("doomed-writer"), arguments, &log, |_| {}).unwrap();
            writer
                .wait_until(|| std::fs::read_to_string(&log).unwrap().contains("hanging"))
                .unwrap();
            drop(writer);

            assert!(service.recover().await.unwrap().failed.is_empty());
            let expected = if step < 2 { &before } else { &after };

            let row = store.get(&key).await.unwrap();
            assert!(row.as_ref().is_none_or(|row| row.is_settled()), "{key}");
            assert_eq!(
                row.map(|row| row.metadata.generation.get()),
                expected.as_ref().map(|state| state.generation),
                "{key}"
            );

            let name = service.layout().object_name(&key.id).unwrap();
            let object = space.get::<ConfigMap>(name.as_str()).await;
            assert_eq!(object.is_some(), expected.is_some(), "{key}");

            let found = service.read(&key).await.ok().map(|stored| State {
                generation: stored.metadata().generation.get(),
                values: stored.configuration.values.clone(),
            });
            assert_eq!(found, *expected, "{key}");
        }
    }
}

#[tokio::test]
#[ignore = "needs an API server and PostgreSQL"]
async fn the_tenants_example_walks_through_in_memory_and_on_a_cluster() {
    let space = Space::new().await;
    let url = fresh_database();
    for arguments in [&[][..], &["--namespace", &space.name, "--postgres", &url]] {
        let (status, output, errors) = run(Command::new(example("tenants"))
            .args(arguments)
            .env("KUBECONFIG", space.cluster.kubeconfig()));
        assert_eq!(status, 0, "{errors}");
        assert!(output.contains("conflict  409"), "{output}");
        assert!(output.contains("0 Configurations are left"), "{output}");
    }
    // Only the snapshot is left.
    let left = space.all::<ConfigMap>().await;
    assert_eq!(left.len(), 1);
    assert_eq!(left[0].immutable, Some(true));
}
