//! Secret files under each policy.

use k8s_openapi::api::core::v1::Secret;
use occ_driver_k8s::occ_core::files::Files;
use serde_json::json;

use super::world::{World, settings};

pub(super) async fn observe_sees_drift_in_secret_files(mut world: World) {
    world.pass().await;
    world.restart(settings());
    world.change(json!({"policy": "Observe"})).await;
    world.expect("ConfigApplied", "True InSync", &[]).await;
    world.change(json!({"host": "db-2"})).await;
    world
        .expect("ConfigApplied", "False Drifted", &["db.yaml"])
        .await;
    world.rotate("secret-2").await;
    world.change(json!({"host": "db-1"})).await;
    world
        .expect("ConfigApplied", "False Drifted", &["db.yaml"])
        .await;
    assert_eq!(
        world.secret_file("a").await,
        "host: db-1\npassword: secret-1\n"
    );
}

pub(super) async fn seed_lets_a_rotation_through_and_holds_a_change_of_the_spec(world: World) {
    world.change(json!({"policy": "Seed"})).await;
    world.change(json!({"workers": 2})).await;
    world.rotate("secret-2").await;
    world.pass().await;
    let rotated = "host: db-1\npassword: secret-2\n";
    assert_eq!(world.secret_file("a").await, rotated);

    world.change(json!({"host": "db-2"})).await;
    assert_eq!(world.secret_file("a").await, rotated);
    world
        .expect("SecretsSynced", "False Held", &["db.yaml"])
        .await;

    world.rotate("secret-3").await;
    world.pass().await;
    assert_eq!(world.secret_file("a").await, rotated);
    world
        .expect(
            "ConfigApplied",
            "False Held",
            &["both the spec and a Secret"],
        )
        .await;

    world.change(json!({"host": "db-1"})).await;
    world.change(json!({"policy": "Enforce"})).await;
    world.change(json!({"policy": "Seed"})).await;
    assert_eq!(
        world.secret_file("a").await,
        "host: db-1\npassword: secret-3\n"
    );
    world
        .expect(
            "ConfigApplied",
            "True Seeded",
            &["a rotated Secret still reaches the pods"],
        )
        .await;
}

pub(super) async fn a_lost_digest_key_rolls_pods_once(mut world: World) {
    world.pass().await;
    world.delete::<Secret>("gadgets-digest-key").await;
    let first_replica = world.occ.clone();
    world.restart(settings());
    world.pass().await;
    let after_the_loss = world.mounted("a", "secret").await;

    world.occ = first_replica;
    world.pass().await;
    assert_eq!(world.mounted("a", "secret").await, after_the_loss);
}

pub(super) async fn nothing_is_claimed_of_secrets_that_are_missing_or_not_used(mut world: World) {
    world.pass().await;
    world.expect("SecretsSynced", "True", &[]).await;
    world.delete::<Secret>("database").await;
    world.pass().await;
    world.expect("SecretsSynced", "Unknown", &[]).await;

    world.restart(settings().without_secrets());
    world
        .pass_with(async |pass, _| {
            pass.sync("b", Files::new().text("note", "hello").render())
                .await
                .map(drop)
        })
        .await;
    assert_eq!(world.condition("SecretsSynced").await, "");
}
