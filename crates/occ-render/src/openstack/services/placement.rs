use serde_json::json;

use super::authenticate;
use crate::openstack::{Blueprint, KeystoneAuth, Service};

service_spec! {
    /// Placement, which tracks resources.
    pub struct PlacementSpec {
        /// How Placement authenticates.
        pub keystone_auth: KeystoneAuth,
        /// How many pods run the API, 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
    }
    runs |spec| [("api", spec.replicas)]
}

impl Service for PlacementSpec {
    fn name(&self) -> &str {
        "placement"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.defaults(json!({"api": {"auth_strategy": "keystone"}}));
        blueprint.database("database", "placement_database", &self.database);
        authenticate(blueprint, &self.keystone_auth, &self.cache, &[], None);
        self.configure_shared(blueprint);
    }
}
