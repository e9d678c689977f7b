//! Leader election and shards.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Client, ResourceExt, runtime::controller::Action};
use occ_driver_k8s::{rbac, runtime::Manager};
use serde_json::json;

use super::{
    scoped::{Signer, discovery, next_signature, rules, team},
    widget::Widget,
};
use crate::{
    proxy::{Fault, Proxy},
    space::{Space, client_of, until},
};

fn elected(
    client: &Client,
    team: &Space,
    shard: &str,
    lease_seconds: u16,
    signature: &'static str,
) -> Signer {
    let manager = Manager::new(discovery(
        client,
        &[("WATCH_NAMESPACE", &team.name), ("OPERATOR_ID", shard)],
    ));
    Signer::start(
        manager
            .elect_leader("widgets".parse().unwrap())
            .lease_seconds(lease_seconds),
        client,
        signature,
    )
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn two_shards_split_a_namespace_and_hand_objects_over() {
    let home = Space::new().await;
    let team = team(&home).await;
    let clients = [
        home.client("first", rbac::elect_leader()).await,
        home.client("second", rbac::elect_leader()).await,
    ];
    team.apply(rbac::role(&team.name, "shards", rules()));
    team.apply(rbac::role_binding(
        &team.name,
        "shards",
        [(&*home.name, "first"), (&*home.name, "second")],
    ));
    team.create::<Widget>(
        "assigned",
        json!({"metadata": {"annotations": {"occ.dev/operator-id": "blue"}}, "spec": {}}),
    )
    .await;
    let default = elected(&clients[0], &team, "", 15, "default");
    let blue = elected(&clients[1], &team, "blue", 15, "blue");
    assert_eq!(
        [
            next_signature(&team, "w").await,
            next_signature(&team, "assigned").await
        ],
        ["default", "blue"]
    );
    assert!(
        home.all::<Lease>()
            .await
            .iter()
            .map(ResourceExt::name_any)
            .eq(["widgets-blue", "widgets-default"])
    );

    team.kubectl("annotate widget w occ.dev/operator-id=blue")
        .unwrap();
    until(async || (default.store.len(), blue.store.len()) == (0, 2)).await;
    assert_eq!(next_signature(&team, "w").await, "blue");
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_leader_that_is_cut_off_stops_before_another_starts_and_a_clean_exit_frees_the_lease() {
    let home = Space::new().await;
    let team = team(&home).await;
    let kubeconfig = home.account("operator", rbac::elect_leader()).await;
    team.grant(&home.name, "operator", rules()).await;
    let proxy = Proxy::start(&home, &kubeconfig).await;
    let first = elected(&client_of(&proxy.kubeconfig).await, &team, "", 6, "first");
    assert_eq!(next_signature(&team, "w").await, "first");
    let second = elected(&client_of(&kubeconfig).await, &team, "", 6, "second");
    assert_eq!(next_signature(&team, "w").await, "first");
    assert!(second.monitor.status().namespaces.is_empty());

    proxy.inject(|_, _| Some(Fault::NoAnswer));
    until(async || !first.monitor.status().is_leader).await;
    assert!(!second.monitor.status().is_leader);
    until(async || first.store.is_empty()).await;
    assert_eq!(next_signature(&team, "w").await, "second");

    second.stop().await;
    let lease = home.get::<Lease>("widgets-default").await.unwrap();
    assert_eq!(lease.spec.unwrap().holder_identity, None);
    proxy.inject(|_, _| None);
    assert_eq!(next_signature(&team, "w").await, "first");
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_authors_own_signal_cancels_running_work_and_shutdown_lets_it_finish() {
    let home = Space::new().await;
    let team = team(&home).await;
    let (signal, leadership) = futures::channel::mpsc::unbounded();
    let (log, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let mut manager = Manager::new(discovery(
        &team.client("operator", rules()).await,
        &[("WATCH_NAMESPACE", &team.name)],
    ))
    .lead_while(leadership);
    let reconcile = move |_, _| {
        let log = log.clone();
        async move {
            log.send("started").unwrap();
            tokio::time::sleep(Duration::from_secs(2)).await;
            log.send("finished").unwrap();
            Ok::<_, kube::Error>(Action::await_change())
        }
    };
    manager
        .controller::<Widget>()
        .run(reconcile, |_, _, _| Action::await_change(), ().into());
    let monitor = manager.monitor();
    let mut seen = Vec::new();
    let two_terms = async {
        for leads in [true, false, true] {
            signal.unbounded_send(leads).unwrap();
            until(async || monitor.status().is_leader == leads).await;
            if leads {
                seen.extend(steps.recv().await);
            }
        }
    };
    manager.run_until(two_terms).await;
    seen.extend(std::iter::from_fn(|| steps.try_recv().ok()));
    assert_eq!(seen, ["started", "started", "finished"]);
}
