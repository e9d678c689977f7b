//! What a change costs the API server, and what must hold although a request is saved.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::ConfigMap};
use occ::memory::{Call, Fault};
use serde_json::json;

use super::pool::{Pool, Pools, settings};

fn is_write_of_a_set(call: &Call) -> bool {
    call.verb == "patch" && call.resource == "statefulsets"
}

fn count_dry_runs(pools: &Pools) -> usize {
    let calls = pools.cluster.take_calls();
    let dry_runs = calls
        .iter()
        .filter(|call| is_write_of_a_set(call) && call.is_dry_run);
    dry_runs.count()
}

async fn two_groups_that_restart() -> Pools {
    let mut pools = Pools::new(settings(), json!({"groups": ["a", "b"]}));
    pools.reloads = false;
    pools.run(45).await;
    pools.cluster.take_calls();
    pools
}

#[tokio::test]
async fn a_change_of_the_files_alone_needs_no_dry_run_however_long_a_workload_waits() {
    let pools = two_groups_that_restart().await;
    pools.set("size", "large");
    pools.run(1).await;
    pools.expect("Ready", "False", &["gets its new pod template once"]);
    pools.run(60).await;
    assert_eq!(pools.loaded("size"), ["large"; 6]);
    assert_eq!(count_dry_runs(&pools), 0);
}

#[tokio::test]
async fn a_template_that_changes_with_the_files_is_tried_before_any_workload_gets_them() {
    let pools = two_groups_that_restart().await;
    pools.cluster.inject(|call| {
        let is_refused = is_write_of_a_set(call) && call.name == "b";
        is_refused.then(|| Fault::Refused("no such user".into()))
    });
    pools.change(json!({"user": 0, "settings": {"size": "large"}}));
    pools.run(30).await;
    pools.expect("Ready", "False", &["no such user"]);
    assert_eq!(pools.loaded("size"), ["small"; 6]);
}

#[tokio::test]
async fn a_field_that_is_dropped_with_a_change_of_the_files_is_tried_and_goes() {
    let pools = two_groups_that_restart().await;
    pools.set("size", "large");
    pools
        .run_with(60, async |pass, pool| {
            let config = pool.sync(pass).await?.unwrap();
            for group in &pool.spec.groups {
                let mut set = pool.stateful_set(group);
                let template = &mut set.spec.as_mut().unwrap().template;
                template.spec.as_mut().unwrap().security_context = None;
                config.mount_at("/etc/app").apply_to(&mut set)?;
                pass.apply(set).await?;
            }
            Ok(())
        })
        .await;
    assert_ne!(count_dry_runs(&pools), 0);
    let set = json!(pools.cluster.get::<StatefulSet>("b").unwrap());
    assert!(set["spec"]["template"]["spec"]["securityContext"].is_null());
}

#[tokio::test]
async fn bad_files_that_the_server_first_refuses_to_mount_still_cost_one_pod() {
    let pools = two_groups_that_restart().await;
    pools
        .cluster
        .inject(|call| is_write_of_a_set(call).then(|| Fault::Refused("frozen".into())));
    pools.set("size", "crash");
    assert_eq!(pools.fewest_ready_during(60).await, 6);
    pools.expect("ConfigApplied", "False", &["frozen"]);
    pools.expect("Ready", "False", &["frozen"]);
    pools.cluster.take_calls();
    pools.run(60).await;
    assert!(pools.cluster.take_calls().iter().all(|call| !call.is_write));

    pools.cluster.inject(|_| None);
    assert_eq!(pools.fewest_ready_during(120).await, 5);
    pools.expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(pools.loaded("size"), ["small"; 6]);
}

#[tokio::test]
async fn a_lasting_failure_to_prune_is_reported_once_and_ends_with_its_cause() {
    let pools = two_groups_that_restart().await;
    pools
        .cluster
        .inject(|call| (call.resource == "cronjobs").then(|| Fault::Refused("not yours".into())));
    for size in ["medium", "large", "huge"] {
        pools.set("size", size);
        pools.run(90).await;
    }
    pools.expect(
        "ConfigApplied",
        "True",
        &["old snapshots stay", "not yours"],
    );
    pools.cluster.take_calls();
    pools.run(130).await;
    assert!(pools.cluster.take_calls().iter().all(|call| !call.is_write));

    let config_maps = pools.cluster.list::<ConfigMap>().len();
    pools.cluster.inject(|_| None);
    pools.run(70).await;
    assert!(pools.cluster.list::<ConfigMap>().len() < config_maps);
    let applied = pools.cluster.condition::<Pool>("p", "ConfigApplied");
    assert!(!applied.unwrap().message.contains("old snapshots"));
}

#[tokio::test]
async fn a_wiped_status_costs_no_snapshot_that_pruning_should_keep() {
    let pools = two_groups_that_restart().await;
    pools.set("size", "large");
    pools.run(90).await;
    let config_maps = pools.cluster.list::<ConfigMap>();
    pools.wipe_status();
    pools.run(90).await;
    assert_eq!(pools.cluster.list::<ConfigMap>().len(), config_maps.len());
}
