//! The writer lock: a label on the target, and an admission policy that heeds it.

use async_trait::async_trait;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use occ_core::{Finding, format::decode, management::LockState, model::OperatorName};
use occ_driver::{Error, WriterLock};
use serde_json::json;

use super::ConfigMapTarget;
use crate::marks::{MANAGER_LABEL, STAMP_ANNOTATION, label, mark};

/// Holds the owner's uid, so that the lock ends when the target is orphaned.
const LOCK_LABEL: &str = "occ.dev/locked-for";
const NO_OWNER: &str = "no-owner";
/// The policy refuses this annotation from everyone, so a dry run with it shows whether the policy is in force.
const PROBE_ANNOTATION: &str = "occ.dev/lock-probe";
const REFUSAL: &str = "config_managed";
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
        let (locked, object) = (
            locked && self.settings.locks,
            self.objects.get(self.name.as_str()).await?,
        );
        let Some(mut object) = object.filter(|object| self.why_not_ours(object).is_none()) else {
            return Ok(LockState::Open);
        };
        let wanted = locked.then(|| self.owner.as_ref().map_or(NO_OWNER, |owner| &owner.uid));
        if label(&object.metadata, LOCK_LABEL) != wanted {
            object.labels_mut().remove(LOCK_LABEL);
            wanted.inspect(|holder| {
                mark(
                    &mut object.metadata,
                    &self.marks().label(LOCK_LABEL, *holder),
                )
            });
            object = self.objects.save(&object).await?;
            *self.last_read() = Some(object.clone());
        }
        if !locked {
            return Ok(LockState::Open);
        }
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

pub(crate) fn policy(
    manager: &OperatorName,
    writers: &[String],
) -> Result<(ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding), Finding> {
    let name = format!("{manager}-writer-lock");
    let holds = |object: &str| {
        let holder = format!("oldObject.metadata.labels['{LOCK_LABEL}']");
        format!(
            "({holder} == '{NO_OWNER}' || {object}.metadata.?ownerReferences.orValue([]).exists(o, o.uid == {holder}))"
        )
    };
    let marks = [LOCK_LABEL, MANAGER_LABEL].map(|label| format!("metadata.?labels[?'{label}']"));
    let stamp = format!("metadata.?annotations[?'{STAMP_ANNOTATION}']");
    let guarded = [
        "?data",
        "?binaryData",
        "?immutable",
        &marks[0],
        &marks[1],
        &stamp,
    ];
    let is_untouched = guarded
        .map(|field| format!("object.{field} == oldObject.{field}"))
        .join(" && ");
    let is_cleaner = format!("request.userInfo.username in {}", json!(CLEANERS));
    let refuse_unless = |expression: String| {
        let message = format!(
            "{REFUSAL}: {manager} is the only writer of this ConfigMap; change its owner's spec or managementPolicy"
        );
        json!({"expression": expression, "reason": "Forbidden", "message": message})
    };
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
                "expression": format!("oldObject.metadata.?labels[?'{LOCK_LABEL}'].hasValue() && {}", holds("oldObject")),
            }],
            "validations": [
                refuse_unless(format!("object == null || !object.metadata.?annotations[?'{PROBE_ANNOTATION}'].hasValue()")),
                refuse_unless(format!(
                    "request.userInfo.username in {} || (object == null ? {is_cleaner} : {is_untouched} && ({is_cleaner} || {}))",
                    json!(writers),
                    holds("object"),
                )),
            ],
        },
    });
    let binding = json!({"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}});
    Ok((decode(&policy)?, decode(&binding)?))
}
