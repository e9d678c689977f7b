use std::time::Duration;

use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::{ConfigMap, Secret},
    rbac::v1::PolicyRule,
};
use kube::Resource;
use occ_core::{
    Finding,
    management::Planner,
    model::{DigestKey, OperatorName, WriterId},
};
use occ_driver::Deadline;

use crate::{digest_key, rbac, target::lock};

/// How an operator uses occ, and the rights that follow from that. It needs no cluster, so a build step
/// can print the RBAC from the same value that the operator runs on.
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(crate) operator: OperatorName,
    pub(crate) adopts: bool,
    pub(crate) locks: bool,
    pub(crate) kept_edits: usize,
    pub(crate) kept_snapshots: Option<usize>,
    pub(crate) uses_secrets: bool,
    pub(crate) key: Option<DigestKey>,
    pub(crate) deadline: Deadline,
    pub(crate) interval: Duration,
    reseeds: bool,
}

impl Settings {
    /// The defaults for an operator. Its name marks what it stores, so it must never change.
    pub fn new(operator: &str) -> Result<Self, Finding> {
        let (adopts, locks, kept_snapshots, key, deadline, reseeds) = Default::default();
        let (operator, interval) = (operator.parse()?, Duration::from_secs(300));
        Ok(Self {
            operator,
            kept_edits: 5,
            uses_secrets: true,
            interval,
            adopts,
            locks,
            kept_snapshots,
            key,
            deadline,
            reseeds,
        })
    }

    /// Takes over a ConfigMap that has a target's name but that no operator wrote or owns.
    pub fn adopt_existing(self) -> Self {
        Self {
            adopts: true,
            ..self
        }
    }

    /// Locks targets against other writers under Enforce, once [its policy](Self::writer_lock_policy) is installed.
    pub fn writer_lock(self) -> Self {
        Self {
            locks: true,
            ..self
        }
    }

    /// How many overwritten edits of each target are kept. The default is 5.
    pub fn keep_edits(self, kept_edits: usize) -> Self {
        Self { kept_edits, ..self }
    }

    /// Deletes snapshots but the active one, this many that were used before it, and any that something
    /// still mounts. By default all are kept.
    pub fn prune_snapshots(self, keep_last: usize) -> Self {
        Self {
            kept_snapshots: Some(keep_last),
            ..self
        }
    }

    /// Says that the operator has no secret files and refers to no Secrets, so it needs no rights on them.
    pub fn without_secrets(self) -> Self {
        Self {
            uses_secrets: false,
            ..self
        }
    }

    /// Uses this key, and not one in a Secret in the operator's namespace.
    pub fn digest_key(self, key: DigestKey) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    /// How long each request may take.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    /// How long to wait between looks when nothing changes. The default is five minutes.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Lets Seed fill a target again after it was deleted.
    pub fn reseed_when_wiped(self) -> Self {
        Self {
            reseeds: true,
            ..self
        }
    }

    /// The operator's name.
    pub fn operator(&self) -> &OperatorName {
        &self.operator
    }

    /// What a pass over objects of kind `K` needs in their namespace, with watches of `K` and its references.
    pub fn rules<K: Resource<DynamicType = ()>>(&self) -> Vec<PolicyRule> {
        let prunes = self.kept_snapshots.is_some();
        let always = [
            rbac::watch::<K>(),
            rbac::report::<K>(),
            rbac::keep_target(),
            rbac::publish_public_files(),
            rbac::watch::<ConfigMap>(),
        ];
        let optional = [
            prunes.then(rbac::prune_public_files),
            self.uses_secrets.then(rbac::publish_secret_files),
            self.uses_secrets.then(rbac::watch::<Secret>),
            (prunes && self.uses_secrets).then(rbac::prune_secret_files),
        ];
        rbac::merge(always.into_iter().chain(optional.into_iter().flatten()))
    }

    /// What is needed in the operator's own namespace, for the Secret `OPERATOR-digest-key`.
    pub fn home_rules(&self) -> Vec<PolicyRule> {
        match self.uses_secrets && self.key.is_none() {
            true => rbac::create_and::<Secret>(
                &["get"],
                Some(vec![digest_key::secret_name(&self.operator)]),
            ),
            false => Vec::new(),
        }
    }

    /// The admission policy behind the writer lock, for an administrator to install. `writers` are the
    /// operator's user names, such as `system:serviceaccount:NAMESPACE:NAME`.
    ///
    /// It guards against mistakes, and is no privilege boundary: whoever can edit the owner can lift it.
    pub fn writer_lock_policy(
        &self,
        writers: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<(ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding), Finding> {
        lock::policy(
            &self.operator,
            &writers.into_iter().map(Into::into).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn planner(&self, writer: WriterId, key: Option<DigestKey>) -> Planner {
        let planner = key.into_iter().fold(
            Planner::new(writer).interval(self.interval),
            Planner::digest_key,
        );
        if self.reseeds {
            planner.reseed_when_wiped()
        } else {
            planner
        }
    }
}
