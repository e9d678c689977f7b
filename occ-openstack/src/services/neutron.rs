//! Neutron's spec.

use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    common_options::{Authentication, keep_state_in_var_lib},
    component::{Component, Deployable, HttpApi, Image, command, daemon},
    neutron_ml2::Ml2,
    processes::{check_workers, process_count},
};
use crate::{
    blueprint::Blueprint,
    fields::{keystone_auth::KeystoneAuth, messaging::Messaging},
    service::Service,
};

service_spec! {
    /// Neutron, the network service.
    pub struct NeutronSpec {
        /// The message bus.
        pub messaging: Messaging,
        /// How Neutron authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The ML2 plugin.
        pub ml2: Ml2,
        /// How many pods run the API, and how many the RPC server. It is 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
        /// How many API processes each pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
    }
}

impl Service for NeutronSpec {
    fn name(&self) -> &str {
        "neutron"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        keep_state_in_var_lib(blueprint);
        blueprint.defaults(json!({"DEFAULT": {"core_plugin": "ml2", "auth_strategy": "keystone"}}));
        blueprint.database("database", "database", &self.database);
        blueprint.messaging("messaging", &self.messaging);
        let authentication = Authentication {
            auth: &self.keystone_auth,
            cache: self.cache.as_ref(),
            clients: &["nova", "placement"],
            limits: None,
        };
        authentication.configure(blueprint);
        check_workers(blueprint, "workers", self.workers);
        let count = process_count(self.workers, self.replicas);
        blueprint.set("workers", json!({"DEFAULT": {"api_workers": count}}));
        self.ml2.configure(blueprint);
        self.configure_shared(blueprint);
    }
}

impl Deployable for NeutronSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let replicas = self.replicas.unwrap_or(1);
        let processes = process_count(self.workers, self.replicas);
        let server = Component::new("server", replicas)
            .serving(
                "neutron.wsgi.api",
                HttpApi::new(9696, "/healthcheck"),
                processes,
            )
            // The OVN driver tells the processes of one start apart from earlier ones by this.
            .running(["--set=start-time=@(callint://uwsgi_now)"]);
        let at_most_one = Some(replicas.min(1));
        let mut components = vec![
            server,
            daemon("neutron", "rpc-server", self.replicas),
            daemon("neutron", "periodic-workers", at_most_one),
        ];
        if self.ml2.ovn.is_some() {
            components.push(daemon("neutron", "ovn-maintenance-worker", at_most_one));
        }
        components
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(command("neutron-db-manage upgrade heads"))
    }
}
