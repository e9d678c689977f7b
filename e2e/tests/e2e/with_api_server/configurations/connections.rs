//! A connection that is badly described, not usable yet, or slow.

use std::time::Duration;

use axum::http::{Method, Request};
use kube::{Client, client::Body};
use occ_driver::{
    ErrorKind,
    configuration::{ConfigurationDriver, ConfigurationDriverExt, openclaw},
    occ_core::format::decode,
};
use occ_driver_k8s::{
    configuration::{ConnectionOptions, KubeConfigurations, Placement},
    rbac,
};
use serde_json::json;

use super::sample;
use crate::space::Space;

fn driver_with_options(options: ConnectionOptions, space: &Space) -> KubeConfigurations {
    let placement = Placement::fixed(space.namespace());
    KubeConfigurations::with_options(options, openclaw::layout().unwrap(), placement)
}

fn driver_with_client(client: Client, namespace: &str) -> KubeConfigurations {
    let placement = Placement::fixed(namespace.parse().unwrap());
    KubeConfigurations::new(client, openclaw::layout().unwrap(), placement)
}

async fn assert_unavailable(driver: &KubeConfigurations, cause: &str) {
    let error = driver.create(sample(json!({}))).await.unwrap_err();
    assert_eq!(error.http_status(), 503, "{error}");
    assert_eq!(error.kind(), occ::ErrorKind::Unavailable, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

/// A client whose writes are carried out, and never answered.
fn without_answers_to_writes(upstream: Client) -> Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let upstream = upstream.clone();
        async move {
            let is_write = request.method() != Method::GET;
            let response = upstream.send(request).await;
            if is_write {
                std::future::pending::<()>().await;
            }
            response
        }
    });
    Client::new(service, "default")
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_missing_kubeconfig_binding_or_namespace_is_503_and_is_not_remembered() {
    let space = Space::new().await;
    let kubeconfig = std::fs::read_to_string(space.account("api", Vec::new()).await).unwrap();
    let path = space.cluster.folder().file(&format!("{}.late", space.name));
    let authentication = json!({"mode": "kubeconfig", "kubeconfigPath": path, "context": "test"});
    let options = decode(&json!({"authentication": authentication})).unwrap();
    let driver = driver_with_options(options, &space);
    assert_unavailable(&driver, "missing").await;

    std::fs::write(&path, kubeconfig.replace("https://", "http://")).unwrap();
    assert_unavailable(&driver, "HTTPS").await;

    std::fs::write(&path, kubeconfig).unwrap();
    assert_unavailable(&driver, "forbidden").await;

    space
        .grant(&space.name, "api", rbac::store_configurations(None))
        .await;
    driver.create(sample(json!({}))).await.unwrap();

    let without_namespace = driver_with_client(space.admin.clone(), "not-yet");
    assert_unavailable(&without_namespace, "not-yet").await;
}

#[test]
fn options_that_are_unknown_or_ambiguous_cannot_be_deserialized() {
    for authentication in [
        json!({"mode": "inCluster", "token": "x"}),
        json!({"mode": "kubeconfig", "kubeconfigPath": "relative", "context": "c"}),
        json!({"mode": "kubeconfig", "kubeconfigPath": "/absolute", "context": ""}),
    ] {
        let options = decode::<ConnectionOptions>(&json!({"authentication": authentication}));
        assert!(options.is_err(), "{authentication}");
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn options_made_in_code_are_checked_like_deserialized_ones() {
    let space = Space::new().await;
    let absolute = space.account("api", rbac::store_configurations(None)).await;
    let depth = std::env::current_dir().unwrap().components().count();
    let relative = format!("{}{absolute}", "../".repeat(depth));

    let options = ConnectionOptions::kubeconfig(relative, "test");
    assert_unavailable(&driver_with_options(options, &space), "absolute").await;
    let options = ConnectionOptions::kubeconfig(&absolute, "");
    assert_unavailable(&driver_with_options(options, &space), "empty").await;

    let options = ConnectionOptions::kubeconfig(&absolute, "test");
    let driver = driver_with_options(options, &space);
    driver.create(sample(json!({}))).await.unwrap();
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_write_whose_answer_never_comes_is_confirmed_by_reading_back() {
    let space = Space::new().await;
    let client = space.client("api", rbac::store_configurations(None)).await;
    let mut driver = driver_with_client(without_answers_to_writes(client), &space.name);
    driver.deadline = Duration::from_secs(6).into();

    let created = driver.create(sample(json!({"v": 1}))).await.unwrap();
    let next = created.configuration.next(json!({"v": 2})).unwrap();
    let updated = driver.update(next, created.version()).await.unwrap();
    assert_eq!(updated.configuration.values, json!({"v": 2}));
    driver.delete(&updated.metadata().key).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stalled_server_gives_an_error_at_the_deadline() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let client = kube::Config::new(url.parse().unwrap()).try_into().unwrap();
    let driver = driver_with_client(client, "tenants");
    let configuration = sample(json!({}));
    let start = tokio::time::Instant::now();

    let error = driver.read(&configuration.metadata.key).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(start.elapsed().as_secs(), 10);

    let error = driver.create(configuration).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(start.elapsed().as_secs(), 20);
}
