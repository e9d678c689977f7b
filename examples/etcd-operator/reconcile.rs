//! One pass. etcd's own list of members says how many pods there are, so a pass may end anywhere and lose nothing.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Service},
};
use kube::{Api, ResourceExt, api::DeleteParams};
use occ::prelude::*;
use serde_json::json;

use crate::{
    gateway::Gateway,
    members::{Members, Roster},
    objects,
    spec::{Etcd, FILE, FOLDER},
};

/// Nothing in Kubernetes says when etcd has elected a leader, or is ready for a further member.
const WHILE_ETCD_SETTLES: Duration = Duration::from_secs(2);

pub(crate) struct Context {
    pub(crate) occ: Occ,
    pub(crate) gateway: Arc<dyn Gateway>,
}

pub(crate) async fn reconcile(kv: Arc<Etcd>, context: Arc<Context>) -> Result<Action, Error> {
    let mut is_settling = false;
    let passed = context
        .occ
        .reconcile(&*kv, ManagementPolicy::Enforce, async |pass| {
            if let Some(why) = keep_cluster(pass, &kv, &context).await? {
                is_settling = true;
                pass.wait(why);
            }
            pass.retire_the_rest();
            Ok(())
        });
    let action = passed.await?;
    Ok(if is_settling {
        Action::requeue(WHILE_ETCD_SETTLES)
    } else {
        action
    })
}

/// It gives what etcd has yet to do, if anything.
async fn keep_cluster(
    pass: &mut Pass,
    kv: &Etcd,
    context: &Context,
) -> Result<Option<String>, Error> {
    pass.hold(&kv.spec.rollout);
    let members = Members {
        gateway: context.gateway.clone(),
        address: address_of(pass, objects::client_service(kv)?).await?,
    };
    pass.restart_with(members.clone());
    pass.apply(objects::disruption_budget(kv)?).await?;

    let roster = members.roster().await;
    let last_known = kv.status.as_ref().and_then(|status| status.members);
    let existing = json!(pass.get::<StatefulSet>(&kv.name_any()).await?);
    let mut size = match (&roster, decode(&existing["spec"]["replicas"])) {
        (Ok(roster), _) => roster.members.len(),
        (Err(_), Ok(replicas)) if last_known.is_none() => replicas,
        (Err(_), _) => last_known.unwrap_or(kv.spec.members).into(),
    };
    if roster.is_ok() {
        pass.set_status("members", size)?;
    } else if size == 1 {
        // A single member loses its quorum when a second is added, and regains it only once that one has its pod.
        let first = address_of(pass, objects::member_service(kv, 0)?).await?;
        if let Ok(known) = members.known_at(&first).await
            && known.len() > 1
        {
            size = known.len();
            pass.set_status("members", size)?;
        }
    }

    let mut addresses = Vec::new();
    for ordinal in 0..size {
        addresses.push(address_of(pass, objects::member_service(kv, ordinal)?).await?);
    }
    let inputs = pass.resolve(kv.references()).await?;
    let is_formed = roster.is_ok() || last_known.is_some();
    let files = kv.files(&inputs, &addresses, is_formed);
    let Some(config) = pass.sync("config", files).await? else {
        return Ok(None);
    };
    let mut set = objects::stateful_set(kv, size)?;
    config
        .mount_at(FOLDER)
        .path_variable("ETCD_CONFIG_FILE", FILE)
        .apply_to(&mut set)?;
    let set = json!(pass.apply(set).await?);

    let roster = match roster {
        Ok(roster) => roster,
        Err(error) => return Ok(Some(format!("waiting for etcd: {error}"))),
    };
    let wanted = usize::from(kv.spec.members);
    if size == wanted {
        return Ok(None);
    }
    // A member that etcd counts must get its pod at once, and a restart under way must not lose a second member.
    let is_applied = pass
        .outcome("config")
        .is_some_and(|outcome| outcome.applied().status == Some(true));
    let has_rolled_out = set["status"]["observedGeneration"] == set["metadata"]["generation"]
        && set["status"]["updatedReplicas"] == size
        && set["status"]["replicas"] == size;
    let step = if !is_applied || !has_rolled_out {
        Err(Error::other("the members do not run the spec's files yet"))
    } else if size < wanted {
        grow(pass, kv, context, &members, &roster).await
    } else {
        shrink(kv, &members, &roster).await
    };
    let progress = format!("the number of members is on its way from {size} to {wanted}");
    Ok(Some(match step {
        Ok(()) => progress,
        Err(error) => format!("{progress}; for now, {error}"),
    }))
}

async fn address_of(pass: &Pass, service: Service) -> Result<String, Error> {
    let name = service.name_any();
    let address = pass
        .apply(service)
        .await?
        .and_then(|service| service.spec?.cluster_ip);
    address.ok_or_else(|| Error::other(format!("the Service {name} has no address")))
}

async fn grow(
    pass: &Pass,
    kv: &Etcd,
    context: &Context,
    members: &Members,
    roster: &Roster,
) -> Result<(), Error> {
    roster.check_all_but("")?;
    let ordinal = roster.members.len();
    // A member that was once removed has left its data, on which etcd does not start.
    let claim = objects::claim_name(kv, ordinal);
    if pass.get::<PersistentVolumeClaim>(&claim).await?.is_some() {
        let claims: Api<PersistentVolumeClaim> =
            Api::namespaced(context.occ.client().clone(), pass.namespace().as_str());
        claims.delete(&claim, &DeleteParams::default()).await?;
        return Ok(());
    }
    let address = address_of(pass, objects::member_service(kv, ordinal)?).await?;
    members.add(roster, &address).await
}

async fn shrink(kv: &Etcd, members: &Members, roster: &Roster) -> Result<(), Error> {
    let last = kv.member_name(roster.members.len() - 1);
    let has_started = roster.members.iter().any(|member| member.name == last);
    if has_started {
        roster.check_all_but(&last)?;
    }
    members.remove(roster, &last).await
}
