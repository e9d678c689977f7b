//! The real disruption controller and the real StatefulSet controller, beside a program that asks for a restart.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use occ::{Reload, driver::async_trait, prelude::*, runtime::Discovery, scope::Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::{Node, in_private_namespaces};

use crate::space::{Space, until};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Herd",
    namespaced,
    status = "ReadyStatus"
)]
struct HerdSpec {
    /// This is said to reload.
    level: String,
    /// This needs a restart.
    size: String,
}

/// The program copies its files when it starts, and can do nothing else with them.
struct OnlyAtStart(Arc<Space>);

#[async_trait]
impl Reload for OnlyAtStart {
    async fn reload(&self, _: &Pod) -> Result<(), Error> {
        Err(Error::needs_restart("it reads its files once"))
    }

    async fn running_digest(&self, pod: &Pod) -> Result<String, Error> {
        let command = format!("exec {} -- cat /loaded/digest", pod.name_any());
        self.0.kubectl(&command).map_err(Error::other)
    }
}

async fn reconcile(herd: Arc<Herd>, context: Arc<(Occ, Arc<Space>)>) -> Result<Action, Error> {
    let (occ, space) = &*context;
    occ.reconcile(&*herd, ManagementPolicy::Enforce, async |pass| {
        pass.reload_with("config", OnlyAtStart(space.clone()));
        let files = Files::new()
            .protected_text("level", &herd.spec.level)
            .protected_text("size", &herd.spec.size)
            .reloads(["level"])
            .digest_file("digest");
        let config = pass.sync("config", files.render()).await?.unwrap();
        let labels = json!({"herd": herd.name_any()});
        // A test can make the file `ailing`, so that a pod is down for a reason of its own.
        let container = json!({
            "name": "program",
            "image": Node::BUSYBOX_IMAGE,
            "command": ["sh", "-c", "cp -L /etc/herd/* /loaded; sleep 9999"],
            "readinessProbe": {
                "exec": {"command": ["sh", "-c", "test -e /loaded/digest -a ! -e /loaded/ailing"]},
                "periodSeconds": 2, "timeoutSeconds": 2,
            },
            "volumeMounts": [{"name": "loaded", "mountPath": "/loaded"}],
        });
        let volumes = json!([{"name": "loaded", "emptyDir": {}}]);
        let pod = json!({"terminationGracePeriodSeconds": 1, "containers": [container], "volumes": volumes});
        let spec = json!({
            "replicas": 2,
            "updateStrategy": {"type": "RollingUpdate"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        });
        let mut set: StatefulSet = decode(&json!({"metadata": {"name": herd.name_any()}, "spec": spec}))?;
        config.mount_at("/etc/herd").apply_to(&mut set)?;
        pass.apply(set).await?;
        Ok(())
    })
    .await
}

async fn start_operator(space: &Arc<Space>) {
    let settings = Settings::new("herds")
        .unwrap()
        .without_secrets()
        .healthy_after(Duration::from_secs(2))
        .ready_within(Duration::from_secs(20));
    let rules = rbac::merge([
        settings.rules::<Herd>(),
        rbac::reload(),
        rbac::apply::<StatefulSet>(),
        rbac::watch::<StatefulSet>(),
    ]);
    let client = space.client("operator", rules).await;
    let scope = Scope::Only([space.namespace()].into());
    let mut manager = Manager::new(Discovery::new(client.clone(), scope));
    let context = Arc::new((Occ::new(client, settings), space.clone()));
    manager
        .controller::<Herd>()
        .owns::<ConfigMap>()
        .owns_workload::<StatefulSet>()
        .run(reconcile, occ::retry, context);
    tokio::spawn(manager.run_until(std::future::pending()));
}

async fn await_ready_message(space: &Space, name: &str, part: &str) {
    until(async || {
        let herd = json!(space.get::<Herd>(name).await);
        let mut conditions = herd["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready");
        herd["status"]["observedGeneration"] == herd["metadata"]["generation"]
            && ready.is_some_and(|ready| ready["message"].as_str().unwrap().contains(part))
    })
    .await;
}

async fn healthy_herd(space: &Space, name: &str) -> Vec<Value> {
    space
        .create::<Herd>(name, json!({"spec": {"level": "info", "size": "small"}}))
        .await;
    await_ready_message(space, name, "have rolled out").await;
    uids(space, name).await
}

async fn uids(space: &Space, name: &str) -> Vec<Value> {
    let mut pods = space.all::<Pod>().await;
    pods.retain(|pod| pod.labels()["herd"] == name);
    pods.iter().map(|pod| json!(pod.uid())).collect()
}

async fn a_budget_keeps_the_pods_until_it_allows_one_eviction_at_a_time(space: &Space) {
    let pods = healthy_herd(space, "budgeted").await;
    let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"herd": "budgeted"}}});
    space
        .create::<PodDisruptionBudget>("budget", json!({"spec": spec}))
        .await;
    space
        .patch::<Herd>("budgeted", json!({"spec": {"level": "debug"}}))
        .await
        .unwrap();
    await_ready_message(
        space,
        "budgeted",
        "its disruption budget refuses the eviction",
    )
    .await;
    assert_eq!(uids(space, "budgeted").await, pods);

    let allow_one = json!({"spec": {"maxUnavailable": 1}});
    space
        .patch::<PodDisruptionBudget>("budget", allow_one)
        .await
        .unwrap();
    await_ready_message(space, "budgeted", "have rolled out").await;
    for pod in ["budgeted-0", "budgeted-1"] {
        assert_eq!(
            space
                .kubectl(&format!("exec {pod} -- cat /loaded/level"))
                .unwrap(),
            "debug"
        );
    }
}

async fn a_pod_that_would_return_on_its_old_revision_is_not_deleted(space: &Space) {
    let pods = healthy_herd(space, "ailing").await;
    space
        .kubectl("exec ailing-0 -- touch /loaded/ailing")
        .unwrap();
    await_ready_message(space, "ailing", "has not rolled out").await;
    space
        .patch::<Herd>("ailing", json!({"spec": {"size": "large"}}))
        .await
        .unwrap();
    await_ready_message(space, "ailing", "it would come back on that template").await;
    assert_eq!(uids(space, "ailing").await, pods);
}

#[test]
#[ignore = "needs a node"]
fn a_ready_pod_is_only_ever_evicted_and_none_is_deleted_in_vain() {
    in_private_namespaces(|| {
        let node = Node::start(&[]).unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let space = Arc::new(Space::on(node.cluster().clone()).await);
            space.apply(Herd::crd());
            start_operator(&space).await;
            tokio::join!(
                a_budget_keeps_the_pods_until_it_allows_one_eviction_at_a_time(&space),
                a_pod_that_would_return_on_its_old_revision_is_not_deleted(&space),
            );
            let requests = space.requests("operator");
            assert!(
                !requests
                    .iter()
                    .any(|request| request.verb == "delete" && request.resource == "pods")
            );
        });
    })
    .unwrap();
}
