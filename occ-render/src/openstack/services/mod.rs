//! The six services. Each is data over the one [`Blueprint`].

/// Declares a service's spec, with the fields that all of them share.
macro_rules! service_spec {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        spec! {
            $(#[$meta])*
            pub struct $name {
                /// The container image.
                pub image: super::Image,
                /// The service's database.
                pub database: crate::openstack::Database,
                /// The cache.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub cache: Option<crate::openstack::Cache>,
                $($fields)*
                /// Log levels and format.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub logging: Option<crate::openstack::Logging>,
                /// Options by file, section and key. A list gets commas or a repeated key, as its option needs.
                #[serde(default, skip_serializing_if = "crate::openstack::OptionMap::is_empty")]
                pub config_overrides: crate::openstack::OptionMap,
                /// Text in the form of the main file, which beats configOverrides.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub custom_config: Option<String>,
                /// Options whose values are in Secrets, by section and key.
                #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
                pub secret_options: crate::openstack::SecretOptions,
                /// Further files by their paths, which are in /etc/ceph, /etc/SERVICE/files or /etc/keystone/domains.
                #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
                pub extra_files: crate::openstack::ExtraFiles,
                /// Authorization rules.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub policy_overrides: Option<crate::openstack::PolicyOverrides>,
                /// Who owns the stored configuration.
                #[serde(default)]
                pub management_policy: occ_core::management::ManagementPolicy,
            }
        }

        impl $name {
            /// Call it last, since users' options and files are checked against all that the spec has set.
            fn configure_shared(&self, blueprint: &mut crate::openstack::Blueprint<'_>) {
                if let Some(logging) = &self.logging {
                    blueprint.logging("logging", logging);
                }
                if let Some(policy) = &self.policy_overrides {
                    blueprint.policy(policy);
                }
                blueprint.extra_files(&self.extra_files);
                super::name_shared_fields(blueprint);
                blueprint.secret_options(&self.secret_options);
                blueprint.overrides(&self.config_overrides, self.custom_config.as_deref());
            }
        }
    };
}

mod cinder;
mod cinder_advice;
mod cinder_backend;
mod component;
mod glance;
mod keystone;
mod keystone_domains;
mod keystone_keys;
mod neutron;
mod neutron_ml2;
mod nova;
mod nova_cells;
mod placement;

pub use cinder::{CinderCounts, CinderSpec};
pub use cinder_backend::{CinderBackend, CinderBackendKind};
pub use component::{Component, Deployable, HttpApi, Image};
pub use glance::GlanceSpec;
pub use keystone::KeystoneSpec;
pub use keystone_keys::Fernet;
pub use neutron::NeutronSpec;
pub use neutron_ml2::{Ml2, Ovn};
pub use nova::{NovaCounts, NovaSpec};
pub use placement::PlacementSpec;
use serde_json::json;

use super::{Blueprint, Cache, KeystoneAuth, UnifiedLimits};

/// How many processes a pod runs. Left to itself, a service starts one per core of the node, whatever the pod may use.
fn processes(workers: Option<u16>, replicas: Option<u16>) -> u16 {
    workers.unwrap_or(replicas.unwrap_or(1).clamp(1, 8))
}

/// Like [`processes`], and checks the field.
fn workers(
    blueprint: &mut Blueprint<'_>,
    field: &str,
    set: Option<u16>,
    replicas: Option<u16>,
) -> u16 {
    blueprint.require(set != Some(0), field, "it is zero", "use 1 or more");
    processes(set, replicas)
}

/// Warns of setting the option that once held the API's processes.
fn warn_of_worker_option(blueprint: &mut Blueprint<'_>, key: &'static str, field: &str) {
    let reason = "the WSGI server starts the API's processes, and does not read this";
    blueprint.warn_if_set("DEFAULT", key, reason, &format!("use spec.{field}"));
}

/// A component that runs the program `SERVICE-NAME`.
fn worker(service: &str, name: &str, replicas: Option<u16>) -> Component {
    Component::new(name, replicas.unwrap_or(1)).running([format!("{service}-{name}")])
}

fn words(command: &str) -> Vec<String> {
    command.split(' ').map(str::to_owned).collect()
}

/// A refusal of these options points to their field even if the spec does not have it yet.
fn name_shared_fields(blueprint: &mut Blueprint<'_>) {
    for option in [
        "oslo_policy.policy_file",
        "oslo_policy.policy_dirs",
        "oslo_policy.policy_default_rule",
    ] {
        blueprint.spec_fields.add("policyOverrides", option);
    }
    for option in ["DEFAULT.log_config_append", "DEFAULT.log_config"] {
        blueprint.spec_fields.add("logging", option);
    }
}

fn authenticate(
    blueprint: &mut Blueprint<'_>,
    auth: &KeystoneAuth,
    cache: &Option<Cache>,
    clients: &[&str],
    limits: Option<&UnifiedLimits>,
) {
    let mut clients = clients.to_vec();
    if let Some(limits) = limits {
        blueprint.unified_limits("limits", limits, auth);
        if limits.secret_ref.is_none() {
            clients.push("oslo_limit");
        }
    }
    blueprint.keystone_auth("keystoneAuth", auth, &clients);
    if let Some(cache) = cache {
        blueprint.token_cache("cache", cache);
    }
    blueprint.reserve(
        "cache",
        [
            "keystone_authtoken.memcached_servers",
            "keystone_authtoken.memcache_servers",
        ],
    );
    let tls_options = ["enabled", "cafile", "certfile", "keyfile"];
    blueprint.reserve(
        "cache.tls",
        tls_options.map(|name| format!("keystone_authtoken.memcache_tls_{name}")),
    );
}

fn keep_state_in_var_lib(blueprint: &mut Blueprint<'_>) {
    let state = format!("/var/lib/{}", blueprint.service);
    blueprint.defaults(
        json!({"oslo_concurrency": {"lock_path": format!("{state}/tmp")}, "DEFAULT": {"state_path": state}}),
    );
}

/// Waits for the database for ever, and renews connections before a proxy drops them.
fn reconnect(blueprint: &mut Blueprint<'_>, section: &str) {
    blueprint.defaults(json!({section: {"max_retries": -1, "connection_recycle_time": 600}}));
}
