//! Nova's spec.

use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    common_options::{Authentication, keep_database_connected, keep_state_in_var_lib},
    component::{Component, Deployable, HttpApi, Image, daemon},
    nova_cells,
    processes::{check_workers, process_count, warn_of_worker_option},
};
use crate::{
    blueprint::Blueprint,
    fields::{
        ceph::RbdStorage,
        database::Database,
        keystone_auth::{KeystoneAuth, UnifiedLimits},
        messaging::Messaging,
    },
    service::Service,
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
        keep_database_connected(blueprint, "database");
        blueprint.database("database", "database", &self.database);
        keep_database_connected(blueprint, "api_database");
        blueprint.database("apiDatabase", "api_database", &self.api_database);
        let bus = blueprint.connect_to_bus("messaging", &self.messaging);
        nova_cells::add_url_files(
            blueprint,
            &self.database,
            self.cell0_database.as_ref(),
            &bus,
        );
        if let Some(cache) = &self.cache {
            blueprint.cache("cache", cache);
        }

        let authentication = Authentication {
            auth: &self.keystone_auth,
            cache: self.cache.as_ref(),
            clients: &["service_user", "placement", "neutron", "cinder"],
            limits: self.limits.as_ref(),
        };
        authentication.configure(blueprint);
        blueprint.set(
            "keystoneAuth",
            json!({"glance": {"region_name": self.keystone_auth.region}}),
        );
        if self.limits.is_some() {
            blueprint.set(
                "limits",
                json!({"quota": {"driver": "nova.quota.UnifiedLimitsDriver"}}),
            );
        }
        blueprint.only_from_secrets(["cinder.endpoint_template", "api.vendordata_dynamic_targets"]);

        self.configure_storage(blueprint);
        self.configure_workers(blueprint);
        let filters = blueprint.comma_list("schedulerFilters", &self.scheduler_filters);
        blueprint.set(
            "schedulerFilters",
            json!({"filter_scheduler": {"enabled_filters": filters}}),
        );
        self.configure_shared(blueprint);
    }
}

impl NovaSpec {
    /// The secret file that holds cell0's URL, for `nova-manage cell_v2 map_cell0`. No option holds it.
    pub const CELL0_URL_FILE: &str = nova_cells::CELL0_URL_FILE;
    /// The secret file that holds the main cell's database URL, for `nova-manage cell_v2 create_cell`.
    pub const CELL1_DATABASE_URL_FILE: &str = nova_cells::CELL1_DATABASE_URL_FILE;
    /// The secret file that holds the main cell's transport URL, for the same command.
    pub const CELL1_TRANSPORT_URL_FILE: &str = nova_cells::CELL1_TRANSPORT_URL_FILE;

    fn configure_storage(&self, blueprint: &mut Blueprint<'_>) {
        let Some(storage) = &self.storage else {
            return;
        };
        blueprint.ceph("storage", storage);
        let options = json!({
            "images_type": "rbd",
            "images_rbd_pool": storage.rbd_pool,
            "images_rbd_ceph_conf": storage.ceph_conf_path(),
            "rbd_user": storage.rbd_user,
            "rbd_secret_uuid": storage.rbd_secret_uuid,
        });
        blueprint.set("storage", json!({"libvirt": options}));
    }

    fn configure_workers(&self, blueprint: &mut Blueprint<'_>) {
        let Self {
            workers, replicas, ..
        } = self;
        check_workers(blueprint, "workers.api", workers.api);
        check_workers(blueprint, "workers.scheduler", workers.scheduler);
        check_workers(blueprint, "workers.conductor", workers.conductor);
        let counts = json!({
            "DEFAULT": {"osapi_compute_workers": process_count(workers.api, replicas.api)},
            "scheduler": {"workers": process_count(workers.scheduler, replicas.scheduler)},
            "conductor": {"workers": process_count(workers.conductor, replicas.conductor)},
        });
        blueprint.set("workers", counts);
        warn_of_worker_option(blueprint, "osapi_compute_workers", "workers.api");
    }
}

impl Deployable for NovaSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = process_count(self.workers.api, self.replicas.api);
        let api = Component::new("api", self.replicas.api.unwrap_or(1));
        vec![
            api.serving(
                "nova.wsgi.osapi_compute",
                HttpApi::new(8774, "/"),
                processes,
            ),
            daemon("nova", "scheduler", self.replicas.scheduler),
            daemon("nova", "conductor", self.replicas.conductor),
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
