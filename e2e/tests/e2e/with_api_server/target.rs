//! A ConfigMap as a target: drift, ownership and history.

use std::sync::atomic::{AtomicUsize, Ordering};

use k8s_openapi::api::core::v1::ConfigMap;
use occ_driver_k8s::{
    Occ,
    occ_core::management::{Desired, ManagementPolicy, Reason, Record},
    occ_driver::{History, Reconciler, Target, conformance},
    rbac,
};
use serde_json::json;

use super::widget::{Widget, Widgets, settings};
use crate::space::{Space, until};

#[tokio::test]
#[ignore = "needs an API server"]
async fn conforms_under_the_published_rules() {
    let space = Space::new().await;
    let count = AtomicUsize::new(0);
    let occ = Occ::new(
        space.client("operator", rbac::keep_target()).await,
        settings().writer_lock(),
    );
    let fresh = async || {
        let name = format!("case-{}", count.fetch_add(1, Ordering::Relaxed));
        Box::new(occ.target(space.namespace(), name.parse().unwrap())) as Box<dyn Target>
    };
    let abilities = [
        conformance::Ability::History,
        conformance::Ability::WriterLock,
    ];
    conformance::target_with(fresh, &abilities).await.unwrap();
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn layout_and_other_peoples_metadata_are_no_drift_and_survive_a_write() {
    let widgets = Widgets::new(settings(), json!({})).await;
    widgets.pass().await;
    let theirs = json!({"labels": {"team": "a"}, "annotations": {"note": "b"}, "finalizers": ["example.com/hold"]});
    widgets
        .space
        .patch::<ConfigMap>("w-config", json!({"metadata": theirs}))
        .await
        .unwrap();
    widgets
        .edit("# reformatted\n{workers: 2.0, data: '/data'}")
        .await
        .unwrap();
    let writes = widgets.space.writes("operator");
    widgets.pass().await;
    assert_eq!(widgets.condition("ConfigApplied").await, "True Applied");
    assert_eq!(widgets.events_of_drift().await, 0);
    assert!(
        widgets
            .space
            .requests("operator")
            .iter()
            .filter(|request| request.is_write())
            .skip(writes)
            .all(|request| request.resource == "widgets/status")
    );

    assert_eq!(
        widgets
            .change(json!({"overrides": {"app.yaml": {"set": {"new": 1}}}}))
            .await,
        "True Applied"
    );
    let kept = json!(
        widgets
            .space
            .get::<ConfigMap>("w-config")
            .await
            .unwrap()
            .metadata
    );
    assert_eq!(
        [
            &kept["labels"]["team"],
            &kept["annotations"]["note"],
            &kept["finalizers"][0]
        ],
        ["a", "b", "example.com/hold"]
    );
}

impl Widgets {
    async fn events_of_drift(&self) -> usize {
        self.space
            .events()
            .await
            .iter()
            .filter(|event| event.starts_with("Drifted"))
            .count()
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_object_that_occ_never_wrote_is_touched_only_if_the_author_allows_it() {
    for (settings, condition, text) in [
        (settings(), "False NotOwned", "theirs: 1"),
        (
            settings().take_over_existing_config_maps(),
            "True DriftCorrected",
            "data: /data\nworkers: 2\n",
        ),
    ] {
        let widgets = Widgets::new(settings, json!({})).await;
        let owners = [kube::Resource::controller_owner_ref(
            &widgets.widget().await,
            &(),
        )];
        widgets
            .space
            .create::<ConfigMap>(
                "w-config",
                json!({"metadata": {"ownerReferences": owners}, "data": {"app.yaml": "theirs: 1"}}),
            )
            .await;
        assert_eq!(widgets.change(json!({})).await, condition);
        assert_eq!(widgets.text_in("w-config").await, text);
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_history_keeps_the_latest_edits_whole() {
    let mut settings = settings();
    settings.kept_edits = 2;
    let widgets = Widgets::new(settings, json!({})).await;
    widgets.pass().await;
    for edit in ["one", "two", "three"] {
        widgets
            .space
            .patch::<ConfigMap>(
                "w-config",
                json!({"data": {"app.yaml": edit}, "binaryData": {"blob": "/w=="}}),
            )
            .await
            .unwrap();
        widgets.pass().await;
    }
    let reference = kube::Resource::owner_ref(&widgets.widget().await, &()).unwrap();
    let owner = occ::driver::Owner {
        api_version: reference.api_version,
        kind: reference.kind,
        name: reference.name,
        uid: reference.uid,
    };
    let mut target = widgets
        .occ
        .target(widgets.space.namespace(), "w-config".parse().unwrap());
    target.owner = Some(owner);
    let kept = target.overwritten().await.unwrap();
    let expected =
        ["three", "two"].map(|edit| json!({"app.yaml": edit, "blob": {"base64": "/w=="}}));
    assert_eq!(
        kept.iter()
            .map(|edit| edit.document.clone())
            .collect::<Vec<_>>(),
        expected
    );
    assert_eq!(
        widgets.text_in("w-config-applied").await,
        widgets.text_in("w-config").await
    );
    assert_eq!(widgets.events_of_drift().await, 3);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn observe_dry_runs_where_it_may_and_compares_where_it_may_not() {
    let space = Space::new().await;
    space
        .create::<ConfigMap>(
            "app",
            json!({"metadata": {"labels": {"occ.dev/manager": "widgets"}}, "data": {"a": "1"}}),
        )
        .await;
    for (account, rules, reason) in [
        (
            "reader",
            rbac::allow::<ConfigMap>(&["get"]),
            Reason::Drifted,
        ),
        ("writer", rbac::keep_target(), Reason::Invalid),
    ] {
        let target = Occ::new(space.client(account, rules).await, settings())
            .target(space.namespace(), "app".parse().unwrap());
        let reconciler = Reconciler::new("widgets".parse().unwrap());
        let desired = Desired::new(json!({"no such key": "1"}));
        let outcome = reconciler
            .reconcile(
                &target,
                ManagementPolicy::Observe,
                &desired,
                &Record::default(),
            )
            .await;
        assert_eq!(outcome.applied().reason, reason);
        assert_eq!(space.writes(account), 0);
    }
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_a_target_that_outlived_its_owner_is_taken_back() {
    let widgets = Widgets::new(settings(), json!({"policy": "Seed"})).await;
    widgets.pass().await;
    let live = "data: /data\nworkers: 7\n";
    widgets.edit(live).await.unwrap();
    widgets.space.await_garbage_collector::<Widget>().await;
    widgets
        .space
        .kubectl("delete widget w --cascade=orphan")
        .unwrap();
    until(async || widgets.space.get::<Widget>("w").await.is_none()).await;

    widgets
        .space
        .create::<Widget>("w", json!({"spec": {"policy": "Observe"}}))
        .await;
    let version = async || {
        widgets
            .space
            .get::<ConfigMap>("w-config")
            .await
            .unwrap()
            .metadata
            .resource_version
    };
    let untouched = version().await;
    assert_eq!(widgets.change(json!({})).await, "False Drifted");
    assert_eq!(
        widgets
            .change(json!({"overrides": {"app.yaml": {"set": {"workers": 7}}}}))
            .await,
        "True InSync"
    );
    assert_eq!(version().await, untouched);

    assert_eq!(
        widgets.change(json!({"policy": "Enforce"})).await,
        "True Applied"
    );
    let taken = widgets
        .space
        .get::<ConfigMap>("w-config")
        .await
        .unwrap()
        .metadata;
    assert_ne!(taken.resource_version, untouched);
    assert_eq!(
        Some(&taken.owner_references.unwrap()[0].uid),
        widgets.widget().await.metadata.uid.as_ref()
    );

    let writes = widgets.space.writes("operator");
    widgets.pass().await;
    assert_eq!(widgets.space.writes("operator"), writes);
    assert_eq!(widgets.text_in("w-config").await, live);
}
