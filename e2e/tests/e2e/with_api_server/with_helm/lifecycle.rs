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

#[tokio::test]
#[ignore = "needs an API server, its controllers and helm"]
async fn with_controllers_a_service_lives_its_whole_life_and_only_real_changes_roll_it() {
    let (home, team) = (Space::new().await, Space::new().await);
    install(&home, &json!({"scope": {"namespaces": [team.name]}}));
    let (kubeconfig, account) = (
        Operator::kubeconfig(&home, "default"),
        format!("{}-default", home.name),
    );
    let (operator, cinder) = (
        Operator::start(&home, "default", &kubeconfig).await,
        Service::create(&team, "Cinder", json!({})),
    );
    cinder.reports("Applied").await;
    cinder.pods_get("/etc/ceph/ceph.client.user.keyring").await;
    assert_eq!(
        (
            team.all::<Deployment>().await.len(),
            cinder.rollouts().await
        ),
        (3, 1)
    );
    assert!(
        team.kubectl("get cinders --no-headers")
            .unwrap()
            .split_whitespace()
            .take(5)
            .eq(["cinder", "False", "Enforce", "True", "Applied"])
    );

    cinder
        .change(
            json!({"configOverrides": {"cinder.conf": {"DEFAULT": {"quota_volumes": 20}}}}),
            "Applied",
        )
        .await;
    cinder.pods_get("quota_volumes = 20").await;
    assert_eq!(cinder.rollouts().await, 2);
    cinder
        .change(
            json!({"configOverrides": null, "customConfig": "# the same\n[DEFAULT]\nquota_volumes: '20'"}),
            "Applied",
        )
        .await;
    cinder
        .change(
            json!({"policyOverrides": {"configMapRef": {"name": "rules"}}}),
            "Invalid",
        )
        .await;
    assert_eq!(cinder.rollouts().await, 2);

    team.create::<ConfigMap>(
        "rules",
        json!({"data": {"policy.yaml": "volume:delete: role:admin"}}),
    )
    .await;
    cinder.pods_get(r#""volume:delete": "role:admin""#).await;
    assert_eq!(cinder.rollouts().await, 3);
    cinder
        .change(json!({"policyOverrides": null}), "Applied")
        .await;
    assert!(!cinder.mounted().await.unwrap().contains("policy"));
    assert_eq!(cinder.rollouts().await, 4);

    let mut backends = spec("Cinder")["backends"].as_array().unwrap().clone();
    backends.push(
        json!({"name": "lvm", "backend": "vendor", "driver": "cinder.volume.drivers.lvm.LVMVolumeDriver"}),
    );
    cinder
        .change(json!({"backends": backends}), "Applied")
        .await;
    cinder.pods_get("enabled_backends = Fast,array,lvm").await;
    assert_eq!(cinder.rollouts().await, 5);
    team.patch::<Secret>(
        "login",
        json!({"stringData": {"password": "marked-rotated"}}),
    )
    .await
    .unwrap();
    cinder.pods_get("svc:marked-rotated@").await;
    assert_eq!(cinder.rollouts().await, 6);
    team.create::<ConfigMap>("extra", json!({"metadata": {"labels": {"c5c3.io/config-overlay": "cinder"}}, "data": {"9.conf": "[a]\nb = 1"}})).await;
    cinder.pods_get("/etc/cinder/cinder.conf.d/9.conf").await;
    assert_eq!(cinder.rollouts().await, 7);
    team.kubectl("label configmap extra c5c3.io/config-overlay-")
        .unwrap();
    until(async || {
        !cinder
            .mounted()
            .await
            .unwrap()
            .contains("/etc/cinder/cinder.conf.d/9.conf")
    })
    .await;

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
    assert!(
        cinder.target().await.contains("observe") && !cinder.target().await.contains("enforce")
    );
    assert_eq!(cinder.rollouts().await, 8);
    cinder
        .change(json!({"managementPolicy": "Seed"}), "Seeded")
        .await;
    cinder.pods_get("under = observe").await;
    cinder
        .append_by_hand("[database]\nconnection = mysql://marked-by-hand@elsewhere\n")
        .await
        .unwrap();
    cinder.reports("EditRefused").await;
    assert_eq!(cinder.rollouts().await, 9);
    let refusal = cinder.object().to_string();
    cinder
        .change(json!({"managementPolicy": "Enforce"}), "DriftCorrected")
        .await;
    assert_eq!(cinder.rollouts().await, 10);

    let metrics = operator.get("/metrics").await;
    assert!(
        metrics.contains(r#"occ_namespaces{state="ready"} 2"#)
            && metrics.contains(r#"occ_drift_total{kind="Cinder"} 3"#),
        "{metrics}"
    );
    assert!(
        operator.get("/healthz").await.contains("200 OK")
            && operator.get("/readyz").await.contains("200 OK")
    );

    // Old snapshots go as the ReplicaSets that hold them do, and the status counts the pods that those make. Neither
    // is part of a steady state.
    let writes = || {
        home.requests(&account)
            .iter()
            .filter(|request| {
                request.is_write()
                    && request.resource != "leases"
                    && request.verb != "delete"
                    && !request.resource.ends_with("/status")
            })
            .count()
    };
    until(async || {
        let before = writes();
        tokio::time::sleep(Duration::from_secs(3)).await;
        writes() == before
    })
    .await;
    assert!(operator.process.terminate().unwrap().success());
    let (before, operator) = (
        writes(),
        Operator::start(&home, "default", &kubeconfig).await,
    );
    until(async || {
        operator
            .get("/metrics")
            .await
            .contains(r#"kind="Cinder",reason="DriftCorrected""#)
    })
    .await;
    assert_eq!((writes(), cinder.rollouts().await), (before, 10));

    let mut public = team.all::<ConfigMap>().await;
    assert!(
        public
            .iter()
            .filter(|object| object.immutable == Some(true))
            .count()
            < 7
    );
    // The history keeps what was typed into the target, as it must.
    public.retain(|object| !json!(object.data).to_string().contains("marked-by-hand"));
    let shown = [
        json!(public).to_string(),
        refusal,
        cinder.object().to_string(),
        team.events().await.concat(),
        operator.process.log(),
        metrics,
    ];
    assert!(shown.iter().all(|text| !text.contains("marked-")));
    assert!(
        operator
            .process
            .log()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );

    team.kubectl("delete cinder cinder").unwrap();
    until(async || {
        (
            team.all::<Deployment>().await.len(),
            team.all::<ConfigMap>().await.len(),
            team.all::<Secret>().await.len(),
        ) == (0, 2, 3)
    })
    .await;
    Service::create(&team, "Nova", json!({}))
        .reports("Applied")
        .await;
    home.kubectl(&format!("delete namespace {} --timeout=100s", team.name))
        .unwrap();
    assert!(operator.process.terminate().unwrap().success());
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
