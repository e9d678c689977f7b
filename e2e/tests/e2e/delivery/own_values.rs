//! Each pod's own values, values for the next start, and programs that take their keys one by one.

use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use occ::{
    Reload,
    driver::async_trait,
    files::ChangedKey,
    memory::{Behaviour, MemoryCluster},
    parameters::{Parameter, Parameters},
    prelude::*,
};
use serde_json::{Value, json};

use super::pool::{Pool, Pools, settings};

/// It notes each key that it is given, as `POD KEY=VALUE`.
#[derive(Clone)]
struct OneByOne(MemoryCluster, Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Reload for OneByOne {
    async fn set_keys(&self, pod: &Pod, keys: &[ChangedKey], _digest: &str) -> Result<(), Error> {
        for ChangedKey { key, value, .. } in keys {
            self.1
                .lock()
                .unwrap()
                .push(format!("{} {key}={}", pod.name_any(), json!(value)));
        }
        Ok(())
    }

    async fn reload(&self, pod: &Pod) -> Result<(), Error> {
        self.0.reload(&pod.name_any())
    }

    async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
        Ok(loaded_by(&self.0, &pod.name_any())["digest"]
            .as_str()
            .unwrap()
            .to_owned())
    }
}

fn own_file(pod: &str) -> String {
    format!(
        "/etc/app/occ-pod-{}.app.yaml",
        pod.strip_prefix("a-").unwrap()
    )
}

fn loaded_by(cluster: &MemoryCluster, pod: &str) -> Value {
    Yaml.parse(&cluster.loaded_files(pod).unwrap()[&own_file(pod)])
        .unwrap()
}

/// A setting such as `1.size` is that of the second pod alone.
fn files(pool: &Pool) -> Result<Rendered, Findings> {
    let mut shared = pool.spec.settings.clone();
    shared.retain(|key, _| !key.contains('.'));
    let own_values = (0..pool.spec.replicas).map(|ordinal| {
        let mut values = json!({"id": ordinal});
        for (key, value) in &pool.spec.settings {
            if let Some(key) = key.strip_prefix(&format!("{ordinal}.")) {
                values[key] = json!(value);
            }
        }
        values
    });
    let catalogue = Parameters::new()
        .with("level", Parameter::text().reloads())
        .with("seed", Parameter::text().at_next_start())
        .allow_unknown();
    let file = File::new("app.yaml", Yaml)
        .layer("spec", &shared)
        .layer_for_each_pod("pod", own_values);
    Files::new()
        .file(file.parameters(catalogue).digest_at("/digest"))
        .render()
}

struct Members {
    pools: Pools,
    program: OneByOne,
}

impl Members {
    async fn healthy() -> Self {
        let mut pools = Pools::new(settings(), json!({"replicas": 2}));
        pools.reloads = false;
        pools
            .cluster
            .set_program(|pod, files| match files[&own_file(pod)].contains("crash") {
                true => Behaviour::Crashes,
                false => Behaviour::Serves,
            });
        let members = Self {
            program: OneByOne(pools.cluster.clone(), Arc::default()),
            pools,
        };
        members.run(40).await;
        members
    }

    async fn run(&self, seconds: u64) {
        self.pools
            .run_with(seconds, async |pass, pool| {
                pass.reload_with("config", self.program.clone());
                let config = pass.sync("config", files(pool)).await?.unwrap();
                let mut set = pool.stateful_set("a");
                config
                    .mount_at("/etc/app")
                    .path_variable("CONFIG", "app.yaml")
                    .apply_to(&mut set)?;
                pass.apply(set).await.map(drop)
            })
            .await;
    }

    fn loaded(&self, key: &str) -> Vec<Value> {
        let pods = self.pools.cluster.list::<Pod>();
        pods.iter()
            .map(|pod| loaded_by(&self.pools.cluster, &pod.name_any())[key].clone())
            .collect()
    }
}

#[tokio::test]
async fn a_pods_own_value_reloads_or_restarts_as_any_other_does() {
    let members = Members::healthy().await;
    let uids = members.pools.uids();
    members.pools.change(json!({"replicas": 3}));
    members.run(5).await;
    members.pools.set("2.level", "debug");
    members.run(20).await;
    assert_eq!(members.loaded("level"), ["info", "info", "debug"]);
    assert_eq!(members.pools.uids()[..2], uids);

    members.pools.set("2.size", "large");
    members.run(10).await;
    assert_eq!(members.loaded("size"), ["small", "small", "large"]);
}

#[tokio::test]
async fn a_program_is_told_each_key_that_it_lacks_with_its_own_value() {
    let members = Members::healthy().await;
    members
        .pools
        .change(json!({"settings": {"level": null, "1.level": "debug"}}));
    members.run(20).await;
    let mut told = members.program.1.lock().unwrap().clone();
    told.dedup();
    assert_eq!(told, [r#"a-1 /level="debug""#, "a-0 /level=null"]);
}

#[tokio::test]
async fn a_value_for_the_next_start_reaches_the_disks_and_no_running_program() {
    let members = Members::healthy().await;
    let uids = members.pools.uids();
    members.pools.set("seed", "new");
    members.run(5).await;
    assert_eq!(
        (members.pools.uids(), members.loaded("seed")),
        (uids, vec![Value::Null; 2])
    );
    members.pools.expect(
        "PodsCurrent",
        "True",
        &["get these only at their next start: `app.yaml: seed`"],
    );

    members.pools.cluster.delete::<Pod>("a-1").unwrap();
    members.run(5).await;
    assert_eq!(members.loaded("seed"), [Value::Null, json!("new")]);
}

#[tokio::test]
async fn going_back_after_growth_restarts_no_other_pod_and_leaves_none_without_its_file() {
    let members = Members::healthy().await;
    members.pools.change(json!({"replicas": 3}));
    members.run(5).await;
    let uids = members.pools.uids();
    members.pools.set("size", "crash");
    members.run(20).await;
    members
        .pools
        .expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(members.loaded("size"), ["small"; 3]);
    assert_eq!(members.pools.uids()[..2], uids[..2]);
}

#[tokio::test]
async fn a_pod_that_is_added_during_a_hold_gets_the_values_that_the_others_have() {
    let members = Members::healthy().await;
    members.pools.change(
        json!({"rollout": {"approval": "Manual"}, "replicas": 3, "settings": {"size": "large"}}),
    );
    members.run(10).await;
    assert_eq!(
        (members.loaded("size"), members.loaded("id")),
        (vec![json!("small"); 3], vec![json!(0), json!(1), json!(2)])
    );
}
