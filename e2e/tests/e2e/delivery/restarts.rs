//! Restarts in which the program has a say. The example `etcd-operator` has further tests.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Pod};
use kube::ResourceExt;
use occ::{Restart, driver::async_trait, prelude::*};
use serde_json::json;

use super::pool::Pools;

/// `a-1` leads. The gate refuses the pod of this name.
struct Refusing(&'static str);

#[async_trait]
impl Restart for Refusing {
    async fn order(&self, due: &mut [Pod]) -> Result<(), Error> {
        due.sort_by_key(|pod| pod.name_any() == "a-1");
        Ok(())
    }

    async fn may_stop(&self, pod: &Pod, others: &[Pod]) -> Result<(), Error> {
        if pod.name_any() == self.0 {
            return Err(Error::other(format!("{} others are too few", others.len())));
        }
        Ok(())
    }
}

async fn run_gated(pools: &Pools, seconds: u64, refused: &'static str) {
    pools
        .run_with(seconds, async |pass, pool| {
            pass.restart_with(Refusing(refused));
            pool.deliver(pass).await
        })
        .await;
}

async fn two_groups() -> Pools {
    let pools = Pools::healthy(json!({"groups": ["a", "b"], "replicas": 2})).await;
    let uids = pools.uids();
    run_gated(&pools, 3, "").await;
    assert_eq!(pools.uids(), uids);
    pools
}

fn replaced(pools: &Pools) -> Vec<String> {
    let events = pools.cluster.events();
    let notes = events
        .iter()
        .filter_map(|event| event.strip_prefix("PodReplaced: the Pod default/"));
    notes.map(|note| note[.."a-0".len()].to_owned()).collect()
}

#[tokio::test]
async fn a_new_image_goes_through_all_groups_in_the_programs_order() {
    let pools = two_groups().await;
    pools.change(json!({"image": "app:2"}));
    run_gated(&pools, 20, "").await;
    assert_eq!(replaced(&pools), ["a-0", "b-1", "b-0", "a-1"]);
    pools.expect("Ready", "True", &[]);
}

#[tokio::test]
async fn a_user_can_pass_the_gate_for_one_change() {
    let pools = two_groups().await;
    pools.set("size", "large");
    run_gated(&pools, 15, "b-1").await;
    pools.expect(
        "Ready",
        "False",
        &["the pod b-1 is next to restart, and waits: 3 others are too few"],
    );

    pools.run_the_command_in("Ready");
    run_gated(&pools, 15, "b-1").await;
    assert_eq!(pools.loaded("size"), ["large"; 4]);
    pools.set("size", "small");
    run_gated(&pools, 15, "b-1").await;
    assert_eq!(pools.loaded("size"), ["small", "large", "large", "large"]);
}

#[tokio::test]
async fn kubectl_rollout_restart_goes_through_the_gate() {
    let pools = two_groups().await;
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": "now"});
    pools.patch::<StatefulSet>(
        "a",
        json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
    );
    run_gated(&pools, 10, "a-1").await;
    assert_eq!(replaced(&pools), ["a-0"]);
    run_gated(&pools, 10, "").await;
    assert_eq!(replaced(&pools), ["a-0", "a-1"]);
}

#[tokio::test]
async fn a_restart_that_the_program_asks_for_goes_through_the_gate() {
    let pools = two_groups().await;
    pools.set("level", "static");
    run_gated(&pools, 20, "a-1").await;
    pools.expect(
        "Ready",
        "False",
        &["the pod a-1 is next to restart, and waits"],
    );
    assert_eq!(replaced(&pools), [""; 0]);
}

#[tokio::test]
async fn no_ready_pod_restarts_while_the_program_cannot_be_asked() {
    let pools = two_groups().await;
    pools.set("size", "large");
    run_gated(&pools, 2, "a-0").await;
    pools
        .run_with(10, async |_, _| Err(Error::other("no password")))
        .await;
    assert_eq!(replaced(&pools), [""; 0]);
}
