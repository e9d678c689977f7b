//! A manager in this process, whose controller signs each widget that it reconciles.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::api::{core::v1::ConfigMap, rbac::v1::PolicyRule};
use kube::{
    Api, Client, CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{controller::Action, reflector::Store},
};
use occ_driver_k8s::{
    occ_core::scope::{ScopeSpec, Variables},
    rbac,
    runtime::{Discovery, Manager, Monitor},
};
use serde_json::json;
use tokio::{sync::oneshot, task::JoinHandle};

use super::widget::Widget;
use crate::space::{Space, until};

pub(super) fn rules() -> Vec<PolicyRule> {
    rbac::merge([
        rbac::watch::<Widget>(),
        rbac::allow::<Widget>(&["patch"]),
        rbac::watch::<ConfigMap>(),
    ])
}

pub(super) fn discovery(client: &Client, variables: &[(&str, &str)]) -> Discovery {
    let get = |name: &str| {
        variables
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.to_string())
    };
    let spec = ScopeSpec::from_variables(
        &Variables::default(),
        &client.default_namespace().parse().unwrap(),
        get,
    )
    .unwrap();
    let mut discovery = Discovery::new(client.clone(), spec).require(rules());
    discovery.recheck = Duration::from_millis(500);
    discovery
}

/// A namespace with the widget `w`.
pub(super) async fn team(home: &Space) -> Space {
    home.apply(Widget::crd());
    let team = Space::on(home.cluster.clone()).await;
    team.create::<Widget>("w", json!({"spec": {}})).await;
    team
}

/// Takes the signature off a widget, and waits for the next one.
pub(super) async fn next_signature(team: &Space, widget: &str) -> String {
    team.patch::<Widget>(widget, json!({"metadata": {"labels": null}}))
        .await
        .unwrap();
    crate::space::eventually(async || {
        team.get::<Widget>(widget)
            .await?
            .labels()
            .get("signed")
            .cloned()
    })
    .await
}

pub(super) struct Signer {
    pub(super) monitor: Monitor,
    pub(super) store: Store<Widget>,
    /// The namespace of each reconcile.
    reconciles: Arc<Mutex<Vec<String>>>,
    shutdown: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Signer {
    pub(super) fn start(mut manager: Manager, client: &Client, signature: &'static str) -> Self {
        let reconciles = Arc::new(Mutex::new(Vec::new()));
        let (shutdown, is_shut_down) = oneshot::channel();
        let monitor = manager.monitor();
        let log = reconciles.clone();
        let reconcile = move |widget: Arc<Widget>, client: Arc<Client>| {
            let namespace = widget.namespace().unwrap();
            log.lock().unwrap().push(namespace.clone());
            let changes = if widget.metadata.deletion_timestamp.is_some() {
                json!({"finalizers": null})
            } else {
                json!({"labels": {"signed": signature}})
            };
            async move {
                let patch = Patch::Merge(json!({"metadata": changes}));
                Api::<Widget>::namespaced((*client).clone(), &namespace)
                    .patch(&widget.name_any(), &PatchParams::default(), &patch)
                    .await?;
                Ok::<_, kube::Error>(Action::await_change())
            }
        };
        let controller = manager.controller::<Widget>().owns::<ConfigMap>();
        let store = controller.store();
        controller.run(
            reconcile,
            |_, _, _| Action::requeue(Duration::from_millis(200)),
            Arc::new(client.clone()),
        );
        Self {
            monitor,
            store,
            reconciles,
            shutdown,
            task: tokio::spawn(manager.run_until(async { _ = is_shut_down.await })),
        }
    }

    pub(super) fn state(&self, team: &Space) -> String {
        self.monitor
            .status()
            .namespaces
            .get(&team.name)
            .map_or("absent", |state| state.as_ref())
            .to_owned()
    }

    #[track_caller]
    pub(super) fn reaches(&self, team: &Space, state: &str) -> impl Future<Output = ()> {
        until(async move || self.state(team) == state)
    }

    pub(super) fn reconciles_in(&self, team: &Space) -> usize {
        self.reconciles
            .lock()
            .unwrap()
            .iter()
            .filter(|namespace| **namespace == team.name)
            .count()
    }

    pub(super) async fn stop(self) {
        self.shutdown.send(()).unwrap();
        self.task.await.unwrap();
    }
}
