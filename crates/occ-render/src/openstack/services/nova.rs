use serde_json::json;

use super::{authenticate, keep_state_in_var_lib, reconnect, workers};
use crate::openstack::{
    Blueprint, Database, KeystoneAuth, Messaging, RbdStorage, Service, UnifiedLimits, storage::CEPH_CONF,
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
    runs |spec| [
        ("api", spec.replicas.api),
        ("scheduler", spec.replicas.scheduler),
        ("conductor", spec.replicas.conductor),
    ]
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

impl NovaSpec {
    /// The secret file that holds cell0's URL, for `nova-manage cell_v2 map_cell0`. No option holds it.
    pub const CELL0_URL_FILE: &str = "cell0-url";
}

impl Service for NovaSpec {
    fn name(&self) -> &str {
        "nova"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        keep_state_in_var_lib(blueprint);
        for (field, section, database) in
            [("database", "database", &self.database), ("apiDatabase", "api_database", &self.api_database)]
        {
            reconnect(blueprint, section);
            blueprint.database(field, section, database);
        }
        let cell0 = match &self.cell0_database {
            Some(cell0) => blueprint.database_url("cell0Database", cell0),
            None => blueprint.database_url(
                "database",
                &Database { name: format!("{}_cell0", self.database.name), ..self.database.clone() },
            ),
        };
        blueprint.add_secret_file(Self::CELL0_URL_FILE, cell0);
        blueprint.messaging("messaging", &self.messaging);
        self.cache.iter().for_each(|cache| blueprint.cache("cache", cache));

        let (region, limits) = (&self.keystone_auth.region, self.limits.as_ref());
        authenticate(
            blueprint,
            &self.keystone_auth,
            &self.cache,
            &["service_user", "placement", "neutron"],
            limits,
        );
        blueprint.set(
            "keystoneAuth",
            json!({"glance": {"region_name": region}, "cinder": {"os_region_name": region}}),
        );
        blueprint
            .set("limits", json!({"quota": {"driver": limits.map(|_| "nova.quota.UnifiedLimitsDriver")}}));
        blueprint.protect(["cinder.endpoint_template", "api.vendordata_dynamic_targets"]);

        if let Some(storage) = &self.storage {
            blueprint.ceph("storage", storage);
            blueprint.set(
                "storage",
                json!({"libvirt": {
                    "images_type": "rbd",
                    "images_rbd_pool": storage.rbd_pool,
                    "images_rbd_ceph_conf": CEPH_CONF,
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
        let filters = blueprint.comma_list("schedulerFilters", &self.scheduler_filters);
        blueprint.set("schedulerFilters", json!({"filter_scheduler": {"enabled_filters": filters}}));
        self.configure_shared(blueprint);
    }
}
