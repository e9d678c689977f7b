//! What leads to a reconcile, and in which order.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{ConfigMap, Secret},
};
use kube::{CustomResourceExt, Resource, ResourceExt, api::Patch, runtime::controller::Action};
use occ_driver_k8s::{
    Occ,
    occ_core::{files::References, scope::Scope},
    rbac,
    runtime::{Cache, Discovery, Manager},
};
use serde_json::json;
use tokio::{sync::Semaphore, task::JoinSet};

use super::widget::{Widget, files, settings};
use crate::space::{Space, until};

struct Context {
    occ: Occ,
    started: Mutex<Vec<String>>,
    ended: Mutex<Vec<String>>,
    /// Each reconcile uses one up.
    permits: Semaphore,
}

/// Each widget refers to the Secret of its name, and to the ConfigMaps that are labelled with it.
fn references(widget: &Widget) -> References {
    let mut references = References::new().secret(widget.name_any());
    references.labels.insert(("for".into(), widget.name_any()));
    references
}

async fn reconcile(widget: Arc<Widget>, context: Arc<Context>) -> Result<Action, occ::Error> {
    context.started.lock().unwrap().push(widget.name_any());
    context.permits.acquire().await.unwrap().forget();
    let action = context
        .occ
        .reconcile(&*widget, widget.spec.policy, async |pass| {
            let _inputs = pass.resolve(references(&widget)).await?;
            pass.sync("config", files(&widget)).await?;
            Ok(())
        });
    let action = action.await;
    context.ended.lock().unwrap().push(widget.name_any());
    action
}

struct Operator {
    context: Arc<Context>,
    cache: Cache,
    _manager: JoinSet<()>,
}

const NO_LIMIT: usize = 1 << 30;

impl Operator {
    async fn start(space: &Space, permits: usize, cache_budget: usize) -> Self {
        let rules = rbac::merge([
            settings().rules::<Widget>(),
            settings().home_rules(),
            rbac::watch::<DaemonSet>(),
        ]);
        let client = space.client("operator", rules).await;
        let context = Arc::new(Context {
            occ: Occ::new(client.clone(), settings()),
            started: Mutex::default(),
            ended: Mutex::default(),
            permits: Semaphore::new(permits),
        });
        let discovery = Discovery::new(client, Scope::Only([space.namespace()].into()));
        let mut manager = Manager::new(discovery).cache_budget(cache_budget);
        manager
            .controller::<Widget>()
            .owns::<ConfigMap>()
            .owns_workload::<DaemonSet>()
            .refers_to::<ConfigMap>(references)
            .refers_to::<Secret>(references)
            .concurrency(1)
            .run(reconcile, occ_driver_k8s::retry, context.clone());
        let cache = manager.cache();
        let mut task = JoinSet::new();
        task.spawn(manager.run_until(std::future::pending()));
        Self {
            context,
            cache,
            _manager: task,
        }
    }

    /// The reconciles since this was last asked, once there have been so many.
    async fn next_reconciles(&self, count: usize) -> Vec<String> {
        until(async || self.context.ended.lock().unwrap().len() >= count).await;
        std::mem::take(&mut self.context.ended.lock().unwrap())
    }
}

async fn space_with(widgets: &[&str]) -> Space {
    let space = Space::new().await;
    space.apply(Widget::crd());
    for name in widgets {
        space.create::<Widget>(name, json!({"spec": {}})).await;
    }
    space
}

/// One watch brings its events in order, so a reconcile that should not happen would show before the expected one.
#[tokio::test]
#[ignore = "needs an API server"]
async fn only_what_an_object_refers_to_or_others_do_to_its_own_triggers_it() {
    let space = space_with(&["a", "b"]).await;
    let operator = Operator::start(&space, NO_LIMIT, NO_LIMIT).await;
    assert_eq!(operator.next_reconciles(2).await.len(), 2);

    space.create::<ConfigMap>("unrelated", json!({})).await;
    space.create::<Secret>("unrelated", json!({})).await;
    space
        .create::<ConfigMap>("extra", json!({"metadata": {"labels": {"for": "b"}}}))
        .await;
    assert_eq!(operator.next_reconciles(1).await, ["b"]);
    space.create::<Secret>("a", json!({})).await;
    assert_eq!(operator.next_reconciles(1).await, ["a"]);

    space
        .patch::<ConfigMap>("a-config", json!({"data": {"app.yaml": "edited: true"}}))
        .await
        .unwrap();
    assert_eq!(operator.next_reconciles(1).await, ["a"]);
    space
        .patch::<ConfigMap>("extra", json!({"metadata": {"labels": null}}))
        .await
        .unwrap();
    assert_eq!(
        operator.next_reconciles(1).await,
        ["b"],
        "losing a label is a change, too"
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_users_change_goes_ahead_of_the_work_after_a_restart() {
    let space = space_with(&["a", "b", "c", "d", "e"]).await;
    Operator::start(&space, NO_LIMIT, NO_LIMIT)
        .await
        .next_reconciles(5)
        .await;
    let observe = json!({"spec": {"policy": "Observe"}});
    space.patch::<Widget>("e", observe.clone()).await.unwrap();
    space.create::<Widget>("new", json!({"spec": {}})).await;

    let operator = Operator::start(&space, 0, NO_LIMIT).await;
    until(async || !operator.context.started.lock().unwrap().is_empty()).await;
    until(async || {
        operator.cache.versions::<Secret>(&space.name).is_some()
            && operator.cache.versions::<ConfigMap>(&space.name).is_some()
    })
    .await;
    let changed = space.patch::<Widget>("d", observe).await.unwrap();
    until(async || {
        operator.cache.versions::<Widget>(&space.name).unwrap()["d"] == changed.resource_version()
    })
    .await;
    operator.context.permits.add_permits(NO_LIMIT);
    assert_eq!(operator.next_reconciles(6).await[..3], ["e", "d", "new"]);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn the_cache_holds_only_bodies_in_use_and_passes_work_beyond_its_budget() {
    const BUDGET: usize = 150_000;
    let space = space_with(&[]).await;
    let operator = Operator::start(&space, NO_LIMIT, BUDGET).await;
    let names = ["a", "b", "c"];
    for name in names {
        // Digests do not shrink when they are compressed.
        let mut large = String::new();
        for number in 0..2000 {
            large += &occ::model::Digest::of_bytes(format!("{name}{number}")).short(32);
        }
        space
            .create::<Secret>(name, json!({"stringData": {"large": large}}))
            .await;
    }
    until(async || {
        operator
            .cache
            .versions::<Secret>(&space.name)
            .is_some_and(|all| all.contains_key("c"))
    })
    .await;
    assert_eq!(operator.cache.bytes(), 0);

    for name in names {
        space.create::<Widget>(name, json!({"spec": {}})).await;
    }
    assert_eq!(
        BTreeSet::from_iter(operator.next_reconciles(3).await).len(),
        3
    );
    assert!(
        (BUDGET / 3..=BUDGET).contains(&operator.cache.bytes()),
        "{:?}",
        operator.cache
    );
    for widget in space.all::<Widget>().await {
        assert_eq!(widget.status.unwrap().conditions[0].reason, "Applied");
    }
}

/// This cluster has no controller for DaemonSets, so the test plays it.
#[tokio::test]
#[ignore = "needs an API server"]
async fn of_a_workloads_status_only_the_end_of_a_rollout_triggers_its_owner() {
    let space = space_with(&["a", "b"]).await;
    let operator = Operator::start(&space, NO_LIMIT, NO_LIMIT).await;
    operator.next_reconciles(2).await;
    let create_for = async |owner: &str| {
        let reference = space.get::<Widget>(owner).await.unwrap().owner_ref(&());
        let labels = json!({"app": owner});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        space
            .create::<DaemonSet>(
                owner,
                json!({"metadata": {"ownerReferences": [reference]}, "spec": spec}),
            )
            .await;
    };
    let set_available = async |pods: i32| {
        let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": pods});
        let patch = Patch::Merge(json!({"status": status}));
        space
            .api::<DaemonSet>()
            .patch_status("a", &Default::default(), &patch)
            .await
            .unwrap();
    };
    create_for("a").await;
    assert_eq!(operator.next_reconciles(1).await, ["a"]);

    set_available(1).await;
    set_available(2).await;
    create_for("b").await;
    assert_eq!(operator.next_reconciles(1).await, ["b"]);
    for pods in [3, 2] {
        set_available(pods).await;
        assert_eq!(operator.next_reconciles(1).await, ["a"]);
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_target_that_is_replaced_without_its_labels_and_owner_is_put_right() {
    let space = space_with(&["web-shop"]).await;
    let operator = Operator::start(&space, NO_LIMIT, NO_LIMIT).await;
    operator.next_reconciles(1).await;
    let mut bare = ConfigMap::default();
    bare.metadata.name = Some("web-shop-config".into());
    bare.data = Some([("app.yaml".into(), "workers: 99\n".into())].into());
    let targets = space.api::<ConfigMap>();
    targets
        .replace("web-shop-config", &Default::default(), &bare)
        .await
        .unwrap();

    assert_eq!(operator.next_reconciles(1).await, ["web-shop"]);
    let target = json!(space.get::<ConfigMap>("web-shop-config").await);
    assert_eq!(target["data"]["app.yaml"], "data: /data\nworkers: 2\n");
}
