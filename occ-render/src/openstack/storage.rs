//! Where a service keeps images, disks or volumes.

use occ_core::{Finding, model::SecretValue};
use serde::{Deserialize, Serialize};

use super::{Blueprint, Keyring, LocalRef};

const CEPH_CONF: &str = "/etc/ceph/ceph.conf";
/// They say who connects to which Ceph.
pub(super) const CEPH_OPTIONS: [&str; 8] = [
    "rbd_user",
    "rbd_store_user",
    "rbd_secret_uuid",
    "rbd_keyring_conf",
    "rbd_cluster_name",
    "rbd_ceph_conf",
    "rbd_store_ceph_conf",
    "images_rbd_ceph_conf",
];

/// Which storage system is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StorageKind {
    /// Ceph RBD.
    #[default]
    Rbd,
    /// A folder in the pod. Only Glance can use one.
    File,
}

spec! {
    /// A Ceph pool or, for Glance, a folder.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.backend != 'rbd' || (has(self.rbdPool) && has(self.rbdUser) && has(self.cephSecretRef))",
        "message": "an rbd backend needs rbdPool, rbdUser and cephSecretRef",
    }])))]
    pub struct RbdStorage {
        /// Which storage system is used.
        pub backend: StorageKind,
        /// For rbd: the pool.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub rbd_pool: String,
        /// For rbd: the Ceph user, without the client prefix.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub rbd_user: String,
        /// For rbd: the UUID under which libvirt knows the user's key. It must stay stable. Glance has no use for it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rbd_secret_uuid: Option<String>,
        /// For rbd: a Secret whose entry named key holds the user's key, or a whole keyring.
        #[serde(default, skip_serializing_if = "LocalRef::is_unset")]
        pub ceph_secret_ref: LocalRef,
        /// For rbd: the path in the pod of Ceph's configuration, /etc/ceph/ceph.conf by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ceph_conf: Option<String>,
        /// For file: the PersistentVolumeClaim that keeps the images. Without one, they are lost with the pod.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub claim_name: Option<String>,
    }
}

impl RbdStorage {
    pub(super) fn ceph_conf_path(&self) -> &str {
        self.ceph_conf.as_deref().unwrap_or(CEPH_CONF)
    }
}

impl Blueprint<'_> {
    /// Checks a pool, adds its user's [`Keyring`], and protects the options that say who connects to which Ceph.
    pub fn ceph(&mut self, field: &str, storage: &RbdStorage) {
        let RbdStorage {
            rbd_pool,
            rbd_user: user,
            rbd_secret_uuid,
            ceph_secret_ref,
            ..
        } = storage;
        self.reserve(field, CEPH_OPTIONS.map(|key| format!("*.{key}")));
        if storage.backend != StorageKind::Rbd {
            return self.require(
                false,
                &format!("{field}.backend"),
                "only Glance can use a folder",
                "use rbd",
            );
        }
        let claim_field = format!("{field}.claimName");
        self.require(
            storage.claim_name.is_none(),
            &claim_field,
            "a Ceph pool needs no claim",
            "remove it",
        );
        self.need_file(field, storage.ceph_conf_path());

        self.require(
            !rbd_pool.is_empty(),
            &format!("{field}.rbdPool"),
            "it is empty",
            "name a pool",
        );
        let is_part = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let is_user = user.split('.').all(is_part);
        self.require(
            is_user,
            &format!("{field}.rbdUser"),
            "this is no Ceph user",
            "use letters, digits, `-`, `_` and `.`",
        );
        if is_user && let Some(bare_name) = user.strip_prefix("client.") {
            let message =
                format!("Ceph adds `client.` by itself, so it would look for `client.{user}`");
            let finding =
                Finding::warning("invalid-value", message, format!("write `{bare_name}`"));
            self.report(&format!("{field}.rbdUser"), finding);
        }
        let is_uuid = |text: &str| {
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && text
                    .bytes()
                    .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
        };
        let uuid_field = format!("{field}.rbdSecretUuid");
        self.require(
            rbd_secret_uuid.as_deref().is_none_or(is_uuid),
            &uuid_field,
            "this is no UUID",
            "copy it from libvirt",
        );

        let field = format!("{field}.cephSecretRef");
        if ceph_secret_ref.is_unset() {
            return self.require(
                false,
                &field,
                "it is missing",
                "name the Secret with the Ceph user's key",
            );
        }
        let Some(key) = self
            .read_secret_bytes(&field, &ceph_secret_ref.key("key"))
            .filter(|_| is_user)
        else {
            return;
        };
        let content = match key.expose().trim_ascii() {
            bare if !bare.contains(&b'\n') => SecretValue::new(
                [format!("[client.{user}]\nkey = ").as_bytes(), bare, b"\n"].concat(),
            ),
            _ => key,
        };
        let keyring = Keyring::of(user);
        match self
            .secret_files
            .get(keyring.file())
            .map(|known| known.expose() == content.expose())
        {
            Some(same) => self.require(
                same,
                &field,
                format!("the Ceph user `{user}` has another key elsewhere"),
                "use one Secret",
            ),
            None => {
                self.add_secret_file(keyring.file(), Some(content));
                self.keyrings.push(keyring);
            }
        }
    }
}
