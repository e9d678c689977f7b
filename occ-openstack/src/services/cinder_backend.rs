//! One of Cinder's storage backends.

use std::collections::BTreeMap;

use occ_core::files::SecretKeyRef;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cinder_advice::{Advisor, Driver};
use crate::{
    blueprint::Blueprint,
    fields::ceph::{CEPH_OPTIONS, RbdStorage, StorageKind},
    spec::{LocalRef, OptionMap},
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
    /// The section of `cinder.conf` that holds its options.
    pub(super) fn section(&self) -> String {
        self.name.to_lowercase()
    }

    pub(super) fn configure(&self, blueprint: &mut Blueprint<'_>, field: &str) {
        let mut options = json!({
            "volume_backend_name": self.name,
            // Volumes belong to a host, so its name must not be the pod's, which changes.
            "backend_host": "cinder",
            "volume_driver": self.driver,
        });
        match self.backend {
            CinderBackendKind::Rbd => {
                options["volume_driver"] = "cinder.volume.drivers.rbd.RBDDriver".into();
                self.configure_rbd(blueprint, field);
            }
            CinderBackendKind::Vendor => self.check_vendor_fields(blueprint, field),
        }
        blueprint.set(field, json!({self.section(): options}));
        self.configure_options(blueprint, field);
        self.configure_secret_options(blueprint, field);
    }

    fn configure_rbd(&self, blueprint: &mut Blueprint<'_>, field: &str) {
        let (Some(storage), None) = (self.rbd_storage(), &self.driver) else {
            blueprint.refuse(
                field,
                "an rbd backend has rbdPool, rbdUser and cephSecretRef, and no driver",
                "give those three fields, and leave out driver",
            );
            return;
        };
        blueprint.ceph(field, &storage);
        let options = json!({
            "rbd_pool": storage.rbd_pool,
            "rbd_user": storage.rbd_user,
            "rbd_ceph_conf": storage.ceph_conf_path(),
            "rbd_secret_uuid": storage.rbd_secret_uuid,
        });
        blueprint.set(field, json!({self.section(): options}));
    }

    fn check_vendor_fields(&self, blueprint: &mut Blueprint<'_>, field: &str) {
        let has_driver = self
            .driver
            .as_ref()
            .is_some_and(|driver| !driver.is_empty());
        let has_rbd_field = self.rbd_pool.is_some()
            || self.rbd_user.is_some()
            || self.rbd_secret_uuid.is_some()
            || self.ceph_secret_ref.is_some()
            || self.ceph_conf.is_some();
        if !has_driver || has_rbd_field {
            blueprint.refuse(
                field,
                "a vendor backend has a driver, and no rbd fields",
                "give driver, and leave out the fields whose names start with rbd or ceph",
            );
        }
    }

    fn configure_options(&self, blueprint: &mut Blueprint<'_>, field: &str) {
        let section = self.section();
        let advisor = self.advisor();
        let mut options = (*self.options).clone();
        for (key, value) in &mut options {
            let option_field = format!("{field}.options.{key}");
            if self.secret_options.contains_key(key)
                || has_own_field(key)
                || blueprint.protection.covers(&section, key)
            {
                let remedy = "use its own field or secretOptions, and give it once";
                blueprint.refuse(&option_field, "this option cannot be set here", remedy);
            }
            if let Err(invalid) = blueprint.catalogues().join_list(&section, key, value) {
                blueprint.report(&option_field, invalid);
            }
            advisor.warn_of_option(blueprint, field, key, value);
        }
        blueprint.set(&format!("{field}.options"), json!({section: options}));
    }

    fn configure_secret_options(&self, blueprint: &mut Blueprint<'_>, field: &str) {
        let section = self.section();
        let advisor = self.advisor();
        for (key, reference) in &self.secret_options {
            let option_field = format!("{field}.secretOptions.{key}");
            // Drivers have credentials under these names, which an author may have protected in every section.
            let is_credential = ["username", "password", "token"].contains(&key.as_str());
            let is_allowed =
                is_credential || blueprint.protection.allows_from_secret(&section, key);
            if has_own_field(key) || !is_allowed {
                let problem = "this option is protected, even from secretOptions";
                blueprint.refuse(&option_field, problem, "remove it");
            }
            blueprint.set_option_from_secret(&option_field, &section, key, reference);
            if let Some(warning) = advisor.judge_name(blueprint, key) {
                blueprint.report(&option_field, warning);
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

    fn advisor(&self) -> Advisor {
        let driver = match (self.backend, &self.driver) {
            (CinderBackendKind::Rbd, _) => Driver::Rbd,
            (CinderBackendKind::Vendor, Some(class))
                if !class.starts_with("cinder.volume.drivers.") =>
            {
                Driver::ThirdParty
            }
            (CinderBackendKind::Vendor, _) => Driver::OtherInCinder,
        };
        Advisor {
            section: self.section(),
            driver,
        }
    }

    /// The rbd fields, unless a required one is missing.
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

/// Whether a typed field of the backend sets this option.
fn has_own_field(key: &str) -> bool {
    key == "volume_driver" || CEPH_OPTIONS.contains(&key)
}
