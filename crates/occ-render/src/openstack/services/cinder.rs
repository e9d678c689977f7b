use std::collections::{BTreeMap, BTreeSet};

use occ_core::files::SecretKeyRef;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{authenticate, keep_state_in_var_lib, workers};
use crate::{
    openstack::{
        Blueprint, KeystoneAuth, LocalRef, Messaging, OptionMap, RbdStorage, Service, StorageKind,
        storage::{CEPH_CONF, CEPH_OPTIONS},
    },
    oslo::check_name,
};

/// Sections that Cinder and its libraries read for other purposes. So are those that start with `oslo_` or `privsep`.
const TAKEN_SECTIONS: &str = "default backend backend_defaults barbican barbican_service_user cache coordination \
    cors database fc-zone-manager glance healthcheck key_manager keystone_authtoken nova paste_deploy cinder_sys_admin \
    profiler service_user ssl vault";

service_spec! {
    /// Cinder, the volume service.
    pub struct CinderSpec {
        /// The message bus.
        pub messaging: Messaging,
        /// How Cinder authenticates.
        pub keystone_auth: KeystoneAuth,
        /// The storage backends.
        #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 64), extend("x-kubernetes-validations" = [{
            "rule": "self.all(a, self.exists_one(b, a.name.lowerAscii() == b.name.lowerAscii()))",
            "message": "backend names must differ in more than case",
        }])))]
        pub backends: Vec<CinderBackend>,
        /// The type of volumes that ask for none. It must exist in Cinder.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub default_volume_type: Option<String>,
        /// How many pods run each component, 1 by default.
        #[serde(default)]
        pub replicas: CinderCounts,
        /// How many processes each API pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
        /// The scheduler's filters in order, if not Cinder's own choice.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub scheduler_filters: Vec<String>,
    }
    runs |spec| [
        ("api", spec.replicas.api),
        ("scheduler", spec.replicas.scheduler),
        ("volume", spec.replicas.volume),
    ]
}

spec! {
    /// A number for each of Cinder's components.
    pub struct CinderCounts {
        /// For the API.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub api: Option<u16>,
        /// For the scheduler.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub scheduler: Option<u16>,
        /// For the volume manager.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub volume: Option<u16>,
    }
}

/// Which driver a Cinder backend uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CinderBackendKind {
    /// Ceph RBD.
    #[default]
    Rbd,
    /// Any other driver.
    Vendor,
}

spec! {
    /// One storage backend, which becomes a section of cinder.conf.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {
            "rule": "self.backend != 'rbd' || (has(self.rbdPool) && has(self.rbdUser) && has(self.cephSecretRef))",
            "message": "an rbd backend needs rbdPool, rbdUser and cephSecretRef",
        },
        {"rule": "(self.backend == 'vendor') == has(self.driver)", "message": "a vendor backend needs a driver, and only it has one"},
    ])))]
    pub struct CinderBackend {
        /// Its name, which volume types refer to.
        #[cfg_attr(feature = "schemars", schemars(length(max = 64), regex(pattern = "^[A-Za-z0-9_.-]+$")))]
        pub name: String,
        /// Which driver it uses.
        pub backend: CinderBackendKind,
        /// For rbd: the pool.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rbd_pool: Option<String>,
        /// For rbd: the Ceph user, without the client prefix.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rbd_user: Option<String>,
        /// For rbd: the UUID under which libvirt knows the user's key.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rbd_secret_uuid: Option<String>,
        /// For rbd: a Secret whose entry named key holds the user's key, or a whole keyring.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ceph_secret_ref: Option<LocalRef>,
        /// For vendor: the driver's Python class.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub driver: Option<String>,
        /// The driver's options, as literal values.
        #[serde(default, skip_serializing_if = "OptionMap::is_empty")]
        pub options: OptionMap,
        /// The driver's options whose values are in Secrets.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub secret_options: BTreeMap<String, SecretKeyRef>,
    }
}

impl Service for CinderSpec {
    fn name(&self) -> &str {
        "cinder"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        keep_state_in_var_lib(blueprint);
        blueprint.defaults(json!({"DEFAULT": {"auth_strategy": "keystone"}}));
        blueprint.protect(["DEFAULT.glance_api_servers", "DEFAULT.glance_api_insecure"]);
        blueprint.database("database", "database", &self.database);
        blueprint.messaging("messaging", &self.messaging);
        authenticate(blueprint, &self.keystone_auth, &self.cache, &["service_user", "nova"], None);

        blueprint.require(!self.backends.is_empty(), "backends", "it is empty", "add a backend");
        let mut sections = BTreeSet::new();
        for (index, backend) in self.backends.iter().enumerate() {
            let (field, section) = (format!("backends[{index}]"), backend.name.to_lowercase());
            let is_taken = section.starts_with("oslo_")
                || section.starts_with("privsep")
                || TAKEN_SECTIONS.split_whitespace().any(|taken| taken == section);
            let is_free = !is_taken && sections.insert(section);
            let problem = format!("`{}` is the name of another section or backend, case aside", backend.name);
            blueprint.require(is_free, &format!("{field}.name"), problem, "choose another");
            match check_name(&backend.name) {
                Err(invalid) => blueprint.report(&format!("{field}.name"), invalid),
                Ok(()) if is_free => backend.configure(&field, blueprint),
                Ok(()) => {}
            }
        }
        let names: Vec<&str> = self.backends.iter().map(|backend| backend.name.as_str()).collect();
        blueprint.set("backends", json!({"DEFAULT": {"enabled_backends": names.join(",")}}));
        blueprint
            .set("defaultVolumeType", json!({"DEFAULT": {"default_volume_type": self.default_volume_type}}));

        let count = workers(blueprint, "workers", self.workers, self.replicas.api);
        blueprint.set("workers", json!({"DEFAULT": {"osapi_volume_workers": count}}));
        let filters = blueprint.comma_list("schedulerFilters", &self.scheduler_filters);
        blueprint.set("schedulerFilters", json!({"DEFAULT": {"scheduler_default_filters": filters}}));
        self.configure_shared(blueprint);
    }
}

impl CinderBackend {
    fn configure(&self, field: &str, blueprint: &mut Blueprint<'_>) {
        let section = self.name.to_lowercase();
        // Volumes belong to a host, so its name must not be the pod's.
        let mut options =
            json!({"volume_backend_name": self.name, "backend_host": "cinder", "volume_driver": self.driver});
        let rbd_fields = [
            self.rbd_pool.is_some(),
            self.rbd_user.is_some(),
            self.ceph_secret_ref.is_some(),
            self.rbd_secret_uuid.is_some(),
        ];
        match (self.backend, self.rbd_storage(), &self.driver) {
            (CinderBackendKind::Rbd, Some(storage), None) => {
                blueprint.ceph(field, &storage);
                options["volume_driver"] = "cinder.volume.drivers.rbd.RBDDriver".into();
                blueprint.set(
                    field,
                    json!({&section: {
                        "rbd_pool": storage.rbd_pool,
                        "rbd_user": storage.rbd_user,
                        "rbd_ceph_conf": CEPH_CONF,
                        "rbd_secret_uuid": storage.rbd_secret_uuid,
                    }}),
                );
            }
            (CinderBackendKind::Rbd, ..) => {
                blueprint.require(
                    false,
                    field,
                    "an rbd backend has rbdPool, rbdUser and cephSecretRef, and no driver",
                    "correct its fields",
                );
            }
            (CinderBackendKind::Vendor, _, driver) => {
                let is_whole =
                    driver.as_ref().is_some_and(|driver| !driver.is_empty()) && !rbd_fields.contains(&true);
                blueprint.require(
                    is_whole,
                    field,
                    "a vendor backend has a driver, and no rbd fields",
                    "correct its fields",
                );
            }
        }
        blueprint.set(field, json!({&section: options}));
        self.configure_options(field, &section, blueprint);
    }

    fn configure_options(&self, field: &str, section: &str, blueprint: &mut Blueprint<'_>) {
        let is_ours = |key: &str| key == "volume_driver" || CEPH_OPTIONS.contains(&key);
        for key in self.options.keys() {
            let is_free = !self.secret_options.contains_key(key)
                && !is_ours(key)
                && !blueprint.protection.covers(section, key);
            let remedy = "use its own field or secretOptions, and give it once";
            blueprint.require(
                is_free,
                &format!("{field}.options.{key}"),
                "this option cannot be set here",
                remedy,
            );
        }
        blueprint.set(&format!("{field}.options"), json!({section: self.options}));
        for (key, reference) in &self.secret_options {
            let field = format!("{field}.secretOptions.{key}");
            // Drivers have credentials under the names that are protected elsewhere.
            let is_free = !is_ours(key)
                && (["username", "password", "token"].contains(&key.as_str())
                    || blueprint.protection.admits_secret(section, key));
            blueprint.require(is_free, &field, "the operator manages this option", "remove it");
            let value = blueprint.read_secret(&field, reference);
            blueprint.set_secret(section, key, value);
        }
        // Any option of an unknown driver may say where its credentials are sent, and so may its default.
        if !self.secret_options.is_empty() {
            blueprint.protect([format!("{section}.*"), "backend_defaults.*".into()]);
        }
    }

    fn rbd_storage(&self) -> Option<RbdStorage> {
        Some(RbdStorage {
            backend: StorageKind::Rbd,
            rbd_pool: self.rbd_pool.clone()?,
            rbd_user: self.rbd_user.clone()?,
            rbd_secret_uuid: self.rbd_secret_uuid.clone(),
            ceph_secret_ref: self.ceph_secret_ref.clone()?,
        })
    }
}
