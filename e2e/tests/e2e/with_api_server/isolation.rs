//! An object whose reconcile panics, blocks or hangs fails alone.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use k8s_openapi::api::{
    coordination::v1::{Lease, LeaseSpec},
    core::v1::{ConfigMap, Secret},
};
use kube::{CustomResourceExt, ResourceExt, runtime::controller::Action};
use occ_driver_k8s::{
    Occ,
    occ_core::{files::References, scope::Scope},
    rbac,
    runtime::{Discovery, Manager},
};
use serde_json::json;
use tokio::task::JoinSet;

use super::widget::{Widget, files, settings};
use crate::space::{Space, until};

struct Context {
    occ: Occ,
    is_unblocked: AtomicBool,
    panics: AtomicUsize,
}

/// A widget's name says how its reconcile misbehaves.
async fn reconcile(widget: Arc<Widget>, context: Arc<Context>) -> Result<Action, occ::Error> {
    let name = widget.name_any();
    let reconciling = context
        .occ
        .reconcile(&*widget, widget.spec.policy, async |pass| {
            while name.starts_with("blocks") && !context.is_unblocked.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(20));
            }
            if name.starts_with("hangs") {
                std::future::pending::<()>().await;
            }
            pass.sync("config", files(&widget)).await?;
            Ok(())
        });
    let action = reconciling.await;
    if name == "panics-afterwards" {
        context.panics.fetch_add(1, Ordering::Relaxed);
        // The text of a panic may hold a secret, so it must not reach the status.
        panic!("marked-secret");
    }
    action
}

fn references(widget: &Widget) -> References {
    assert_ne!(widget.name_any(), "panics-in-references", "marked-secret");
    References::new()
}

struct Operator {
    space: Space,
    context: Arc<Context>,
    _manager: JoinSet<()>,
}

impl Operator {
    async fn start(time_limit: Duration, widgets: &[&str]) -> Self {
        let space = Space::new().await;
        space.apply(Widget::crd());
        for name in widgets {
            space.create::<Widget>(name, json!({"spec": {}})).await;
        }
        let rules = rbac::merge([
            settings().rules::<Widget>(),
            settings().home_rules(),
            rbac::elect_leader(),
        ]);
        let client = space.client("operator", rules).await;
        let context = Arc::new(Context {
            occ: Occ::new(client.clone(), settings().time_limit(time_limit)),
            is_unblocked: AtomicBool::new(false),
            panics: AtomicUsize::new(0),
        });
        let discovery = Discovery::new(client, Scope::Only([space.namespace()].into()));
        let mut manager = Manager::new(discovery)
            .elect_leader("widgets".parse().unwrap())
            .lease_seconds(8);
        manager
            .controller::<Widget>()
            .refers_to::<Secret>(references)
            .watches(|changed: ConfigMap| {
                assert_ne!(changed.name_any(), "panics-in-mapper");
                None
            })
            .concurrency(2)
            .run(
                reconcile,
                |_, _, _| Action::requeue(Duration::from_millis(100)),
                context.clone(),
            );
        let mut task = JoinSet::new();
        task.spawn(manager.run_until(std::future::pending()));
        Self {
            space,
            context,
            _manager: task,
        }
    }

    /// Waits until the status and the message of `ConfigApplied`, joined by a space, start with `start`.
    #[track_caller]
    fn reports(&self, widget: &str, start: &str) -> impl Future<Output = ()> {
        until(async move || {
            let widget = self.space.get::<Widget>(widget).await.unwrap();
            let status = widget.status.unwrap_or_default();
            assert!(!json!(status).to_string().contains("marked-"));
            let applied = status
                .conditions
                .iter()
                .find(|condition| condition.type_ == "ConfigApplied");
            applied.is_some_and(|applied| {
                format!("{} {}", applied.status, applied.message).starts_with(start)
            })
        })
    }

    async fn lease(&self) -> LeaseSpec {
        let lease = self.space.get::<Lease>("widgets-default").await.unwrap();
        lease.spec.unwrap()
    }

    async fn serves_a_new_widget(&self, name: &str) {
        self.space.create::<Widget>(name, json!({"spec": {}})).await;
        self.reports(name, "True").await;
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_panic_anywhere_in_the_authors_code_concerns_one_object() {
    let operator = Operator::start(
        Duration::from_secs(120),
        &["panics-afterwards", "panics-in-references"],
    )
    .await;
    operator
        .reports("panics-afterwards", "False the operator's code panicked")
        .await;
    operator
        .reports("panics-in-references", "False the operator's code panicked")
        .await;
    operator
        .space
        .create::<ConfigMap>("panics-in-mapper", json!({}))
        .await;
    operator.serves_a_new_widget("good").await;
    assert_eq!(
        operator.context.panics.load(Ordering::Relaxed),
        1,
        "the report has triggered a reconcile"
    );
}

/// The test's runtime has one thread, on which the manager runs too.
#[tokio::test]
#[ignore = "needs an API server"]
async fn reconciles_that_block_or_hang_in_every_slot_hold_up_neither_the_lease_nor_the_others() {
    let slow = ["blocks-1", "blocks-2", "hangs-1", "hangs-2"];
    let operator = Operator::start(Duration::from_secs(3), &slow).await;
    for name in slow {
        operator
            .reports(
                name,
                "False the operator's work on this object took longer than its limit of 3s",
            )
            .await;
    }
    let before = operator.lease().await;
    until(async || operator.lease().await.renew_time > before.renew_time).await;
    assert_eq!(operator.lease().await.lease_transitions, Some(0));
    operator.serves_a_new_widget("good").await;

    operator.space.kubectl("delete widget blocks-2").unwrap();
    operator
        .space
        .create::<Widget>("blocks-2", json!({"spec": {}}))
        .await;
    operator
        .reports("blocks-2", "False the operator's work")
        .await;

    operator.context.is_unblocked.store(true, Ordering::Relaxed);
    operator.reports("blocks-1", "True").await;
}
