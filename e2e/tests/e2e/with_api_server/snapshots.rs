//! Snapshots as ConfigMaps and Secrets, without a pass.

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use occ_driver_k8s::{
    ErrorKind, KubeSnapshots, Mount, SnapshotObjects,
    occ_core::model::FileSet,
    occ_driver::{
        conformance,
        snapshot::{Series, Snapshot, SnapshotDriver},
    },
    rbac,
};
use serde_json::json;

use crate::space::Space;

fn snapshot(series: &Series, text: &str) -> Snapshot {
    let mut files = FileSet::default();
    files
        .add_public("conf.d/app.conf".parse().unwrap(), text)
        .unwrap();
    series.snapshot(files, None).unwrap()
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn conforms_under_the_published_rules() {
    let fresh = async || {
        let space = Space::new().await;
        let rules = [
            rbac::publish_public_files(),
            rbac::publish_secret_files(),
            rbac::prune_public_files(),
            rbac::prune_secret_files(),
        ];
        let client = space.client("operator", rbac::merge(rules)).await;
        let driver: Box<dyn SnapshotDriver> = Box::new(KubeSnapshots::new(client));
        (driver, space.namespace())
    };
    conformance::snapshots(fresh).await.unwrap();
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn public_files_up_to_the_limit_need_only_get_and_create() {
    let space = Space::new().await;
    let driver = KubeSnapshots::new(space.client("operator", rbac::publish_public_files()).await);
    let series = Series::new(space.namespace(), "app".parse().unwrap());
    let largest = snapshot(&series, &"x".repeat((1 << 20) - 1));
    driver.publish(&largest).await.unwrap();
    driver.publish(&largest).await.unwrap();
    assert_eq!(space.writes("operator"), 1);
    assert_eq!(space.all::<ConfigMap>().await[0].immutable, Some(true));

    let wanted = snapshot(&series, "one");
    space.apply(ConfigMap {
        immutable: None,
        ..SnapshotObjects::from(&wanted).config_map.unwrap()
    });
    assert_eq!(
        driver.publish(&wanted).await.unwrap_err().kind(),
        ErrorKind::Foreign
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn pruning_spares_what_a_pod_mounts_and_everything_if_it_cannot_look() {
    let space = Space::new().await;
    let mut rules = rbac::merge([rbac::publish_public_files(), rbac::prune_public_files()]);
    let mut driver = KubeSnapshots::new(space.client("operator", rules.clone()).await);
    driver.prunes_secrets = false;
    rules.retain(|rule| rule.resources != Some(vec!["pods".into()]));
    let mut half_blind = KubeSnapshots::new(space.client("half-blind", rules).await);
    half_blind.prunes_secrets = false;

    let series = Series::new(space.namespace(), "app".parse().unwrap());
    let [mounted, unused] = ["mounted", "unused"].map(|text| snapshot(&series, text));
    driver.publish(&mounted).await.unwrap();
    driver.publish(&unused).await.unwrap();
    let mut pod: Pod =
        serde_json::from_value(json!({"spec": {"containers": [{"name": "app", "image": "app"}]}}))
            .unwrap();
    Mount::file(mounted.reference(), "conf.d/app.conf", "/etc/app.conf")
        .apply_to(&mut pod)
        .unwrap();
    space.create::<Pod>("app", json!(pod)).await;

    assert_eq!(
        half_blind.prune(&series, &[]).await.unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    let deleted = driver.prune(&series, &[]).await.unwrap();
    assert!(deleted.iter().eq(unused.reference().names()));
}
