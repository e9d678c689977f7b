//! A product other than OpenClaw, built on the same hooks.

use std::panic::{RefUnwindSafe, UnwindSafe};

use occ_core::{Finding, Findings};
use occ_driver::{
    ErrorKind,
    configuration::{
        Admission, AdmittedRevision, Configuration, ConfigurationDriver, ConfigurationDriverExt,
        Layout, SnapshotIdentity,
    },
};
use occ_driver_memory::MemoryConfigurations;
use serde_json::{Value, json};

use crate::samples::key;

fn shop() -> Layout {
    Layout::new("example.com", "shop", "shop.json", ["storefront"]).unwrap()
}

fn storefront(values: Value) -> Configuration {
    Configuration::new(key("a"), "storefront".parse().unwrap(), values)
}

fn revision() -> AdmittedRevision {
    let id = "r1".parse().unwrap();
    AdmittedRevision {
        id,
        consumer: "Web".parse().unwrap(),
        configuration: storefront(json!({})),
    }
}

fn no_password(values: &Value) -> Findings {
    match values.get("password") {
        Some(_) => Finding::error("inline-credential", "no passwords", "remove it").into(),
        None => Findings::new(),
    }
}

fn by_revision(layout: &Layout, revision: &AdmittedRevision) -> Result<SnapshotIdentity, Finding> {
    let name = format!("shop-{}", revision.id);
    let marks = layout
        .managed
        .clone()
        .label("revision", revision.id.as_str());
    Ok(SnapshotIdentity {
        series: "shop".parse()?,
        name: name.parse()?,
        marks,
    })
}

#[tokio::test]
async fn a_products_check_applies_to_writes_and_to_reads() {
    let driver = MemoryConfigurations::new(shop().check_values_with(no_password));
    let refused = driver.create(storefront(json!({"password": "x"}))).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Invalid);

    // OpenClaw's rules are not this product's.
    let values = json!({"env": {"OPENAI_API_KEY": "x"}});
    driver.create(storefront(values)).await.unwrap();

    driver.edit(&key("a"), |entry| {
        entry
            .data
            .insert("shop.json".into(), r#"{"password": "x"}"#.into());
    });
    let error = driver.read(&key("a")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
}

#[test]
fn a_product_may_name_its_snapshots_and_they_are_then_never_pruned() {
    let admission = Admission::new(shop().identify_snapshots_with(by_revision));
    let snapshot = admission
        .snapshot(&revision(), "ns".parse().unwrap())
        .unwrap();
    assert_eq!(
        snapshot.reference().names().next().unwrap().as_str(),
        "shop-r1"
    );
    assert_eq!(snapshot.marks.labels["revision"], "r1");
    assert_eq!(
        admission
            .series(&revision(), "ns".parse().unwrap())
            .unwrap(),
        None
    );
}

#[test]
fn by_default_a_snapshot_belongs_to_its_consumers_series() {
    let admission = Admission::new(shop());
    let snapshot = admission
        .snapshot(&revision(), "ns".parse().unwrap())
        .unwrap();
    let series = admission
        .series(&revision(), "ns".parse().unwrap())
        .unwrap();
    assert!(series.unwrap().includes(&snapshot.marks));
    // The digits are the start of the SHA-256 of `ns_a/Web`.
    assert_eq!(snapshot.reference().series.as_str(), "web-9c01f109c744");
}

#[test]
fn a_layout_with_hooks_can_still_cross_threads_and_unwinding() {
    fn accept(_: impl Send + Sync + UnwindSafe + RefUnwindSafe) {}
    accept(shop().check_values_with(no_password));
}
