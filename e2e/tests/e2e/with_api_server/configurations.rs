//! Configurations as ConfigMaps.

mod connections;

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use occ_driver::{
    Error, ErrorKind,
    configuration::{
        Admission, AdmittedRevision, Authorship, Configuration, ConfigurationDriver,
        ConfigurationDriverExt, Key, openclaw,
    },
    conformance,
    occ_core::format::decode,
    snapshot::SnapshotDriver,
};
use occ_driver_k8s::{
    KubeSnapshots, Mount,
    configuration::{KubeConfigurations, Placement},
    rbac,
};
use serde_json::{Value, json};

use crate::space::Space;

pub(super) const UUID: &str = "00000000-0000-4000-8000-000000000001";
/// The name that OpenClaw gives to the object of [`sample`].
const NAME: &str = "cfg-00000000-0000-4000-8000-000000000001-20acec59e2ac";

pub(super) fn sample(values: Value) -> Configuration {
    let tenant = format!("ns_{UUID}").parse().unwrap();
    let id = format!("cfg_{UUID}").parse().unwrap();
    Configuration::new(Key { tenant, id }, "agent".parse().unwrap(), values)
}

pub(super) async fn driver_in(space: &Space) -> KubeConfigurations {
    let client = space.client("api", rbac::store_configurations(None)).await;
    KubeConfigurations::new(
        client,
        openclaw::layout().unwrap(),
        Placement::fixed(space.namespace()),
    )
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn conforms_under_the_published_role_and_uses_no_other_verb() {
    let space = Space::new().await;
    let driver = driver_in(&space).await;
    let fresh = async || {
        (
            Box::new(driver.clone()) as Box<dyn ConfigurationDriver>,
            ["ns_a", "ns_b"].map(|tenant| tenant.parse().unwrap()),
        )
    };
    conformance::configurations(fresh).await.unwrap();
    let used: BTreeSet<_> = space
        .requests("api")
        .iter()
        .map(|request| format!("{} {}", request.verb, request.resource))
        .collect();
    assert!(
        used.iter().eq([
            "create configmaps",
            "delete configmaps",
            "get configmaps",
            "update configmaps"
        ]),
        "{used:?}"
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_upstream_object_is_read_in_one_request_and_updated_in_two_and_stays_valid() {
    let space = Space::new().await;
    let layout = openclaw::layout().unwrap();
    let key = sample(json!({})).metadata.key;
    let labels = json!({
        "app.kubernetes.io/managed-by": "openclaw-enterprise",
        "openclaw.dev/namespace": key.tenant,
        "openclaw.dev/configuration": key.id,
        "team": "a",
    });
    let mut annotations = json!({
        "openclaw.dev/namespace-id": key.tenant,
        "openclaw.dev/configuration-id": key.id,
        "openclaw.dev/configuration-kind": "agent",
        "openclaw.dev/configuration-generation": "7",
        "openclaw.dev/configuration-created-at": "2026-01-02T03:04:05.600Z",
        "note": "theirs",
    });
    let metadata =
        json!({"labels": labels, "annotations": annotations, "finalizers": ["example.com/hold"]});
    space
        .create::<ConfigMap>(
            NAME,
            json!({"metadata": metadata, "data": {"openclaw.json": r#"{"z":1,"a":"é"}"#}}),
        )
        .await;
    let client = space
        .client(
            "api",
            rbac::store_configurations(Some(&[layout.object_name(&key.id).unwrap()])),
        )
        .await;
    let driver = KubeConfigurations::new(client, layout, Placement::fixed(space.namespace()));

    let stored = driver.read(&key).await.unwrap();
    assert_eq!(stored.configuration.values, json!({"z": 1, "a": "é"}));
    assert_eq!(stored.authorship(), Authorship::Unstamped);
    assert_eq!(space.requests("api").len(), 1);
    driver
        .update(
            stored.configuration.next(json!({"a": "è"})).unwrap(),
            stored.version(),
        )
        .await
        .unwrap();
    assert_eq!(space.requests("api").len(), 3);

    let mut object = json!(space.get::<ConfigMap>(NAME).await.unwrap());
    object["metadata"]["annotations"]
        .as_object_mut()
        .unwrap()
        .remove("occ.dev/stamp")
        .unwrap();
    annotations["openclaw.dev/configuration-generation"] = "8".into();
    assert_eq!(object["metadata"]["labels"], labels);
    assert_eq!(object["metadata"]["annotations"], annotations);
    assert_eq!(object["metadata"]["finalizers"], metadata["finalizers"]);
    assert_eq!(object["data"], json!({"openclaw.json": r#"{"a":"è"}"#}));

    driver.delete(&key).await.unwrap();
    assert!(driver.read(&key).await.unwrap_err().is_not_found());
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_new_object_has_upstreams_time_format_and_binary_data_corrupts_it() {
    let space = Space::new().await;
    let mut configuration = sample(json!({}));
    let driver = driver_in(&space).await;
    configuration.metadata.created_at = "2026-01-02T03:04:05Z".parse().unwrap();
    driver.create(configuration.clone()).await.unwrap();
    let object = space
        .patch::<ConfigMap>(NAME, json!({"binaryData": {"extra": "AA=="}}))
        .await
        .unwrap();
    assert_eq!(
        object.metadata.annotations.unwrap()["openclaw.dev/configuration-created-at"],
        "2026-01-02T03:04:05.000Z"
    );
    let error = driver.read(&configuration.metadata.key).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert_eq!(
        driver.repair(configuration).await.unwrap().authorship(),
        Authorship::Ours
    );
}

/// Makes the increments of one of sixteen writers. Each pauses for its own time after a conflict, so they spread out.
async fn make_share_of_increments(driver: &KubeConfigurations, key: &Key, writer: u64) {
    let pause = Duration::from_millis(40 + 5 * writer);
    for _ in (writer..1000).step_by(16) {
        while let Err(error) = increment(driver, key).await {
            assert!(error.is_conflict(), "{error}");
            tokio::time::sleep(pause).await;
        }
    }
}

async fn increment(driver: &KubeConfigurations, key: &Key) -> Result<(), Error> {
    let stored = driver.read(key).await?;
    let count = stored.configuration.values["count"].as_u64().unwrap();
    let next = stored.configuration.next(json!({"count": count + 1}))?;
    driver.update(next, stored.version()).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn sixteen_writers_lose_none_of_a_thousand_increments() {
    let driver = driver_in(&Space::new().await).await;
    let created = driver.create(sample(json!({"count": 0}))).await.unwrap();
    let key = created.metadata().key.clone();
    join_all((0..16).map(|writer| make_share_of_increments(&driver, &key, writer))).await;
    let stored = driver.read(&key).await.unwrap();
    assert_eq!(stored.configuration.values, json!({"count": 1000}));
    assert_eq!(stored.metadata().generation.get(), 1001);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_revision_has_upstreams_snapshot_and_mount_and_accepts_one_that_upstream_wrote() {
    let space = Space::new().await;
    let layout = openclaw::layout().unwrap();
    let name = "gateway-ae7ce1d120d7-rev-0564d7e3f77e";
    let configuration = sample(json!({"a": 1.0, "z": "é"}));
    let agent = format!("agt_{UUID}");
    let key = configuration.metadata.key.clone();
    let revision = AdmittedRevision {
        id: format!("rev_{UUID}").parse().unwrap(),
        consumer: agent.parse().unwrap(),
        configuration,
    };
    let snapshot = Admission::new(layout.clone())
        .snapshot(&revision, space.namespace())
        .unwrap();
    let driver = KubeSnapshots::new(space.client("compute", rbac::publish_public_files()).await);
    driver.publish(&snapshot).await.unwrap();

    let ours = json!(space.get::<ConfigMap>(name).await.unwrap().metadata);
    let metadata = json!({
        "labels": {
            "app.kubernetes.io/managed-by": "openclaw-enterprise",
            "openclaw.dev/namespace": key.tenant,
            "openclaw.dev/agent": agent,
        },
        "annotations": {
            "openclaw.dev/namespace-id": key.tenant,
            "openclaw.dev/configuration-id": key.id,
            "openclaw.dev/configuration-kind": "agent",
            "openclaw.dev/configuration-generation": "1",
            "openclaw.dev/agent-id": agent,
        },
    });
    for field in ["labels", "annotations", "ownerReferences"] {
        assert_eq!(ours[field], metadata[field]);
    }

    // OpenClaw writes the same document with other bytes.
    space.kubectl(&format!("delete configmap {name}")).unwrap();
    space
        .create::<ConfigMap>(
            name,
            json!({"metadata": metadata, "immutable": true, "data": {"openclaw.json": r#"{"z":"é","a":1}"#}}),
        )
        .await;
    driver.publish(&snapshot).await.unwrap();

    let mut pod: Pod = decode(&json!({"spec": {"containers": [{"name": "gateway"}]}})).unwrap();
    Mount::revision(snapshot.reference(), &layout)
        .apply_to(&mut pod)
        .unwrap();
    let items = json!([{"key": "openclaw.json", "path": "openclaw.json"}]);
    let volume = "openclaw-configuration";
    let expected = json!({
        "volumes": [{"name": volume, "configMap": {"name": name, "items": items, "optional": false}}],
        "containers": [{
            "name": "gateway",
            "env": [{"name": "OPENCLAW_CONFIG_PATH", "value": "/etc/openclaw/openclaw.json"}],
            "volumeMounts": [{"name": volume, "mountPath": "/etc/openclaw", "readOnly": true}],
        }],
    });
    assert_eq!(json!(pod.spec), expected);
}
