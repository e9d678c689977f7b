//! The authority that replicas share, its renewal, and certificates from elsewhere.

use std::{collections::BTreeSet, process::Command, time::Duration};

use k8s_openapi::api::{
    admissionregistration::v1::ValidatingWebhookConfiguration, core::v1::Secret,
};
use kube::{Api, api::PostParams};
use occ::{
    admission::{Endpoint, Webhook},
    prelude::*,
};
use serde_json::{Value, json};
use testkit::{Scratch, free_port, output_of};
use tokio::net::{TcpListener, TcpStream};

use super::shop::{Shop, Shops, loopback, setting, shop};
use crate::space::{eventually, until};

/// Starts two replicas behind one port, which takes turns between them as a Service would.
async fn start_replicas(
    shops: &Shops,
    adjust: impl Fn(Webhook) -> Webhook,
) -> [occ::admission::RunningWebhook; 2] {
    let front = TcpListener::bind(loopback(0)).await.unwrap();
    let port = front.local_addr().unwrap().port();
    let start = || adjust(shops.webhook(port)).start(loopback(0));
    let replicas = [start().await.unwrap(), start().await.unwrap()];
    let addresses = [replicas[0].address, replicas[1].address];
    tokio::spawn(async move {
        for address in addresses.into_iter().cycle() {
            let (mut client, _) = front.accept().await.unwrap();
            tokio::spawn(async move {
                let mut replica = TcpStream::connect(address).await?;
                tokio::io::copy_bidirectional(&mut client, &mut replica).await
            });
        }
    });
    for replica in &replicas {
        replica.registered().await;
    }
    shops.await_checks().await;
    replicas
}

async fn registration(shops: &Shops) -> Value {
    let api = Api::<ValidatingWebhookConfiguration>::all(shops.space.admin.clone());
    json!(api.get_opt(&shops.space.name).await.unwrap())
}

async fn trusted_authorities(shops: &Shops) -> Vec<String> {
    let registration: ValidatingWebhookConfiguration = decode(&registration(shops).await).unwrap();
    let webhook = registration.webhooks.unwrap().remove(0);
    let bundle = String::from_utf8(webhook.client_config.ca_bundle.unwrap().0).unwrap();
    let certificates = bundle.split("-----BEGIN").skip(1);
    certificates
        .map(|pem| pem.split("-----END").next().unwrap().to_owned())
        .collect()
}

/// A valid spec must be accepted, and an invalid one refused by the webhook itself.
async fn assert_both_are_checked(shops: &Shops) {
    let dry_run = PostParams {
        dry_run: true,
        ..PostParams::default()
    };
    let api = shops.space.api::<Shop>();
    let valid = decode(&shop(json!({}))).unwrap();
    api.create(&dry_run, &valid).await.unwrap();
    // One goes to each replica.
    for _ in 0..2 {
        let invalid = decode(&shop(setting(json!({"data": "/"})))).unwrap();
        let refusal = api.create(&dry_run, &invalid).await.unwrap_err();
        assert!(refusal.to_string().contains("protected-key"), "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn replicas_renew_their_authority_and_no_apply_fails_or_passes_unchecked() {
    let shops = Shops::new().await;
    let lifetime = Duration::from_secs(24);
    let _replicas = start_replicas(&shops, |webhook| webhook.authority_lifetime(lifetime)).await;
    let first = trusted_authorities(&shops).await;
    assert_eq!(first.len(), 1);

    let mut all_seen = BTreeSet::new();
    loop {
        assert_both_are_checked(&shops).await;
        assert!(shops.is_checked());
        let trusted = trusted_authorities(&shops).await;
        all_seen.extend(trusted.clone());
        if !trusted.contains(&first[0]) {
            break;
        }
    }
    // The first authority has expired, so both replicas have left it.
    assert_both_are_checked(&shops).await;
    assert!((2..=3).contains(&all_seen.len()), "{}", all_seen.len());
}

/// The sample's key was made for this test alone, and is valid for a century.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn an_authority_that_version_1_stored_is_used_as_it_is() {
    let shops = Shops::new().await;
    let stored = include_str!("../../../golden/authorities-v1.json");
    let name = format!("{}-webhook", shops.space.name);
    let data = json!({"stringData": {"authorities.json": stored}});
    let secret: Secret = shops.space.create(&name, data).await;

    let _replicas = start_replicas(&shops, |webhook| webhook).await;
    assert_both_are_checked(&shops).await;
    assert_eq!(shops.space.get(&name).await, Some(secret));
}

/// Fills the Secret `served` as cert-manager does with a self-signed issuer, whose every renewal is a new authority.
fn issue(shops: &Shops) {
    let folder = Scratch::new().unwrap();
    let arguments = "req -x509 -newkey rsa:2048 -noenc -days 2 -subj /CN=webhook -keyout tls.key -out tls.crt \
                     -addext subjectAltName=IP:127.0.0.1";
    let mut openssl = Command::new("openssl");
    openssl.args(arguments.split_whitespace());
    output_of(openssl.current_dir(folder.path())).unwrap();
    let text = |name| std::fs::read_to_string(folder.file(name)).unwrap();
    shops.space.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {"name": "served", "namespace": shops.space.name},
        "stringData": {"tls.crt": text("tls.crt"), "tls.key": text("tls.key"), "ca.crt": text("tls.crt")},
    }));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_certificate_from_a_tls_secret_is_served_and_followed_through_its_renewals() {
    let shops = Shops::new().await;
    issue(&shops);
    let _replicas = start_replicas(&shops, |mut webhook| {
        webhook.recheck = Duration::from_secs(1);
        webhook.certificate_from("served".parse().unwrap())
    })
    .await;
    let own_authority = format!("{}-webhook", shops.space.name);
    assert!(shops.space.get::<Secret>(&own_authority).await.is_none());

    // After two renewals, the first certificate is no longer trusted.
    let first = trusted_authorities(&shops).await.remove(0);
    for _ in 0..2 {
        let earlier = trusted_authorities(&shops).await;
        issue(&shops);
        while trusted_authorities(&shops).await == earlier {
            assert_both_are_checked(&shops).await;
        }
        for _ in 0..40 {
            assert_both_are_checked(&shops).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    assert!(!trusted_authorities(&shops).await.contains(&first));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn the_registration_and_the_authority_come_back_and_an_administrators_selector_stays() {
    let shops = Shops::new().await;
    let (name, port) = (&shops.space.name, free_port().unwrap());
    let mut webhook = shops.webhook(port);
    webhook.recheck = Duration::from_millis(200);
    let _webhook = webhook.start(loopback(port)).await.unwrap();
    shops.await_checks().await;
    let first = trusted_authorities(&shops).await;

    let kind = "validatingwebhookconfiguration";
    let delete = format!("delete {kind}/{name} secret/{name}-webhook");
    shops.space.kubectl(&delete).unwrap();
    until(async || {
        !registration(&shops).await.is_null() && trusted_authorities(&shops).await != first
    })
    .await;
    shops.await_checks().await;

    let edit = r#"[{"op":"add","path":"/webhooks/0/objectSelector","value":{"matchLabels":{"a":"b"}}},{"op":"add","path":"/webhooks/0/namespaceSelector","value":{"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"In","values":["theirs"]}]}},{"op":"add","path":"/webhooks/0/timeoutSeconds","value":9}]"#;
    let patch = format!("patch {kind}/{name} --type=json --patch {edit}");
    shops.space.kubectl(&patch).unwrap();
    let mended = eventually(async || {
        let webhook = registration(&shops).await["webhooks"][0].clone();
        (webhook["timeoutSeconds"] == 5).then_some(webhook)
    })
    .await;
    assert_eq!(mended["objectSelector"]["matchLabels"]["a"], "b");
    assert_eq!(
        mended["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["theirs"])
    );

    // Once all is in place, the webhook only reads.
    let writes = shops.space.writes("operator");
    let requests = shops.space.requests("operator").len();
    until(async || shops.space.requests("operator").len() > requests + 10).await;
    assert!(shops.space.writes("operator") <= writes + 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn another_partys_registration_is_left_alone() {
    let shops = Shops::new().await;
    shops.space.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": shops.space.name},
    }));
    let endpoint = Endpoint::url("https://127.0.0.1:1").unwrap();
    let mut webhook = Webhook::new(shops.name(), shops.reviewer(), endpoint);
    webhook.recheck = Duration::from_millis(100);
    let _webhook = webhook.start(loopback(0)).await.unwrap();
    until(async || {
        let mut requests = shops.space.requests("operator");
        requests.retain(|request| request.resource == "validatingwebhookconfigurations");
        requests.len() >= 3
    })
    .await;
    assert!(registration(&shops).await["webhooks"].is_null());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn the_api_server_reaches_the_webhook_through_a_service() {
    let shops = Shops::new().await;
    // This control plane has no network for Services, so this one stands for the loopback address.
    let create = "create service externalname hook --external-name=localhost";
    shops.space.kubectl(create).unwrap();
    let port = free_port().unwrap();
    let endpoint = Endpoint::service("hook".parse().unwrap(), port);
    let webhook = Webhook::new(shops.name(), shops.reviewer(), endpoint);
    let _webhook = webhook.start(loopback(port)).await.unwrap();
    shops.await_checks().await;
    let service = &registration(&shops).await["webhooks"][0]["clientConfig"]["service"];
    assert_eq!(service["name"], "hook");
}
