use std::{process::Command, time::Duration};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
    rbac::v1::RoleBinding,
};
use serde_json::json;
use testkit::openstack::spec;

use super::install::{Operator, Service, install, release};
use crate::{
    examples::{project_file, run},
    space::{Space, until},
};

/// An operator that helm has installed for one team.
struct Installed {
    operator: Operator,
    kubeconfig: String,
    home: Space,
    team: Space,
}

impl Installed {
    async fn new() -> Self {
        let (home, team) = (Space::new().await, Space::new().await);
        install(&home, &json!({"scope": {"namespaces": [team.name]}}));
        let kubeconfig = Operator::kubeconfig(&home, "default");
        let operator = Operator::start(&home, "default", &kubeconfig).await;
        Self {
            operator,
            kubeconfig,
            home,
            team,
        }
    }

    async fn cinder(&self) -> Service<'_> {
        let cinder = Service::create(&self.team, "Cinder", json!({}));
        cinder.reports("Applied").await;
        cinder.pods_get("/etc/ceph/ceph.client.user.keyring").await;
        assert_eq!(self.team.all::<Deployment>().await.len(), 3);
        assert_eq!(cinder.rollouts().await, 1);
        cinder
    }
}

fn quota(volumes: usize) -> serde_json::Value {
    json!({"configOverrides": {"cinder.conf": {"DEFAULT": {"quota_volumes": volumes}}}})
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_only_a_real_change_of_the_spec_rolls_a_service() {
    let installed = Installed::new().await;
    let cinder = installed.cinder().await;
    let columns = installed.team.kubectl("get cinders --no-headers").unwrap();
    let columns: Vec<_> = columns.split_whitespace().take(5).collect();
    assert_eq!(columns, ["cinder", "False", "Enforce", "True", "Applied"]);

    cinder.change(quota(20), "Applied").await;
    cinder.pods_get("quota_volumes = 20").await;
    assert_eq!(cinder.rollouts().await, 2);

    let same = json!({"configOverrides": null, "customConfig": "# the same\n[DEFAULT]\nquota_volumes: '20'"});
    cinder.change(same, "Applied").await;
    assert_eq!(cinder.rollouts().await, 2);

    let mut backends = spec("Cinder")["backends"].as_array().unwrap().clone();
    backends.push(
        json!({"name": "lvm", "backend": "vendor", "driver": "cinder.volume.drivers.lvm.LVMVolumeDriver"}),
    );
    cinder
        .change(json!({"backends": backends}), "Applied")
        .await;
    cinder.pods_get("enabled_backends = Fast,array,lvm").await;
    assert_eq!(cinder.rollouts().await, 3);
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_service_follows_the_config_maps_that_it_refers_to() {
    let installed = Installed::new().await;
    let (team, cinder) = (&installed.team, installed.cinder().await);
    let reference = json!({"policyOverrides": {"configMapRef": {"name": "rules"}}});
    cinder.change(reference, "Invalid").await;
    assert_eq!(cinder.rollouts().await, 1);

    let rules = json!({"data": {"policy.yaml": "volume:delete: role:admin"}});
    team.create::<ConfigMap>("rules", rules).await;
    cinder.pods_get(r#""volume:delete": "role:admin""#).await;
    assert_eq!(cinder.rollouts().await, 2);
    cinder
        .change(json!({"policyOverrides": null}), "Applied")
        .await;
    assert!(!cinder.mounted().await.unwrap().contains("policy"));
    assert_eq!(cinder.rollouts().await, 3);

    let path = "/etc/cinder/cinder.conf.d/9.conf";
    let overlay = json!({"metadata": {"labels": {"c5c3.io/config-overlay": "cinder"}}, "data": {"9.conf": "[a]\nb = 1"}});
    team.create::<ConfigMap>("extra", overlay).await;
    cinder.pods_get(path).await;
    assert_eq!(cinder.rollouts().await, 4);
    team.kubectl("label configmap extra c5c3.io/config-overlay-")
        .unwrap();
    until(async || !cinder.mounted().await.unwrap().contains(path)).await;
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_each_policy_treats_a_hand_edit_in_its_own_way() {
    let installed = Installed::new().await;
    let cinder = installed.cinder().await;
    cinder
        .append_by_hand("[hand]\nunder = enforce\n")
        .await
        .unwrap();
    cinder.reports("DriftCorrected").await;

    cinder
        .change(json!({"managementPolicy": "Observe"}), "InSync")
        .await;
    cinder
        .append_by_hand("[hand]\nunder = observe\n")
        .await
        .unwrap();
    cinder.reports("Drifted").await;
    let target = cinder.target().await;
    assert!(target.contains("observe") && !target.contains("enforce"));
    assert_eq!(cinder.rollouts().await, 1);

    cinder
        .change(json!({"managementPolicy": "Seed"}), "Seeded")
        .await;
    cinder.pods_get("under = observe").await;
    cinder
        .append_by_hand("[database]\nconnection = mysql://marked-by-hand@elsewhere\n")
        .await
        .unwrap();
    cinder.reports("EditRefused").await;
    assert_eq!(cinder.rollouts().await, 2);
    assert!(!cinder.object().to_string().contains("marked-"));

    cinder
        .change(json!({"managementPolicy": "Enforce"}), "DriftCorrected")
        .await;
    assert_eq!(cinder.rollouts().await, 3);
    let metrics = installed.operator.get("/metrics").await;
    assert!(
        metrics.contains(r#"occ_drift_total{kind="Cinder"} 3"#),
        "{metrics}"
    );
    assert!(!installed.team.events().await.concat().contains("marked-"));
    assert!(!installed.operator.process.log().contains("marked-"));
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_rotated_secret_reaches_the_pods_and_is_shown_nowhere() {
    let installed = Installed::new().await;
    let (team, cinder) = (&installed.team, installed.cinder().await);
    let rotated = json!({"stringData": {"password": "marked-rotated"}});
    team.patch::<Secret>("login", rotated).await.unwrap();
    cinder.pods_get("svc:marked-rotated@").await;
    assert_eq!(cinder.rollouts().await, 2);

    let shown = [
        json!(team.all::<ConfigMap>().await).to_string(),
        cinder.object().to_string(),
        team.events().await.concat(),
        installed.operator.process.log(),
        installed.operator.get("/metrics").await,
    ];
    assert!(shown.iter().all(|text| !text.contains("marked-")));
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_the_operator_answers_its_probes_and_logs_json() {
    let installed = Installed::new().await;
    installed.cinder().await;
    let operator = &installed.operator;
    let has_both_namespaces = async || {
        operator
            .get("/metrics")
            .await
            .contains(r#"occ_namespaces{state="ready"} 2"#)
    };
    until(has_both_namespaces).await;
    assert!(operator.get("/healthz").await.contains("200 OK"));
    assert!(operator.get("/readyz").await.contains("200 OK"));
    for line in operator.process.log().lines() {
        serde_json::from_str::<serde_json::Value>(line).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_restart_of_the_operator_changes_nothing() {
    let Installed {
        operator,
        kubeconfig,
        home,
        team,
    } = Installed::new().await;
    let cinder = Service::create(&team, "Cinder", json!({}));
    cinder.reports("Applied").await;
    cinder.change(quota(20), "Applied").await;
    cinder.pods_get("quota_volumes = 20").await;

    // The status counts the pods that the ReplicaSets make, which is no part of a steady state.
    let account = format!("{}-default", home.name);
    let writes = || {
        let mut requests = home.requests(&account);
        requests.retain(|request| {
            request.is_write()
                && request.resource != "leases"
                && !request.resource.ends_with("/status")
        });
        requests.len()
    };
    until(async || {
        let before = writes();
        tokio::time::sleep(Duration::from_secs(3)).await;
        writes() == before
    })
    .await;
    assert!(operator.process.terminate().unwrap().success());

    let before = writes();
    let operator = Operator::start(&home, "default", &kubeconfig).await;
    until(async || {
        operator
            .get("/metrics")
            .await
            .contains(r#"kind="Cinder",reason="Applied""#)
    })
    .await;
    assert_eq!((writes(), cinder.rollouts().await), (before, 2));
}

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_deleted_service_or_namespace_leaves_nothing_behind() {
    let installed = Installed::new().await;
    let team = &installed.team;
    installed.cinder().await;
    team.kubectl("delete cinder cinder").unwrap();
    until(async || {
        team.all::<Deployment>().await.is_empty()
            && team.all::<ConfigMap>().await.is_empty()
            && team.all::<Secret>().await.len() == testkit::openstack::secrets().len()
    })
    .await;

    Service::create(team, "Nova", json!({}))
        .reports("Applied")
        .await;
    let deletion = format!("delete namespace {} --timeout=100s", team.name);
    installed.home.kubectl(&deletion).unwrap();
    assert!(installed.operator.process.terminate().unwrap().success());
}

/// Runs `onboard`, and gives its exit status and its errors.
fn onboard(team: &Space, home: &Space, releases: &str) -> (i32, String) {
    let kubectl = testkit::program("kubectl").unwrap();
    let path = format!(
        "{}:{}",
        kubectl.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let (status, _, errors) = run(Command::new(project_file(
        "examples/openstack-operator/onboard",
    ))
    .args([&team.name, &home.name, releases])
    .env("KUBECONFIG", home.cluster.kubeconfig())
    .env("KUBECACHEDIR", home.cluster.folder().file("cache"))
    .env("PATH", path));
    (status, errors)
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn several_releases_are_onboarded_with_one_binding() {
    let home = Space::new().await;
    let team = Space::on(home.cluster.clone()).await;
    let blue = format!("{}-blue", home.name);
    let green = format!("{}-green", home.name);
    for (name, shard) in [(&blue, "a"), (&green, "b")] {
        let values = json!({"scope": {"selector": "cloud=yes"}, "shards": [shard]});
        home.apply(
            json!({"apiVersion": "v1", "kind": "List", "items": release(&home, name, &values)}),
        );
    }

    let (status, errors) = onboard(&team, &home, &format!("{blue},missing"));
    assert!(
        status == 1 && errors.contains("missing has no ServiceAccounts"),
        "{errors}"
    );
    assert_eq!(team.all::<RoleBinding>().await, []);

    let (status, errors) = onboard(&team, &home, &format!("{blue},{green}"));
    assert_eq!(status, 0, "{errors}");
    assert_eq!(team.all::<RoleBinding>().await.len(), 1);
    for account in [format!("{blue}-a"), format!("{green}-b")] {
        let question = format!(
            "auth can-i create configmaps --as system:serviceaccount:{}:{account}",
            home.name
        );
        until(async || team.kubectl(&question).is_ok()).await;
    }

    home.kubectl(&format!(
        r#"patch clusterrole {green} --type json --patch [{{"op":"remove","path":"/rules/0"}}]"#
    ))
    .unwrap();
    let (status, errors) = onboard(&team, &home, &format!("{blue},{green}"));
    assert!(status == 1 && errors.contains("differ"), "{errors}");
}
