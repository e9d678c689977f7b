//! Keeping what a target may have beside its document: secrets, a writer lock, and switches.

use occ_core::management::{Condition, ConditionKind, ManagementPolicy, Outcome, Reason};

use super::{RETRY, inputs::Inputs, secrets::SecretPlan, switches::SwitchPlan};
use crate::LockState;

/// Stores the secrets that are missing or differ, and stops at the first that fails.
pub(super) async fn store_secrets<'a>(inputs: &Inputs<'a>) -> SecretPlan<'a> {
    let Some(store) = inputs.target.secret_store() else {
        let problem = format!("{} has no secret store", inputs.target_name());
        return SecretPlan::new(inputs, Err(problem));
    };
    let versions = inputs.read("list the secrets of", store.versions()).await;
    let versions = versions.map_err(|error| error.to_string());

    let mut plan = SecretPlan::new(inputs, versions);
    for (name, value) in plan.puts() {
        match inputs.write("store it in", store.put(name, value)).await {
            Ok(version) => plan.stored(name, version),
            Err(error) => {
                plan.failed(format!("the secret {name}: {error}"));
                break;
            }
        }
    }
    plan
}

/// Deletes the secrets that we once stored, and that are no longer desired.
pub(super) async fn delete_leftover_secrets(inputs: &Inputs<'_>, plan: &mut SecretPlan<'_>) {
    let Some(store) = inputs.target.secret_store() else {
        return;
    };
    for name in plan.leftovers() {
        match inputs.write("delete it from", store.delete(&name)).await {
            Ok(()) => plan.deleted(&name),
            Err(error) => plan.failed(format!("the secret {name}: {error}")),
        }
    }
}

/// Enforce locks only a target that it has taken over, and the other policies release a lock that Enforce left.
pub(super) async fn keep_lock(inputs: &Inputs<'_>, outcome: &mut Outcome) {
    let Some(lock) = inputs.target.writer_lock() else {
        return;
    };
    let is_enforced = inputs.policy == ManagementPolicy::Enforce;
    if is_enforced && !outcome.record().is_enforcing() {
        return;
    }
    let call = lock.set_locked(is_enforced);
    let kind = ConditionKind::WriterLocked;
    let condition = match inputs.write("set the writer lock of", call).await {
        Ok(LockState::Active) => {
            let message =
                "only the operator can edit the stored configuration; to change it, edit the spec";
            Condition::new(kind, true, Reason::Locked, message)
        }
        Ok(LockState::Open) => {
            let message = "the stored configuration is not locked, so others can edit it";
            Condition::new(kind, false, Reason::NotManaged, message)
        }
        Ok(LockState::Inactive) => {
            let message = "the stored configuration is marked as locked, but others can still edit it; \
                           ask an administrator to install the operator's admission policy for the writer lock";
            Condition::new(kind, false, Reason::LockInactive, message)
        }
        Err(error) => {
            outcome.next_look = outcome.next_look.min(RETRY);
            Condition::new(kind, None, Reason::Unavailable, error.to_string())
        }
    };
    outcome.lock = Some(condition);
}

pub(super) async fn keep_switches(inputs: &Inputs<'_>, outcome: &mut Outcome) {
    let Some(switches) = inputs.target.switches() else {
        let states = Err(format!("{} has no switches", inputs.target_name()));
        SwitchPlan::new(inputs.policy, inputs.desired, &states).report_in(outcome);
        return;
    };
    let states = inputs.read("read the switches of", switches.states()).await;
    let states = states.map_err(|error| error.to_string());

    let mut plan = SwitchPlan::new(inputs.policy, inputs.desired, &states);
    for (name, on) in plan.changes() {
        match inputs
            .write("set a switch of", switches.set(name, on))
            .await
        {
            Ok(()) => plan.set(name, Ok(on)),
            Err(error) => plan.set(name, Err(error.to_string())),
        }
    }
    plan.report_in(outcome);
}
