//! The webhook of the example `postgres-operator`, in a leader and in a standby.

use std::process::Command;

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};
use testkit::{Process, free_port, output_of};

use super::shop::apply;
use crate::{
    examples::example,
    space::{Space, until},
};

fn postgres(parameters: Value) -> Value {
    let spec = json!({"image": "postgres:18", "parameters": parameters});
    json!({"apiVersion": "example.occ.dev/v1", "kind": "Postgres", "metadata": {"name": "db"}, "spec": spec})
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_standby_of_postgres_operator_refuses_and_previews_under_the_printed_rules() {
    let space = Space::new().await;
    let program = example("postgres-operator");
    let manifests = output_of(Command::new(program).arg("--print-manifests")).unwrap();
    let manifests: Value = serde_json::from_str(&manifests).unwrap();
    space.apply(&manifests["items"][0]);
    let rules = serde_json::from_value(manifests["items"][1]["rules"].clone()).unwrap();
    let kubeconfig = space.account("operator", Vec::new()).await;
    space.bind_cluster_wide("operator", rules);
    let start = |name: &str, arguments: &[String]| {
        let log = space.cluster.folder().file(&format!("{name}.log"));
        let started = Process::start(program, arguments, log, |command| {
            command
                .env("KUBECONFIG", &kubeconfig)
                .env("WATCH_NAMESPACE", &space.name);
        });
        started.unwrap()
    };
    let _leader = start("postgres-leader", &[]);
    until(async || !space.all::<Lease>().await.is_empty()).await;
    let port = free_port().unwrap();
    let _standby = start(
        "postgres-standby",
        &[
            format!("--webhook-listen=127.0.0.1:{port}"),
            format!("--webhook-url=https://127.0.0.1:{port}"),
        ],
    );

    let preview = |parameters| apply(&space, &postgres(parameters), &["--dry-run=server"]);
    until(async || {
        let said = preview(json!({"work_mem": "4mb"}));
        !said.is_accepted && said.text.contains("write the unit as `MB`")
    })
    .await;
    let said = apply(&space, &postgres(json!({"work_mem": "8MB"})), &[]);
    assert!(said.is_accepted && said.text.is_empty(), "{said:?}");
    until(async || space.kubectl("get statefulset/db").is_ok()).await;

    assert_eq!(
        preview(json!({"work_mem": "16MB"})).warnings,
        [
            "the pods will reload their files, and restart only if something else changes too, such as their image",
            "postgresql.conf: work_mem changes from \"8MB\" to \"16MB\" (needs a reload)"
        ]
    );
    preview(json!({"work_mem": "8192kB"})).assert_has("the pods stay as they are");
    preview(json!({"shared_buffers": "1GB"})).assert_has("the pods will restart");
    let said = preview(json!({"primary_conninfo": "password=hunter2"}));
    said.assert_has("primary_conninfo changes");
    assert!(!said.text.contains("hunter2"));

    let mut with_storage = postgres(json!({}));
    with_storage["spec"]["storage"] = json!("2Gi");
    apply(&space, &with_storage, &[]).assert_has("storage cannot be changed");
}
