//! An operator's options, and the RBAC rules that follow from them.

use std::time::Duration;

use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    core::v1::{ConfigMap, Secret},
    rbac::v1::PolicyRule,
};
use kube::{Resource, api::ApiResource, core::discovery::Scope};
use occ_core::{
    Finding,
    delivery::{Caution, Timing},
    management::Planner,
    model::{DigestKey, OperatorName, WriterId},
};
use occ_driver::Deadline;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Workload,
    object::Kind,
    operator::digest_key,
    rbac,
    target::{TargetSettings, lock},
    workload::FollowedKind,
};

/// How an operator uses occ, and the rights that follow from that. It needs no cluster, so a build step
/// can print the RBAC from the same value that the operator runs on.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use occ::{Settings, rbac};
/// # use k8s_openapi::api::core::v1::Service as App;
///
/// let settings = Settings::new("app-operator")?.prune_snapshots(3).retire::<Deployment>();
///
/// let rules = rbac::merge([settings.rules::<App>(), rbac::apply::<Deployment>()]);
/// let role = rbac::cluster_role("app-operator", rules);
/// let role_at_home = rbac::role("operators", "app-operator", settings.home_rules());
/// # Ok::<(), occ::Finding>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(crate) operator: OperatorName,
    adopts: bool,
    locks: bool,
    /// How many overwritten edits of each target are kept. The default is 5.
    pub kept_edits: usize,
    /// If this is `None`, no snapshot is pruned.
    pub(crate) kept_snapshots: Option<usize>,
    pub(crate) uses_secrets: bool,
    /// The author's digest key. If this is `None`, the key is in a Secret.
    pub(crate) key: Option<DigestKey>,
    pub(crate) deadline: Deadline,
    /// How long to wait between looks when nothing changes. The default is five minutes.
    pub interval: Duration,
    pub(crate) time_limit: Duration,
    pub(crate) reports_ready: bool,
    pub(crate) retires_targets: bool,
    pub(crate) retired_kinds: Vec<Kind>,
    pub(crate) former_field_managers: Vec<String>,
    pub(crate) caution: Caution,
    pub(crate) followed_kinds: Vec<FollowedKind>,
    pub(crate) timing: Timing,
    reseeds: bool,
    pub(crate) brakes_fleet: bool,
}

impl Settings {
    /// The defaults for an operator. Its name marks what it stores, so it must never change.
    ///
    /// # Errors
    ///
    /// Fails unless the name is a DNS label: 1 to 63 lower-case letters, digits and inner hyphens.
    pub fn new(operator: &str) -> Result<Self, Finding> {
        Ok(Self {
            operator: operator.parse()?,
            adopts: false,
            locks: false,
            kept_edits: 5,
            kept_snapshots: Some(1),
            uses_secrets: true,
            key: None,
            deadline: Deadline::default(),
            interval: Duration::from_secs(300),
            time_limit: Duration::from_secs(120),
            reports_ready: true,
            retires_targets: false,
            retired_kinds: Vec::new(),
            former_field_managers: Vec::new(),
            caution: Caution::GoBack,
            followed_kinds: FollowedKind::built_in(),
            timing: Timing::default(),
            reseeds: false,
            brakes_fleet: true,
        })
    }

    /// Lets [`Pass::retire_the_rest`](crate::Pass::retire_the_rest) delete each target that the pass has not named, with
    /// its history, its entry in the status, and its snapshots once nothing mounts them.
    pub fn retire_targets(self) -> Self {
        Self {
            retires_targets: true,
            ..self
        }
    }

    /// Lets [`Pass::retire_the_rest`](crate::Pass::retire_the_rest) delete each object of this kind that an earlier pass
    /// has applied, and this one has not.
    pub fn retire<K: Resource<DynamicType = (), Scope: 'static>>(mut self) -> Self {
        self.retired_kinds.push(Kind::of::<K>());
        self
    }

    /// As [`retire`](Self::retire), for a kind that has no Rust type.
    pub fn retire_dynamic(mut self, resource: &ApiResource, scope: Scope) -> Self {
        self.retired_kinds.push(Kind::dynamic(resource, scope));
        self
    }

    /// Names a field manager under which the operator wrote its objects before it used [`Pass::apply`](crate::Pass::apply).
    /// Such objects count as ours, and their fields are taken over, so that one which you stop setting is removed.
    pub fn former_field_manager(mut self, name: impl Into<String>) -> Self {
        self.former_field_managers.push(name.into());
        self
    }

    /// Keeps [`Occ::reconcile`](crate::Occ::reconcile) from reporting `Ready` and `observedGeneration`.
    pub fn without_ready(self) -> Self {
        Self {
            reports_ready: false,
            ..self
        }
    }

    /// Takes over a ConfigMap that has a target's name but that no operator wrote or owns. Enforce then overwrites its
    /// files, and it is deleted with its owner.
    ///
    /// Whoever may create an owner chooses that name, and so can have the operator take over such a ConfigMap of
    /// somebody else's in that namespace.
    pub fn take_over_existing_config_maps(self) -> Self {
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

    /// How many snapshots from before the active one are kept. The default is 1. The last healthy one, and any that
    /// something still mounts, are kept too.
    pub fn prune_snapshots(self, keep_last: usize) -> Self {
        Self {
            kept_snapshots: Some(keep_last),
            ..self
        }
    }

    /// Deletes no snapshot, and with it no earlier password, as long as its owner exists.
    pub fn without_pruning(mut self) -> Self {
        self.kept_snapshots = None;
        self
    }

    /// Leaves files in place even if pods fail on them. The status still says so.
    pub fn without_rollback(mut self) -> Self {
        self.caution = self.caution.min(Caution::JudgePods);
        self
    }

    /// Looks at pods only to reload them. All workloads then take a change at once, no failure is reported or rolled
    /// back, the fleet has no brake, and the operator needs no rights on pods.
    pub fn without_judging_pods(mut self) -> Self {
        self.caution = Caution::None;
        self.without_fleet_brake()
    }

    /// Gives a change that the operator itself causes, such as a new default, to all of its objects at once.
    pub fn without_fleet_brake(mut self) -> Self {
        self.brakes_fleet = false;
        self
    }

    /// Follows the pods of a kind of your own, as those of a Deployment, a StatefulSet and a DaemonSet are followed. The
    /// kind must implement [`Workload::rollout`].
    pub fn follow<K>(mut self) -> Self
    where
        K: Workload + Resource<DynamicType = (), Scope: 'static> + Serialize + DeserializeOwned,
    {
        self.followed_kinds.push(FollowedKind::of::<K>());
        self
    }

    /// How long a pod must have been ready on new files, before they count as healthy. The default is 30 seconds.
    pub fn healthy_after(mut self, time: Duration) -> Self {
        self.timing.healthy_after = time;
        self
    }

    /// How long a running pod may take to get ready, before it counts as failed. The default is ten minutes.
    pub fn ready_within(mut self, time: Duration) -> Self {
        self.timing.ready_within = time;
        self
    }

    /// How long a program that answers may stay on its earlier files, before it counts as having refused the new ones.
    /// The default is two minutes.
    pub fn reload_within(mut self, time: Duration) -> Self {
        self.timing.reload_within = time;
        self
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

    /// How long each request may take. The default is ten seconds.
    pub fn deadline(self, deadline: impl Into<Deadline>) -> Self {
        Self {
            deadline: deadline.into(),
            ..self
        }
    }

    /// How long the closure of [`Occ::reconcile`](crate::Occ::reconcile) may take, before it is stopped and the status
    /// says so. The default is two minutes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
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
        let mut rules = vec![
            rbac::watch::<K>(),
            rbac::report::<K>(),
            rbac::keep_target(),
            rbac::publish_public_files(),
            rbac::watch::<ConfigMap>(),
            rbac::adopt::<ConfigMap>(),
        ];
        if self.uses_secrets {
            rules.extend([
                rbac::publish_secret_files(),
                rbac::watch::<Secret>(),
                rbac::adopt::<Secret>(),
            ]);
        }
        if self.kept_snapshots.is_some() || self.retires_targets {
            rules.push(rbac::prune_public_files());
        }
        if self.caution >= Caution::JudgePods {
            rules.push(rbac::judge_pods());
        }
        rules.push(self.rules_to_retire(Scope::Namespaced));
        rbac::merge(rules)
    }

    /// What is needed in a ClusterRole, to [retire](Self::retire) cluster-scoped kinds.
    pub fn cluster_rules(&self) -> Vec<PolicyRule> {
        self.rules_to_retire(Scope::Cluster)
    }

    fn rules_to_retire(&self, scope: Scope) -> Vec<PolicyRule> {
        let mut rules = Vec::new();
        for kind in &self.retired_kinds {
            if kind.is_cluster_scoped == (scope == Scope::Cluster) {
                let ApiResource { group, plural, .. } = &kind.resource;
                rules.push(rbac::rule(group, plural, &["delete", "list"]));
            }
        }
        rules
    }

    /// What is needed in the operator's own namespace, for the Secret `OPERATOR-digest-key` and the ConfigMap
    /// `OPERATOR-fleet`.
    pub fn home_rules(&self) -> Vec<PolicyRule> {
        let mut rules = Vec::new();
        if self.uses_secrets && self.key.is_none() {
            let name = digest_key::secret_name(&self.operator);
            rules.extend(rbac::create_and::<Secret>(&["get"], Some(vec![name])));
        }
        if self.brakes_fleet {
            let name = super::fleet::ledger_name(&self.operator);
            rules.extend(rbac::create_and::<ConfigMap>(
                &["get", "update"],
                Some(vec![name]),
            ));
        }
        rules
    }

    /// The admission policy behind the writer lock, for an administrator to install. `writers` are the
    /// operator's user names, such as `system:serviceaccount:NAMESPACE:NAME`.
    ///
    /// It guards against mistakes, and is no privilege boundary: whoever can edit the owner can lift it.
    ///
    /// # Errors
    ///
    /// Fails only if the policy does not fit the types of the Kubernetes version that you have chosen for k8s-openapi.
    pub fn writer_lock_policy(
        &self,
        writers: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<(ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding), Finding> {
        let writers: Vec<String> = writers.into_iter().map(Into::into).collect();
        lock::policy(&self.operator, &writers)
    }

    pub(crate) fn for_targets(&self) -> TargetSettings {
        TargetSettings {
            operator: self.operator.clone(),
            adopts: self.adopts,
            locks: self.locks,
            kept_edits: self.kept_edits,
        }
    }

    pub(crate) fn followed(&self, kind: &Kind) -> Option<&FollowedKind> {
        self.followed_kinds.iter().find(|followed| {
            let resource = &followed.kind.resource;
            resource.group == kind.resource.group && resource.kind == kind.resource.kind
        })
    }

    pub(crate) fn planner(&self, writer: WriterId, key: Option<DigestKey>) -> Planner {
        let mut planner = Planner::new(writer);
        planner.interval = self.interval;
        planner.digest_key = key;
        planner.reseeds_when_wiped = self.reseeds;
        planner
    }
}
