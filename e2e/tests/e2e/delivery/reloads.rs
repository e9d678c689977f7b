//! The four outcomes of a reload, and which pod gets it when.

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Pod},
};
use kube::ResourceExt;
use occ::{memory::Fault, prelude::*};
use serde_json::json;

use super::pool::{Pools, certificate};

#[tokio::test]
async fn one_pod_reloads_first_and_the_others_once_its_probe_has_had_time_to_fail() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    pools.set("level", "debug");
    pools.run(8).await;
    assert_eq!(pools.loaded("level"), ["info", "info", "debug"]);
    pools.expect("Ready", "False", &["1 of 3 pods", "2 must still reload"]);
    pools.run(6).await;
    assert_eq!(pools.loaded("level"), ["debug"; 3]);
    pools.expect("Ready", "True", &[]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn a_value_that_locks_clients_out_reaches_one_pod_which_is_back_within_a_minute() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"]})).await;
    pools.set("level", "hang");
    assert_eq!(pools.fewest_ready_during(60).await, 5);
    assert_eq!(pools.loaded("level"), ["info"; 6]);
    pools.expect(
        "ConfigApplied",
        "False RolledBack",
        &["a-2 stopped being ready", "`app.yaml: level`"],
    );
    pools.expect("PodsCurrent", "True", &[]);
}

#[tokio::test]
async fn a_refusal_puts_the_files_back_on_every_disk_and_keeps_the_pods() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    pools.set("level", "crash");
    assert_eq!(pools.fewest_ready_during(200).await, 3);
    pools.expect(
        "ConfigApplied",
        "False RolledBack",
        &["a-2 refuses the files: line 2 is wrong"],
    );
    assert!(pools.on_disk("a-0").contains("level: info"));
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn a_pod_that_cannot_be_asked_is_kept_while_another_goes_first() {
    let pools = Pools::healthy(json!({})).await;
    let pods = pools.uids();
    pools.admin_api.busy.lock().unwrap().insert("a-2".into());
    pools.set("level", "debug");
    pools.run(300).await;
    assert_eq!(pools.loaded("level"), ["debug", "debug", "info"]);
    pools.expect(
        "Ready",
        "False",
        &["a-2 cannot be asked (too many clients)"],
    );

    pools.admin_api.busy.lock().unwrap().clear();
    pools.run(3).await;
    pools.expect("Ready", "True", &[]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn a_program_that_needs_a_restart_is_evicted_one_pod_at_a_time_across_workloads() {
    let pools = Pools::healthy(json!({"groups": ["a", "b"], "replicas": 2})).await;
    pools.cluster.take_calls();
    pools.set("level", "static");
    assert_eq!(pools.fewest_ready_during(90).await, 3);
    assert_eq!(pools.loaded("level"), ["static"; 4]);
    let calls = pools.cluster.take_calls();
    assert_eq!(
        calls
            .iter()
            .filter(|call| call.resource == "pods/eviction")
            .count(),
        4
    );
    assert!(
        !calls
            .iter()
            .any(|call| call.verb == "delete" && call.resource == "pods")
    );
}

#[tokio::test]
async fn a_change_that_comes_with_a_new_image_never_reaches_a_pod_of_the_old_one() {
    let pools = Pools::healthy(json!({})).await;
    pools.change(json!({"image": "app:2", "settings": {"level": "debug"}}));
    for _ in 0..15 {
        pools.run(1).await;
        for pod in pools.cluster.list::<Pod>() {
            let is_new = json!(pod)["spec"]["containers"][0]["image"] == "app:2";
            assert_eq!(pools.on_disk(&pod.name_any()).contains("debug"), is_new);
        }
    }
    pools.expect("Ready", "True", &[]);

    let pods = pools.uids();
    pools.set("level", "warn");
    pools.run(15).await;
    assert_eq!(pools.loaded("level"), ["warn"; 3]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn an_edit_of_the_live_copy_that_a_pod_has_loaded_is_mended_and_reloaded() {
    let pools = Pools::healthy(json!({})).await;
    let mut names = pools
        .cluster
        .list::<ConfigMap>()
        .into_iter()
        .map(|object| object.name_any());
    let live_copy = names.find(|name| name.contains("-live-")).unwrap();
    let edited = pools.on_disk("a-0").replace("info", "edited");
    pools.patch::<ConfigMap>(&live_copy, json!({"data": {"app.yaml": edited}}));
    pools.cluster.reload("a-1").unwrap();
    pools.run(2).await;
    pools.expect("PodsCurrent", "False", &[]);
    pools.run(8).await;
    assert_eq!(pools.loaded("level"), ["info"; 3]);
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_pass_that_fails_changes_nothing_that_a_pod_can_see() {
    let pools = Pools::healthy(json!({})).await;
    let before = pools.cluster.get::<StatefulSet>("a");
    for change in [json!({"level": "debug"}), json!({"size": "large"})] {
        pools.change(json!({"settings": change}));
        pools
            .run_with(5, async |pass, pool| {
                let config = pool.sync(pass).await?.unwrap();
                pool.apply_groups(pass, &config).await?;
                Err(Error::other("the backup service is down"))
            })
            .await;
        assert!(pools.on_disk("a-2").contains("level: info"));
        assert_eq!(pools.cluster.get::<StatefulSet>("a"), before);
    }
}

#[tokio::test]
async fn the_live_copies_of_targets_that_belong_together_all_change_or_none() {
    let pools = Pools::new(
        super::pool::settings(),
        json!({"groups": ["a", "b"], "replicas": 1}),
    );
    let run = async |seconds| {
        let run = pools.run_with(seconds, async |pass, pool| {
            let files = pool.files(&pass.resolve(&certificate()).await?).render();
            pass.reload_with("a", pools.admin_api.clone());
            pass.reload_with("b", pools.admin_api.clone());
            for (name, config) in pass.sync_all([("a", files.clone()), ("b", files)]).await? {
                let mut set = pool.stateful_set(&name);
                config.mount_at("/etc/app").apply_to(&mut set)?;
                pass.apply(set).await?;
            }
            Ok(())
        });
        run.await;
    };
    run(40).await;
    pools.cluster.inject(|call| {
        let is_new_snapshot = call.verb == "create" && call.name.starts_with("p-b-");
        is_new_snapshot.then(|| Fault::Refused("exceeded quota".into()))
    });
    pools.set("level", "debug");
    run(20).await;
    assert!(pools.on_disk("a-0").contains("level: info"));
    pools.expect("ConfigApplied", "False Refused", &["exceeded quota"]);

    pools.cluster.inject(|_| None);
    run(25).await;
    assert_eq!(pools.loaded("level"), ["debug"; 2]);
}

#[tokio::test]
async fn a_single_file_that_would_never_reload_is_refused_in_any_container() {
    for (list, field) in [("containers", "subPathExpr"), ("initContainers", "subPath")] {
        let pools = Pools::new(super::pool::settings(), json!({}));
        pools
            .run_with(1, async |pass, pool| {
                let mut set = pool.stateful_set("a");
                pool.sync(pass)
                    .await?
                    .unwrap()
                    .mount_at("/etc/app")
                    .apply_to(&mut set)?;
                let mut set = json!(set);
                let mount = json!({"name": "p-config", "mountPath": "/one", field: "app.yaml"});
                set["spec"]["template"]["spec"][list] =
                    json!([{"name": "side", "volumeMounts": [mount]}]);
                pass.apply::<StatefulSet>(decode(&set)?).await?;
                Ok(())
            })
            .await;
        pools.expect(
            "ConfigApplied",
            "False Invalid",
            &["mounts /one as a single file"],
        );
    }
}
