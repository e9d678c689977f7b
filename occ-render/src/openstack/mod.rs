//! Typed specs of OpenStack services, rendered to the files that each service needs.
//!
//! ```
//! use occ_render::{occ_core::{files::Inputs, format::decode, serde_json::json}, openstack::{KeystoneSpec, Renderer}};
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
//! # Ok::<(), occ_render::occ_core::Findings>(())
//! ```

/// Declares a struct of a CRD: camelCase, closed to unknown fields, and open to new ones in later releases.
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
mod config;
mod connections;
mod effective;
mod extra_files;
mod lists;
mod logging;
mod manifest;
mod missing_files;
mod overrides;
mod places;
mod renderer;
mod routes;
mod secrets_file;
mod services;
mod storage;
mod warnings;

pub use blueprint::{Blueprint, Service};
pub use config::{Keyring, ServiceConfig};
pub use connections::{
    Cache, ClusterKind, Database, KeystoneAuth, LocalRef, Messaging, Tls, UnifiedLimits,
};
pub use extra_files::{ExtraFiles, FileSource};
pub use logging::{LogLevel, Logging};
pub use manifest::Manifest;
pub use overrides::{OptionMap, PolicyOverrides, SecretOptions};
pub use renderer::Renderer;
pub use services::*;
pub use storage::{RbdStorage, StorageKind};
