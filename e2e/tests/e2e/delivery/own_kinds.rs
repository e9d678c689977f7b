//! A workload of a kind that is not built in. The test plays its controller, which keeps a Deployment for it.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{PodSpec, PodTemplateSpec},
};
use kube::{CustomResource, ResourceExt, api::ObjectMeta};
use occ::{Progress, RolloutState, Workload, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::pool::{Pool, Pools, settings};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Flock",
    namespaced,
    status = "FlockStatus"
)]
struct FlockSpec {
    birds: usize,
    bird: PodTemplateSpec,
    #[serde(skip_serializing_if = "Option::is_none")]
    grounded: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct FlockStatus {
    generation: Option<i64>,
    has_landed: bool,
}

impl Workload for Flock {
    fn pod_mut(&mut self) -> (&mut ObjectMeta, &mut PodSpec) {
        self.spec.bird.pod_mut()
    }

    fn rollout(&self) -> Option<RolloutState> {
        let progress = match &self.status {
            Some(status) if status.generation != self.metadata.generation => Progress::Unobserved,
            Some(status) if status.has_landed => Progress::Done,
            _ => Progress::UnderWay,
        };
        let labels = self.spec.bird.metadata.clone()?.labels?;
        let mut state = RolloutState::new(progress, self.spec.birds, labels);
        state.has_replica_sets = true;
        state.is_paused = self.spec.grounded == Some(true);
        Some(state)
    }
}

async fn apply_flock(pass: &mut Pass, pool: &Pool) -> Result<(), Error> {
    let spec = json!({"birds": 2, "bird": pool.template("flock")});
    let mut flock = Flock::new("flock", decode(&spec)?);
    pool.sync(pass)
        .await?
        .unwrap()
        .mount_at("/etc/app")
        .apply_to(&mut flock)?;
    pass.apply(flock).await?;
    Ok(())
}

/// A Deployment of the same name makes the pods, so they belong to ReplicaSets that are named after the Flock.
fn play_the_controller(pools: &Pools) {
    let flock: Flock = pools.cluster.get("flock").unwrap();
    let spec = json!({"replicas": flock.spec.birds, "selector": {}, "template": flock.spec.bird});
    let wanted: Deployment =
        decode(&json!({"metadata": {"name": flock.name_any()}, "spec": spec})).unwrap();
    let deployment = match pools.cluster.get::<Deployment>("flock") {
        Some(_) => pools.cluster.edit("flock", |present: &mut Deployment| {
            present.spec = wanted.spec
        }),
        None => pools.cluster.create(wanted),
    };
    let has_landed = json!(deployment.as_ref().unwrap())["status"]
        == json!({
            "observedGeneration": deployment.unwrap().metadata.generation,
            "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
        });
    let generation = flock.metadata.generation;
    let status = Some(FlockStatus {
        generation,
        has_landed,
    });
    pools
        .cluster
        .edit_status("flock", |flock: &mut Flock| flock.status = status)
        .unwrap();
}

async fn run(pools: &Pools, seconds: u64) {
    for _ in 0..seconds {
        pools.run_with(1, apply_flock).await;
        play_the_controller(pools);
    }
}

async fn healthy_flock() -> Pools {
    let pools = Pools::new(settings().follow::<Flock>(), json!({}));
    run(&pools, 45).await;
    pools.expect("Ready", "True", &[]);
    pools
}

#[tokio::test]
async fn its_pods_reload_unless_it_is_paused() {
    let pools = healthy_flock().await;
    let pods = pools.uids();
    pools.patch::<Flock>("flock", json!({"spec": {"grounded": true}}));
    pools.set("level", "debug");
    run(&pools, 20).await;
    assert_eq!(pools.loaded("level"), ["info"; 2]);
    pools.expect("Ready", "False", &["the Flock default/flock is paused"]);

    pools.patch::<Flock>("flock", json!({"spec": {"grounded": false}}));
    run(&pools, 20).await;
    assert_eq!(pools.loaded("level"), ["debug"; 2]);
    assert_eq!(pools.uids(), pods);
}

#[tokio::test]
async fn it_goes_back_after_a_crash() {
    let pools = healthy_flock().await;
    pools.set("size", "crash");
    run(&pools, 20).await;
    pools.expect("ConfigApplied", "False RolledBack", &[]);
    assert_eq!(pools.loaded("size"), ["small"; 2]);
}

#[tokio::test]
async fn a_kind_that_is_not_followed_may_not_mount_files_that_reload() {
    let pools = Pools::new(settings(), json!({}));
    pools.run_with(1, apply_flock).await;
    pools.expect(
        "Ready",
        "False",
        &["must implement `Workload` for it and call `Settings::follow`"],
    );
}
