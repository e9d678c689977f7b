//! What version 1 stored still opens whole. The files in `tests/golden` never change.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Resource,
    api::{Patch, PatchParams},
};
use occ_driver::configuration::{Authorship, ConfigurationDriver, Configurations, MetadataStore};
use occ_driver_postgres::{
    PostgresMetadata,
    sqlx::{self, PgPool},
};
use serde_json::{Value, json};

use super::{
    configurations::{driver_in, sample},
    delivery,
    widget::{Widget, Widgets, settings},
};
use crate::space::Space;

/// Gives the widget the objects and the status of a golden sample, and gives that sample.
async fn restore(widgets: &Widgets, sample: &str) -> Value {
    let widget = widgets.widget().await;
    let text = sample.replace("OWNER-UID", widget.metadata.uid.as_ref().unwrap());
    let stored: Value = serde_json::from_str(&text).unwrap();
    for mut object in stored["objects"].as_array().unwrap().iter().cloned() {
        object["metadata"]["ownerReferences"] = json!([widget.controller_owner_ref(&())]);
        widgets
            .space
            .create::<ConfigMap>(object["metadata"]["name"].as_str().unwrap(), object.clone())
            .await;
    }
    widgets
        .space
        .api::<Widget>()
        .patch_status(
            "w",
            &PatchParams::default(),
            &Patch::Merge(json!({"status": stored["status"]})),
        )
        .await
        .unwrap();
    stored
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_target_its_snapshot_and_its_status_are_used_as_they_are() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let stored = restore(&widgets, include_str!("../../golden/pass-v1.json")).await;

    assert!(widgets.pass().await.unwrap().rendered.is_some());
    let mut writes = widgets.space.requests("operator");
    writes.retain(|request| request.is_write() && request.resource != "widgets/status");
    assert_eq!(writes, []);
    let status = json!(widgets.widget().await.status);
    for record in ["target", "snapshots"] {
        assert_eq!(
            status["occ"]["config"][record],
            stored["status"]["occ"]["config"][record]
        );
    }
    assert_eq!(status["conditions"][0]["reason"], "DriftCorrected");
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_stored_rollback_holds_and_its_live_copy_is_used_as_it_is() {
    let widgets = delivery::widgets_that_go_back("8MB").await;
    let rejected = json!({"spec": delivery::with_memory("1TB")});
    widgets.space.patch::<Widget>("w", rejected).await.unwrap();
    let stored = restore(&widgets, include_str!("../../golden/delivery-v1.json")).await;

    delivery::pass(&widgets).await;
    assert_eq!(widgets.condition("ConfigApplied").await, "False RolledBack");
    for object in stored["objects"].as_array().unwrap() {
        let name = object["metadata"]["name"].as_str().unwrap();
        assert_eq!(
            json!(widgets.space.get::<ConfigMap>(name).await)["data"],
            object["data"]
        );
    }
    let status = json!(widgets.widget().await.status);
    for target in ["front", "back"] {
        let now = &status["occ"][target]["delivery"];
        let before = &stored["status"]["occ"][target]["delivery"];
        for field in [
            "/digest",
            "/since",
            "/liveCopy/objects",
            "/lastHealthy/digest",
            "/lastHealthy/snapshot",
            "/rejected/digest",
            "/rejected/message",
        ] {
            assert_eq!(
                now.pointer(field),
                before.pointer(field),
                "{target}: {field}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs an API server and PostgreSQL"]
async fn with_postgres_a_configuration_and_its_rows_open_after_migrating() {
    let space = Space::new().await;
    let pool = PgPool::connect(&super::with_postgres::fresh_database())
        .await
        .unwrap();
    sqlx::raw_sql(include_str!("../../golden/database-v1.sql"))
        .execute(&pool)
        .await
        .unwrap();
    let store = PostgresMetadata::new(pool);
    store.migrate().await.unwrap();
    let object: Value =
        serde_json::from_str(include_str!("../../golden/configuration-v1.json")).unwrap();
    space
        .create::<ConfigMap>(object["metadata"]["name"].as_str().unwrap(), object.clone())
        .await;

    let driver = driver_in(&space).await;
    let key = sample(json!({})).metadata.key;
    assert_eq!(
        driver.read(&key).await.unwrap().authorship(),
        Authorship::Ours
    );
    assert_eq!(store.unsettled(None, 9).await.unwrap().len(), 3);
    let stored = Configurations::new(driver, store).read(&key).await.unwrap();
    assert_eq!(stored.configuration.values, json!({"model": "large"}));
    assert_eq!(stored.metadata().generation.get(), 2);
}
