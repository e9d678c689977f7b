//! The six services. Each is data over the one [`Blueprint`].

/// Declares a service's spec, with the fields that all of them share.
macro_rules! service_spec {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* } runs |$spec:ident| $components:expr) => {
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
                /// Options by file, section and key. A list is written as a repeated key.
                #[serde(default, skip_serializing_if = "crate::openstack::OptionMap::is_empty")]
                pub config_overrides: crate::openstack::OptionMap,
                /// Text in the form of the main file, which beats configOverrides.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub custom_config: Option<String>,
                /// Options whose values are in Secrets, by section and key.
                #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
                pub secret_options: crate::openstack::SecretOptions,
                /// Authorization rules.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub policy_overrides: Option<crate::openstack::PolicyOverrides>,
                /// Who owns the stored configuration.
                #[serde(default)]
                pub management_policy: occ_core::management::ManagementPolicy,
            }
        }

        impl super::Deployable for $name {
            fn image(&self) -> &super::Image {
                &self.image
            }

            fn components(&self) -> Vec<super::Component> {
                let $spec = self;
                $components.map(|(name, replicas)| super::Component::new(name, replicas.unwrap_or(1))).into()
            }

            fn management_policy(&self) -> occ_core::management::ManagementPolicy {
                self.management_policy
            }
        }

        impl $name {
            fn configure_shared(&self, blueprint: &mut crate::openstack::Blueprint<'_>) {
                self.logging.iter().for_each(|logging| blueprint.logging("logging", logging));
                self.policy_overrides.iter().for_each(|policy| blueprint.policy(policy));
                blueprint.secret_options(&self.secret_options);
                blueprint.overrides(&self.config_overrides, self.custom_config.as_deref());
            }
        }
    };
}

mod cinder;
mod glance;
mod keystone;
mod neutron;
mod nova;
mod placement;

pub use cinder::{CinderBackend, CinderBackendKind, CinderCounts, CinderSpec};
pub use glance::GlanceSpec;
pub use keystone::{Fernet, KeystoneSpec};
pub use neutron::{Ml2, NeutronSpec, Ovn};
pub use nova::{NovaCounts, NovaSpec};
pub use placement::PlacementSpec;
use serde_json::json;

use super::{Blueprint, Cache, KeystoneAuth, UnifiedLimits};

spec! {
    /// A container image.
    pub struct Image {
        /// The image without its tag.
        pub repository: String,
        /// The tag.
        pub tag: String,
    }
}

impl Image {
    /// The image `repository:tag`.
    pub fn new(repository: impl Into<String>, tag: impl Into<String>) -> Self {
        Self { repository: repository.into(), tag: tag.into() }
    }
}

/// One program of a service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Component {
    /// Its name within the service, such as `api`.
    pub name: String,
    /// Its number of pods.
    pub replicas: u16,
}

impl Component {
    /// A component with these parts.
    pub fn new(name: impl Into<String>, replicas: u16) -> Self {
        Self { name: name.into(), replicas }
    }
}

/// What an operator needs to know of a spec besides its files.
pub trait Deployable: super::Service {
    /// The image of every component.
    fn image(&self) -> &Image;

    /// The programs to run.
    fn components(&self) -> Vec<Component>;

    /// Who owns the stored configuration.
    fn management_policy(&self) -> occ_core::management::ManagementPolicy;
}

impl std::fmt::Display for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}

/// Left unset, a service starts one worker per core of the node, whatever the pod may use.
fn workers(blueprint: &mut Blueprint<'_>, field: &str, set: Option<u16>, replicas: Option<u16>) -> u16 {
    blueprint.require(set != Some(0), field, "it is zero", "use 1 or more");
    set.unwrap_or(replicas.unwrap_or(1).clamp(1, 8))
}

fn authenticate(
    blueprint: &mut Blueprint<'_>,
    auth: &KeystoneAuth,
    cache: &Option<Cache>,
    clients: &[&str],
    limits: Option<&UnifiedLimits>,
) {
    let clients: Vec<&str> = clients.iter().copied().chain(limits.map(|_| "oslo_limit")).collect();
    blueprint.keystone_auth("keystoneAuth", auth, &clients);
    cache.iter().for_each(|cache| blueprint.token_cache("cache", cache));
    blueprint.set("limits", json!({"oslo_limit": {"endpoint_id": limits.map(|limits| &limits.endpoint_id)}}));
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
