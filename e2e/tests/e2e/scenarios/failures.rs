//! What the status and the pods show when something goes wrong.

use std::time::Duration;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::runtime::controller::Action;
use occ::Error;
use occ_driver_k8s::occ_core::{
    drift::Rule,
    files::{File, Files},
};
use occ_render::Yaml;
use serde_json::json;

use super::world::{World, settings};

pub(super) async fn pods_do_not_go_back_after_a_pass_that_failed_halfway(world: World) {
    world.change(json!({"groups": ["a", "b"]})).await;
    world.set(json!({"workers": 2})).await;
    world.reject_writes("deployments/g-b", 500);
    world.try_pass().await.unwrap_err();
    world.accept_writes();

    world.change(json!({"policy": "Observe"})).await;
    assert!(world.app_file("a").await.contains("workers: 2"));
    world
        .change(json!({"policy": "Enforce", "invalid": ["a", "b"]}))
        .await;
    assert!(world.app_file("a").await.contains("workers: 2"));
}

pub(super) async fn an_error_reaches_the_status_and_pruning_goes_on(world: World) {
    world.pass().await;
    world.create::<ConfigMap>("theirs", json!({})).await;
    let mut snapshots = Vec::new();
    for workers in [2, 3] {
        world.set(json!({"workers": workers})).await;
        let failed = world.try_pass_with(async |pass, gadget| {
            let inputs = pass.resolve(&super::gadget::password()).await?;
            let config = pass.sync("a", gadget.files("a", &inputs)).await?.unwrap();
            snapshots.push(config.snapshot.public.clone().unwrap().name.to_string());
            pass.apply::<ConfigMap>(
                serde_json::from_value(json!({"metadata": {"name": "theirs"}})).unwrap(),
            )
            .await?;
            Ok(())
        });
        failed.await.unwrap_err();
        world
            .expect(
                "ConfigApplied",
                "False NotOwned",
                &["/theirs is left alone"],
            )
            .await;
    }
    assert!(world.get::<ConfigMap>(&snapshots[0]).await.is_none());
    assert_eq!(world.warnings().await.len(), 1);

    world
        .try_pass_with(async |_, _| Err(Error::other("the database is down")))
        .await
        .unwrap_err();
    world
        .expect(
            "ConfigApplied",
            "False Unavailable",
            &["the database is down"],
        )
        .await;
    world.expect("SecretsSynced", "Unknown", &[]).await;
}

pub(super) async fn an_invalid_spec_keeps_the_workload_in_step_with_its_files(world: World) {
    world.pass().await;
    world.change(json!({"invalid": ["a"], "replicas": 5})).await;
    assert_eq!(world.json::<Deployment>("g-a").await["spec"]["replicas"], 0);

    world
        .change(json!({"invalid": [], "policy": "Observe"}))
        .await;
    assert_eq!(world.json::<Deployment>("g-a").await["spec"]["replicas"], 5);
}

pub(super) async fn a_deleted_snapshot_comes_back_or_is_reported(world: World) {
    world.pass().await;
    let snapshot = world.mounted("a", "secret").await;
    world.delete::<Secret>(&snapshot).await;
    world.change(json!({"policy": "Observe"})).await;
    world
        .expect("ConfigApplied", "False SnapshotMissing", &[&snapshot])
        .await;
    world
        .change(json!({"policy": "Enforce", "invalid": ["a"]}))
        .await;
    world
        .expect("ConfigApplied", "False Invalid", &[&snapshot])
        .await;
    world.change(json!({"invalid": []})).await;
    assert!(world.secret_file("a").await.contains("secret-1"));
}

pub(super) async fn an_edit_is_undone_although_the_history_cannot_keep_it(world: World) {
    world.pass().await;
    world.create::<ConfigMap>("g-a-edit-3", json!({})).await;
    world
        .patch::<ConfigMap>("g-a-applied", json!({"metadata": {"labels": null}}))
        .await;
    world.edit_target("workers: 7").await;
    world.pass().await;
    world
        .expect(
            "ConfigApplied",
            "True DriftCorrected",
            &["undone edits is incomplete", "g-a-edit-3"],
        )
        .await;
    assert_eq!(
        world.json::<ConfigMap>("g-a-edit-0").await["data"]["app.yaml"],
        "workers: 7"
    );

    world.reject_writes("configmaps", 403);
    world.edit_target("workers: 8").await;
    world.pass().await;
    world
        .expect("ConfigApplied", "True DriftCorrected", &["exceeded quota"])
        .await;
}

pub(super) async fn seed_refuses_no_edit_for_want_of_its_history(world: World) {
    let sync = async |data: &str| {
        let file = File::new("app.yaml", Yaml)
            .layer("defaults", &json!({"data": data}))
            .protect(["/data"]);
        world
            .pass_with(async |pass, _| {
                pass.sync("a", Files::new().file(file).render())
                    .await
                    .map(drop)
            })
            .await;
    };
    world.set(json!({"policy": "Seed"})).await;
    sync("/old").await;
    world.delete::<ConfigMap>("g-a-applied").await;
    world.edit_target("data: /old\nworkers: 3\n").await;
    sync("/new").await;
    world.expect("ConfigApplied", "True Seeded", &[]).await;
}

pub(super) async fn an_invalid_spec_with_a_secret_rule_blames_nobody(mut world: World) {
    let file = File::new("app.yaml", Yaml).layer("defaults", &json!({"token": "hidden"}));
    let files = Files::new()
        .file(file)
        .drift_rules([Rule::secret("/app.yaml/token")])
        .render();
    world
        .pass_with(async |pass, _| pass.sync("a", files).await.map(drop))
        .await;
    let served_digest = json!(world.gadget().await.status)["occ"]["a"]["target"]["served"].clone();

    world.restart(settings());
    world.change(json!({"invalid": ["a"]})).await;
    assert!(
        !world
            .condition("ConfigApplied")
            .await
            .contains("someone else")
    );
    assert_eq!(
        json!(world.gadget().await.status)["occ"]["a"]["target"]["served"],
        served_digest
    );
}

pub(super) async fn a_refusal_and_throttling_have_their_own_reasons(world: World) {
    world.pass().await;
    world.reject_writes("configmaps/g-a", 403);
    world.change(json!({"workers": 2})).await;
    world
        .expect("ConfigApplied", "False Refused", &["exceeded quota"])
        .await;
    world.change(json!({"policy": "Observe"})).await;
    world
        .expect("ConfigApplied", "False Refused", &["exceeded quota"])
        .await;

    world.reject_writes("configmaps/g-a", 429);
    world.set(json!({"policy": "Enforce"})).await;
    assert_eq!(
        world.try_pass().await.unwrap(),
        Action::requeue(Duration::from_secs(40))
    );
    world.expect("ConfigApplied", "False Throttled", &[]).await;
}

pub(super) async fn targets_whose_names_clash_are_refused(world: World) {
    world.set(json!({"groups": ["a", "a-applied"]})).await;
    world.try_pass().await.unwrap_err();
    world
        .expect(
            "ConfigApplied",
            "False Invalid",
            &["`a` and `a-applied` clash", "rename"],
        )
        .await;
}

pub(super) async fn an_ordinary_override_is_no_warning_and_messages_name_the_object(world: World) {
    world.pass().await;
    world.change(json!({"workers": 2})).await;
    assert_eq!(world.warnings().await, [""; 0]);
    world
        .expect(
            "ConfigApplied",
            "True Applied",
            &[&format!("the ConfigMap {}/g-a", world.namespace)],
        )
        .await;
    world.change(json!({"invalid": ["a"]})).await;
    world
        .expect("ConfigApplied", "False Invalid: error[protected-key]", &[])
        .await;
}

pub(super) async fn an_immutable_target_is_named_as_the_cause(world: World) {
    world.pass().await;
    world
        .patch::<ConfigMap>("g-a", json!({"immutable": true}))
        .await;
    world.change(json!({"workers": 2})).await;
    world
        .expect(
            "ConfigApplied",
            "False Invalid",
            &["immutable", "delete it"],
        )
        .await;
    world.delete::<ConfigMap>("g-a").await;
    world.pass().await;
    assert!(world.app_file("a").await.contains("workers: 2"));
}
