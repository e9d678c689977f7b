//! Going back, with pods whose state the test writes by hand. `with_node` has the same on real pods.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Pod},
};
use kube::{
    CustomResourceExt, Resource,
    api::{Patch, PatchParams},
};
use occ::{
    Reload,
    driver::async_trait,
    parameters::{Parameter, Parameters, Units},
    prelude::*,
};
use serde_json::{Value, json};
use testkit::Cluster;

use super::widget::{Widget, Widgets, settings};
use crate::space::Space;

const TARGETS: [&str; 2] = ["front", "back"];

/// No change in these tests is one that reloads.
struct NeverAsked;

#[async_trait]
impl Reload for NeverAsked {
    async fn reload(&self, _: &Pod) -> Result<(), Error> {
        Err(Error::other("it was asked to reload"))
    }

    async fn running_digest(&self, _: &Pod) -> Result<String, Error> {
        Err(Error::other("it was asked for its digest"))
    }
}

pub(super) async fn widgets_that_go_back(memory: &str) -> Widgets {
    let settings = settings().without_pruning().healthy_after(Duration::ZERO);
    // This cluster has no controllers, which would make pods of their own.
    let space = Space::on(Arc::new(Cluster::start().unwrap())).await;
    space.apply(Widget::crd());
    let rules = rbac::merge([
        settings.rules::<Widget>(),
        rbac::reload(),
        rbac::apply::<StatefulSet>(),
    ]);
    let occ = Occ::new(space.client("operator", rules).await, settings);
    let spec = json!({"spec": with_memory(memory)});
    space.create::<Widget>("w", spec).await;
    Widgets { space, occ }
}

pub(super) fn with_memory(memory: &str) -> Value {
    json!({"overrides": {"app.yaml": {"set": {"memory": memory}}}})
}

/// Both targets change together, and each has a StatefulSet. Only the pods of `front` reload.
pub(super) async fn pass(widgets: &Widgets) {
    let widget = widgets.widget().await;
    let catalogue = Parameters::new()
        .units(Units::postgresql())
        .with("memory", Parameter::integer().unit("kB"));
    let file = File::new("app.yaml", Yaml)
        .parameters(catalogue)
        .digest_at("/digest");
    let files = Files::new()
        .file(file)
        .overrides("overrides", &widget.spec.overrides)
        .render();

    let work = async |pass: &mut Pass| {
        pass.reload_with("front", NeverAsked);
        let desired = TARGETS.map(|name| (name, files.clone()));
        let all = pass.sync_all(desired).await?;
        for name in TARGETS {
            let labels = json!({"part": name});
            let pod = json!({"containers": [{"name": "app", "image": "app:1"}]});
            let template = json!({"metadata": {"labels": labels}, "spec": pod});
            let spec = json!({"selector": {"matchLabels": labels}, "template": template});
            let mut set: StatefulSet = decode(&json!({"metadata": {"name": name}, "spec": spec}))?;
            all[name].mount_at("/etc/app").apply_to(&mut set)?;
            pass.apply(set).await?;
        }
        Ok(())
    };
    let policy = ManagementPolicy::Enforce;
    let _ = widgets.occ.reconcile(&widget, policy, work).await.unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum PodState {
    Ready,
    Crashing,
}

/// Does what the StatefulSet's controller and the kubelet would.
async fn replace_pod(space: &Space, set_name: &str, state: PodState) {
    let set: StatefulSet = space.get(set_name).await.unwrap();
    let name = format!("{set_name}-0");
    let delete = format!("delete pod/{name} --ignore-not-found");
    space.kubectl(&delete).unwrap();
    let mut pod = json!(set)["spec"]["template"].clone();
    pod["metadata"]["ownerReferences"] = json!([set.controller_owner_ref(&())]);
    space.create::<Pod>(&name, pod).await;

    let is_ready = state == PodState::Ready;
    let mut container = json!({"name": "app", "image": "app:1", "imageID": "", "ready": is_ready, "restartCount": 0});
    let mut ready = json!({"type": "Ready", "status": "True"});
    if !is_ready {
        container["restartCount"] = json!(1);
        container["state"] = json!({"terminated": {"exitCode": 3}});
        ready["status"] = json!("False");
    }
    let status = json!({"status": {"conditions": [ready], "containerStatuses": [container]}});
    let params = PatchParams::default();
    let pods = space.api::<Pod>();
    let patch = Patch::Merge(status);
    pods.patch_status(&name, &params, &patch).await.unwrap();

    let ready_pods = u8::from(is_ready);
    let patch = Patch::Merge(json!({"status": {
        "observedGeneration": set.metadata.generation,
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready_pods, "availableReplicas": ready_pods,
    }}));
    let sets = space.api::<StatefulSet>();
    sets.patch_status(set_name, &params, &patch).await.unwrap();
}

async fn templates(space: &Space) -> Vec<Value> {
    let mut templates = Vec::new();
    for name in TARGETS {
        let set = space.get::<StatefulSet>(name).await;
        templates.push(json!(set)["spec"]["template"].clone());
    }
    templates
}

async fn healthy_widgets(memory: &str) -> Widgets {
    let widgets = widgets_that_go_back(memory).await;
    pass(&widgets).await;
    for name in TARGETS {
        replace_pod(&widgets.space, name, PodState::Ready).await;
    }
    pass(&widgets).await;
    widgets
}

async fn set_memory(widgets: &Widgets, memory: &str) {
    let spec = json!({"spec": with_memory(memory)});
    widgets.space.patch::<Widget>("w", spec).await.unwrap();
    pass(widgets).await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn targets_that_change_together_go_back_together() {
    let widgets = healthy_widgets("8MB").await;
    let healthy = templates(&widgets.space).await;
    set_memory(&widgets, "1TB").await;
    let failing = templates(&widgets.space).await;
    assert!(failing[0] != healthy[0] && failing[1] == healthy[1]);

    replace_pod(&widgets.space, "front", PodState::Crashing).await;
    pass(&widgets).await;
    pass(&widgets).await;
    assert_eq!(widgets.condition("ConfigApplied").await, "False RolledBack");
    assert_eq!(templates(&widgets.space).await, healthy);
    let status = json!(widgets.widget().await.status);
    assert!(status["occ"]["back"]["delivery"]["rejected"].is_object());
    let events = widgets.space.events().await.join("\n");
    assert!(
        events.contains("what had changed: `app.yaml: memory`; "),
        "{events}"
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_equal_value_in_another_unit_changes_no_template_with_or_without_reloading() {
    let widgets = healthy_widgets("8MB").await;
    let before = templates(&widgets.space).await;
    let objects = widgets.space.all::<ConfigMap>().await.len();
    set_memory(&widgets, "8192kB").await;
    assert!(widgets.text_in("w-back").await.contains("8192kB"));
    assert_eq!(templates(&widgets.space).await, before);
    assert_eq!(widgets.space.all::<ConfigMap>().await.len(), objects);
}
