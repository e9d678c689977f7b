//! The example as a process, under a ServiceAccount with the rules that it prints.

use std::process::Command;

use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use serde_json::{Value, json};
use testkit::Process;

use crate::{
    examples::{example, project_file, run},
    space::{Space, eventually, until},
};

struct Shop {
    space: Space,
    kubeconfig: String,
    operator: Option<Process>,
}

impl Shop {
    async fn open() -> Self {
        let space = Space::new().await;
        space
            .cluster
            .apply(&run(Command::new(example("minimal-operator")).arg("--print-manifests")).1)
            .unwrap();
        let kubeconfig = space.account("operator", Vec::new()).await;
        space
            .kubectl(&format!(
                "create rolebinding operator --clusterrole minimal-operator --serviceaccount {}:operator",
                space.name
            ))
            .unwrap();
        space
            .kubectl("wait --for condition=established crd/appconfigs.example.occ.dev")
            .unwrap();
        space.apply_file(&project_file("examples/minimal-operator/sample.yaml"));
        let mut shop = Self {
            space,
            kubeconfig,
            operator: None,
        };
        shop.start_operator("WATCH_NAMESPACE", &shop.space.name.clone());
        shop.pod_gets("workers: 8", "example-token").await;
        shop
    }

    fn start_operator(&mut self, variable: &str, value: &str) {
        let log = self
            .space
            .cluster
            .folder()
            .file(&format!("{}.log", self.space.name));
        self.operator = Some(
            Process::start(example("minimal-operator"), [""; 0], log, |command| {
                _ = command
                    .env("KUBECONFIG", &self.kubeconfig)
                    .env(variable, value)
            })
            .unwrap(),
        );
    }

    /// Changes the spec, and waits until it is reported on with this reason.
    async fn change(&self, spec: Value, reason: &str) {
        self.space
            .cluster
            .kubectl(&[
                "-n",
                &self.space.name,
                "patch",
                "appconfig",
                "shop",
                "--type=merge",
                "-p",
                &json!({"spec": spec}).to_string(),
            ])
            .unwrap();
        self.reports(reason).await;
    }

    async fn reports(&self, reason: &str) {
        until(async || {
            let app: Value = serde_json::from_str(
                &self
                    .space
                    .kubectl("get appconfig shop --output json")
                    .unwrap(),
            )
            .unwrap();
            let applied = &app["status"]["conditions"][0];
            applied["observedGeneration"] == app["metadata"]["generation"]
                && applied["reason"] == reason
        })
        .await;
    }

    async fn set_workers(&self, workers: u32) {
        self.change(
            json!({"configOverrides": {"app.yaml": {"set": {"server": {"workers": workers}}}}}),
            "Applied",
        )
        .await;
    }

    /// The Deployment's generation, and the two files that its pods would read.
    async fn mounted(&self) -> Option<(i64, String, String)> {
        let deployment = self.space.get::<Deployment>("shop").await?;
        let sources =
            &json!(deployment.spec)["template"]["spec"]["volumes"][0]["projected"]["sources"];
        let config = self
            .space
            .get::<ConfigMap>(sources[0]["configMap"]["name"].as_str()?)
            .await?
            .data?
            .remove("app.yaml")?;
        let token = self
            .space
            .get::<Secret>(sources[1]["secret"]["name"].as_str()?)
            .await?
            .data?
            .remove("token")?;
        Some((
            deployment.metadata.generation?,
            config,
            String::from_utf8(token.0).ok()?,
        ))
    }

    async fn pod_gets(&self, setting: &str, token: &str) {
        until(async || {
            self.mounted()
                .await
                .is_some_and(|(_, config, mounted)| config.contains(setting) && mounted == token)
        })
        .await;
    }

    async fn rollouts(&self) -> usize {
        until(async || {
            self.space
                .get::<Deployment>("shop")
                .await
                .is_some_and(|it| it.status.unwrap().observed_generation == it.metadata.generation)
        })
        .await;
        self.space.all::<ReplicaSet>().await.len()
    }

    async fn edit_target(&self, workers: u32) {
        let text =
            format!("server: {{port: 8080, workers: {workers}}}\nstorage: {{path: /data}}\n");
        self.space
            .patch::<ConfigMap>("shop-config", json!({"data": {"app.yaml": text}}))
            .await
            .unwrap();
    }

    async fn target(&self) -> String {
        self.space
            .get::<ConfigMap>("shop-config")
            .await
            .unwrap()
            .data
            .unwrap()
            .remove("app.yaml")
            .unwrap()
    }

    async fn rotate(&self, token: &str) {
        self.space
            .patch::<Secret>("shop", json!({"stringData": {"token": token}}))
            .await
            .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_only_real_changes_roll_and_each_policy_treats_edits_its_way() {
    let mut shop = Shop::open().await;
    assert_eq!(shop.rollouts().await, 1);
    shop.set_workers(9).await;
    shop.pod_gets("workers: 9", "example-token").await;
    assert_eq!(shop.rollouts().await, 2);

    assert!(shop.operator.take().unwrap().terminate().unwrap().success());
    let name = shop.space.name.clone();
    shop.space.kubectl(&format!("create clusterrolebinding {name} --clusterrole minimal-operator-discovery --serviceaccount {name}:operator")).unwrap();
    shop.start_operator(
        "WATCH_NAMESPACE_SELECTOR",
        &format!("kubernetes.io/metadata.name={name}"),
    );
    shop.change(
        json!({"configOverrides": {"app.yaml": {"set": {"server": {"port": 8080}}}}}),
        "Applied",
    )
    .await;
    shop.edit_target(1).await;
    shop.reports("DriftCorrected").await;
    assert!(shop.target().await.contains("workers: 9"));
    assert!(
        shop.space
            .events()
            .await
            .contains(&"Drifted: someone else changed /app.yaml/server/workers".to_owned())
    );
    assert_eq!(shop.rollouts().await, 2);
    shop.rotate("second").await;
    shop.pod_gets("workers: 9", "second").await;

    shop.change(json!({"managementPolicy": "Observe"}), "InSync")
        .await;
    shop.edit_target(2).await;
    shop.reports("Drifted").await;
    assert!(shop.target().await.contains("workers: 2"));
    assert_eq!(shop.rollouts().await, 3);

    shop.change(json!({"managementPolicy": "Seed"}), "Seeded")
        .await;
    shop.edit_target(3).await;
    shop.pod_gets("workers: 3", "second").await;
    shop.rotate("third").await;
    shop.pod_gets("workers: 3", "third").await;
    assert!(!shop.operator.unwrap().log().contains("forbidden"));

    let (status, _, errors) = run(Command::new(example("minimal-operator"))
        .env("KUBECONFIG", shop.kubeconfig)
        .env("WATCH_NAMESPACE", "a,B"));
    assert!(
        status == 1 && errors.contains(r#"WATCH_NAMESPACE: "B" is not a valid namespace name"#),
        "{errors}"
    );
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_undo_works_after_pruning_and_deletion_leaves_nothing() {
    let mut shop = Shop::open().await;
    shop.space
        .patch::<Deployment>(
            "shop",
            json!({"spec": {"replicas": 0, "revisionHistoryLimit": 2}}),
        )
        .await
        .unwrap();
    for workers in 10..14 {
        shop.set_workers(workers).await;
        shop.rollouts().await;
    }
    until(async || shop.rollouts().await == 3).await;
    shop.change(
        json!({"configOverrides": {"app.yaml": {"set": {"server": {"port": 8080}}}}}),
        "Applied",
    )
    .await;
    until(async || {
        shop.space
            .all::<ConfigMap>()
            .await
            .iter()
            .filter(|object| object.immutable == Some(true))
            .count()
            == 3
    })
    .await;

    shop.operator = None;
    // The operator itself keeps one earlier snapshot; only a ReplicaSet holds this one.
    shop.space
        .kubectl("rollout undo deployment shop --to-revision 3")
        .unwrap();
    assert!(
        eventually(async || shop.mounted().await)
            .await
            .1
            .contains("workers: 11")
    );

    shop.space.kubectl("delete appconfig shop").unwrap();
    until(async || {
        shop.space.all::<ConfigMap>().await.is_empty()
            && shop.space.all::<Deployment>().await.is_empty()
    })
    .await;
    until(async || {
        shop.space
            .all::<Secret>()
            .await
            .iter()
            .map(ResourceExt::name_any)
            .eq(["minimal-operator-digest-key", "shop"])
    })
    .await;
}
