use std::collections::BTreeMap;

use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    Component, Deployable, HttpApi, Image, authenticate, processes, warn_of_worker_option, words,
    workers,
};
use crate::openstack::{
    Blueprint, KeystoneAuth, RbdStorage, Service, StorageKind, UnifiedLimits, storage::CEPH_OPTIONS,
};

service_spec! {
    /// Glance, the image service.
    pub struct GlanceSpec {
        /// How Glance authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The default store for images. It is named after its backend.
        pub storage: RbdStorage,
        /// Further stores, by name.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        #[cfg_attr(feature = "schemars", schemars(extend("maxProperties" = 64)))]
        pub extra_stores: BTreeMap<String, RbdStorage>,
        /// How many pods run the API, 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
        /// How many processes each pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
        /// Takes quotas from Keystone.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub limits: Option<UnifiedLimits>,
    }
}

impl Service for GlanceSpec {
    fn name(&self) -> &str {
        "glance"
    }

    fn main_file(&self) -> String {
        "glance-api.conf".into()
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.defaults(json!({
            // The stock pipeline is unauthenticated, and Glance would name the file after its last --config-file.
            "paste_deploy": {"flavor": "keystone", "config_file": blueprint.path("glance-api-paste.ini")},
            "os_glance_staging_store": {"filesystem_store_datadir": "/var/lib/glance/staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": "/var/lib/glance/tasks"},
        }));
        blueprint.only_from_secrets(["DEFAULT.allow_anonymous_access"]);
        blueprint.database("database", "database", &self.database);
        authenticate(
            blueprint,
            &self.keystone_auth,
            &self.cache,
            &[],
            self.limits.as_ref(),
        );
        blueprint.set(
            "limits",
            json!({"DEFAULT": {"use_keystone_limits": self.limits.as_ref().map(|_| true)}}),
        );

        self.configure_stores(blueprint);
        let count = workers(blueprint, "workers", self.workers, self.replicas);
        blueprint.set("workers", json!({"DEFAULT": {"workers": count}}));
        warn_of_worker_option(blueprint, "workers", "workers");
        self.configure_shared(blueprint);
    }
}

impl GlanceSpec {
    fn configure_stores(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.reserve(
            "storage or spec.extraStores",
            CEPH_OPTIONS.map(|key| format!("*.{key}")),
        );
        let default_store = driver_of(&self.storage);
        self.configure_store(blueprint, "storage", default_store, &self.storage);

        let mut enabled = vec![format!("{default_store}:{default_store}")];
        for (name, store) in &self.extra_stores {
            let field = format!("extraStores.{name}");
            let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.bytes().all(|byte| {
                    byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte)
                });
            blueprint.require(
                is_name,
                &field,
                "this is no store's name",
                "use lower-case letters, digits, `-` and `_`",
            );
            let is_other_section = name != "file"
                && blueprint
                    .bundled_catalogue()
                    .is_some_and(|catalogue| catalogue.has_section(name));
            let is_taken = name == default_store
                || name == "default"
                || name.starts_with("os_glance_")
                || is_other_section;
            blueprint.require(
                !is_taken,
                &field,
                "this is the name of another store or section",
                "choose another",
            );
            if is_name && !is_taken {
                self.configure_store(blueprint, &field, name, store);
                enabled.push(format!("{name}:{}", driver_of(store)));
            }
        }
        blueprint.set(
            "storage",
            json!({"DEFAULT": {"enabled_backends": enabled.join(",")}, "glance_store": {"default_backend": default_store}}),
        );
    }

    fn configure_store(
        &self,
        blueprint: &mut Blueprint<'_>,
        field: &str,
        name: &str,
        store: &RbdStorage,
    ) {
        if store.backend == StorageKind::Rbd {
            blueprint.ceph(field, store);
            let options = json!({
                "rbd_store_pool": store.rbd_pool,
                "rbd_store_user": store.rbd_user,
                "rbd_store_ceph_conf": store.ceph_conf_path(),
            });
            return blueprint.set(field, json!({name: options}));
        }

        let without_rbd_fields = RbdStorage {
            backend: StorageKind::File,
            claim_name: store.claim_name.clone(),
            ..RbdStorage::default()
        };
        blueprint.require(
            *store == without_rbd_fields,
            field,
            "a file store has no rbd fields",
            "remove them",
        );
        let claim_field = format!("{field}.claimName");
        match self.volume_claim() {
            Some(claim) => {
                let is_same = store.claim_name.as_ref().is_none_or(|own| own == claim);
                blueprint.require(
                    is_same,
                    &claim_field,
                    "all file stores share one volume",
                    "name one claim",
                );
            }
            None => {
                let problem = "each pod keeps its own images, and loses them when it ends";
                blueprint.warn_if_self_contained(
                    &claim_field,
                    problem,
                    "name a PersistentVolumeClaim",
                );
            }
        }
        let folder = format!("/var/lib/glance/stores/{name}");
        blueprint.set(field, json!({name: {"filesystem_store_datadir": folder}}));
    }
}

fn driver_of(store: &RbdStorage) -> &'static str {
    match store.backend {
        StorageKind::Rbd => "rbd",
        StorageKind::File => "file",
    }
}

impl Deployable for GlanceSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = processes(self.workers, self.replicas);
        let api = Component::new("api", self.replicas.unwrap_or(1));
        let api = api.serving(
            "glance.wsgi.api",
            HttpApi::new(9292, "/healthcheck"),
            processes,
        );
        // An upload holds its thread for long, and the probe needs one too.
        vec![api.running(["--threads=4"])]
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(words("glance-manage db sync"))
    }

    fn volume_claim(&self) -> Option<&str> {
        let mut stores = std::iter::once(&self.storage).chain(self.extra_stores.values());
        stores.find_map(|store| store.claim_name.as_deref())
    }
}
