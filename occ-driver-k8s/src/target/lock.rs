//! The writer lock: a label on the target, and an admission policy that heeds it.

use async_trait::async_trait;
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::ConfigMap,
};
use kube::ResourceExt;
use occ_core::{Finding, format::decode, model::OperatorName};
use occ_driver::{Error, LockState, WriterLock};
use serde_json::json;

use super::ConfigMapTarget;
use crate::object::marks::{MANAGER_LABEL, STAMP_ANNOTATION, label, mark};

/// Holds the owner's uid, so that the lock ends when the target is orphaned.
const LOCK_LABEL: &str = "occ.dev/locked-for";
const NO_OWNER: &str = "no-owner";
/// The policy refuses this annotation from everyone, so a dry run with it shows whether the policy is in force.
const PROBE_ANNOTATION: &str = "occ.dev/lock-probe";
/// The policy's refusals start with this code.
const REFUSAL: &str = "config_managed";
/// Kubernetes' own controllers, which must be able to delete and to orphan a locked ConfigMap.
const CLEANERS: [&str; 3] = [
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:kube-controller-manager",
];

pub(super) fn is_locked(object: &ConfigMap) -> bool {
    label(&object.metadata, LOCK_LABEL).is_some()
}

#[async_trait]
impl WriterLock for ConfigMapTarget {
    async fn set_locked(&self, locked: bool) -> Result<LockState, Error> {
        let locked = locked && self.settings.locks;
        let Some(mut object) = self.objects.get(self.name.as_str()).await? else {
            return Ok(LockState::Open);
        };
        if self.why_not_ours(&object).is_some() {
            return Ok(LockState::Open);
        }
        let holder = self.owner.as_ref().map_or(NO_OWNER, |owner| &owner.uid);
        let wanted_label = locked.then_some(holder);
        if label(&object.metadata, LOCK_LABEL) != wanted_label {
            if locked {
                mark(
                    &mut object.metadata,
                    &self.marks().label(LOCK_LABEL, holder),
                );
            } else {
                object.labels_mut().remove(LOCK_LABEL);
            }
            object = self.objects.save(&object).await?;
            *self.last_read() = Some(object.clone());
        }
        if !locked {
            return Ok(LockState::Open);
        }
        self.probe_lock(object).await
    }
}

impl ConfigMapTarget {
    /// Finds out whether the admission policy is in force for this locked ConfigMap.
    async fn probe_lock(&self, mut object: ConfigMap) -> Result<LockState, Error> {
        if self.objects.has_tried(self.name.as_str(), REFUSAL) {
            return Ok(LockState::Active);
        }
        object
            .annotations_mut()
            .insert(PROBE_ANNOTATION.into(), String::new());
        match self.objects.try_saving(&object).await {
            Ok(_) => Ok(LockState::Inactive),
            Err(refusal) if refusal.to_string().contains(REFUSAL) => {
                self.objects
                    .remember_try(self.name.as_str(), REFUSAL.to_owned());
                Ok(LockState::Active)
            }
            Err(error) => Err(error),
        }
    }
}

/// The admission policy and its binding. `writers` are the operator's user names.
pub(crate) fn policy(
    manager: &OperatorName,
    writers: &[String],
) -> Result<(ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding), Finding> {
    let name = format!("{manager}-writer-lock");
    let is_locked = format!(
        "oldObject.metadata.?labels[?'{LOCK_LABEL}'].hasValue() && {}",
        is_owned_by_lock_holder("oldObject")
    );
    let is_no_probe = format!(
        "object == null || !object.metadata.?annotations[?'{PROBE_ANNOTATION}'].hasValue()"
    );
    let message = format!(
        "{REFUSAL}: {manager} is the only writer of this ConfigMap; change its owner's spec or managementPolicy"
    );
    let policy = json!({
        "metadata": {"name": name},
        "spec": {
            "failurePolicy": "Fail",
            "matchConstraints": {
                "objectSelector": {"matchLabels": {MANAGER_LABEL: manager}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE", "DELETE"], "resources": ["configmaps"]}],
            },
            "matchConditions": [{
                "name": "locked",
                "expression": is_locked,
            }],
            "validations": [
                {"expression": is_no_probe, "reason": "Forbidden", "message": message},
                {"expression": is_allowed_request(writers), "reason": "Forbidden", "message": message},
            ],
        },
    });
    let binding = json!({"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}});
    Ok((decode(&policy)?, decode(&binding)?))
}

// The functions below give expressions in CEL. There `object` is null for a deletion.

/// The writers may do anything, and Kubernetes' cleaners may delete or orphan. Anybody may make a change that
/// leaves the files, our marks and the owner alone.
fn is_allowed_request(writers: &[String]) -> String {
    let is_writer = format!("request.userInfo.username in {}", json!(writers));
    let is_cleaner = format!("request.userInfo.username in {}", json!(CLEANERS));
    let keeps_fields = keeps_guarded_fields();
    let keeps_owner = is_owned_by_lock_holder("object");
    format!(
        "{is_writer} || (object == null ? {is_cleaner} : {keeps_fields} && ({is_cleaner} || {keeps_owner}))"
    )
}

fn keeps_guarded_fields() -> String {
    let guarded = [
        "?data",
        "?binaryData",
        "?immutable",
        &format!("metadata.?labels[?'{LOCK_LABEL}']"),
        &format!("metadata.?labels[?'{MANAGER_LABEL}']"),
        &format!("metadata.?annotations[?'{STAMP_ANNOTATION}']"),
    ];
    guarded
        .map(|field| format!("object.{field} == oldObject.{field}"))
        .join(" && ")
}

/// `object` is the name of a CEL variable.
fn is_owned_by_lock_holder(object: &str) -> String {
    let holder = format!("oldObject.metadata.labels['{LOCK_LABEL}']");
    format!(
        "({holder} == '{NO_OWNER}' || {object}.metadata.?ownerReferences.orValue([]).exists(o, o.uid == {holder}))"
    )
}
