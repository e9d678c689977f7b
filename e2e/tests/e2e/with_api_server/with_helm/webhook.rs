//! The chart's switches for the webhook and for rollback.

use serde_json::{Value, json};

use super::install::{Operator, Service, chart, install};
use crate::{
    space::{Space, until},
    with_api_server::admission::shop::kubectl,
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server and helm"]
async fn with_the_webhook_on_and_rollback_off_the_operator_refuses_previews_and_follows_its_rollouts()
 {
    let home = Space::new().await;
    let scope = json!({"namespaces": [home.name]});
    let values = json!({"scope": scope, "webhook": {"enabled": true}, "rollBack": false});
    install(&home, &values);
    let _operator =
        Operator::start(&home, "default", &Operator::kubeconfig(&home, "default")).await;
    let nova = Service::create(&home, "Nova", json!({}));
    nova.reports("Applied").await;
    assert!(nova.object()["status"]["occ"]["config"]["delivery"].is_object());

    let preview = |options: Value| {
        let patch = json!({"spec": {"configOverrides": {"nova.conf": options}}}).to_string();
        let arguments = [
            "patch",
            "nova/nova",
            "--type=merge",
            "--dry-run=server",
            "--patch",
            &patch,
        ];
        kubectl(&home, &arguments)
    };
    until(async || {
        let said = preview(json!({"database": {"connection": "sqlite://"}}));
        !said.is_accepted && said.text.contains("protected-key")
    })
    .await;
    let said = preview(json!({"quota": {"cores": 40}}));
    assert!(said.is_accepted);
    said.assert_has("the pods will restart");
    said.assert_has(r#"nova.conf: quota/cores is set to "40""#);
    assert_eq!(said.text.matches("(needs").count(), 1, "{said:?}");
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn the_webhooks_service_leads_to_the_port_that_the_operator_listens_on() {
    let home = Space::new().await;
    let objects = chart(
        &home,
        &json!({"webhook": {"enabled": true, "tlsSecret": "issued"}}),
    );
    let of_kind = |kind: &str| {
        objects
            .iter()
            .rfind(|object| object["kind"] == kind)
            .unwrap()
    };
    let service = of_kind("Service");
    let pod = &of_kind("Deployment")["spec"]["template"];
    let container = &pod["spec"]["containers"][0];

    assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
    let port = &container["ports"][1];
    assert_eq!(service["spec"]["ports"][0]["targetPort"], port["name"]);
    let name = service["metadata"]["name"].as_str().unwrap();
    for argument in [
        format!("--webhook-listen=0.0.0.0:{}", port["containerPort"]),
        format!("--webhook-service={name}"),
        "--webhook-tls-secret=issued".to_owned(),
    ] {
        assert!(
            container["args"]
                .as_array()
                .unwrap()
                .contains(&json!(argument))
        );
    }
    assert_eq!(
        of_kind("Role")["rules"][0]["resourceNames"],
        json!(["issued"])
    );
}
