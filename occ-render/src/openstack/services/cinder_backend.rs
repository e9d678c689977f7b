//! One of Cinder's storage backends.

use std::collections::BTreeMap;

use occ_core::files::SecretKeyRef;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::openstack::{
    Blueprint, LocalRef, OptionMap, RbdStorage, StorageKind, storage::CEPH_OPTIONS,
};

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
        /// For rbd: the path in the pod of Ceph's configuration, /etc/ceph/ceph.conf by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ceph_conf: Option<String>,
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

impl CinderBackend {
    pub(super) fn configure(&self, field: &str, blueprint: &mut Blueprint<'_>) {
        let section = self.name.to_lowercase();
        // Volumes belong to a host, so its name must not be the pod's.
        let mut options = json!({"volume_backend_name": self.name, "backend_host": "cinder", "volume_driver": self.driver});
        let rbd_fields = [
            self.rbd_pool.is_some(),
            self.rbd_user.is_some(),
            self.ceph_secret_ref.is_some(),
            self.rbd_secret_uuid.is_some(),
            self.ceph_conf.is_some(),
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
                        "rbd_ceph_conf": storage.ceph_conf_path(),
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
                let is_whole = driver.as_ref().is_some_and(|driver| !driver.is_empty())
                    && !rbd_fields.contains(&true);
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
        let mut options = (*self.options).clone();
        for (key, value) in &mut options {
            let option_field = format!("{field}.options.{key}");
            let is_free = !self.secret_options.contains_key(key)
                && !is_ours(key)
                && !blueprint.protection.covers(section, key);
            let remedy = "use its own field or secretOptions, and give it once";
            blueprint.require(
                is_free,
                &option_field,
                "this option cannot be set here",
                remedy,
            );
            if let Err(invalid) = blueprint.join_list(section, key, value) {
                blueprint.report(&option_field, invalid);
            }
            self.advise_on_option(blueprint, field, key, value);
        }
        blueprint.set(&format!("{field}.options"), json!({section: options}));
        for (key, reference) in &self.secret_options {
            let field = format!("{field}.secretOptions.{key}");
            // Drivers have credentials under the names that an author may have protected everywhere.
            let is_free = !is_ours(key)
                && (["username", "password", "token"].contains(&key.as_str())
                    || blueprint.protection.admits_secret(section, key));
            blueprint.require(
                is_free,
                &field,
                "this option is protected, even from secretOptions",
                "remove it",
            );
            blueprint.set_option_from_secret(&field, section, key, reference);
            if let Some(finding) = self.judge_name(blueprint, key) {
                blueprint.report(&field, finding);
            }
        }
        // Any option of an unknown driver may say where its credentials are sent, and so may its default.
        if !self.secret_options.is_empty() {
            blueprint.reserve(
                &format!("{field}.options"),
                [format!("{section}.*"), "backend_defaults.*".into()],
            );
        }
    }

    fn rbd_storage(&self) -> Option<RbdStorage> {
        Some(RbdStorage {
            backend: StorageKind::Rbd,
            rbd_pool: self.rbd_pool.clone()?,
            rbd_user: self.rbd_user.clone()?,
            rbd_secret_uuid: self.rbd_secret_uuid.clone(),
            ceph_secret_ref: self.ceph_secret_ref.clone()?,
            ceph_conf: self.ceph_conf.clone(),
            claim_name: None,
        })
    }
}
