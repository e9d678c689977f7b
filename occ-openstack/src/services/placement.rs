//! Placement's spec.

use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    common_options::Authentication,
    component::{Component, Deployable, HttpApi, Image, command},
    processes::{check_workers, process_count},
};
use crate::{blueprint::Blueprint, fields::keystone_auth::KeystoneAuth, service::Service};

service_spec! {
    /// Placement, which tracks resources.
    pub struct PlacementSpec {
        /// How Placement authenticates.
        pub keystone_auth: KeystoneAuth,
        /// How many pods run the API, 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
        /// How many processes each pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
    }
}

impl Service for PlacementSpec {
    fn name(&self) -> &str {
        "placement"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.defaults(json!({"api": {"auth_strategy": "keystone"}}));
        blueprint.database("database", "placement_database", &self.database);
        let authentication = Authentication {
            auth: &self.keystone_auth,
            cache: self.cache.as_ref(),
            clients: &[],
            limits: None,
        };
        authentication.configure(blueprint);
        check_workers(blueprint, "workers", self.workers);
        self.configure_shared(blueprint);
    }
}

impl Deployable for PlacementSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = process_count(self.workers, self.replicas);
        let api = Component::new("api", self.replicas.unwrap_or(1));
        vec![api.serving("placement.wsgi.api", HttpApi::new(8778, "/"), processes)]
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(command("placement-manage db sync"))
    }
}
