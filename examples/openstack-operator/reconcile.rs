//! One reconciler for all kinds.

use std::{sync::Arc, time::Duration};

use kube::{ResourceExt, runtime::controller::Action};
use occ_driver_k8s::{Error, ErrorKind, Occ, Pass, occ_core::model::ObjectName};
use occ_render::openstack::{Renderer, ServiceConfig};

use crate::{migration, probes::Metrics, resources::ServiceResource, workloads::Workloads};

pub(crate) struct Context {
    pub(crate) occ: Occ,
    pub(crate) renderer: Renderer,
    pub(crate) metrics: Metrics,
    pub(crate) runs_migrations: bool,
}

pub(crate) async fn reconcile<K: ServiceResource>(
    object: Arc<K>,
    context: Arc<Context>,
) -> Result<Action, Error> {
    let (service, renderer) = (object.service(), &context.renderer);
    let mut pass = context
        .occ
        .begin(&*object, service.management_policy())
        .await?;
    let inputs = pass.resolve(renderer.references(service)).await?;
    let config = renderer.render(service, pass.namespace(), &inputs);

    let active = pass
        .sync("config", config.clone().map(ServiceConfig::into_rendered))
        .await?;
    // An invalid spec leaves the Deployments as they are.
    if let (Some(active), Ok(config)) = (active, config) {
        let name = ObjectName::new(object.name_any())?;
        let workloads = Workloads {
            name,
            service,
            config: &config,
            active: &active,
        };
        let uid = object.uid().unwrap_or_default();
        if !context.runs_migrations
            || migration::is_done(&context.occ, &pass, &uid, &workloads).await?
        {
            apply_components(&pass, &workloads).await?;
        }
    }
    pass.outcome("config")
        .inspect(|outcome| context.metrics.count_pass(&K::kind(&()), outcome));
    pass.finish().await
}

pub(crate) fn retry<K: ServiceResource>(_: Arc<K>, error: &Error, context: Arc<Context>) -> Action {
    context.metrics.count_failure(&K::kind(&()));
    Action::requeue(Duration::from_secs(
        if error.is_retryable() || error.is_conflict() {
            2
        } else {
            30
        },
    ))
}

async fn apply_components(pass: &Pass, workloads: &Workloads<'_>) -> Result<(), Error> {
    for component in workloads.service.components() {
        pass.apply(workloads.deployment(&component)?).await?;
        if let Some(api) = &component.api {
            match pass.apply(workloads.api_service(&component, api)?).await {
                // Whoever made a Service of this name exposes the API their own way.
                Err(error) if error.kind() == ErrorKind::Foreign => tracing::debug!(%error),
                applied => _ = applied?,
            }
        }
    }
    Ok(())
}
