use std::{process::Command, sync::Arc};

use occ_openstack::{CinderSpec, GlanceSpec, KeystoneSpec, NeutronSpec, NovaSpec, PlacementSpec};
use occ_render::occ_core::format::decode;
use serde_json::{Value, json};
use testkit::openstack::{KINDS, spec};

use super::install::{Operator, Service, chart, install, printed};
use crate::{
    examples::{project_file, run},
    space::{Space, new_cluster, until},
};

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn in_every_mode_the_chart_grants_exactly_the_sdks_rules() {
    let (home, rules): (_, Value) = (
        Space::new().await,
        serde_json::from_str(&printed("--print-rules")).unwrap(),
    );
    let (namespace, at_home, discovery) =
        (&rules["namespace"], &rules["home"], &rules["discovery"]);
    let here = home.name.as_str();
    for (scope, expected) in [
        (json!({}), vec![("", namespace), (here, at_home)]),
        (
            json!({"namespaces": ["a"]}),
            vec![("a", namespace), (here, namespace), (here, at_home)],
        ),
        (
            json!({"selector": "team"}),
            vec![("", discovery), (here, namespace), (here, at_home)],
        ),
    ] {
        let objects = chart(
            &home,
            &json!({"scope": scope, "shards": ["default", "blue"]}),
        );
        let bindings = objects.iter().filter(|object| {
            object["subjects"]
                .as_array()
                .is_some_and(|subjects| subjects.len() == 2)
        });
        let granted: Vec<_> = bindings
            .map(|binding| {
                let is_bound = |role: &&Value| {
                    role["kind"] == binding["roleRef"]["kind"]
                        && role["metadata"]["name"] == binding["roleRef"]["name"]
                };
                (
                    binding["metadata"]["namespace"]
                        .as_str()
                        .unwrap_or_default(),
                    &objects.iter().find(is_bound).unwrap()["rules"],
                )
            })
            .collect();
        let is_equal =
            granted.len() == expected.len() && expected.iter().all(|grant| granted.contains(grant));
        assert!(
            is_equal,
            "{scope}: write the output of --print-rules to the chart's rules.json"
        );
    }
    let lock: Vec<_> = chart(&home, &json!({"writerLock": true}))
        .into_iter()
        .filter(|object| object["kind"].as_str().unwrap().starts_with("Validating"))
        .collect();
    assert_eq!(
        json!(lock).to_string(),
        rules["writerLock"].to_string().replace(
            "WRITERS",
            &format!("system:serviceaccount:{here}:{here}-default")
        )
    );
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn the_server_gives_all_six_specs_back_unchanged_and_applies_their_cross_field_rules() {
    let space = Space::new().await;
    install(&space, &json!({"scope": {"namespaces": [space.name]}}));
    let canonical: [fn(&Value) -> Value; 6] = [
        |spec| json!(decode::<KeystoneSpec>(spec).unwrap()),
        |spec| json!(decode::<NovaSpec>(spec).unwrap()),
        |spec| json!(decode::<NeutronSpec>(spec).unwrap()),
        |spec| json!(decode::<GlanceSpec>(spec).unwrap()),
        |spec| json!(decode::<CinderSpec>(spec).unwrap()),
        |spec| json!(decode::<PlacementSpec>(spec).unwrap()),
    ];
    let services = KINDS.map(|kind| Service::create(&space, kind, json!({})));
    for ((kind, service), canonical) in KINDS.iter().zip(&services).zip(canonical) {
        let mut wanted = spec(kind);
        wanted["configOverrides"] =
            json!({"a.conf": {"DEFAULT": {"flag": true, "number": 1.5, "list": ["x", 1]}}});
        service.patch(wanted.clone()).unwrap();
        assert_eq!(service.object()["spec"], canonical(&wanted), "{kind}");
    }

    let backend = |name| json!({"name": name, "backend": "vendor", "driver": "a.B"});
    for (service, changes, message) in [
        (
            1,
            json!({"database": {"host": "db"}}),
            "exactly one of clusterRef and host",
        ),
        (
            1,
            json!({"messaging": {"hosts": null}}),
            "exactly one of clusterRef and hosts",
        ),
        (1, json!({"policyOverrides": {}}), "rules or a configMapRef"),
        (
            2,
            json!({"ml2": {"typeDrivers": ["flat"], "tenantNetworkTypes": ["flat"]}}),
            "needs the type driver geneve",
        ),
        (
            2,
            json!({"ml2": {"tenantNetworkTypes": ["vlan"]}}),
            "must be in typeDrivers",
        ),
        (
            4,
            json!({"backends": [backend("SSD"), backend("ssd")]}),
            "differ in more than case",
        ),
        (
            4,
            json!({"backends": [{"name": "a", "backend": "rbd"}]}),
            "needs rbdPool",
        ),
    ] {
        let refusal = services[service].patch(changes).unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[tokio::test]
#[ignore = "needs an API server and helm"]
async fn one_command_onboards_a_namespace_for_both_shards_which_serve_all_kinds_under_the_lock() {
    let home = Space::on(Arc::new(new_cluster())).await;
    install(
        &home,
        &json!({"scope": {"selector": "cloud=yes"}, "shards": ["default", "blue"], "writerLock": true}),
    );
    let default = Operator::start(&home, "default", &Operator::kubeconfig(&home, "default")).await;
    let blue = Operator::start(&home, "blue", &Operator::kubeconfig(&home, "blue")).await;

    let team = Space::on(home.cluster.clone()).await;
    let services = KINDS.map(|kind| {
        Service::create(
            &team,
            kind,
            json!({"occ.dev/operator-id": if kind == "Nova" { "blue" } else { "" }}),
        )
    });
    let mut onboard = Command::new(project_file("examples/openstack-operator/onboard"));
    let path = format!(
        "{}:{}",
        testkit::program("kubectl")
            .unwrap()
            .parent()
            .unwrap()
            .display(),
        std::env::var("PATH").unwrap()
    );
    onboard
        .args([&team.name, &home.name, &home.name, "cloud=yes"])
        .env("KUBECONFIG", home.cluster.kubeconfig())
        .env("PATH", path);
    assert_eq!(
        run(onboard.env("KUBECACHEDIR", home.cluster.folder().file("cache"))).0,
        0
    );
    for service in &services {
        service.reports("Applied").await;
    }
    let passes_of_nova = r#"occ_passes_total{kind="Nova""#;
    until(async || blue.get("/metrics").await.contains(passes_of_nova)).await;
    assert!(!default.get("/metrics").await.contains(passes_of_nova));
    until(async || {
        services[1].object()["status"]["conditions"]
            .to_string()
            .contains(r#""reason":"Locked""#)
    })
    .await;
    assert!(
        services[1]
            .append_by_hand("[quota]")
            .await
            .unwrap_err()
            .to_string()
            .contains("config_managed")
    );
}
