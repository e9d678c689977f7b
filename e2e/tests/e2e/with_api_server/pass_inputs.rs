//! What a pass takes from its author: owners, references, limits and objects to apply.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, CustomResource, CustomResourceExt,
    runtime::{reflector::store, watcher::Event},
};
use occ_driver_k8s::{
    ErrorKind, Occ,
    occ_core::{
        Limits,
        files::{Files, References},
        management::ManagementPolicy::Enforce,
    },
    rbac, referrers,
    status::ReadyStatus,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::widget::{Widget, Widgets, settings};
use crate::space::{Space, eventually};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Fleet",
    status = "ReadyStatus"
)]
struct FleetSpec {}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_cluster_scoped_owner_mounts_a_whole_secret_and_hears_of_its_changes() {
    let space = Space::new().await;
    space.apply(Fleet::crd());
    let fleets = Api::<Fleet>::all(space.admin.clone());
    let fleet = Fleet::new(&space.name, FleetSpec {});
    let fleet = eventually(async || fleets.create(&Default::default(), &fleet).await.ok()).await;
    let secret: Secret = space
        .create(
            "tls",
            json!({"stringData": {"tls.crt": "a", "tls.key": "b"}}),
        )
        .await;
    let client = space
        .client(
            "operator",
            rbac::merge([settings().rules::<Fleet>(), settings().home_rules()]),
        )
        .await;
    space.bind_cluster_wide("operator", settings().rules::<Fleet>());
    let mut labelled = References::new();
    labelled.labels.insert(("not".into(), "a value".into()));
    let references = References::new().secret("tls").and(labelled);

    let occ = Occ::new(client, settings());
    // The new rights take a moment to be in force.
    let readable = kube::Api::<Fleet>::all(occ.client().clone());
    eventually(async || readable.get(&space.name).await.ok()).await;
    let _ = occ
        .reconcile_in(space.namespace(), &fleet, Enforce, async |pass| {
            let inputs = pass.resolve(references.clone()).await.unwrap();
            let keys = inputs.secret_keys("tls").unwrap();
            let mut files = Files::new().text("a", "b");
            for key in &keys {
                files = files.secret(&key.key, inputs.secret(key));
            }
            let config = pass.sync("config", files.render()).await.unwrap().unwrap();
            assert_eq!(config.snapshot.files().count(), 3);
            Ok(())
        })
        .await
        .unwrap();
    let status = fleets.get(&space.name).await.unwrap().status.unwrap();
    assert_eq!(status.conditions[0].reason, "Applied");

    let (store, mut writer) = store();
    writer.apply_watcher_event(&Event::Apply(fleet));
    let mapper = referrers(store, move |_| references.clone());
    assert_eq!(mapper(secret).len(), 1);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_authors_limit_holds_for_targets_and_snapshots() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let mut limits = Limits::default();
    limits.stored_bytes = 100;
    let files = || {
        Files::new()
            .limits(limits)
            .text("a", "x".repeat(101))
            .render()
    };
    widgets
        .pass_with(Enforce, async |pass| {
            assert!(pass.sync("kept", files()).await.unwrap().is_none());
            assert!(
                pass.publish_without_target("direct", files())
                    .await
                    .unwrap()
                    .is_none()
            );
            assert_eq!(widgets.space.writes("operator"), 0);
        })
        .await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn apply_gives_the_stored_object_and_refuses_a_secret() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let occ = Occ::new(widgets.space.admin.clone(), settings());
    let widget = widgets.widget().await;
    let _ = occ
        .reconcile(&widget, Enforce, async |pass| {
            let mut object = ConfigMap::default();
            object.metadata.name = Some("extra".into());
            for _ in 0..2 {
                assert_eq!(
                    pass.apply(object.clone()).await.unwrap(),
                    widgets.space.get("extra").await
                );
            }
            let secret = Secret {
                metadata: object.metadata,
                ..Secret::default()
            };
            assert_eq!(
                pass.apply(secret).await.unwrap_err().kind(),
                ErrorKind::Invalid
            );
            Ok(())
        })
        .await
        .unwrap();
    let error = widgets
        .space
        .api::<Widget>()
        .get("absent")
        .await
        .unwrap_err();
    assert_eq!(occ::Error::from(error).kind(), ErrorKind::NotFound);
}
