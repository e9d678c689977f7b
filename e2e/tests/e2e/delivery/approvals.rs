//! A user's windows and approvals.

use k8s_openapi::api::core::v1::Pod;
use occ::{
    jiff::{SignedDuration, Timestamp},
    prelude::*,
};
use serde_json::json;

use super::pool::{Pool, Pools};

async fn with_manual_approval() -> Pools {
    Pools::healthy(json!({"replicas": 2, "rollout": {"approval": "Manual"}})).await
}

#[tokio::test]
async fn a_restart_waits_with_its_image_while_reloads_secrets_and_scaling_go_on() {
    let pools = with_manual_approval().await;
    pools.change(json!({"image": "app:2", "settings": {"size": "large"}}));
    pools.run(3).await;
    pools.expect(
        "ConfigApplied",
        "False Held",
        &[
            "`app.yaml: size`, `the pod template of the StatefulSet a`",
            "an approval",
        ],
    );
    let held = pools
        .cluster
        .condition::<Pool>("p", "ConfigApplied")
        .unwrap()
        .message;

    pools.change(json!({"replicas": 3, "settings": {"level": "debug"}}));
    pools.renew_certificate("second");
    pools.cluster.delete::<Pod>("a-0").unwrap();
    pools.run(50).await;
    assert_eq!(
        (pools.loaded("level"), pools.loaded("size")),
        (vec!["debug".into(); 3], vec!["small".into(); 3])
    );
    assert_eq!(pools.images(), ["app:1"; 3]);
    assert_eq!(
        pools.cluster.loaded_files("a-1").unwrap()["/etc/app/certificate"],
        "second"
    );
    pools.expect("ConfigApplied", "False Held", &[&held]);

    pools.run_the_command_in("ConfigApplied");
    pools.run(15).await;
    assert_eq!(pools.loaded("size"), ["large"; 3]);
    assert_eq!(pools.images(), ["app:2"; 3]);
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_change_that_waits_writes_nothing() {
    let pools = with_manual_approval().await;
    pools.change(json!({"image": "app:2", "settings": {"size": "large"}}));
    pools.run(3).await;
    pools.cluster.take_calls();
    pools.run(3).await;
    let mut calls = pools.cluster.take_calls();
    calls.retain(|call| call.is_write || call.resource == "pods");
    assert!(calls.is_empty(), "{calls:?}");
}

#[tokio::test]
async fn an_approval_lets_no_other_change_go_nor_the_same_one_again() {
    let pools = with_manual_approval().await;
    pools.set("size", "large");
    pools.run(2).await;
    pools.run_the_command_in("ConfigApplied");
    pools.set("size", "huge");
    pools.run(5).await;
    assert_eq!(pools.loaded("size"), ["small"; 2]);

    pools.set("size", "large");
    pools.run(45).await;
    assert_eq!(pools.loaded("size"), ["large"; 2]);
    pools.change(json!({"rollout": {"approval": "Automatic"}, "settings": {"size": "small"}}));
    pools.run(45).await;
    pools.change(json!({"rollout": {"approval": "Manual"}, "settings": {"size": "large"}}));
    pools.run(5).await;
    assert_eq!(pools.loaded("size"), ["small"; 2]);
}

#[tokio::test]
async fn a_restart_goes_out_when_its_window_opens() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    let time = |minutes| {
        (Timestamp::now() + SignedDuration::from_mins(minutes))
            .strftime("%H:%M")
            .to_string()
    };
    pools.change(json!({"rollout": {"windows": [{"from": time(2), "to": time(30)}]}, "settings": {"size": "large"}}));
    pools.run(2).await;
    pools.expect(
        "ConfigApplied",
        "False Held",
        &["the window that opens on", " UTC; to let it go now"],
    );
    pools.run(80).await;
    assert_eq!(pools.loaded("size"), ["large"]);
}

#[tokio::test]
async fn a_bad_window_is_reported_with_its_place_and_lets_no_restart_go() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    let window = json!({"from": "00:00", "to": "24:00", "timeZone": "Mars/Olympus"});
    pools.change(json!({"rollout": {"windows": [window]}, "settings": {"size": "large"}}));
    pools.run(5).await;
    pools.expect(
        "ConfigApplied",
        "False Invalid",
        &["/windows/0/timeZone", "no such time zone"],
    );
    assert_eq!(pools.loaded("size"), ["small"]);
}

#[tokio::test]
async fn going_back_does_not_wait_but_the_next_try_does() {
    let pools = with_manual_approval().await;
    pools.set("size", "crash");
    pools.run(2).await;
    pools.run_the_command_in("ConfigApplied");
    pools.run(20).await;
    pools.expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(pools.loaded("size"), ["small"; 2]);

    pools.set("size", "large");
    pools.run(5).await;
    pools.expect("ConfigApplied", "False Held", &[]);
}

#[tokio::test]
async fn a_user_may_take_back_a_change_that_has_not_rolled_out() {
    let pools = with_manual_approval().await;
    pools.change(json!({"image": "app:2", "settings": {"size": "crash"}}));
    pools.run(2).await;
    pools.run_the_command_in("ConfigApplied");
    pools.run(15).await;
    pools.expect("Ready", "False", &["the image has changed too"]);

    pools.change(json!({"image": "app:1", "settings": {"size": "small"}}));
    pools.run(10).await;
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_restart_that_the_program_asks_for_waits_too() {
    let pools = with_manual_approval().await;
    pools.set("level", "static");
    assert_eq!(pools.fewest_ready_during(20).await, 2);
    pools.expect(
        "ConfigApplied",
        "False Held",
        &["a restart that the program asks for"],
    );
    pools.run_the_command_in("ConfigApplied");
    pools.run(40).await;
    assert_eq!(pools.loaded("level"), ["static"; 2]);
}

#[tokio::test]
async fn a_hold_that_comes_after_the_files_lets_nothing_go() {
    let pools = Pools::healthy(json!({"replicas": 1})).await;
    pools.set("size", "large");
    let holds_too_late = async |pass: &mut Pass, pool: &Pool| {
        pool.deliver(pass).await?;
        pass.hold(&pool.spec.rollout);
        Ok(())
    };
    pools.run_with(5, holds_too_late).await;
    pools.expect("ConfigApplied", "False", &["calls `hold` after `sync`"]);
    assert_eq!(pools.loaded("size"), ["small"]);
}
