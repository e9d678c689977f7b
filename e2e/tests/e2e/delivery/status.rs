//! The status says what the pods run, and survives its own loss.

use std::sync::Mutex;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::ConfigMap};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use occ::{management::Reason, memory::Fault};
use serde_json::json;

use super::pool::{Pool, Pools, settings};

#[tokio::test]
async fn a_pass_at_rest_lists_no_pods_and_writes_nothing() {
    let pools = Pools::healthy(json!({})).await;
    pools.set("level", "debug");
    pools.run(20).await;
    pools.cluster.take_calls();
    pools.run(5).await;
    for call in pools.cluster.take_calls() {
        assert!(!call.is_write && call.resource != "pods", "{call:?}");
    }
}

#[tokio::test]
async fn the_outcome_and_observe_both_say_that_the_pods_were_rolled_back() {
    let pools = Pools::healthy(json!({})).await;
    pools.set("size", "crash");
    pools.run(15).await;
    let reason = Mutex::new(None);
    pools
        .run_with(1, async |pass, pool| {
            pool.sync(pass).await?;
            *reason.lock().unwrap() = Some(pass.outcome("config").unwrap().applied().reason);
            Ok(())
        })
        .await;
    assert_eq!(*reason.lock().unwrap(), Some(Reason::RolledBack));

    pools.change(json!({"policy": "Observe"}));
    pools.run(2).await;
    pools.expect("ConfigApplied", "False RolledBack", &[]);
}

#[tokio::test]
async fn an_unreadable_record_is_made_again_and_restarts_no_pod() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    let garbage = Patch::Merge(json!({"status": {"occ": {"config": {"snapshots": 7}}}}));
    let api = Api::<Pool>::default_namespaced(pools.cluster.client());
    api.patch_status("p", &PatchParams::default(), &garbage)
        .await
        .unwrap();
    pools.run(3).await;
    let status = pools.cluster.get::<Pool>("p").unwrap().status.unwrap();
    assert!(json!(status.occ)["config"]["snapshots"]["active"].is_object());
    pools.expect("Ready", "True", &[]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn a_fixed_setting_holds_without_the_status_and_without_the_active_snapshot() {
    for wipes_status in [true, false] {
        let pools = Pools::healthy(json!({"settings": {"cluster": "one"}})).await;
        if wipes_status {
            pools.wipe_status();
        }
        for object in pools.cluster.list::<ConfigMap>() {
            if object.immutable == Some(true) {
                pools
                    .cluster
                    .delete::<ConfigMap>(&object.name_any())
                    .unwrap();
            }
        }
        pools.set("cluster", "two");
        pools.run(10).await;
        pools.expect("ConfigApplied", "False Invalid", &["fixed-parameter"]);
        assert_eq!(pools.loaded("cluster"), ["one"; 3]);
    }
}

#[tokio::test]
async fn an_early_return_retires_nothing() {
    let pools = Pools::new(
        settings().retire_targets().retire::<StatefulSet>(),
        json!({"groups": ["a", "b"]}),
    );
    pools.run(5).await;
    pools.run_with(2, async |_, _| Ok(())).await;
    assert_eq!(pools.cluster.list::<StatefulSet>().len(), 2);

    pools.change(json!({"groups": ["a"]}));
    pools
        .run_with(2, async |pass, pool| {
            let config = pool.sync(pass).await?.unwrap();
            pool.apply_groups(pass, &config).await?;
            pass.retire_the_rest();
            Ok(())
        })
        .await;
    assert_eq!(pools.cluster.list::<StatefulSet>().len(), 1);
}

#[tokio::test]
async fn without_the_right_to_list_pods_the_status_names_it_and_no_change_goes_out() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    pools.cluster.inject(|call| {
        let message = r#"pods is forbidden: User "operator" cannot list resource "pods""#;
        (call.resource == "pods").then(|| Fault::Refused(message.into()))
    });
    pools.set("size", "large");
    pools.run(20).await;
    pools.expect(
        "Ready",
        "False",
        &[
            r#"cannot list resource "pods""#,
            "grant the operator that right",
        ],
    );
    assert_eq!(pools.uids(), pods);

    pools.cluster.inject(|_| None);
    pools.run(15).await;
    assert_eq!(pools.loaded("size"), ["large"; 3]);
}

#[tokio::test]
async fn a_stateful_set_whose_name_leaves_no_room_for_its_pods_label_is_reported() {
    let pools = Pools::new(super::pool::settings(), json!({"groups": ["a".repeat(53)]}));
    pools.run(1).await;
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["can make no pod, since its name is longer than 52 characters"],
    );
}
