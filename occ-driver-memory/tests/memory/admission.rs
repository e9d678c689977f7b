use occ_core::format::{FormatExt, Json, decode};
use occ_driver::{
    ErrorKind,
    configuration::{
        Admission, AdmittedRevision, Configuration, ConfigurationDriver, ConfigurationDriverExt,
        Layout, Stored, openclaw,
    },
    snapshot::SnapshotDriver,
};
use occ_driver_memory::MemorySnapshots;
use serde_json::{Value, json};

use crate::{
    configurations::{agent, key, set_text},
    driver,
};

fn trusting(layout: Layout, ranges: &[&str]) -> Admission {
    Admission::new(layout).installation_values(
        openclaw::proxy_trust(
            ranges
                .iter()
                .map(|range| range.to_string())
                .collect::<Vec<_>>(),
        )
        .unwrap(),
    )
}

fn admission() -> Admission {
    trusting(openclaw::layout().unwrap(), &["10.0.0.0/8", "fd00::/8"])
}

async fn stored(values: Value) -> Stored {
    driver()
        .create(Configuration::new(key("a"), agent(), values))
        .await
        .unwrap()
}

fn admit(stored: &Stored) -> Result<AdmittedRevision, occ_driver::Error> {
    admission().admit(stored, "agt_a".parse().unwrap())
}

#[tokio::test]
async fn installation_values_reach_the_snapshot_alone() {
    let values = json!({"unset": null, "gateway": {"port": 1, "trustedProxies": ["FD00::/8", "10.0.0.0/8"], "auth": {"password": "${OPENCLAW_GATEWAY_PASSWORD}"}}});
    let revision: AdmittedRevision =
        decode(&json!(admit(&stored(values.clone()).await).unwrap())).unwrap();
    let snapshot = admission()
        .snapshot(&revision, "ns".parse().unwrap())
        .unwrap();
    let mounted = Json
        .parse(&snapshot.files().public()["openclaw.json"])
        .unwrap();
    assert_eq!(revision.configuration().values, values);
    assert_eq!(
        (
            mounted.get("unset"),
            &mounted["gateway"]["port"],
            &mounted["gateway"]["auth"]["mode"]
        ),
        (Some(&json!(null)), &json!(1), &json!("trusted-proxy"))
    );
}

#[tokio::test]
async fn a_conflicting_tenant_value_is_refused() {
    for (gateway, place) in [
        (json!([]), "/gateway"),
        (
            json!({"trustedProxies": ["10.0.0.0/8"]}),
            "/gateway/trustedProxies",
        ),
        (json!({"auth": {"mode": "none"}}), "/gateway/auth/mode"),
        (json!({"auth": {"token": "x"}}), "/gateway/auth/token"),
        (
            json!({"auth": {"password": "hunter2"}}),
            "/gateway/auth/password",
        ),
        (
            json!({"auth": {"trustedProxy": {"allowLoopback": true}}}),
            "/gateway/auth/trustedProxy",
        ),
        (
            json!({"auth": {"identityScopes": {"me": ["operator.admin"]}}}),
            "/gateway/auth/identityScopes",
        ),
    ] {
        assert_eq!(
            admit(&stored(json!({"gateway": gateway})).await)
                .unwrap_err()
                .findings()[0]
                .place(),
            Some(place)
        );
    }
    for ranges in [
        &[][..],
        &["0.0.0.0/0"],
        &["::ffff:0:0/96"],
        &["::/1"],
        &["10.0.0.1"],
    ] {
        assert!(
            openclaw::proxy_trust(ranges.iter().copied()).is_err(),
            "{ranges:?}"
        );
    }
}

#[tokio::test]
async fn a_document_whose_snapshot_would_be_too_large_is_refused_at_admission() {
    let largest = stored(json!({"a": "x".repeat((1 << 20) - 9)})).await;
    assert_eq!(
        admit(&largest).unwrap_err().findings()[0].code(),
        "too-large"
    );
}

#[tokio::test]
async fn a_hand_edit_is_not_admitted() {
    let driver = driver();
    driver
        .create(Configuration::new(key("a"), agent(), json!({})))
        .await
        .unwrap();
    driver.edit(&key("a"), |entry| set_text(entry, r#"{"v": 1}"#));
    assert_eq!(
        admit(&driver.read(&key("a")).await.unwrap())
            .unwrap_err()
            .kind(),
        ErrorKind::Foreign
    );
}

#[tokio::test]
async fn changed_installation_values_give_a_new_snapshot_or_ask_for_a_new_revision() {
    let revision = admit(&stored(json!({})).await).unwrap();
    let publish_twice = async |layout: Layout| {
        let store = MemorySnapshots::new();
        for range in ["10.0.0.0/8", "10.0.0.0/9"] {
            store
                .publish(&trusting(layout.clone(), &[range]).snapshot(&revision, "ns".parse()?)?)
                .await?;
        }
        Ok::<_, occ_driver::Error>(store.names().len())
    };
    assert_eq!(
        publish_twice(Layout::new("example.com", "shop", "shop.json", ["agent"]).unwrap())
            .await
            .unwrap(),
        2
    );
    assert!(
        publish_twice(openclaw::layout().unwrap())
            .await
            .unwrap_err()
            .to_string()
            .ends_with("admit a new revision")
    );
}
