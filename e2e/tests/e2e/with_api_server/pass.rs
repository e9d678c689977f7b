//! A pass that is made with `begin` and `finish`: its conditions, its snapshots and what it applies.

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Secret},
};
use kube::api::{Patch, PatchParams};
use occ_driver_k8s::{
    ErrorKind, Occ,
    occ_core::{
        Finding,
        files::{Files, References, SecretKeyRef},
        management::{Desired, ManagementPolicy, Reason},
        model::SecretValue,
    },
    rbac,
};
use serde_json::json;

use super::widget::{Widget, Widgets, files, settings};
use crate::space::until;

#[tokio::test]
#[ignore = "needs an API server"]
async fn conditions_follow_the_conventions_and_leave_the_authors_alone() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let theirs = json!({"type": "Ready", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let mut ours = theirs.clone();
    ours["type"] = "ConfigApplied".into();
    let widget = widgets.widget().await;
    let status = Patch::Merge(json!({"status": {"conditions": [theirs, ours]}}));
    let _ = widgets
        .occ
        .reconcile(&widget, ManagementPolicy::Enforce, async |pass| {
            pass.sync("config", files(&widget)).await.unwrap();
            widgets
                .space
                .api::<Widget>()
                .patch_status("w", &PatchParams::default(), &status)
                .await
                .unwrap();
            Ok(())
        })
        .await
        .unwrap();

    let conditions = async || json!(widgets.widget().await.status.unwrap().conditions);
    let same_status = conditions().await;
    assert_eq!(&same_status[0], &theirs);
    assert_eq!(
        &same_status[1]["lastTransitionTime"],
        &theirs["lastTransitionTime"]
    );
    assert_eq!(
        widgets
            .change(json!({"overrides": {"app.yaml": {"remove": ["/data"]}}}))
            .await,
        "False Invalid"
    );
    let flipped = conditions().await;
    assert!(
        flipped[1]["lastTransitionTime"] != theirs["lastTransitionTime"]
            && flipped[1]["observedGeneration"] == 2
    );

    let writes = widgets.space.writes("operator");
    widgets.pass().await;
    assert_eq!(widgets.space.writes("operator"), writes);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn long_messages_are_cut_to_the_servers_limits() {
    let widgets = Widgets::new(settings(), json!({})).await;
    widgets
        .pass_with(ManagementPolicy::Enforce, async |pass| {
            pass.sync(
                "config",
                Err(Finding::error("syntax", "🦀".repeat(20_000), "mend it").into()),
            )
            .await
            .unwrap();
        })
        .await;
    let message = widgets
        .widget()
        .await
        .status
        .unwrap()
        .conditions
        .remove(0)
        .message;
    let events = widgets.space.events().await;
    assert!((32_760..=32_768).contains(&message.len()) && events[0].ends_with("🦀…"));
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_last_good_snapshot_stays_when_the_spec_or_an_edit_is_refused() {
    let widgets = Widgets::new(settings(), json!({"policy": "Seed"})).await;
    let good = widgets.pass().await.unwrap();
    widgets.edit("data: /etc").await.unwrap();
    let after_edit = widgets.pass().await.unwrap();
    assert_eq!(after_edit.snapshot, good.snapshot);
    assert_eq!(
        widgets.condition("ConfigApplied").await.as_str(),
        "False EditRefused"
    );
    let events = widgets.space.events().await;
    assert!(events.last().unwrap().contains("app.yaml: line 1: /data"));

    assert_eq!(
        widgets
            .change(json!({"policy": "Enforce", "overrides": {"typo.yaml": {}}}))
            .await,
        "False Invalid"
    );
    let after_spec = widgets.pass().await.unwrap();
    assert!(
        after_spec.snapshot == good.snapshot
            && after_spec.rendered.is_none()
            && good.rendered.is_some()
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_pass_over_an_outdated_spec_writes_nothing() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let cached = widgets.widget().await;
    widgets
        .space
        .patch::<Widget>("w", json!({"spec": {"policy": "Observe"}}))
        .await
        .unwrap();
    let _ = widgets
        .occ
        .reconcile(&cached, cached.spec.policy, async |pass| {
            assert!(pass.sync("config", files(&cached)).await.unwrap().is_none());
            Ok(())
        })
        .await
        .unwrap();
    assert_eq!(widgets.space.writes("operator"), 0);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn several_targets_share_one_condition_and_one_may_have_no_mutable_copy() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let widget = widgets.widget().await;
    let _ = widgets
        .occ
        .reconcile(&widget, ManagementPolicy::Enforce, async |pass| {
            let inputs = pass
                .resolve(References::new().secret("../pods").secret("absent"))
                .await
                .unwrap();
            assert!(pass.sync("api", files(&widget)).await.unwrap().is_some());
            let missing_token = inputs.secret(&SecretKeyRef::new("absent", "k"));
            let invalid = Files::new().secret("token", missing_token).render();
            assert!(pass.sync("worker", invalid).await.unwrap().is_none());
            let keys = Files::new().secret("key", Ok(SecretValue::new("k")));
            assert!(
                pass.publish_without_target("keys", keys.render())
                    .await
                    .unwrap()
                    .is_some()
            );
            Ok(())
        })
        .await
        .unwrap();

    let applied = widgets.widget().await.status.unwrap().conditions.remove(0);
    assert!(
        applied.status == "False"
            && applied
                .message
                .starts_with("worker: error[missing-reference]"),
        "{applied:?}"
    );
    assert!(
        widgets.space.get::<ConfigMap>("w-keys").await.is_none()
            && widgets.space.all::<Secret>().await.len() == 2
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn observe_makes_no_digest_key_for_a_target_of_the_authors() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let target = widgets
        .occ
        .target(widgets.space.namespace(), "own".parse().unwrap());
    let mut desired = Desired::new(json!({}));
    desired.secrets.insert("A".into(), SecretValue::new("a"));
    widgets
        .pass_with(ManagementPolicy::Observe, async |pass| {
            let outcome = pass.keep("own", &target, &desired).await.unwrap().unwrap();
            assert_eq!(outcome.applied().reason, Reason::Drifted);
            assert_eq!(widgets.space.writes("operator"), 0);
        })
        .await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn apply_writes_only_what_changed_and_only_what_is_ours() {
    let widgets = Widgets::new(settings(), json!({})).await;
    widgets
        .space
        .grant(
            &widgets.space.name,
            "operator",
            rbac::merge([rbac::apply::<ConfigMap>(), rbac::report::<Widget>()]),
        )
        .await;
    widgets.space.create::<ConfigMap>("theirs", json!({})).await;
    widgets
        .pass_with(ManagementPolicy::Enforce, async |pass| {
            let apply = async |name: &str, data| {
                pass.apply::<ConfigMap>(
                    serde_json::from_value(json!({"metadata": {"name": name}, "data": data}))
                        .unwrap(),
                )
                .await
            };
            until(async || apply("ours", json!({"a": "1", "b": "1"})).await.is_ok()).await;
            let writes = widgets.space.writes("operator");
            for data in [
                json!({"a": "1", "b": "1"}),
                json!({"a": "1"}),
                json!({"a": "1"}),
            ] {
                apply("ours", data).await.unwrap();
            }
            assert_eq!(
                apply("theirs", json!({})).await.unwrap_err().kind(),
                ErrorKind::Foreign
            );
            assert_eq!(widgets.space.writes("operator") - writes, 1);
            assert_eq!(
                widgets
                    .space
                    .get::<ConfigMap>("ours")
                    .await
                    .unwrap()
                    .data
                    .unwrap()
                    .len(),
                1
            );
        })
        .await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn replicas_that_start_together_share_one_digest_key() {
    let widgets = Widgets::new(settings(), json!({})).await;
    let digest = async || {
        Occ::new(widgets.occ.client().clone(), settings())
            .digest_key()
            .await
            .unwrap()
            .digest(&json!(1))
    };
    let digests = futures::future::join_all((0..4).map(|_| digest())).await;
    assert_eq!(digests, [digests[0]; 4]);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn overrides_and_rules_come_back_from_the_server_unchanged() {
    let set = json!({"a": {"b.c": {"list": [1, {"x": "y"}], "float": 0.5, "empty": {}}}});
    let rules = json!([{"path": "/a", "rule": "default", "value": {"deep": [1]}}, {"path": "/b", "rule": "keyed", "by": ["id"], "ordered": true}]);
    let spec = json!({"policy": "Seed", "overrides": {"app.yaml": {"set": set, "remove": ["/x"], "replace": "a: 1\n"}}, "rules": rules});
    let widgets = Widgets::new(settings(), spec.clone()).await;
    assert_eq!(json!(widgets.widget().await.spec), spec);
}

#[tokio::test]
#[ignore = "needs an API server and its controllers"]
async fn with_controllers_a_stateful_set_can_be_rolled_back_after_pruning() {
    let widgets = Widgets::new(settings().prune_snapshots(0), json!({})).await;
    let space = &widgets.space;
    let labels = json!({"app": "w"});
    let mut names = Vec::new();
    for workers in [3, 4, 5, 6] {
        widgets
            .change(json!({"overrides": {"app.yaml": {"set": {"workers": workers}}}}))
            .await;
        let active = widgets.pass().await.unwrap();
        names.push(active.snapshot.names().next().unwrap().to_string());
        if workers == 3 {
            continue;
        }
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
        let spec =
            json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
        let mut set: StatefulSet = serde_json::from_value(
            json!({"metadata": {"name": "w", "namespace": space.name}, "spec": spec}),
        )
        .unwrap();
        active.mount_at("/etc/app").apply_to(&mut set).unwrap();
        space.apply(set);
        until(async || {
            space.get::<StatefulSet>("w").await.is_some_and(|set| {
                set.status.unwrap().observed_generation == set.metadata.generation
            })
        })
        .await;
    }
    widgets.pass().await;
    assert!(space.get::<ConfigMap>(&names[0]).await.is_none());

    space.kubectl("rollout undo statefulset w").unwrap();
    let mounted = space
        .kubectl("get statefulset w --output jsonpath={..configMap.name}")
        .unwrap();
    assert_eq!(&mounted, &names[2]);
    assert_eq!(
        widgets.text_in(&mounted).await.as_str(),
        "data: /data\nworkers: 5\n"
    );
}
