//! Which namespaces a manager works in, as labels, lists and rights change.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
    runtime::controller::Action,
};
use occ_driver_k8s::{
    occ_core::scope::Variables,
    rbac,
    runtime::{Manager, olm_watch_namespace},
};
use serde_json::json;

use super::{
    scoped::{Signer, discovery, next_signature, rules, team},
    widget::Widget,
};
use crate::{
    proxy::{Fault, Proxy},
    space::{Space, client_of, new_cluster, until},
};

const ACCOUNT: &str = "operator";

/// An operator's home, and its client. It selects namespaces by a label with the home's name.
async fn selecting_home() -> (Space, Client) {
    let home = Space::new().await;
    home.bind_cluster_wide(ACCOUNT, rbac::discover_namespaces());
    let client = home.client(ACCOUNT, rules()).await;
    (home, client)
}

fn selecting(home: &Space, client: &Client) -> Signer {
    Signer::start(
        Manager::new(discovery(
            client,
            &[("WATCH_NAMESPACE_SELECTOR", &home.name)],
        )),
        client,
        "signed",
    )
}

async fn enrol(home: &Space, team: &Space, is_labelled: bool) {
    let label =
        Patch::Merge(json!({"metadata": {"labels": {&home.name: is_labelled.then_some("yes")}}}));
    Api::<Namespace>::all(home.admin.clone())
        .patch(&team.name, &PatchParams::default(), &label)
        .await
        .unwrap();
}

async fn granted_team(home: &Space) -> Space {
    let team = team(home).await;
    team.grant(&home.name, ACCOUNT, rules()).await;
    team
}

fn lists_in(home: &Space, team: &Space) -> usize {
    home.requests(ACCOUNT)
        .iter()
        .filter(|request| request.verb == "list" && request.namespace == team.name)
        .count()
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_static_list_needs_no_cluster_wide_right_and_a_skipped_namespace_blocks_nobody() {
    let home = Space::new().await;
    let client = home.client(ACCOUNT, rules()).await;
    let a = granted_team(&home).await;
    let skipped = team(&home).await;
    let outside = granted_team(&home).await;
    let signer = Signer::start(
        Manager::new(discovery(
            &client,
            &[("WATCH_NAMESPACE", &format!("{}, {}", a.name, skipped.name))],
        )),
        &client,
        "signed",
    );
    next_signature(&a, "w").await;
    signer.reaches(&home, "ready").await;
    assert_eq!(
        [signer.state(&skipped), signer.state(&outside)],
        ["forbidden", "absent"]
    );

    let before = signer.reconciles_in(&a);
    let owner = a.get::<Widget>("w").await.unwrap().owner_ref(&());
    a.create::<ConfigMap>("child", json!({"metadata": {"ownerReferences": [owner]}}))
        .await;
    until(async || signer.reconciles_in(&a) > before).await;
    assert!(
        home.requests(ACCOUNT)
            .iter()
            .all(|request| !request.namespace.is_empty()
                || request.resource == "selfsubjectaccessreviews")
    );
    signer.stop().await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn namespaces_come_and_go_and_the_others_notice_nothing() {
    let (home, client) = selecting_home().await;
    let rbac_first = granted_team(&home).await;
    let label_first = team(&home).await;
    let signer = selecting(&home, &client);
    enrol(&home, &rbac_first, true).await;
    next_signature(&rbac_first, "w").await;
    enrol(&home, &label_first, true).await;
    signer.reaches(&label_first, "forbidden").await;
    let lists_before = lists_in(&home, &rbac_first);
    let reconciles_before = signer.reconciles_in(&rbac_first);

    label_first.grant(&home.name, ACCOUNT, rules()).await;
    next_signature(&label_first, "w").await;
    label_first
        .kubectl(&format!("delete rolebinding {ACCOUNT}"))
        .unwrap();
    signer.reaches(&label_first, "forbidden").await;
    assert_eq!(signer.store.len(), 1);

    label_first
        .patch::<Widget>(
            "w",
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        )
        .await
        .unwrap();
    label_first.grant(&home.name, ACCOUNT, rules()).await;
    signer.reaches(&label_first, "ready").await;
    enrol(&home, &label_first, false).await;
    signer.reaches(&label_first, "absent").await;
    assert_eq!(
        signer.monitor.status().finalizers_left_behind[&label_first.name],
        [format!("Widget {}/w", label_first.name)]
    );
    assert!(label_first.get::<Widget>("w").await.is_some() && signer.store.len() == 1);
    assert_eq!(lists_before, 2);
    assert_eq!(lists_in(&home, &rbac_first), lists_before);
    assert_eq!(signer.reconciles_in(&rbac_first), reconciles_before);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_burst_of_fifty_label_changes_is_taken_up_once() {
    let (home, client) = selecting_home().await;
    let joins = granted_team(&home).await;
    let flickers = granted_team(&home).await;
    let mut patient = discovery(&client, &[("WATCH_NAMESPACE_SELECTOR", &home.name)]);
    patient.debounce = Duration::from_secs(3);
    let signer = Signer::start(Manager::new(patient), &client, "signed");
    signer.reaches(&home, "ready").await;
    for change in 0..25 {
        enrol(&home, &joins, change % 2 == 0).await;
        enrol(&home, &flickers, change % 2 == 1).await;
    }
    next_signature(&joins, "w").await;
    assert_eq!(lists_in(&home, &joins), 2);
    assert_eq!(lists_in(&home, &flickers), 0);
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_a_terminating_namespace_stays_until_its_finalizers_have_run() {
    let (home, client) = selecting_home().await;
    home.bind_cluster_wide(
        ACCOUNT,
        rbac::merge([rbac::discover_namespaces(), rbac::finalize::<Widget>()]),
    );
    let before_start = granted_team(&home).await;
    let while_running = granted_team(&home).await;
    for team in [&before_start, &while_running] {
        team.patch::<Widget>(
            "w",
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        )
        .await
        .unwrap();
        enrol(&home, team, true).await;
    }
    home.kubectl(&format!(
        "delete namespace {} --wait=false",
        before_start.name
    ))
    .unwrap();
    until(async || {
        before_start
            .kubectl("get rolebindings --output name")
            .unwrap()
            .is_empty()
    })
    .await;

    let signer = selecting(&home, &client);
    signer.reaches(&while_running, "ready").await;
    home.kubectl(&format!(
        "delete namespace {} --wait=false",
        while_running.name
    ))
    .unwrap();
    for team in [&before_start, &while_running] {
        until(async || team.all::<Widget>().await.is_empty()).await;
        signer.reaches(team, "absent").await;
    }
    assert!(signer.monitor.status().finalizers_left_behind.is_empty());
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_administrators_config_map_needs_no_cluster_wide_right_and_is_bounded() {
    let home = Space::new().await;
    let name = "scope".parse().unwrap();
    let client = home.client(ACCOUNT, rbac::read_namespace_list(&name)).await;
    let a = granted_team(&home).await;
    let denied = granted_team(&home).await;
    let mut prompt = discovery(
        &client,
        &[
            ("WATCH_NAMESPACE_CONFIG_MAP", "scope"),
            ("WATCH_NAMESPACE_DENY", &denied.name),
        ],
    );
    prompt.debounce = Duration::ZERO;
    let scope = prompt.start();
    let empty = scope.current().await;
    assert_eq!(empty.to_string(), "no namespace");

    home.create::<ConfigMap>(
        "scope",
        json!({"data": {"namespaces": format!("{}\n{}\n", a.name, denied.name)}}),
    )
    .await;
    let one = scope.changed_from(empty).await;
    assert_eq!(one.to_string(), a.name);

    // A bad list must not count as an empty one, which the next change would show first.
    let next = scope.changed_from(one);
    home.patch::<ConfigMap>("scope", json!({"data": {"namespaces": "Bad Name"}}))
        .await
        .unwrap();
    home.grant(
        &home.name,
        ACCOUNT,
        [rules(), rbac::read_namespace_list(&name)].concat(),
    )
    .await;
    let both = next.await;
    assert!(
        both.contains(&a.name) && both.contains(&home.name),
        "{both}"
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn failed_look_ups_keep_the_scope_and_a_relist_drops_what_vanished_meanwhile() {
    let (home, _) = selecting_home().await;
    let a = granted_team(&home).await;
    let proxy = Proxy::start(&home, &home.account(ACCOUNT, Vec::new()).await).await;
    let signer = selecting(&home, &client_of(&proxy.kubeconfig).await);
    enrol(&home, &a, true).await;
    next_signature(&a, "w").await;

    proxy.inject(|_, _| Some(Fault::Status(500)));
    proxy.expire_watches();
    signer.reaches(&a, "failing").await;
    a.kubectl("delete widget w").unwrap();
    a.create::<Widget>("new", json!({"spec": {}})).await;
    proxy.inject(|_, uri| {
        (uri.contains("reviews") || uri.starts_with("/api/v1/namespaces?"))
            .then_some(Fault::Status(500))
    });
    next_signature(&a, "new").await;
    assert_eq!(signer.store.len(), 1);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn it_carries_on_after_a_restart_of_the_api_server() {
    let home = Space::on(Arc::new(new_cluster())).await;
    home.bind_cluster_wide(ACCOUNT, rbac::discover_namespaces());
    let client = home.client(ACCOUNT, rules()).await;
    let a = granted_team(&home).await;
    let b = granted_team(&home).await;
    let signer = selecting(&home, &client);
    enrol(&home, &a, true).await;
    next_signature(&a, "w").await;

    home.cluster.stop_api_server();
    signer.reaches(&a, "failing").await;
    assert_eq!(signer.store.len(), 1);
    home.cluster.start_api_server().unwrap();
    let a = a.reconnected().await;
    let b = b.reconnected().await;
    let home = home.reconnected().await;
    enrol(&home, &b, true).await;
    assert_eq!(
        [next_signature(&a, "w").await, next_signature(&b, "w").await],
        ["signed"; 2]
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn controllers_share_watches_and_a_malformed_object_fails_alone() {
    /// A ConfigMap that must hold a number.
    #[derive(Clone, Debug, serde::Deserialize, Resource)]
    #[resource(inherit = ConfigMap)]
    struct Counter {
        metadata: kube::api::ObjectMeta,
        #[serde(rename = "data")]
        _data: std::collections::BTreeMap<u8, String>,
    }
    let (home, client) = selecting_home().await;
    home.create::<ConfigMap>("malformed", json!({"data": {"x": ""}}))
        .await;
    home.create::<ConfigMap>("good", json!({"data": {"1": ""}}))
        .await;

    let mut manager = Manager::new(discovery(&client, &[("WATCH_NAMESPACE", &home.name)]));
    let monitor = manager.monitor();
    let (seen, mut reconciled) = tokio::sync::mpsc::unbounded_channel();
    fn report<K: Resource>(
        object: Arc<K>,
        seen: Arc<tokio::sync::mpsc::UnboundedSender<String>>,
    ) -> std::future::Ready<Result<Action, kube::Error>> {
        let _ = seen.send(object.meta().name.clone().unwrap());
        std::future::ready(Ok(Action::await_change()))
    }
    manager.controller::<Counter>().run(
        report,
        |_, _, _| Action::await_change(),
        Arc::new(seen.clone()),
    );
    manager
        .controller::<Namespace>()
        .watches(|_: ConfigMap| None)
        .run(report, |_, _, _| Action::await_change(), Arc::new(seen));
    let both_ran = async {
        let mut waiting = vec!["good".to_owned(), home.name.clone()];
        while !waiting.is_empty() {
            let name = reconciled.recv().await.unwrap();
            waiting.retain(|waited| *waited != name);
        }
        assert!(
            monitor
                .status()
                .malformed
                .iter()
                .eq([&format!("ConfigMap {}/malformed", home.name)])
        );
    };
    tokio::time::timeout(Duration::from_secs(120), manager.run_until(both_ran))
        .await
        .unwrap();
    assert_eq!(lists_in(&home, &home), 1);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_server_accepts_the_mapping_from_olms_annotation() {
    let container = json!({"name": "operator", "image": "operator", "env": [olm_watch_namespace(&Variables::default())]});
    let pod: k8s_openapi::api::core::v1::Pod = Space::new()
        .await
        .create("operator", json!({"spec": {"containers": [container]}}))
        .await;
    assert_eq!(
        json!(pod.spec)["containers"][0]["env"][0]["valueFrom"]["fieldRef"]["fieldPath"],
        "metadata.annotations['olm.targetNamespaces']"
    );
}

/// An operator's home, and a client that has its rights in every namespace. Its cluster has no other test's widgets.
async fn home_with_all_rights() -> (Space, Client) {
    let home = Space::on(Arc::new(new_cluster())).await;
    home.bind_cluster_wide(ACCOUNT, rules());
    let client = home.client(ACCOUNT, rules()).await;
    (home, client)
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_denied_namespace_is_left_alone_also_among_all_namespaces() {
    let (home, client) = home_with_all_rights().await;
    let denied = team(&home).await;
    let allowed = team(&home).await;
    let manager = Manager::new(discovery(
        &client,
        &[("WATCH_NAMESPACE_DENY", &denied.name)],
    ));
    let signer = Signer::start(manager, &client, "signed");
    next_signature(&allowed, "w").await;
    assert_eq!(signer.store.len(), 1);
    assert_eq!(signer.reconciles_in(&denied), 0);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_config_map_switches_between_a_list_and_all_namespaces_once_the_rights_allow() {
    let home = Space::on(Arc::new(new_cluster())).await;
    let client = home.client(ACCOUNT, rules()).await;
    let listed = granted_team(&home).await;
    let other = team(&home).await;
    for team in [&listed, &other] {
        let finalizer = json!({"metadata": {"finalizers": ["example.com/hold"]}});
        team.patch::<Widget>("w", finalizer).await.unwrap();
    }
    let list = |names: &str| json!({"data": {"namespaces": names}});
    home.create::<ConfigMap>("scope", list(&listed.name)).await;
    let manager = Manager::new(discovery(
        &client,
        &[("WATCH_NAMESPACE_CONFIG_MAP", "scope")],
    ));
    let signer = Signer::start(manager, &client, "signed");
    signer.reaches(&listed, "ready").await;

    home.patch::<ConfigMap>("scope", list("*\n")).await.unwrap();
    tokio::time::sleep(Duration::from_secs(2)).await;
    next_signature(&listed, "w").await;
    assert_eq!(signer.store.len(), 1);
    home.bind_cluster_wide(ACCOUNT, rules());
    next_signature(&other, "w").await;
    let status = signer.monitor.status();
    assert!(
        status.namespaces.keys().eq(["*"]) && status.finalizers_left_behind.is_empty(),
        "{status:?}"
    );

    home.patch::<ConfigMap>("scope", list(&listed.name))
        .await
        .unwrap();
    signer.reaches(&listed, "ready").await;
    next_signature(&listed, "w").await;
    assert_eq!(signer.store.len(), 1);
    assert!(
        signer
            .monitor
            .status()
            .finalizers_left_behind
            .keys()
            .eq([&other.name])
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_namespace_starts_while_another_is_still_being_judged_and_a_late_right_is_seen_soon() {
    let home = Space::new().await;
    let late = team(&home).await;
    let proxy = Proxy::start(&home, &home.account(ACCOUNT, rules()).await).await;
    let others = [granted_team(&home).await, granted_team(&home).await];
    // Of the three namespaces, one never gets the answer to its first review.
    let mut is_first = true;
    proxy.inject(move |_, uri| {
        (uri.contains("reviews") && std::mem::take(&mut is_first)).then_some(Fault::NoAnswer)
    });
    let client = client_of(&proxy.kubeconfig).await;
    let names = format!("{},{}", others[0].name, others[1].name);
    let signer = Signer::start(
        Manager::new(discovery(&client, &[("WATCH_NAMESPACE", &names)])),
        &client,
        "signed",
    );
    let judged_so_far = crate::space::eventually(async || {
        let count = signer.monitor.status().namespaces.len();
        (count >= 2).then_some(count)
    });
    assert_eq!(judged_so_far.await, 2);
    signer.stop().await;

    let mut hourly = discovery(&client, &[("WATCH_NAMESPACE", &late.name)]);
    hourly.recheck = Duration::from_secs(3600);
    let signer = Signer::start(Manager::new(hourly), &client, "signed");
    signer.reaches(&late, "forbidden").await;
    late.grant(&home.name, ACCOUNT, rules()).await;
    signer.reaches(&late, "ready").await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_failing_authorizer_is_no_denial() {
    let home = Space::new().await;
    let a = granted_team(&home).await;
    let proxy = Proxy::start(&home, &home.account(ACCOUNT, Vec::new()).await).await;
    let client = client_of(&proxy.kubeconfig).await;
    let signer = Signer::start(
        Manager::new(discovery(&client, &[("WATCH_NAMESPACE", &a.name)])),
        &client,
        "signed",
    );
    signer.reaches(&a, "ready").await;

    let (failed, mut failures) = tokio::sync::mpsc::unbounded_channel();
    proxy.inject(move |_, uri| {
        (uri.contains("reviews") && failed.send(()).is_ok()).then_some(Fault::AuthorizerFails)
    });
    for _ in 0..4 {
        failures.recv().await;
    }
    assert_eq!(signer.state(&a), "ready");
}
