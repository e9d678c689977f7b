//! Going back with Deployments and DaemonSets, and the cases in which occ must not.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    core::v1::{ConfigMap, Pod},
};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use occ::{
    parameters::{Parameter, Parameters},
    prelude::*,
    runtime::Discovery,
    scope::Scope,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testkit::{Node, in_private_namespaces};

use crate::space::{Space, eventually, until};

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Fleet",
    namespaced,
    status = "ReadyStatus"
)]
struct FleetSpec {
    kind: String,
    image: String,
    /// The program runs on `well`, exits on `crash`, and never gets ready on anything else.
    mode: String,
    /// A change of this cannot be undone.
    schema: u8,
}

async fn reconcile(fleet: Arc<Fleet>, occ: Arc<Occ>) -> Result<Action, Error> {
    occ.reconcile(&*fleet, ManagementPolicy::Enforce, async |pass| {
        let parameters = Parameters::new().with("MODE", Parameter::text()).with("SCHEMA", Parameter::integer().one_way());
        let values = json!({"MODE": fleet.spec.mode, "SCHEMA": fleet.spec.schema});
        let file = File::new("env", Dialect::shell_env()).parameters(parameters).layer("spec", &values);
        let Some(config) = pass.publish_without_target("config", Files::new().file(file).render()).await? else {
            return Ok(());
        };
        let labels = json!({"fleet": fleet.name_any()});
        let container = json!({
            "name": "program",
            "image": fleet.spec.image,
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", "grep crash /etc/fleet/env && exit 7; sleep 9999"],
            "readinessProbe": {"exec": {"command": ["grep", "well", "/etc/fleet/env"]}, "periodSeconds": 2, "timeoutSeconds": 10},
        });
        let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [container]});
        let workload = json!({
            "metadata": {"name": fleet.name_any()},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        });
        if fleet.spec.kind == "DaemonSet" {
            let mut daemon_set: DaemonSet = decode(&workload)?;
            config.mount_at("/etc/fleet").apply_to(&mut daemon_set)?;
            pass.apply(daemon_set).await?;
        } else {
            let mut deployment: Deployment = decode(&workload)?;
            config.mount_at("/etc/fleet").apply_to(&mut deployment)?;
            pass.apply(deployment).await?;
        }
        Ok(())
    })
    .await
}

async fn start_operator(space: &Space) {
    let settings = Settings::new("fleets")
        .unwrap()
        .without_secrets()
        .prune_snapshots(0)
        .healthy_after(Duration::from_secs(2))
        .ready_within(Duration::from_secs(25));
    let rules = rbac::merge([
        settings.rules::<Fleet>(),
        rbac::apply::<Deployment>(),
        rbac::watch::<Deployment>(),
        rbac::apply::<DaemonSet>(),
        rbac::watch::<DaemonSet>(),
    ]);
    let client = space.client("operator", rules).await;
    let mut manager = Manager::new(Discovery::new(
        client.clone(),
        Scope::Only([space.namespace()].into()),
    ));
    manager
        .controller::<Fleet>()
        .owns::<ConfigMap>()
        .owns_workload::<Deployment>()
        .owns_workload::<DaemonSet>()
        .run(reconcile, occ::retry, Arc::new(Occ::new(client, settings)));
    tokio::spawn(manager.run_until(std::future::pending()));
}

/// Lets a new fleet get healthy, and then changes its spec.
async fn change_healthy_fleet(space: &Space, name: &str, kind: &str, changes: Value) {
    let spec = json!({"kind": kind, "image": Node::BUSYBOX_IMAGE, "mode": "well", "schema": 1});
    space.create::<Fleet>(name, json!({"spec": spec})).await;
    until(async || {
        json!(space.get::<Fleet>(name).await)["status"]["occ"]["config"]["delivery"]["lastHealthy"]
            .is_object()
    })
    .await;
    space
        .patch::<Fleet>(name, json!({"spec": changes}))
        .await
        .unwrap();
}

/// Waits until `Ready` says this, and gives the reason of `ConfigApplied`.
async fn await_report(space: &Space, name: &str, text: &str) -> String {
    eventually(async || {
        let conditions = space.get::<Fleet>(name).await?.status?.conditions;
        let find = |kind: &str| conditions.iter().find(|condition| condition.type_ == kind);
        find("Ready").filter(|ready| ready.message.contains(text))?;
        Some(find("ConfigApplied")?.reason.clone())
    })
    .await
}

async fn goes_back(space: &Space, name: &str, kind: &str, mode: &str, cause: &str) {
    change_healthy_fleet(space, name, kind, json!({"mode": mode})).await;
    assert_eq!(await_report(space, name, cause).await, "RolledBack");
    let pod = eventually(async || {
        let mut pods = space.all::<Pod>().await;
        pods.retain(|pod| pod.labels()["fleet"] == name);
        let [pod] = <[Pod; 1]>::try_from(pods).ok()?;
        pod.status.as_ref()?.container_statuses.as_ref()?[0]
            .ready
            .then(|| pod.name_any())
    })
    .await;
    assert_eq!(
        space
            .kubectl(&format!("exec {pod} -- grep MODE /etc/fleet/env"))
            .unwrap(),
        "MODE=well\n"
    );
}

async fn stays(space: &Space, name: &str, changes: Value, cause: &str) {
    change_healthy_fleet(space, name, "Deployment", changes).await;
    assert_eq!(await_report(space, name, cause).await, "Applied");
    let is_warning = |event: &String| event.starts_with("NotRolledBack") && event.contains(cause);
    until(async || space.events().await.iter().any(is_warning)).await;
}

#[test]
#[ignore = "needs a node"]
fn deployments_and_daemon_sets_go_back_unless_that_cannot_help() {
    in_private_namespaces(|| {
        let node = Node::start(&[]).unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let space = Space::on(node.cluster().clone()).await;
            space.apply(Fleet::crd());
            start_operator(&space).await;
            tokio::join!(
                goes_back(&space, "crashing", "Deployment", "crash", "exit code 7"),
                goes_back(
                    &space,
                    "daemons",
                    "DaemonSet",
                    "crash",
                    "what had changed: `env: MODE`"
                ),
                goes_back(
                    &space,
                    "unready",
                    "Deployment",
                    "hang",
                    "was not ready within 25 s"
                ),
                stays(
                    &space,
                    "pull",
                    json!({"mode": "crash", "image": "local/nonesuch:1"}),
                    "cannot pull its image"
                ),
                stays(
                    &space,
                    "image",
                    json!({"mode": "crash", "image": Node::MACHINE_IMAGE}),
                    "the image has changed too"
                ),
                stays(
                    &space,
                    "one-way",
                    json!({"mode": "crash", "schema": 2}),
                    "`env: SCHEMA` cannot be undone"
                ),
            );
            // By now the failed pull has lasted as long as the pod that was not ready in time.
            assert_eq!(
                await_report(&space, "pull", "cannot pull its image").await,
                "Applied"
            );
        });
    })
    .unwrap();
}
