//! The trait that every service's spec implements.

use super::blueprint::Blueprint;

/// An OpenStack service's spec. Implement it for a service that this crate lacks.
///
/// ```
/// use occ::openstack::{Blueprint, Database, Service};
/// use serde_json::json;
///
/// struct Barbican {
///     database: Database,
/// }
///
/// impl Service for Barbican {
///     fn name(&self) -> &str {
///         "barbican"
///     }
///
///     fn configure(&self, blueprint: &mut Blueprint<'_>) {
///         blueprint.defaults(json!({"secretstore": {"enabled_secretstore_plugins": "store_crypto"}}));
///         blueprint.database("database", "database", &self.database);
///     }
/// }
/// ```
pub trait Service: Send + Sync {
    /// The name in lower case. The files go to `/etc/NAME`, and overlays are labelled with it.
    fn name(&self) -> &str;

    /// The name of the file that holds most options, and `customConfig`.
    fn main_file(&self) -> String {
        format!("{}.conf", self.name())
    }

    /// Says which options the spec sets. [`Renderer::references`](super::Renderer::references) calls it too,
    /// without any Secrets or ConfigMaps, to learn which ones it reads.
    fn configure(&self, blueprint: &mut Blueprint<'_>);
}
