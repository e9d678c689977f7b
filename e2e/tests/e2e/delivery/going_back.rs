//! When files are rolled back, and when they must not be.

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use occ::{memory::Behaviour, model::SecretValue, prelude::*};
use serde_json::json;

use super::pool::{FILE, Pool, Pools, certificate, settings};

async fn rolled_back() -> Pools {
    let pools = Pools::healthy(json!({})).await;
    pools.set("size", "crash");
    pools.run(15).await;
    pools.expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(pools.loaded("size"), ["small"; 3]);
    pools
}

#[tokio::test]
async fn a_crashing_value_costs_one_pod_of_all_workloads_with_or_without_reloading() {
    for reloads in [true, false] {
        let mut pools = Pools::new(settings(), json!({"groups": ["a", "b"]}));
        pools.reloads = reloads;
        pools.run(45).await;
        let pods = pools.uids();
        pools.set("size", "crash");
        assert_eq!(pools.fewest_ready_during(20).await, 5);
        pools.expect(
            "ConfigApplied",
            "False RolledBack",
            &["a-2 keeps crashing", "`app.yaml: size`"],
        );
        pools.expect("PodsCurrent", "True", &["6 of 6"]);
        assert_eq!(pools.count_events("RolledBack"), 1);
        assert_eq!(
            pools.uids().iter().filter(|uid| pods.contains(uid)).count(),
            5
        );
    }
}

#[tokio::test]
async fn rejected_files_stay_rejected_through_scaling_and_a_wiped_status() {
    let pools = rolled_back().await;
    pools.change(json!({"replicas": 1}));
    assert_eq!(pools.fewest_ready_during(10).await, 1);
    pools.wipe_status();
    assert_eq!(pools.fewest_ready_during(10).await, 1);
    pools.expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(pools.count_events("RolledBack"), 1);
}

#[tokio::test]
async fn the_retry_annotation_sends_rejected_files_out_again() {
    let pools = rolled_back().await;
    pools.cluster.set_program(|_, _| Behaviour::Serves);
    pools.patch::<Pool>(
        "p",
        json!({"metadata": {"annotations": {"occ.dev/retry": "1"}}}),
    );
    pools.run(15).await;
    assert_eq!(pools.loaded("size"), ["crash"; 3]);
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_change_still_goes_back_if_the_status_is_wiped_before_it_or_during_it() {
    for seconds_before_the_wipe in [0, 1, 2] {
        let pools = Pools::healthy(json!({})).await;
        pools.set("size", "crash");
        pools.run(seconds_before_the_wipe).await;
        pools.wipe_status();
        pools.run(15).await;
        pools.expect("ConfigApplied", "False RolledBack", &[]);
        assert_eq!(pools.loaded("size"), ["small"; 3]);
    }
}

#[tokio::test]
async fn a_pod_that_ends_once_just_after_its_reload_takes_nothing_back() {
    let pools = Pools::healthy(json!({})).await;
    pools.cluster.crash("a-2").unwrap();
    pools.run(60).await;
    pools.set("level", "reject");
    pools.run(4).await;
    assert_eq!(pools.loaded("level")[2], "reject");
    pools.cluster.crash("a-2").unwrap();
    pools.run(30).await;
    assert_eq!(pools.loaded("level"), ["reject"; 3]);
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_change_on_which_a_pod_has_served_is_over_even_if_another_never_got_it() {
    let pools = Pools::healthy(json!({})).await;
    let strategy = json!({"rollingUpdate": {"partition": 1}});
    pools.patch::<k8s_openapi::api::apps::v1::StatefulSet>(
        "a",
        json!({"spec": {"updateStrategy": strategy}}),
    );
    pools.set("size", "large");
    pools.run(45).await;
    pools
        .cluster
        .set_program(|_, files| match files[FILE].contains("large") {
            true => Behaviour::Crashes,
            false => Behaviour::Serves,
        });
    pools.run(30).await;
    pools.expect("ConfigApplied", "True", &[]);
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["since pods have served on these files"],
    );
}

#[tokio::test]
async fn files_are_not_blamed_for_a_pod_whose_image_or_user_has_changed_too() {
    let cases = [
        (json!({"image": "app:2"}), "the image has changed too"),
        (json!({"user": 0}), "has changed in more than the files"),
    ];
    for (mut change, why) in cases {
        let pools = Pools::healthy(json!({})).await;
        change["settings"] = json!({"size": "crash"});
        pools.change(change);
        pools.run(20).await;
        pools.expect("Ready", "False WorkloadFailed", &[why]);

        // The crashing pod still has the other template, although the workload no longer does.
        pools.change(json!({"image": "app:1", "user": 1000}));
        pools.run(1).await;
        pools.expect("ConfigApplied", "True", &[]);
    }
}

#[tokio::test]
async fn a_pod_that_was_down_before_a_change_says_nothing_of_it() {
    let pools = Pools::healthy(json!({"podManagementPolicy": "Parallel"})).await;
    pools.cluster.set_program(|pod, _| match pod {
        "a-0" => Behaviour::Crashes,
        _ => Behaviour::Serves,
    });
    pools.run(5).await;
    pools.set("size", "large");
    pools.run(20).await;
    assert_eq!(pools.loaded("size"), ["-", "large", "large"]);
    pools.expect("ConfigApplied", "True", &[]);
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["was not known to be healthy before"],
    );
}

#[tokio::test]
async fn a_pod_that_cannot_start_on_reloaded_files_is_reported_with_their_keys_and_the_cure_is_not_blamed()
 {
    let pools = Pools::healthy(json!({})).await;
    pools.set("tls", "on");
    pools.run(15).await;
    pools.set("level", "debug");
    pools.run(15).await;
    // The pods that have reloaded serve on, and one that starts on the same files does not.
    pools.cluster.delete::<Pod>("a-1").unwrap();
    pools.cluster.set_program(|pod, files| match pod {
        "a-1" if files[FILE].contains("tls") => Behaviour::Crashes,
        _ => Behaviour::Serves,
    });
    pools.run(20).await;
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["only been reloaded", "`app.yaml: level`, `app.yaml: tls`"],
    );

    pools.change(json!({"settings": {"tls": null}}));
    pools.run(40).await;
    pools.expect("Ready", "True", &[]);
    assert_eq!(pools.count_events("RolledBack"), 0);
}

#[tokio::test]
async fn a_crashing_change_goes_back_although_the_spec_has_become_invalid() {
    for reloads in [true, false] {
        let mut pools = Pools::new(settings(), json!({}));
        pools.reloads = reloads;
        pools.run(45).await;
        pools.set("size", "crash");
        pools.run(1).await;
        pools.set("data", "/etc");
        // This operator applies nothing while the spec is invalid.
        pools
            .run_with(15, async |pass, pool| pool.sync(pass).await.map(drop))
            .await;
        assert_eq!(pools.loaded("size"), ["small"; 3]);
        assert_eq!(pools.count_events("RolledBack"), 1);
        pools.expect(
            "ConfigApplied",
            "False",
            &["protected-key", "a-2 keeps crashing"],
        );
    }
}

#[tokio::test]
async fn a_crash_is_reported_although_the_operator_fails_before_it_makes_any_files() {
    let pools = Pools::healthy(json!({})).await;
    pools.set("size", "crash");
    pools.run(1).await;
    pools
        .run_with(15, async |_, _| Err(Error::other("the vault is sealed")))
        .await;
    pools.expect(
        "Ready",
        "False",
        &["the vault is sealed", "a-2 keeps crashing"],
    );
}

#[tokio::test]
async fn the_status_says_so_if_the_last_healthy_snapshot_was_deleted() {
    let pools = Pools::healthy(json!({})).await;
    let is_snapshot = |object: &ConfigMap| object.immutable == Some(true);
    let healthy = pools
        .cluster
        .list::<ConfigMap>()
        .into_iter()
        .find(is_snapshot)
        .unwrap();
    pools.set("size", "crash");
    pools.run(1).await;
    pools
        .cluster
        .delete::<ConfigMap>(&healthy.name_any())
        .unwrap();
    pools.run(15).await;
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["nothing is rolled back", "was deleted"],
    );
}

#[tokio::test]
async fn the_status_says_so_if_the_bad_change_has_added_a_file_that_is_mounted_by_name() {
    let mut pools = Pools::new(settings(), json!({}));
    pools.reloads = false;
    pools.run(45).await;
    pools.set("size", "crash");
    pools
        .run_with(15, async |pass, pool| {
            let files = pool
                .files(&pass.resolve(&certificate()).await?)
                .protected_text("extra", "x");
            let config = pass.sync("config", files.render()).await?.unwrap();
            let mut set = pool.stateful_set("a");
            config.mount_at("/etc/app").apply_to(&mut set)?;
            config
                .mount_file("extra", "/etc/extra")
                .apply_to(&mut set)?;
            pass.apply(set).await?;
            Ok(())
        })
        .await;
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["nothing is rolled back", "in more than the files"],
    );
}

#[tokio::test]
async fn the_status_says_so_if_pods_fail_on_a_secret_file_that_going_back_keeps() {
    let mut pools = Pools::new(settings(), json!({}));
    pools.reloads = false;
    pools
        .cluster
        .set_program(|_, files| match files["/etc/app/key"].as_str() {
            "small" => Behaviour::Serves,
            _ => Behaviour::Crashes,
        });
    let run = async |seconds| {
        let run = pools.run_with(seconds, async |pass, pool| {
            let key = SecretValue::new(pool.spec.settings["size"].clone());
            let files = pool
                .files(&pass.resolve(&certificate()).await?)
                .secret("key", Ok(key));
            let config = pass.sync("config", files.render()).await?.unwrap();
            pool.apply_groups(pass, &config).await
        });
        run.await;
    };
    run(45).await;
    pools.set("size", "large");
    run(25).await;
    pools.expect(
        "Ready",
        "False",
        &[
            "a-2 keeps crashing",
            "secret files always have today's content",
        ],
    );
    pools.expect("PodsCurrent", "False", &[]);
}

#[tokio::test]
async fn with_rollback_off_a_crash_is_only_reported() {
    let pools = Pools::new(settings().without_rollback(), json!({}));
    pools.run(45).await;
    pools.set("size", "crash");
    pools.run(20).await;
    pools.expect(
        "Ready",
        "False WorkloadFailed",
        &["going back switched off"],
    );
    assert_eq!(pools.loaded("size"), ["small", "small", "-"]);
}

#[tokio::test]
async fn with_judging_off_no_pod_is_ever_listed() {
    let mut pools = Pools::new(
        settings().without_judging_pods().without_pruning(),
        json!({}),
    );
    pools.reloads = false;
    pools.run(45).await;
    pools.set("size", "crash");
    pools.run(20).await;
    pools.expect("Ready", "False WorkloadsPending", &[]);
    assert!(
        !pools
            .cluster
            .take_calls()
            .iter()
            .any(|call| call.resource == "pods")
    );
    assert_eq!(pools.cluster.list::<Pod>().len(), 3);
}

#[tokio::test]
async fn one_bad_value_in_two_targets_costs_one_pod() {
    let pools = Pools::new(settings(), json!({}));
    let a_target_for_each_group = async |pass: &mut Pass, pool: &Pool| {
        let inputs = pass.resolve(&certificate()).await?;
        for group in ["a", "b"] {
            let config = pass.sync(group, pool.files(&inputs).render()).await?;
            let mut set = pool.stateful_set(group);
            config.unwrap().mount_at("/etc/app").apply_to(&mut set)?;
            pass.apply(set).await?;
        }
        Ok(())
    };
    pools.run_with(45, a_target_for_each_group).await;
    let pods = pools.uids();
    pools.set("size", "crash");
    pools.run_with(90, a_target_for_each_group).await;
    assert_eq!(pools.loaded("size"), ["small"; 6]);
    assert_eq!(pools.uids()[3..], pods[3..]);
}

#[tokio::test]
async fn the_workload_that_was_harmed_goes_back_first() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"]})).await;
    pools.cluster.set_program(|pod, files| {
        if pod.starts_with('b') && files[FILE].contains("large") {
            Behaviour::Crashes
        } else {
            Behaviour::Serves
        }
    });
    pools.set("size", "large");
    assert_eq!(pools.fewest_ready_during(90).await, 5);
    assert_eq!(pools.loaded("size"), ["small"; 6]);
}

#[tokio::test]
async fn files_that_came_while_there_were_no_pods_are_not_called_healthy() {
    let pools = Pools::healthy(json!({})).await;
    pools.change(json!({"replicas": 0}));
    pools.run(10).await;
    pools.set("level", "crash");
    pools.run(10).await;
    pools.change(json!({"replicas": 3}));
    pools.run(20).await;
    pools.expect("Ready", "False", &["was not known to be healthy"]);
}
