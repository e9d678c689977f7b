//! What a person has set on a workload holds.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Pod, policy::v1::PodDisruptionBudget};
use occ::prelude::*;
use serde_json::{Value, json};

use super::pool::Pools;

fn set_strategy(pools: &Pools, strategy: Value) {
    pools.patch::<StatefulSet>("a", json!({"spec": {"updateStrategy": strategy}}));
}

fn set_partition(pools: &Pools, partition: u8) {
    set_strategy(
        pools,
        json!({"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}),
    );
}

#[tokio::test]
async fn a_disruption_budget_keeps_a_pod_that_needs_a_restart() {
    let pools = Pools::healthy(json!({})).await;
    let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"group": "a"}}});
    let budget = decode(&json!({"metadata": {"name": "none"}, "spec": spec})).unwrap();
    pools.cluster.create::<PodDisruptionBudget>(budget).unwrap();
    pools.set("level", "static");
    assert_eq!(pools.fewest_ready_during(150).await, 3);
    pools.expect(
        "Ready",
        "False",
        &["a-2 needs a restart", "its disruption budget refuses"],
    );

    pools.cluster.delete::<PodDisruptionBudget>("none").unwrap();
    pools.run(40).await;
    assert_eq!(pools.loaded("level"), ["static"; 3]);
}

#[tokio::test]
async fn the_next_eviction_waits_for_min_ready_seconds() {
    let pools = Pools::healthy(json!({})).await;
    pools.patch::<StatefulSet>("a", json!({"spec": {"minReadySeconds": 40}}));
    pools.set("level", "static");
    pools.run(40).await;
    assert_eq!(pools.loaded("level"), ["info", "info", "static"]);
    pools.expect("Ready", "False", &["waits until the pod a-2 is available"]);
    pools.run(70).await;
    assert_eq!(pools.loaded("level"), ["static"; 3]);
}

#[tokio::test]
async fn a_partition_holds_a_restart_and_ready_says_so() {
    let pools = Pools::healthy(json!({})).await;
    set_partition(&pools, 2);
    pools.set("size", "large");
    pools.run(60).await;
    assert_eq!(pools.loaded("size"), ["small", "small", "large"]);
    pools.expect(
        "Ready",
        "False",
        &["has a partition of 2, which holds back 2 pods"],
    );
}

#[tokio::test]
async fn a_partition_holds_a_reload_until_it_is_lowered() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    set_partition(&pools, 2);
    pools.set("level", "debug");
    pools.run(60).await;
    assert!(pools.on_disk("a-0").contains("level: info"));
    pools.expect(
        "Ready",
        "False",
        &["has a partition of 2", "no pod reloads until then"],
    );

    set_partition(&pools, 0);
    pools.run(15).await;
    assert_eq!(pools.loaded("level"), ["debug"; 3]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn under_on_delete_only_a_pod_that_a_person_deletes_gets_a_change() {
    let pools = Pools::healthy(json!({})).await;
    set_strategy(&pools, json!({"type": "OnDelete"}));
    pools.set("level", "static");
    assert_eq!(pools.fewest_ready_during(150).await, 3);
    assert!(pools.on_disk("a-0").contains("level: info"));
    pools.expect("Ready", "False", &["OnDelete, which holds back 3 pods"]);

    pools.cluster.delete::<Pod>("a-1").unwrap();
    pools.run(5).await;
    assert_eq!(pools.loaded("level"), ["info", "static", "info"]);
}

#[tokio::test]
async fn under_on_delete_the_status_says_which_crashing_pod_to_delete() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    set_strategy(&pools, json!({"type": "OnDelete"}));
    pools.set("size", "crash");
    pools.run(2).await;
    pools.cluster.delete::<Pod>("a-2").unwrap();
    pools.run(30).await;
    pools.expect(
        "Ready",
        "False",
        &["keeps crashing", "run `kubectl delete pod a-2`"],
    );

    pools.cluster.delete::<Pod>("a-2").unwrap();
    pools.run(5).await;
    assert_eq!(pools.loaded("size"), ["small"; 3]);
    assert_eq!(pools.uids()[..2], pods[..2]);
}

#[tokio::test]
async fn a_workload_with_a_partition_keeps_its_place_in_the_line() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"]})).await;
    set_partition(&pools, 2);
    pools.set("size", "large");
    pools.run(2).await;
    pools.expect("Ready", "False", &["b gets its new pod template once"]);
    pools.run(40).await;
    let sizes = ["small", "small", "large", "large", "large", "large"];
    assert_eq!(pools.loaded("size"), sizes);
}
