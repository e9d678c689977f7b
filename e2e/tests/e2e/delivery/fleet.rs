//! The brake on changes that the operator itself causes.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use occ::{memory::Fault, prelude::*};
use serde_json::json;

use super::pool::{Pool, Pools, settings};

const NAMES: [&str; 4] = ["p", "q", "r", "s"];

/// Each object has one pod, whose size and image are the operator's choice.
struct Fleet {
    pools: Pools,
    size: &'static str,
    image: &'static str,
}

impl Fleet {
    async fn healthy() -> Self {
        let spec = |name: &str| json!({"groups": [name], "replicas": 1});
        let pools = Pools::new(quick(), spec("p"));
        for name in &NAMES[1..] {
            pools
                .cluster
                .create(Pool::new(name, decode(&spec(name)).unwrap()))
                .unwrap();
        }
        let fleet = Self {
            pools,
            size: "small",
            image: "app:1",
        };
        fleet.run(8).await;
        fleet
    }

    fn upgrade(&mut self, settings: Settings, size: &'static str, image: &'static str) {
        self.pools.occ = Occ::new(self.pools.cluster.client(), settings);
        (self.size, self.image) = (size, image);
    }

    async fn run(&self, seconds: u64) {
        let pass_over_all = async || {
            for mut pool in self.pools.cluster.list::<Pool>() {
                pool.spec.settings.insert("size".into(), self.size.into());
                pool.spec.image = self.image.into();
                let passed = self
                    .pools
                    .occ
                    .reconcile(&pool, pool.spec.policy, async |pass| {
                        pool.deliver(pass).await
                    });
                let _ = Box::pin(passed).await;
            }
        };
        self.pools
            .cluster
            .run_for(Duration::from_secs(seconds), pass_over_all)
            .await;
    }

    fn reasons(&self) -> [String; 4] {
        NAMES.map(|name| {
            self.pools
                .cluster
                .condition::<Pool>(name, "ConfigApplied")
                .unwrap()
                .reason
        })
    }
}

fn quick() -> Settings {
    settings().healthy_after(Duration::from_secs(3))
}

#[tokio::test]
async fn a_new_image_goes_to_one_object_then_two_then_the_rest() {
    let mut fleet = Fleet::healthy().await;
    fleet.upgrade(quick(), "small", "app:2");
    let mut counts = Vec::new();
    for _ in 0..28 {
        fleet.run(1).await;
        counts.push(
            fleet
                .pools
                .images()
                .iter()
                .filter(|image| *image == "app:2")
                .count(),
        );
    }
    counts.dedup();
    assert_eq!(counts, [0, 1, 3, 4]);
}

#[tokio::test]
async fn a_stopped_fleet_lets_secrets_through_and_goes_on_when_its_ledger_is_deleted() {
    let mut fleet = Fleet::healthy().await;
    fleet.upgrade(quick(), "crash", "app:1");
    fleet.run(12).await;
    assert_eq!(fleet.reasons(), ["RolledBack", "Held", "Held", "Held"]);
    let ledger: ConfigMap = fleet.pools.cluster.get("pools-fleet").unwrap();
    assert!(
        ledger.data.unwrap()["state"]
            .contains("pool.test.occ.dev/p --namespace default has failed")
    );

    fleet.pools.renew_certificate("second");
    fleet.run(8).await;
    for pod in fleet.pools.cluster.list::<Pod>() {
        assert_eq!(
            fleet.pools.cluster.loaded_files(&pod.name_any()).unwrap()["/etc/app/certificate"],
            "second"
        );
    }
    assert_eq!(fleet.pools.loaded("size"), ["small"; 4]);

    fleet
        .pools
        .cluster
        .delete::<ConfigMap>("pools-fleet")
        .unwrap();
    fleet.run(20).await;
    assert_eq!(
        fleet
            .reasons()
            .iter()
            .filter(|reason| *reason == "RolledBack")
            .count(),
        2
    );
}

#[tokio::test]
async fn a_users_edit_does_not_bring_back_the_default_that_has_failed() {
    let mut fleet = Fleet::healthy().await;
    fleet.upgrade(quick(), "crash", "app:1");
    fleet.run(12).await;
    assert_eq!(fleet.reasons()[0], "RolledBack");

    let cluster = &fleet.pools.cluster;
    cluster.delete::<ConfigMap>("pools-fleet").unwrap();
    fleet.pools.set("level", "debug");
    fleet.run(25).await;
    assert_eq!(fleet.pools.loaded("level")[0], "debug");
    assert_eq!(fleet.pools.loaded("size")[0], "small");
    fleet
        .pools
        .expect("ConfigApplied", "False Held", &["size", "has failed here"]);

    fleet.upgrade(quick(), "large", "app:1");
    fleet.run(40).await;
    assert_eq!(fleet.pools.loaded("size"), ["large"; 4]);
}

#[tokio::test]
async fn without_its_ledger_the_operators_change_waits_and_says_why() {
    let mut fleet = Fleet::healthy().await;
    fleet
        .pools
        .cluster
        .inject(|call| (call.name == "pools-fleet").then(|| Fault::Refused("no".into())));
    fleet.upgrade(quick(), "large", "app:1");
    fleet.run(4).await;
    fleet.pools.expect(
        "ConfigApplied",
        "False Held",
        &["whose ledger the operator cannot use", "pools-fleet"],
    );
    fleet.pools.run_the_command_in("ConfigApplied");
    fleet.run(5).await;
    assert_eq!(
        fleet.pools.loaded("size"),
        ["large", "small", "small", "small"]
    );

    fleet.upgrade(quick().without_fleet_brake(), "large", "app:1");
    fleet.run(5).await;
    assert_eq!(fleet.pools.loaded("size"), ["large"; 4]);
}
