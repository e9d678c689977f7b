//! The RBAC rules that each part needs, as values. [`Settings::rules`](crate::Settings::rules) adds up those of a pass.
//!
//! ```
//! use occ::rbac;
//!
//! let rules = rbac::merge([rbac::publish_public_files(), rbac::allow::<k8s_openapi::api::core::v1::ConfigMap>(&["get"])]);
//! assert_eq!(rules[0].verbs, ["create", "get"]);
//! ```

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Namespace, Pod, Secret},
    events::v1::Event,
    rbac::v1::{ClusterRole, PolicyRule, Role, RoleBinding, RoleRef, Subject},
};
use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
};
use occ_core::model::ObjectName;

use crate::snapshots::mounting_kinds;

pub(crate) fn rule(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(|verb| (*verb).into()).collect(),
        ..PolicyRule::default()
    }
}

/// These verbs on one kind.
pub fn allow<K: Resource<DynamicType = ()>>(verbs: &[&str]) -> Vec<PolicyRule> {
    vec![rule(&K::group(&()), &K::plural(&()), verbs)]
}

/// `create`, which RBAC cannot limit by name, and the other verbs on the named objects alone. Without `names`, they
/// hold for all objects of the kind.
pub(crate) fn create_and<K: Resource<DynamicType = ()>>(
    verbs: &[&str],
    names: Option<Vec<String>>,
) -> Vec<PolicyRule> {
    let mut rules = allow::<K>(&["create"]);
    // To RBAC an empty list of names means every name, so no names must give no rule.
    if !names.as_ref().is_some_and(Vec::is_empty) {
        rules.push(PolicyRule {
            resource_names: names,
            ..rule(&K::group(&()), &K::plural(&()), verbs)
        });
    }
    rules
}

/// For a controller's watch of one kind.
pub fn watch<K: Resource<DynamicType = ()>>() -> Vec<PolicyRule> {
    allow::<K>(&["list", "watch"])
}

/// For [`Pass::apply`](crate::Pass::apply) with objects of one kind. `delete` is for replacing a Job, and for
/// [adopting](adopt) an orphan.
pub fn apply<K: Resource<DynamicType = ()>>() -> Vec<PolicyRule> {
    apply_dynamic(&ApiResource::erase::<K>(&()))
}

/// As [`apply`], for a kind that has no Rust type.
pub fn apply_dynamic(resource: &ApiResource) -> Vec<PolicyRule> {
    vec![rule(
        &resource.group,
        &resource.plural,
        &["create", "delete", "get", "patch"],
    )]
}

/// For giving an owner to objects that have lost theirs. A server with the admission plugin
/// `OwnerReferencesPermissionEnforcement`, as OpenShift's has, allows that only to those who may delete the object.
pub fn adopt<K: Resource<DynamicType = ()>>() -> Vec<PolicyRule> {
    allow::<K>(&["delete", "get", "list", "update"])
}

/// For a ConfigMap target under any policy, with its history and its lock. One that has an owner also needs
/// [`adopt`].
pub fn keep_target() -> Vec<PolicyRule> {
    allow::<ConfigMap>(&["create", "get", "update"])
}

/// For snapshots of public files.
pub fn publish_public_files() -> Vec<PolicyRule> {
    allow::<ConfigMap>(&["create", "get"])
}

/// For snapshots of secret files.
pub fn publish_secret_files() -> Vec<PolicyRule> {
    allow::<Secret>(&["create", "get"])
}

/// For pruning snapshots of public files, which lists everything that may mount one.
pub fn prune_public_files() -> Vec<PolicyRule> {
    let mut rules = allow::<ConfigMap>(&["delete", "list"]);
    for kind in mounting_kinds() {
        rules.push(rule(&kind.group, &kind.plural, &["list"]));
    }
    rules
}

/// For pruning snapshots of secret files as well.
pub fn prune_secret_files() -> Vec<PolicyRule> {
    allow::<Secret>(&["delete", "list"])
}

/// For [`Pass::reload_with`](crate::Pass::reload_with), besides the [rules of a pass](crate::Settings::rules). `patch`
/// is for the annotation that has the kubelet refresh a pod's files, and the eviction for a program that asks for a
/// restart.
pub fn reload() -> Vec<PolicyRule> {
    merge([restart(), allow::<Pod>(&["patch"])])
}

/// For [`Pass::restart_with`](crate::Pass::restart_with). `delete` is for an outdated pod that is down.
pub fn restart() -> Vec<PolicyRule> {
    let mut rules = allow::<Pod>(&["delete", "list"]);
    rules.push(rule("", "pods/eviction", &["create"]));
    rules
}

/// For [`Pass::check_with`](crate::Pass::check_with).
pub fn check() -> Vec<PolicyRule> {
    allow::<Pod>(&["create", "delete", "get"])
}

/// `delete` is for a pod that is down, and on which its StatefulSet is stuck.
pub(crate) fn judge_pods() -> Vec<PolicyRule> {
    allow::<Pod>(&["delete", "list"])
}

/// For a [`Webhook`](crate::admission::Webhook) of this name. It belongs in a ClusterRole.
///
/// Whoever may write a registration can have any object of the cluster sent to them when it changes.
#[cfg(feature = "admission")]
pub fn register_webhook(name: &occ_core::model::OperatorName) -> Vec<PolicyRule> {
    use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
    create_and::<ValidatingWebhookConfiguration>(&["get", "update"], Some(vec![name.to_string()]))
}

/// For the certificate authority of a [`Webhook`](crate::admission::Webhook) of this name, in the operator's own
/// namespace.
#[cfg(feature = "admission")]
pub fn keep_webhook_authority(name: &occ_core::model::OperatorName) -> Vec<PolicyRule> {
    let secret = crate::admission::authority_secret_name(name);
    create_and::<Secret>(&["get", "update"], Some(vec![secret]))
}

/// For [`Webhook::certificate_from`](crate::admission::Webhook::certificate_from), in the operator's own namespace.
#[cfg(feature = "admission")]
pub fn read_tls_secret(name: &ObjectName) -> Vec<PolicyRule> {
    vec![PolicyRule {
        resource_names: Some(vec![name.to_string()]),
        ..rule("", "secrets", &["get"])
    }]
}

/// For the Configuration driver, in each tenant's namespace. Given the
/// [names](occ_driver::configuration::Layout::object_name), all but `create` is limited to them.
#[cfg(feature = "storage")]
pub fn store_configurations(names: Option<&[ObjectName]>) -> Vec<PolicyRule> {
    let names = names.map(|names| names.iter().map(ObjectName::to_string).collect());
    create_and::<ConfigMap>(&["get", "update", "delete"], names)
}

/// For a placement that discovers tenants' namespaces. It belongs in a ClusterRole.
#[cfg(feature = "storage")]
pub fn discover_tenants() -> Vec<PolicyRule> {
    allow::<Namespace>(&["get", "list"])
}

/// For a namespace selector. It belongs in a ClusterRole, and only reads Namespaces.
pub fn discover_namespaces() -> Vec<PolicyRule> {
    watch::<Namespace>()
}

/// For the ConfigMap that lists namespaces, in the operator's own namespace.
pub fn read_namespace_list(config_map: &ObjectName) -> Vec<PolicyRule> {
    let mut rules = watch::<ConfigMap>();
    for rule in &mut rules {
        rule.resource_names = Some(vec![config_map.to_string()]);
    }
    rules
}

/// For leader election, in the operator's own namespace. Under OLM's SingleNamespace mode a CSV's `permissions`
/// reach only the watched namespace, so the bundle must bring this as a Role of its own.
pub fn elect_leader() -> Vec<PolicyRule> {
    allow::<Lease>(&["create", "get", "update"])
}

/// For an operator that puts finalizers on objects of kind `K`. It belongs in a ClusterRole: a namespace that is
/// being deleted loses its RoleBindings before those finalizers can run.
pub fn finalize<K: Resource<DynamicType = ()>>() -> Vec<PolicyRule> {
    allow::<K>(&["list", "patch", "watch"])
}

/// For reading an object's status, and reporting conditions and events on it.
pub fn report<K: Resource<DynamicType = ()>>() -> Vec<PolicyRule> {
    report_on(&ApiResource::erase::<K>(&()))
}

pub(crate) fn report_on(kind: &ApiResource) -> Vec<PolicyRule> {
    let mut rules = vec![
        rule(&kind.group, &kind.plural, &["get"]),
        rule(&kind.group, &format!("{}/status", kind.plural), &["patch"]),
    ];
    rules.extend(allow::<Event>(&["create"]));
    rules
}

/// What one merged rule is about. The order of the fields is the order of the rules.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RuleKey {
    group: String,
    resource: String,
    names: Option<Vec<String>>,
}

/// The same rights, as one sorted rule for each resource and set of names.
pub fn merge(lists: impl IntoIterator<Item = Vec<PolicyRule>>) -> Vec<PolicyRule> {
    let mut verbs_by_key: BTreeMap<RuleKey, BTreeSet<String>> = BTreeMap::new();
    // Rules that name no resource, such as those for URLs, stay as they are and come last.
    let mut others = Vec::new();
    for rule in lists.into_iter().flatten() {
        let (Some(groups), Some(resources)) = (&rule.api_groups, &rule.resources) else {
            others.push(rule);
            continue;
        };
        for group in groups {
            for resource in resources {
                let key = RuleKey {
                    group: group.clone(),
                    resource: resource.clone(),
                    names: rule.resource_names.clone(),
                };
                let verbs = verbs_by_key.entry(key).or_default();
                verbs.extend(rule.verbs.clone());
            }
        }
    }

    let mut merged = Vec::new();
    for (key, verbs) in verbs_by_key {
        merged.push(PolicyRule {
            resource_names: key.names,
            verbs: verbs.into_iter().collect(),
            ..rule(&key.group, &key.resource, &[])
        });
    }
    merged.extend(others);
    merged
}

fn named(namespace: Option<&str>, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(str::to_owned),
        ..ObjectMeta::default()
    }
}

/// A Role with these rules.
pub fn role(namespace: &str, name: &str, rules: Vec<PolicyRule>) -> Role {
    Role {
        metadata: named(Some(namespace), name),
        rules: Some(rules),
    }
}

/// A ClusterRole with these rules.
pub fn cluster_role(name: &str, rules: Vec<PolicyRule>) -> ClusterRole {
    ClusterRole {
        metadata: named(None, name),
        rules: Some(rules),
        aggregation_rule: None,
    }
}

/// Binds the Role of the same name to ServiceAccounts, each given as its namespace and name. One binding
/// serves all shards.
#[allow(
    clippy::useless_conversion,
    reason = "`api_group` is optional in later Kubernetes versions"
)]
pub fn role_binding<'a>(
    namespace: &str,
    name: &str,
    accounts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> RoleBinding {
    let subject = |(namespace, name): (&str, &str)| Subject {
        kind: "ServiceAccount".into(),
        namespace: Some(namespace.into()),
        name: name.into(),
        api_group: None,
    };
    RoleBinding {
        metadata: named(Some(namespace), name),
        role_ref: RoleRef {
            kind: "Role".into(),
            name: name.into(),
            api_group: "rbac.authorization.k8s.io".to_owned().into(),
        },
        subjects: Some(accounts.into_iter().map(subject).collect()),
    }
}
