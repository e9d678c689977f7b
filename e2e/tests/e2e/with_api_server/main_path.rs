//! From a Nova spec to files that oslo loads, by way of a ConfigMap.

use std::process::Command;

use k8s_openapi::api::core::v1::ConfigMap;
use occ_driver_k8s::{
    Occ, Settings,
    occ_core::management::{Desired, ManagementPolicy::*, Reason, Record},
    occ_driver::Reconciler,
    rbac,
};
use occ_openstack::{Manifest, Renderer};
use serde_json::json;
use testkit::ask_python;

use crate::{
    examples::{assert_quickstart_story, example},
    space::Space,
};

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_quickstart_tells_its_story() {
    let kubeconfig = Space::new().await.cluster.kubeconfig();
    assert_quickstart_story(
        Command::new(example("quickstart"))
            .arg("--kube")
            .env("KUBECONFIG", kubeconfig),
    );
}

/// What came of one pass.
struct Passed {
    reason: Reason,
    wrote: bool,
    report: String,
}

#[tokio::test]
#[ignore = "needs an API server and Python"]
async fn with_python_nova_is_stored_corrected_and_loaded_by_oslo() {
    let space = Space::new().await;
    let occ = Occ::new(
        space.client("operator", rbac::keep_target()).await,
        Settings::new("nova").unwrap(),
    );
    let manifest =
        Manifest::parse(include_str!("../../../../examples/quickstart/nova.yaml")).unwrap();
    let config = manifest.render(&Renderer::new()).unwrap();
    let target = occ.target(space.namespace(), "nova".parse().unwrap());
    let mut record = Record::default();
    let mut pass = async |policy| {
        let reconciler = Reconciler::new("nova".parse().unwrap());
        let before = space.writes("operator");
        let outcome = reconciler
            .reconcile(&target, policy, &Desired::from(config.rendered()), &record)
            .await;
        record = outcome.record().clone();
        Passed {
            reason: outcome.applied().reason,
            wrote: space.writes("operator") > before,
            report: outcome.report.unwrap().to_string(),
        }
    };
    let stored = async || space.get::<ConfigMap>("nova").await.unwrap().data.unwrap();

    assert_eq!(pass(Enforce).await.reason, Reason::Applied);
    let edited = stored().await["nova.conf"].replace("cores = 64", "# raised\ncores: 99");
    space
        .patch::<ConfigMap>("nova", json!({"data": {"nova.conf": edited}}))
        .await
        .unwrap();
    let drift = r#"/nova.conf/quota/cores: desired "64", live "99" (their change)"#;
    let observed = pass(Observe).await;
    assert_eq!(observed.reason, Reason::Drifted);
    assert_eq!(observed.report, drift);
    assert!(!observed.wrote);

    let corrected = pass(Enforce).await;
    assert_eq!(corrected.reason, Reason::DriftCorrected);
    assert_eq!(corrected.report, drift);
    assert!(corrected.wrote);

    let quiet = pass(Enforce).await;
    assert_eq!(quiet.reason, Reason::DriftCorrected);
    assert_eq!(quiet.report, "in sync");
    assert!(!quiet.wrote);

    let public = stored().await;
    assert!(!json!(public).to_string().contains("example-"));
    let mut files = json!({});
    for (name, text) in &public {
        files[config.path_of(name)] = json!(text);
    }
    for (name, content) in config.rendered().files().secret() {
        files[config.path_of(name.as_str())] = json!(content.expose_text().unwrap());
    }
    let options = [
        ["quota", "cores"],
        ["database", "connection"],
        ["placement", "application_credential_secret"],
        ["oslo_policy", "policy_file"],
    ];
    let read = ask_python(
        "read-options",
        &[json!({"files": files, "args": config.args(), "options": options})],
    )
    .unwrap();
    let url = "mysql+pymysql://nova:example-p%40ss%24word@mariadb.cloud.svc:3306/nova";
    assert_eq!(
        read[0],
        json!(["64", url, "example-$ecret", "/etc/nova/policy.yaml"])
    );

    let as_member = |action| json!({"file": public["policy.yaml"], "action": format!("os_compute_api:servers:{action}"), "target": {}, "credentials": {"roles": ["member"]}});
    assert_eq!(
        ask_python("enforce", &["create", "delete"].map(as_member)).unwrap(),
        [true, false]
    );
}
