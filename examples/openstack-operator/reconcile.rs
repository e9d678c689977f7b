//! One reconciler for all kinds.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::apps::v1::Deployment;
use kube::{ResourceExt, runtime::controller::Action};
use occ_driver_k8s::{
    Active, Error, Occ,
    occ_core::{Finding, format::decode, model::ObjectName},
};
use occ_render::openstack::{Component, Renderer, ServiceConfig};
use serde_json::json;

use crate::{probes::Metrics, resources::ServiceResource};

pub(crate) struct Context {
    pub(crate) occ: Occ,
    pub(crate) renderer: Renderer,
    pub(crate) metrics: Metrics,
}

pub(crate) async fn reconcile<K: ServiceResource>(
    object: Arc<K>,
    context: Arc<Context>,
) -> Result<Action, Error> {
    let (service, renderer) = (object.service(), &context.renderer);
    let mut pass = context.occ.begin(&*object, service.management_policy()).await?;
    let inputs = pass.resolve(renderer.references(service)).await?;
    let config = renderer.render(service, pass.namespace(), &inputs);

    let active = pass.sync("config", config.clone().map(ServiceConfig::into_rendered)).await?;
    // An invalid spec leaves the Deployments as they are.
    if let (Some(active), Ok(config)) = (active, config) {
        for component in service.components() {
            pass.apply(deployment(&*object, &component, &config, &active)?).await?;
        }
    }
    pass.outcome("config").inspect(|outcome| context.metrics.count_pass(&K::kind(&()), outcome));
    pass.finish().await
}

pub(crate) fn retry<K: ServiceResource>(_: Arc<K>, error: &Error, context: Arc<Context>) -> Action {
    context.metrics.count_failure(&K::kind(&()));
    Action::requeue(Duration::from_secs(if error.is_retryable() || error.is_conflict() { 2 } else { 30 }))
}

fn deployment(
    object: &impl ServiceResource,
    Component { name: component, replicas, .. }: &Component,
    config: &ServiceConfig,
    active: &Active,
) -> Result<Deployment, Finding> {
    let (service, name) = (object.service(), ObjectName::new(object.name_any())?);
    let labels = json!({
        "app.kubernetes.io/name": service.name(),
        "app.kubernetes.io/instance": name.to_label(),
        "app.kubernetes.io/component": component,
    });
    let container = json!({
        "name": component,
        "image": service.image().to_string(),
        "command": [format!("{}-{component}", service.name())],
        "args": config.args_for(active.snapshot().files()),
    });
    let mut deployment: Deployment = decode(&json!({
        "metadata": {"name": name.with_suffix(component)?, "labels": labels},
        "spec": {
            "replicas": replicas,
            "revisionHistoryLimit": 3,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }))?;
    // One mount for each file, since the image has files of its own in that folder.
    for file in active.snapshot().files() {
        active.mount_file(file, config.path_of(file.as_str())).apply_to(&mut deployment)?;
    }
    Ok(deployment)
}
