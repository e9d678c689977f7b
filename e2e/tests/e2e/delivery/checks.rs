//! The program's own check.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Pod};
use occ::memory::Fault;
use serde_json::json;

use super::pool::{Pools, settings};

async fn run_with_check(pools: &Pools, seconds: u64) {
    pools
        .run_with(seconds, async |pass, pool| {
            pass.check_with("config", ["app", "--check"]);
            pool.deliver(pass).await
        })
        .await;
}

fn checks_run(pools: &Pools) -> usize {
    let calls = pools.cluster.take_calls();
    calls
        .iter()
        .filter(|call| call.verb == "create" && call.resource == "pods")
        .count()
}

#[tokio::test]
async fn each_pair_of_files_and_image_is_checked_once_and_no_pod_is_left() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"], "replicas": 1})).await;
    run_with_check(&pools, 2).await;
    assert_eq!(checks_run(&pools), 0);
    for (change, checks) in [
        (json!({"settings": {"level": "debug"}}), 1),
        (json!({"image": "app:2"}), 1),
        (json!({"user": 2000}), 0),
    ] {
        pools.change(change);
        run_with_check(&pools, 25).await;
        pools.expect("Ready", "True", &[]);
        assert_eq!((checks_run(&pools), pools.uids().len()), (checks, 2));
    }
}

#[tokio::test]
async fn refused_files_reach_no_disk_and_a_new_secret_still_does() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    pools.set("level", "crash");
    for _ in 0..6 {
        run_with_check(&pools, 1).await;
        assert!(pools.on_disk("a-0").contains("level: info"));
    }
    pools.expect(
        "ConfigApplied",
        "False Invalid",
        &["the program's check refuses the new ones: exit code 1"],
    );

    pools.renew_certificate("second");
    run_with_check(&pools, 15).await;
    assert_eq!(
        pools.cluster.loaded_files("a-0").unwrap()["/etc/app/certificate"],
        "second"
    );
    assert_eq!((checks_run(&pools), pools.count_events("Invalid")), (2, 1));
}

#[tokio::test]
async fn a_refusal_does_not_outlive_its_image() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    pools.set("size", "crash");
    run_with_check(&pools, 6).await;
    pools
        .cluster
        .set_program(|_, _| occ::memory::Behaviour::Serves);
    pools.change(json!({"image": "app:2"}));
    run_with_check(&pools, 10).await;
    assert_eq!(
        (pools.loaded("size"), pools.images()),
        (vec!["crash".into()], vec!["app:2".into()])
    );
    assert_eq!(checks_run(&pools), 2);
}

#[tokio::test]
async fn a_check_that_cannot_run_is_neither_a_pass_nor_a_refusal() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    pools.cluster.inject(|call| {
        (call.verb == "create" && call.resource == "pods").then(|| Fault::Refused("no".into()))
    });
    pools.set("size", "large");
    run_with_check(&pools, 10).await;
    pools.expect("ConfigApplied", "True", &[]);
    pools.expect("Ready", "False", &["the program's check cannot run"]);
    assert_eq!(pools.loaded("size"), ["small"]);

    pools.cluster.inject(|_| None);
    run_with_check(&pools, 10).await;
    assert_eq!(pools.loaded("size"), ["large"]);
}

#[tokio::test]
async fn a_new_workload_is_created_only_once_its_files_have_passed() {
    let pools = Pools::new(
        settings(),
        json!({"replicas": 1, "settings": {"level": "crash"}}),
    );
    run_with_check(&pools, 6).await;
    pools.expect("ConfigApplied", "False Invalid", &["check refuses"]);
    assert!(
        pools.cluster.get::<StatefulSet>("a").is_none() && pools.cluster.list::<Pod>().is_empty()
    );

    pools.set("level", "info");
    run_with_check(&pools, 10).await;
    assert_eq!(pools.loaded("level"), ["info"]);
    pools.expect("Ready", "True", &[]);
}
