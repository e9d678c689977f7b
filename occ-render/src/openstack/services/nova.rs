use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    Component, Deployable, HttpApi, Image, authenticate, keep_state_in_var_lib, nova_cells,
    processes, reconnect, warn_of_worker_option, worker, workers,
};
use crate::openstack::{
    Blueprint, Database, KeystoneAuth, Messaging, RbdStorage, Service, UnifiedLimits,
};

service_spec! {
    /// Nova, the compute service.
    pub struct NovaSpec {
        /// The API database.
        pub api_database: Database,
        /// The database of instances that failed to schedule. By default, the main one's name plus _cell0.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cell0_database: Option<Database>,
        /// The message bus.
        pub messaging: Messaging,
        /// How Nova authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The pool for instances' disks.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub storage: Option<RbdStorage>,
        /// How many pods run each component, 1 by default.
        #[serde(default)]
        pub replicas: NovaCounts,
        /// How many processes each pod runs. By default, as many as there are replicas, up to 8.
        #[serde(default)]
        pub workers: NovaCounts,
        /// The scheduler's filters in order, if not Nova's own choice.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub scheduler_filters: Vec<String>,
        /// Takes quotas from Keystone.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub limits: Option<UnifiedLimits>,
    }
}

spec! {
    /// A number for each of Nova's components.
    pub struct NovaCounts {
        /// For the API.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub api: Option<u16>,
        /// For the scheduler.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub scheduler: Option<u16>,
        /// For the conductor.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub conductor: Option<u16>,
    }
}

impl Service for NovaSpec {
    fn name(&self) -> &str {
        "nova"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        keep_state_in_var_lib(blueprint);
        reconnect(blueprint, "database");
        blueprint.database("database", "database", &self.database);
        reconnect(blueprint, "api_database");
        blueprint.database("apiDatabase", "api_database", &self.api_database);
        let bus = blueprint.connect_to_bus("messaging", &self.messaging);
        self.add_cell_urls(blueprint, &bus);
        if let Some(cache) = &self.cache {
            blueprint.cache("cache", cache);
        }

        let limits = self.limits.as_ref();
        let clients = ["service_user", "placement", "neutron", "cinder"];
        authenticate(
            blueprint,
            &self.keystone_auth,
            &self.cache,
            &clients,
            limits,
        );
        blueprint.set(
            "keystoneAuth",
            json!({"glance": {"region_name": self.keystone_auth.region}}),
        );
        blueprint.set(
            "limits",
            json!({"quota": {"driver": limits.map(|_| "nova.quota.UnifiedLimitsDriver")}}),
        );
        blueprint.only_from_secrets(["cinder.endpoint_template", "api.vendordata_dynamic_targets"]);

        if let Some(storage) = &self.storage {
            blueprint.ceph("storage", storage);
            blueprint.set(
                "storage",
                json!({"libvirt": {
                    "images_type": "rbd",
                    "images_rbd_pool": storage.rbd_pool,
                    "images_rbd_ceph_conf": storage.ceph_conf_path(),
                    "rbd_user": storage.rbd_user,
                    "rbd_secret_uuid": storage.rbd_secret_uuid,
                }}),
            );
        }

        let (set, replicas) = (&self.workers, &self.replicas);
        let counts = json!({
            "DEFAULT": {"osapi_compute_workers": workers(blueprint, "workers.api", set.api, replicas.api)},
            "scheduler": {"workers": workers(blueprint, "workers.scheduler", set.scheduler, replicas.scheduler)},
            "conductor": {"workers": workers(blueprint, "workers.conductor", set.conductor, replicas.conductor)},
        });
        blueprint.set("workers", counts);
        warn_of_worker_option(blueprint, "osapi_compute_workers", "workers.api");
        let filters = blueprint.comma_list("schedulerFilters", &self.scheduler_filters);
        blueprint.set(
            "schedulerFilters",
            json!({"filter_scheduler": {"enabled_filters": filters}}),
        );
        self.configure_shared(blueprint);
    }
}

impl Deployable for NovaSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = processes(self.workers.api, self.replicas.api);
        let api = Component::new("api", self.replicas.api.unwrap_or(1));
        vec![
            api.serving(
                "nova.wsgi.osapi_compute",
                HttpApi::new(8774, "/"),
                processes,
            ),
            worker("nova", "scheduler", self.replicas.scheduler),
            worker("nova", "conductor", self.replicas.conductor),
        ]
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(vec![
            "sh".into(),
            "-ec".into(),
            nova_cells::MIGRATION.into(),
        ])
    }
}
