//! One reconciler for all kinds.

use std::sync::Arc;

use kube::ResourceExt;
use occ::{
    ErrorKind,
    model::ObjectName,
    openstack::{Renderer, ServiceConfig},
    prelude::*,
};
use serde_json::json;

use crate::{resources::ServiceResource, workloads::Workloads};

pub(crate) struct Context {
    pub(crate) occ: Occ,
    pub(crate) renderer: Renderer,
    pub(crate) runs_migrations: bool,
}

pub(crate) async fn reconcile<K: ServiceResource>(
    object: Arc<K>,
    context: Arc<Context>,
) -> Result<Action, Error> {
    let policy = object.service().management_policy();
    context
        .occ
        .reconcile(&*object, policy, async |pass| {
            run_service(pass, &*object, &context).await
        })
        .await
}

async fn run_service<K: ServiceResource>(
    pass: &mut Pass,
    object: &K,
    context: &Context,
) -> Result<(), Error> {
    let service = object.service();
    let inputs = pass.resolve(context.renderer.references(service)).await?;
    let config = context.renderer.render(service, pass.namespace(), &inputs);
    let active = pass
        .sync("config", config.clone().map(ServiceConfig::into_rendered))
        .await?;
    for event in pass
        .outcome("config")
        .iter()
        .flat_map(|outcome| &outcome.events)
    {
        tracing::info!(reason = %event.reason, note = event.message, "event");
    }

    // An invalid spec leaves the Deployments as they are.
    let (Some(active), Ok(config)) = (active, config) else {
        return Ok(());
    };
    let workloads = Workloads {
        name: ObjectName::new(object.name_any())?,
        service,
        config: &config,
        snapshot: &active.snapshot,
    };
    if context.runs_migrations && !migrate(pass, &workloads).await? {
        return Ok(());
    }
    apply_components(pass, &workloads).await?;
    pass.retire_the_rest();
    Ok(())
}

/// Starts the database migration if it is due, and says whether it is done.
async fn migrate(pass: &mut Pass, workloads: &Workloads<'_>) -> Result<bool, Error> {
    let Some(command) = workloads.service.migration() else {
        return Ok(true);
    };
    // The secret files name the databases. A change of the other files calls for no migration.
    let secret_files = workloads.snapshot.secret.as_ref().map(|part| &part.name);
    let work = json!([workloads.service.image(), command, secret_files]);
    pass.run_job_for(workloads.migration_job(&command)?, &work)
        .await
}

async fn apply_components(pass: &Pass, workloads: &Workloads<'_>) -> Result<(), Error> {
    for component in workloads.service.components() {
        pass.apply(workloads.deployment(&component)?).await?;
        if let Some(api) = &component.api {
            match pass.apply(workloads.api_service(&component, api)?).await {
                Ok(_) => {}
                // Whoever made a Service of this name exposes the API their own way.
                Err(error) if error.kind() == ErrorKind::Foreign => tracing::debug!(%error),
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
