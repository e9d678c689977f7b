//! An operator with role groups: each group has its own files and its own Deployment. Only a changed group rolls,
//! a removed group is retired, and a broken group holds up no other.

mod ensemble;

use std::{collections::BTreeSet, sync::Arc};

use ensemble::{Ensemble, Group, Role};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{Client, CustomResourceExt, ResourceExt};
use occ::{model::ObjectName, prelude::*};
use serde_json::json;

const NAME: &str = "role-groups";

async fn reconcile(ensemble: Arc<Ensemble>, occ: Arc<Occ>) -> Result<Action, Error> {
    occ.reconcile(&*ensemble, ManagementPolicy::Enforce, async |pass| {
        let instance = ObjectName::new(ensemble.name_any())?.to_label();
        pass.label("app.kubernetes.io/instance", instance);

        let mut names = BTreeSet::new();
        for (role_name, role) in &ensemble.spec.roles {
            for (group_name, group) in &role.groups {
                let name = format!("{role_name}-{group_name}");
                if names.contains(&name) {
                    let message = format!("two groups would be named {name}; rename one");
                    pass.fail(Error::invalid(message));
                    continue;
                }
                // Unlike `?`, `fail` reports the error and lets the other groups go on.
                if let Err(error) = run_group(pass, &ensemble, &name, role, group).await {
                    pass.fail(error);
                }
                names.insert(name);
            }
        }
        pass.retire_the_rest();
        Ok(())
    })
    .await
}

/// Keeps one group's files, and runs its Deployment on them.
async fn run_group(
    pass: &mut Pass,
    ensemble: &Ensemble,
    name: &str,
    role: &Role,
    group: &Group,
) -> Result<(), Error> {
    let Some(config) = pass.sync(name, ensemble::files(role, group)).await? else {
        return Ok(());
    };
    let mut deployment = ensemble.deployment(name, group)?;
    config.mount_at("/etc/server").apply_to(&mut deployment)?;
    pass.apply(deployment).await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::new(NAME)?
        .without_secrets()
        // With these two, `retire_the_rest` deletes the files and the Deployment of a group that has left the spec.
        .retire_targets()
        .retire::<Deployment>();
    let rules = rbac::merge([
        settings.rules::<Ensemble>(),
        rbac::apply::<Deployment>(),
        rbac::watch::<Deployment>(),
    ]);
    if std::env::args().any(|argument| argument == "--print-manifests") {
        let role = rbac::cluster_role(NAME, rules);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [Ensemble::crd(), role]});
        println!("{list:#}");
        return Ok(());
    }

    tracing_subscriber::fmt().init();
    let client = Client::try_default().await?;
    let mut manager = Manager::from_env(client.clone())?.require(rules);
    manager
        .controller::<Ensemble>()
        .owns::<ConfigMap>()
        .owns::<Deployment>()
        .run(reconcile, occ::retry, Arc::new(Occ::new(client, settings)));
    Ok(manager.run_until_signal().await?)
}
