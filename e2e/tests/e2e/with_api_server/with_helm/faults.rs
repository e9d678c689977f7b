use std::{collections::BTreeSet, sync::Arc};

use axum::http::Method;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::json;

use super::install::{Operator, Service, install};
use crate::{
    proxy::{Fault, Proxy},
    space::{Space, new_cluster, until},
};

/// Changes the spec, and waits until the change is in the target, the pods and the status.
async fn set_cores(nova: &Service<'_>, cores: usize, meanwhile: impl AsyncFnOnce()) {
    nova.patch(json!({"configOverrides": {"nova.conf": {"quota": {"cores": cores}}}}))
        .unwrap();
    meanwhile().await;
    nova.pods_get(&format!("cores = {cores}\n")).await;
    nova.reports("Applied").await;
    assert!(nova.target().await.contains(&format!("cores = {cores}\n")));

    let mut snapshots = nova.space.all::<ConfigMap>().await;
    snapshots.retain(|object| object.immutable == Some(true));
    assert_eq!(
        snapshots
            .iter()
            .map(|object| &object.data)
            .collect::<BTreeSet<_>>()
            .len(),
        snapshots.len()
    );
    assert_eq!(
        nova.space
            .all::<Secret>()
            .await
            .iter()
            .filter(|object| object.immutable == Some(true))
            .count(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server and helm"]
async fn it_converges_through_faults_a_kill_and_a_restart_of_the_api_server() {
    let home = Space::on(Arc::new(new_cluster())).await;
    let team = Space::on(home.cluster.clone()).await;
    install(&home, &json!({}));
    let proxy = Proxy::start(&home, &Operator::kubeconfig(&home, "default")).await;
    let (operator, nova) = (
        Operator::start(&home, "default", &proxy.kubeconfig).await,
        Service::create(&team, "Nova", json!({})),
    );
    nova.reports("Applied").await;

    // Each distinct request meets the fault the first time that it is sent.
    for (cores, fault) in [
        Fault::Delay,
        Fault::Status(429),
        Fault::Status(500),
        Fault::ReplyLost,
    ]
    .into_iter()
    .enumerate()
    {
        let (mut seen, (count, mut injected)) =
            (BTreeSet::new(), tokio::sync::mpsc::unbounded_channel());
        proxy.inject(move |method, uri| {
            let is_hit = !uri.contains("leases")
                && (method != Method::GET
                    || !matches!(fault, Fault::ReplyLost | Fault::Status(500))
                    || uri.contains("-config"));
            (is_hit && seen.insert(format!("{method} {uri}")))
                .then(|| count.send(()).map(|()| fault).ok())
                .flatten()
        });
        set_cores(&nova, cores, async || ()).await;
        assert!(
            std::iter::from_fn(|| injected.try_recv().ok()).count() >= 6,
            "{fault:?}"
        );
    }
    proxy.inject(|_, _| None);
    proxy.expire_watches();
    set_cores(&nova, 10, async || ()).await;

    // The target is written, and the process dies before it can cut the snapshot.
    proxy.inject(|method, uri| {
        (method == Method::POST && uri.contains("configmaps")).then_some(Fault::NoAnswer)
    });
    let mut successor = None;
    set_cores(&nova, 11, async || {
        until(async || nova.target().await.contains("cores = 11\n")).await;
        drop(operator);
        proxy.inject(|_, _| None);
        successor = Some(Operator::start(&home, "default", &proxy.kubeconfig).await);
    })
    .await;

    nova.patch(json!({"configOverrides": {"nova.conf": {"quota": {"cores": 12}}}}))
        .unwrap();
    home.cluster.stop_api_server();
    home.cluster.start_api_server().unwrap();
    let team = team.reconnected().await;
    let nova = Service {
        space: &team,
        name: "nova".into(),
    };
    set_cores(&nova, 12, async || ()).await;

    // One write for each change, and none of them taken for someone else's.
    assert_eq!(
        nova.object()["status"]["occ"]["config"]["target"]["applied"]["revision"],
        8
    );
    assert!(
        team.events()
            .await
            .iter()
            .all(|event| !event.starts_with("Drifted"))
    );
}
