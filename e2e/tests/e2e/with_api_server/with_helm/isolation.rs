//! One object, kind or instance that is at fault leaves the others at work, and says so.

use std::sync::Arc;

use serde_json::json;
use testkit::openstack::spec;

use super::install::{Operator, Service, install};
use crate::space::{Space, new_cluster, until};

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn an_object_that_is_nested_too_deeply_fails_alone_and_says_why() {
    let home = Space::new().await;
    install(&home, &json!({"scope": {"namespaces": [home.name]}}));
    let mut nested = json!(1);
    for _ in 0..130 {
        nested = json!({"a": nested});
    }
    let mut deep = spec("Keystone");
    deep["configOverrides"] = json!({"keystone.conf": nested});
    let metadata = json!({"name": "deep", "namespace": home.name});
    home.apply(json!({"apiVersion": "keystone.openstack.c5c3.io/v1alpha1", "kind": "Keystone", "metadata": metadata, "spec": deep}));
    let neighbour = Service::create(&home, "Keystone", json!({}));
    neighbour
        .patch(json!({"customConfig": "# the neighbour's own business"}))
        .unwrap();

    let operator = Operator::start(&home, "default", &Operator::kubeconfig(&home, "default")).await;
    neighbour.reports("Applied").await;
    let condition = |kind: &str| {
        let path = format!("jsonpath={{.status.conditions[?(@.type==\"{kind}\")]}}");
        home.kubectl(&format!("get keystone deep --output {path}"))
            .unwrap()
    };
    until(async || condition("ConfigApplied").contains("nested more than 127 levels deep")).await;
    assert!(condition("Ready").contains(r#""status":"False""#));
    assert!(!operator.process.log().contains("own business"));

    home.kubectl(r#"patch keystone deep --type merge --patch {"spec":{"configOverrides":null}}"#)
        .unwrap();
    until(async || condition("ConfigApplied").contains(r#""status":"True""#)).await;
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn a_missing_crd_is_named_and_the_other_kinds_run_until_it_comes() {
    let home = Space::on(Arc::new(new_cluster())).await;
    install(&home, &json!({}));
    home.kubectl("delete crd cinders.cinder.openstack.c5c3.io")
        .unwrap();
    let operator = Operator::start(&home, "default", &Operator::kubeconfig(&home, "default")).await;
    Service::create(&home, "Placement", json!({}))
        .reports("Applied")
        .await;
    assert!(operator.get("/readyz").await.starts_with("HTTP/1.0 200"));
    let log = operator.process.log();
    assert!(
        log.contains("cannot watch the kind Cinder: the API server does not have this kind"),
        "{log}"
    );

    install(&home, &json!({}));
    Service::create(&home, "Cinder", json!({}))
        .reports("Applied")
        .await;
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn an_instance_that_stands_by_for_one_with_another_scope_says_so() {
    let home = Space::new().await;
    let team = Space::new().await;
    install(&home, &json!({"scope": {"namespaces": [home.name]}}));
    let kubeconfig = Operator::kubeconfig(&home, "default");
    let leader = Operator::start(&home, "default", &kubeconfig).await;
    until(async || leader.get("/metrics").await.contains("occ_leader 1")).await;

    install(&home, &json!({"scope": {"namespaces": [team.name]}}));
    let second = Operator::start(&home, "default", &kubeconfig).await;
    let warning = format!(
        "the holder of the Lease watches {} and this instance would watch",
        home.name
    );
    until(async || second.process.log().contains(&warning)).await;
    let holder = home
        .kubectl("get lease openstack-operator-default --output jsonpath={.spec.holderIdentity}");
    assert!(second.process.log().contains(&holder.unwrap()));
}
