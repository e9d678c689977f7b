//! Ceph RBD as a service's storage.

use occ_core::model::SecretValue;
use serde::{Deserialize, Serialize};

use super::{Blueprint, Keyring, LocalRef};

pub(super) const CEPH_CONF: &str = "/etc/ceph/ceph.conf";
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
}

spec! {
    /// A Ceph pool.
    pub struct RbdStorage {
        /// Always rbd.
        pub backend: StorageKind,
        /// The pool.
        pub rbd_pool: String,
        /// The Ceph user, without the client prefix.
        pub rbd_user: String,
        /// The UUID under which libvirt knows the user's key. It must stay stable. Glance has no use for it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rbd_secret_uuid: Option<String>,
        /// A Secret whose entry named key holds the user's key, or a whole keyring.
        pub ceph_secret_ref: LocalRef,
    }
}

impl Blueprint<'_> {
    /// Checks a pool, adds its user's [`Keyring`], and protects the options that say who connects to which Ceph.
    pub fn ceph(&mut self, field: &str, storage: &RbdStorage) {
        let RbdStorage { rbd_pool, rbd_user: user, rbd_secret_uuid, ceph_secret_ref, .. } = storage;
        self.protect(CEPH_OPTIONS.map(|key| format!("*.{key}")));

        self.require(!rbd_pool.is_empty(), &format!("{field}.rbdPool"), "it is empty", "name a pool");
        let is_part = |part: &str| {
            !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let is_user = user.split('.').all(is_part);
        self.require(
            is_user,
            &format!("{field}.rbdUser"),
            "this is no Ceph user",
            "use letters, digits, `-`, `_` and `.`",
        );
        let is_uuid = |text: &str| {
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
        };
        let uuid_field = format!("{field}.rbdSecretUuid");
        self.require(
            rbd_secret_uuid.as_deref().is_none_or(is_uuid),
            &uuid_field,
            "this is no UUID",
            "copy it from libvirt",
        );

        let field = format!("{field}.cephSecretRef");
        let Some(key) = self.read_secret_bytes(&field, &ceph_secret_ref.key("key")).filter(|_| is_user)
        else {
            return;
        };
        let content = match key.expose().trim_ascii() {
            bare if !bare.contains(&b'\n') => {
                SecretValue::new([format!("[client.{user}]\nkey = ").as_bytes(), bare, b"\n"].concat())
            }
            _ => key,
        };
        let keyring = Keyring::of(user);
        match self.secret_files.get(keyring.file()).map(|known| known.expose() == content.expose()) {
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
