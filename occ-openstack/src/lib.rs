//! Typed specs of OpenStack services, rendered to the files that each service needs.
//!
//! ```
//! use occ::{files::Inputs, format::decode, openstack::{KeystoneSpec, Renderer}};
//! use serde_json::json;
//!
//! let spec: KeystoneSpec = decode(&json!({
//!     "image": {"repository": "keystone", "tag": "28.0.0"},
//!     "database": {"clusterRef": {"name": "mariadb"}, "name": "keystone", "secretRef": {"name": "db"}},
//!     "configOverrides": {"keystone.conf": {"token": {"expiration": 7200}}},
//! }))?;
//! let inputs = Inputs::new().with_secret("db", [("username", "keystone"), ("password", "s3cr3t")]);
//!
//! let config = Renderer::new().render(&spec, &"openstack".parse()?, &inputs)?;
//! assert!(config.rendered().files().public()["keystone.conf"].contains("expiration = 7200"));
//! assert_eq!(config.paths_of("keystone.conf"), ["/etc/keystone/keystone.conf"]);
//! # Ok::<(), occ::Findings>(())
//! ```

// To read the code, start at `renderer`. It renders a spec in three steps:
//
// 1. It makes an empty `blueprint`.
// 2. The spec, which is one of the `services`, fills the blueprint. The code for the fields that several services
//    have, such as `database`, is in `fields`.
// 3. `assembly` turns the blueprint into files, and returns them as a `config`.
//
// `manifest` reads a spec from YAML for the renderer. The other files hold values that these steps share, and know
// nothing of the steps.

/// Declares a struct of a CRD. Its fields are camelCase, unknown fields are refused, and later releases may add some.
/// Doc comments become the CRD's descriptions, so they are plain text.
macro_rules! spec {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[non_exhaustive]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }
    };
}

mod assembly;
mod blueprint;
mod catalogues;
mod conditional_warning;
mod config;
mod effective;
mod fields;
mod keyring;
mod manifest;
pub mod oslo;
mod pod_paths;
mod renderer;
mod service;
mod services;
mod settings;
mod spec;

pub use blueprint::Blueprint;
pub use config::ServiceConfig;
pub use fields::{
    cache::Cache,
    ceph::{RbdStorage, StorageKind},
    database::Database,
    extra_files::{ExtraFiles, FileSource},
    keystone_auth::{KeystoneAuth, UnifiedLimits},
    messaging::Messaging,
    tls::Tls,
};
pub use keyring::Keyring;
pub use manifest::Manifest;
pub use renderer::Renderer;
pub use service::Service;
pub use services::*;
pub use settings::ClusterKind;
pub use spec::{LocalRef, LogLevel, Logging, OptionMap, PolicyOverrides, SecretOptions};
