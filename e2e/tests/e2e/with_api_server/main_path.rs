use std::process::Command;

use k8s_openapi::api::core::v1::ConfigMap;
use occ_driver_k8s::{
    Occ, Settings,
    occ_core::management::{Desired, ManagementPolicy::*, Reason::*, Record},
    occ_driver::Reconciler,
    rbac,
};
use occ_render::openstack::{Manifest, Renderer};
use serde_json::{Value, json};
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
    let (target, mut record) = (
        occ.target(space.namespace(), "nova".parse().unwrap()),
        Record::default(),
    );
    let mut pass = async |policy| {
        let (reconciler, before) = (
            Reconciler::new("nova".parse().unwrap()),
            space.writes("operator"),
        );
        let outcome = reconciler
            .reconcile(&target, policy, &Desired::from(config.rendered()), &record)
            .await;
        record = outcome.record().clone();
        (
            outcome.applied().reason,
            space.writes("operator") > before,
            outcome.report().unwrap().to_string(),
        )
    };
    let stored = async || space.get::<ConfigMap>("nova").await.unwrap().data.unwrap();

    assert_eq!(pass(Enforce).await.0, Applied);
    let edited = stored().await["nova.conf"].replace("cores = 64", "# raised\ncores: 99");
    space
        .patch::<ConfigMap>("nova", json!({"data": {"nova.conf": edited}}))
        .await
        .unwrap();
    let drift = r#"/nova.conf/quota/cores: desired "64", live "99" (their change)"#;
    assert_eq!(pass(Observe).await, (Drifted, false, drift.into()));
    assert_eq!(pass(Enforce).await, (DriftCorrected, true, drift.into()));
    assert_eq!(
        pass(Enforce).await,
        (DriftCorrected, false, "in sync".into())
    );

    let public = stored().await;
    assert!(!json!(public).to_string().contains("example-"));
    let secret = config
        .rendered()
        .files()
        .secret()
        .iter()
        .map(|(name, content)| (name.as_str(), content.expose_text().unwrap()));
    let files: Value = public
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .chain(secret)
        .map(|(name, text)| (config.path_of(name), text))
        .collect();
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
