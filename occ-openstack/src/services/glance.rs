//! Glance's spec, and its stores.

use std::collections::BTreeMap;

use occ_core::management::ManagementPolicy;
use serde_json::json;

use super::{
    common_options::Authentication,
    component::{Component, Deployable, HttpApi, Image, command},
    processes::{check_workers, process_count, warn_of_worker_option},
};
use crate::{
    blueprint::Blueprint,
    fields::{
        ceph::{CEPH_OPTIONS, RbdStorage, StorageKind},
        keystone_auth::{KeystoneAuth, UnifiedLimits},
    },
    service::Service,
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
            // Without `flavor`, Glance would not authenticate requests. Without `config_file`, it would derive the
            // paste file's name from its last --config-file.
            "paste_deploy": {"flavor": "keystone", "config_file": blueprint.path("glance-api-paste.ini")},
            "os_glance_staging_store": {"filesystem_store_datadir": "/var/lib/glance/staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": "/var/lib/glance/tasks"},
        }));
        blueprint.only_from_secrets(["DEFAULT.allow_anonymous_access"]);
        blueprint.database("database", "database", &self.database);
        let authentication = Authentication {
            auth: &self.keystone_auth,
            cache: self.cache.as_ref(),
            clients: &[],
            limits: self.limits.as_ref(),
        };
        authentication.configure(blueprint);
        if self.limits.is_some() {
            blueprint.set("limits", json!({"DEFAULT": {"use_keystone_limits": true}}));
        }

        self.configure_stores(blueprint);
        check_workers(blueprint, "workers", self.workers);
        let count = process_count(self.workers, self.replicas);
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
            let is_valid = is_store_name(name);
            if !is_valid {
                let remedy =
                    "start with a lower-case letter, and go on with those, digits, `-` and `_`";
                blueprint.refuse(&field, "a store cannot have this name", remedy);
            }
            if name == default_store || is_reserved_section(blueprint, name) {
                let problem = "this is the name of another store or section";
                blueprint.refuse(&field, problem, "choose another name");
            } else if is_valid {
                self.configure_store(blueprint, &field, name, store);
                enabled.push(format!("{name}:{}", driver_of(store)));
            }
        }
        let sections = json!({
            "DEFAULT": {"enabled_backends": enabled.join(",")},
            "glance_store": {"default_backend": default_store},
        });
        blueprint.set("storage", sections);
    }

    /// A store's options go in a section with its name.
    fn configure_store(
        &self,
        blueprint: &mut Blueprint<'_>,
        field: &str,
        name: &str,
        store: &RbdStorage,
    ) {
        let options = match store.backend {
            StorageKind::Rbd => {
                blueprint.ceph(field, store);
                json!({
                    "rbd_store_pool": store.rbd_pool,
                    "rbd_store_user": store.rbd_user,
                    "rbd_store_ceph_conf": store.ceph_conf_path(),
                })
            }
            StorageKind::File => {
                self.check_file_store(blueprint, field, store);
                json!({"filesystem_store_datadir": format!("/var/lib/glance/stores/{name}")})
            }
        };
        blueprint.set(field, json!({name: options}));
    }

    fn check_file_store(&self, blueprint: &mut Blueprint<'_>, field: &str, store: &RbdStorage) {
        let without_rbd_fields = RbdStorage {
            backend: StorageKind::File,
            claim_name: store.claim_name.clone(),
            ..RbdStorage::default()
        };
        if *store != without_rbd_fields {
            let remedy = "remove every field but backend and claimName";
            blueprint.refuse(field, "a file store has no rbd fields", remedy);
        }

        let claim_field = format!("{field}.claimName");
        let Some(shared_claim) = self.volume_claim() else {
            let problem = "each pod keeps its own images, and loses them when it ends";
            blueprint.warn_if_self_contained(&claim_field, problem, "name a PersistentVolumeClaim");
            return;
        };
        if let Some(claim) = &store.claim_name
            && claim != shared_claim
        {
            let remedy = "name the same claim in each of them";
            blueprint.refuse(&claim_field, "all file stores share one volume", remedy);
        }
    }
}

fn is_store_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'))
}

/// Whether Glance reads a section with this name for another purpose than a store's options.
fn is_reserved_section(blueprint: &Blueprint<'_>, name: &str) -> bool {
    if name == "default" || name.starts_with("os_glance_") {
        return true;
    }
    let catalogue = blueprint.catalogues().bundled();
    name != "file" && catalogue.is_some_and(|catalogue| catalogue.has_section(name))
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
        let processes = process_count(self.workers, self.replicas);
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
        Some(command("glance-manage db sync"))
    }

    fn volume_claim(&self) -> Option<&str> {
        let mut stores = std::iter::once(&self.storage).chain(self.extra_stores.values());
        stores.find_map(|store| store.claim_name.as_deref())
    }
}
