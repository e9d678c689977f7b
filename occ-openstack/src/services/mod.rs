//! The specs of the six services. Each fills a blueprint with its own fields, and says which programs to run.

/// Declares a service's spec, with the fields that all of them share.
macro_rules! service_spec {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        spec! {
            $(#[$meta])*
            pub struct $name {
                /// The container image.
                pub image: super::component::Image,
                /// The service's database.
                pub database: crate::fields::database::Database,
                /// The cache.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub cache: Option<crate::fields::cache::Cache>,
                $($fields)*
                /// Log levels and format.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub logging: Option<crate::spec::Logging>,
                /// Options by file, section and key. A list gets commas or a repeated key, as its option needs.
                #[serde(default, skip_serializing_if = "crate::spec::OptionMap::is_empty")]
                pub config_overrides: crate::spec::OptionMap,
                /// Text in the form of the main file, which beats configOverrides.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub custom_config: Option<String>,
                /// Options whose values are in Secrets, by section and key.
                #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
                pub secret_options: crate::spec::SecretOptions,
                /// Further files by their paths, which are in /etc/ceph, /etc/SERVICE/files or /etc/keystone/domains.
                #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
                pub extra_files: crate::fields::extra_files::ExtraFiles,
                /// Authorization rules.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub policy_overrides: Option<crate::spec::PolicyOverrides>,
                /// Who owns the stored configuration.
                #[serde(default)]
                pub management_policy: occ_core::management::ManagementPolicy,
            }
        }

        impl $name {
            /// Call it last, since users' options and files are checked against all that the spec has set.
            fn configure_shared(&self, blueprint: &mut crate::blueprint::Blueprint<'_>) {
                if let Some(logging) = &self.logging {
                    blueprint.logging("logging", logging);
                }
                if let Some(policy) = &self.policy_overrides {
                    blueprint.policy(policy);
                }
                blueprint.extra_files(&self.extra_files);
                super::common_options::note_shared_fields(blueprint);
                blueprint.secret_options(&self.secret_options);
                blueprint.overrides(&self.config_overrides, self.custom_config.as_deref());
            }
        }
    };
}

mod cinder;
mod cinder_advice;
mod cinder_backend;
mod common_options;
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
mod processes;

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
