//! How an author tests the real reconcile function without a cluster.

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use occ::{
    files::FileOverride,
    memory::{Fault, MemoryCluster},
    prelude::*,
};
use serde_json::json;

use crate::{app::AppConfig, reconcile, settings};

/// A cluster in memory with the AppConfig `shop` and its Secret.
struct Shop {
    cluster: MemoryCluster,
    occ: Arc<Occ>,
}

impl Shop {
    fn new(policy: ManagementPolicy) -> Self {
        let cluster = MemoryCluster::new();
        let secret = json!({"metadata": {"name": "shop"}, "stringData": {"token": "s3cr3t"}});
        let app = json!({
            "metadata": {"name": "shop"},
            "spec": {"token": {"name": "shop", "key": "token"}, "managementPolicy": policy},
        });
        cluster.create::<Secret>(decode(&secret).unwrap()).unwrap();
        cluster.create::<AppConfig>(decode(&app).unwrap()).unwrap();
        let occ = Arc::new(Occ::new(cluster.client(), settings().unwrap()));
        Self { cluster, occ }
    }

    async fn reconcile(&self) -> Result<Action, Error> {
        let app = self.cluster.get("shop").unwrap();
        reconcile(Arc::new(app), self.occ.clone()).await
    }

    fn set_override(&self, change: FileOverride) {
        let overrides = ConfigOverrides::new().with("app.yaml", change);
        self.cluster
            .edit("shop", |app: &mut AppConfig| {
                app.spec.config_overrides = overrides
            })
            .unwrap();
    }

    /// Does what `kubectl edit configmap shop-config` would.
    fn edit_target(&self, text: &str) {
        let files = [("app.yaml".to_owned(), text.to_owned())].into();
        self.cluster
            .edit("shop-config", |target: &mut ConfigMap| {
                target.data = Some(files)
            })
            .unwrap();
    }

    fn pod_reads(&self, path: &str) -> String {
        self.cluster.files_in::<Deployment>("shop").unwrap()[path].clone()
    }

    fn reason(&self, condition: &str) -> String {
        self.cluster
            .condition::<AppConfig>("shop", condition)
            .unwrap()
            .reason
    }
}

#[tokio::test]
async fn an_override_reaches_the_pod_and_the_app_is_ready_once_that_has_rolled_out() {
    let shop = Shop::new(ManagementPolicy::Enforce);
    shop.set_override(FileOverride::new().set("server", json!({"port": 9090})));
    shop.reconcile().await.unwrap();
    assert!(shop.pod_reads("/etc/app/app.yaml").contains("port: 9090"));
    assert_eq!(shop.pod_reads("/etc/app/token"), "s3cr3t");
    assert_eq!(shop.reason("Ready"), "WorkloadsPending");

    shop.cluster.roll_out();
    shop.reconcile().await.unwrap();
    assert_eq!(shop.reason("Ready"), "FilesRolledOut");
}

#[tokio::test]
async fn every_problem_is_reported_at_once() {
    let shop = Shop::new(ManagementPolicy::Enforce);
    shop.set_override(FileOverride::new().remove("/storage"));
    shop.cluster.delete::<Secret>("shop").unwrap();
    shop.reconcile().await.unwrap();

    let ready = shop
        .cluster
        .condition::<AppConfig>("shop", "Ready")
        .unwrap();
    assert!(ready.message.contains("protected-key"));
    assert!(ready.message.contains("missing-reference"));
    assert!(shop.cluster.list::<Deployment>().is_empty());
}

#[tokio::test]
async fn under_seed_an_edit_reaches_the_pod_unless_it_breaks_protection() {
    let shop = Shop::new(ManagementPolicy::Seed);
    shop.reconcile().await.unwrap();

    let edited = "debug: true\nstorage:\n  path: /data\n";
    shop.edit_target(edited);
    shop.reconcile().await.unwrap();
    assert_eq!(shop.pod_reads("/etc/app/app.yaml"), edited);

    shop.edit_target("storage: {path: /etc}");
    shop.reconcile().await.unwrap();
    assert_eq!(shop.reason("ConfigApplied"), "EditRefused");
    assert_eq!(shop.pod_reads("/etc/app/app.yaml"), edited);
}

#[tokio::test]
async fn a_refused_deployment_shows_on_the_app() {
    let shop = Shop::new(ManagementPolicy::Enforce);
    shop.cluster.inject(|call| {
        let is_refused = call.resource == "deployments" && call.is_write;
        is_refused.then(|| Fault::Refused("exceeded quota".into()))
    });
    shop.reconcile().await.unwrap_err();

    assert_eq!(shop.reason("ConfigApplied"), "Refused");
    let events = shop.cluster.events();
    assert!(events.last().unwrap().ends_with("exceeded quota"));
}
