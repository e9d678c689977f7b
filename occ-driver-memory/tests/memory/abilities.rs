//! A target's secrets and switches under each policy.

use occ_core::{
    management::{Desired, ManagementPolicy::*, Reason::*},
    model::SecretValue,
};
use occ_driver::{SecretStore, Switches};
use serde_json::json;

use crate::world::{World, rested};

fn with_token(value: &str) -> Desired {
    let mut desired = Desired::new(json!({"token": "${TOKEN}"}));
    desired
        .secrets
        .insert("TOKEN".into(), SecretValue::new(value));
    desired
}

fn token(world: &World) -> Option<String> {
    world
        .target
        .secret("TOKEN")
        .map(|value| value.expose_text().unwrap().to_owned())
}

#[tokio::test]
async fn enforce_writes_secrets_back_and_deletes_only_its_own() {
    let mut world = World::new(json!({}));
    world
        .target
        .put("THEIRS", &SecretValue::new("x"))
        .await
        .unwrap();
    world.desired = with_token("hunter2");
    let _ = world.pass(Enforce).await;
    assert_eq!(world.step(Enforce).await, rested(Applied, &[]));
    assert!(!json!(world.record).to_string().contains("hunter2"));

    world
        .target
        .put("TOKEN", &SecretValue::new("by hand"))
        .await
        .unwrap();
    assert_eq!(world.step(Enforce).await.events, vec![SecretOverwritten]);
    assert_eq!(token(&world).unwrap(), "hunter2");
    world.desired = with_token("rotated");
    assert_eq!(world.step(Enforce).await.events, vec![Synced]);
    assert_eq!(token(&world).unwrap(), "rotated");

    world.desired = Desired::new(json!({}));
    let _ = world.pass(Enforce).await;
    assert!(token(&world).is_none() && world.target.secret("THEIRS").is_some());
}

#[tokio::test]
async fn seed_stores_secrets_once_and_observe_never() {
    let mut world = World::new(json!({}));
    for (policy, value, stored) in [
        (Observe, "one", None),
        (Seed, "one", Some("one")),
        (Seed, "two", Some("one")),
    ] {
        world.desired = with_token(value);
        let _ = world.pass(policy).await;
        assert_eq!(token(&world).as_deref(), stored);
    }
}

#[tokio::test]
async fn a_switch_is_owned_only_under_enforce_and_only_when_set() {
    for (policy, wanted, on, reason) in [
        (Enforce, Some(false), false, Synced),
        (Enforce, None, true, NotManaged),
        (Observe, Some(false), true, NotManaged),
        (Seed, Some(false), true, NotManaged),
    ] {
        let mut world = World::new(json!({}));
        world.desired.switches.insert("paused".into(), wanted);
        world.target.set("paused", true).await.unwrap();
        let reported = world.pass(policy).await.switches["paused"].clone();
        assert_eq!(reported.status, Some(on));
        assert_eq!(reported.reason, reason);
        assert_eq!(world.target.states().await.unwrap()["paused"], on);
    }
}
