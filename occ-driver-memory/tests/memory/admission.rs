//! Revisions, their snapshots, and the values that an installation adds.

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

use crate::samples::{agent, driver, key, set_text};

fn trusting(layout: Layout, ranges: &[&str]) -> Admission {
    let proxy_trust =
        openclaw::proxy_trust(ranges.iter().copied().map(String::from).collect::<Vec<_>>());
    Admission::new(layout).installation_values(proxy_trust.unwrap())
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
    let values = json!({
        "unset": null,
        "gateway": {
            "port": 1,
            "trustedProxies": ["FD00::/8", "10.0.0.0/8"],
            "auth": {"password": "${OPENCLAW_GATEWAY_PASSWORD}"},
        },
    });
    let admitted = admit(&stored(values.clone()).await).unwrap();
    // The caller keeps a revision, so it passes through JSON.
    let revision: AdmittedRevision = decode(&json!(admitted)).unwrap();
    let snapshot = admission()
        .snapshot(&revision, "ns".parse().unwrap())
        .unwrap();
    let mounted = Json
        .parse(&snapshot.files.public()["openclaw.json"])
        .unwrap();
    assert_eq!(revision.configuration.values, values);
    assert_eq!(mounted.get("unset"), Some(&json!(null)));
    assert_eq!(&mounted["gateway"]["port"], &json!(1));
    assert_eq!(&mounted["gateway"]["auth"]["mode"], &json!("trusted-proxy"));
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
        let error = admit(&stored(json!({"gateway": gateway})).await).unwrap_err();
        assert_eq!(error.findings()[0].place(), Some(place));
    }
}

#[test]
fn trusted_ranges_must_be_cidrs_that_leave_someone_out() {
    openclaw::proxy_trust(["10.0.0.1/32", "::1/128", "::ffff:10.0.0.0/104", "8000::/1"])
        .map(drop)
        .unwrap();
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

/// Publishes one revision under two different trusted ranges, and gives the number of snapshots.
async fn publish_twice(layout: Layout) -> Result<usize, occ_driver::Error> {
    let revision = admit(&stored(json!({})).await)?;
    let snapshots = MemorySnapshots::default();
    for range in ["10.0.0.0/8", "10.0.0.0/9"] {
        let snapshot = trusting(layout.clone(), &[range]).snapshot(&revision, "ns".parse()?)?;
        snapshots.publish(&snapshot).await?;
    }
    Ok(snapshots.names().len())
}

#[tokio::test]
async fn changed_installation_values_give_a_new_snapshot_or_ask_for_a_new_revision() {
    let named_by_content = Layout::new("example.com", "shop", "shop.json", ["agent"]).unwrap();
    assert_eq!(publish_twice(named_by_content).await.unwrap(), 2);

    let error = publish_twice(openclaw::layout().unwrap())
        .await
        .unwrap_err();
    assert!(error.to_string().ends_with("admit a new revision"));
}
