//! How an author tests configuration logic without a cluster.

use occ_driver_memory::{
    MemorySnapshots, MemoryTarget,
    occ_core::{
        diagnostic::Severity,
        files::Inputs,
        format::decode,
        management::{Desired, ManagementPolicy, Reason, Record},
        model::DigestKey,
    },
    occ_driver::{
        Reconciler,
        snapshot::{Publisher, Series, SnapshotLog},
    },
};
use serde_json::{Value, json};

use crate::app::AppSpec;

fn spec(changes: Value) -> AppSpec {
    decode(&json!({"token": {"name": "shop", "key": "token"}, "configOverrides": {"app.yaml": changes}}))
        .unwrap()
}

fn inputs() -> Inputs {
    Inputs::new().with_secret("shop", [("token", "s3cr3t")])
}

#[test]
fn an_override_beats_the_default() {
    let rendered = spec(json!({"set": {"server": {"port": 9090}}}))
        .files(&inputs())
        .unwrap();
    assert_eq!(
        rendered.get::<u16>("app.yaml", "/server/port").unwrap(),
        9090
    );
}

#[test]
fn every_problem_is_reported_at_once() {
    let findings = spec(json!({"remove": ["/storage"]}))
        .files(&Inputs::new())
        .unwrap_err();
    let errors = findings
        .iter()
        .filter(|finding| finding.severity() == Severity::Error);
    assert_eq!(
        errors.map(|finding| finding.code()).collect::<Vec<_>>(),
        ["protected-key", "missing-reference"]
    );
}

#[tokio::test]
async fn under_seed_an_edit_reaches_the_pod_unless_it_breaks_protection() {
    let (target, snapshots) = (MemoryTarget::new(), MemorySnapshots::new());
    let series = Series::new("default".parse().unwrap(), "shop-config".parse().unwrap());
    let publisher =
        Publisher::new(snapshots.clone(), series).digest_key(DigestKey::new([0; 32]).unwrap());
    let (reconciler, rendered) = (
        Reconciler::new("test".parse().unwrap()),
        spec(json!({})).files(&inputs()).unwrap(),
    );
    let (mut record, mut log) = (Record::default(), SnapshotLog::default());
    let mut pass = async || {
        let mut outcome = reconciler
            .reconcile(
                &target,
                ManagementPolicy::Seed,
                &Desired::from(&rendered),
                &record,
            )
            .await;
        publisher.follow(&mut outcome, &rendered, &mut log).await;
        record = outcome.record().clone();
        (
            outcome.applied().reason,
            snapshots.read(log.active().unwrap(), "app.yaml").unwrap(),
        )
    };
    pass().await;

    let edited = "debug: true\nstorage:\n  path: /data\n";
    target
        .edit(|files| files["app.yaml"] = edited.into())
        .unwrap();
    assert_eq!(pass().await, (Reason::Seeded, edited.to_owned()));

    target
        .edit(|files| files["app.yaml"] = "storage: {path: /etc}".into())
        .unwrap();
    assert_eq!(pass().await, (Reason::EditRefused, edited.to_owned()));
}
