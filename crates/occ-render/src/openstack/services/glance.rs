use serde_json::json;

use super::{authenticate, workers};
use crate::openstack::{Blueprint, KeystoneAuth, RbdStorage, Service, UnifiedLimits, storage::CEPH_CONF};

service_spec! {
    /// Glance, the image service.
    pub struct GlanceSpec {
        /// How Glance authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The pool for images.
        pub storage: RbdStorage,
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
    runs |spec| [("api", spec.replicas)]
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
            // The stock pipeline is unauthenticated.
            "paste_deploy": {"flavor": "keystone"},
            "os_glance_staging_store": {"filesystem_store_datadir": "/var/lib/glance/staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": "/var/lib/glance/tasks"},
        }));
        blueprint.protect(["DEFAULT.allow_anonymous_access"]);
        blueprint.database("database", "database", &self.database);
        authenticate(blueprint, &self.keystone_auth, &self.cache, &[], self.limits.as_ref());
        blueprint
            .set("limits", json!({"DEFAULT": {"use_keystone_limits": self.limits.as_ref().map(|_| true)}}));

        blueprint.ceph("storage", &self.storage);
        blueprint.set("storage", json!({
            "DEFAULT": {"enabled_backends": "rbd:rbd"},
            "glance_store": {"default_backend": "rbd"},
            "rbd": {"rbd_store_pool": self.storage.rbd_pool, "rbd_store_user": self.storage.rbd_user, "rbd_store_ceph_conf": CEPH_CONF},
        }));
        let count = workers(blueprint, "workers", self.workers, self.replicas);
        blueprint.set("workers", json!({"DEFAULT": {"workers": count}}));
        self.configure_shared(blueprint);
    }
}
