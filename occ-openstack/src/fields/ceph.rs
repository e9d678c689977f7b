//! Where a service keeps images, disks or volumes.

use occ_core::{Finding, model::SecretValue};
use serde::{Deserialize, Serialize};

use crate::{blueprint::Blueprint, keyring::Keyring, oslo::is_word, spec::LocalRef};

const CEPH_CONF: &str = "/etc/ceph/ceph.conf";
/// The options that say who connects to which Ceph cluster.
pub(crate) const CEPH_OPTIONS: [&str; 8] = [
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
    pub(crate) fn ceph_conf_path(&self) -> &str {
        self.ceph_conf.as_deref().unwrap_or(CEPH_CONF)
    }
}

impl Blueprint<'_> {
    /// Checks a pool, adds its user's [`Keyring`], and protects the options that say who connects to which Ceph.
    pub fn ceph(&mut self, field: &str, storage: &RbdStorage) {
        self.reserve(field, CEPH_OPTIONS.map(|key| format!("*.{key}")));
        if storage.backend != StorageKind::Rbd {
            self.refuse(
                &format!("{field}.backend"),
                "only Glance can use a folder",
                "use rbd",
            );
            return;
        }
        self.need_file(field, storage.ceph_conf_path());
        self.check_pool(field, storage);

        let secret_field = format!("{field}.cephSecretRef");
        if storage.ceph_secret_ref.is_unset() {
            let remedy = "name the Secret with the Ceph user's key";
            self.refuse(&secret_field, "an rbd backend needs this field", remedy);
            return;
        }
        let key = self.read_secret_bytes(&secret_field, &storage.ceph_secret_ref.key("key"));
        // The user's name becomes part of a path, so an invalid one gets no keyring.
        if let Some(key) = key
            && is_ceph_user(&storage.rbd_user)
        {
            self.add_keyring(&secret_field, &storage.rbd_user, key);
        }
    }

    fn check_pool(&mut self, field: &str, storage: &RbdStorage) {
        if storage.claim_name.is_some() {
            self.refuse(
                &format!("{field}.claimName"),
                "a Ceph pool needs no claim",
                "remove it",
            );
        }
        if storage.rbd_pool.is_empty() {
            self.refuse(
                &format!("{field}.rbdPool"),
                "an rbd backend needs this field",
                "name a pool",
            );
        }

        let user = &storage.rbd_user;
        let user_field = format!("{field}.rbdUser");
        if !is_ceph_user(user) {
            let remedy = "use letters, digits, `-`, `_` and `.`";
            self.refuse(&user_field, "this is not the name of a Ceph user", remedy);
        } else if let Some(bare_name) = user.strip_prefix("client.") {
            let message =
                format!("Ceph adds `client.` by itself, so it would look for `client.{user}`");
            let remedy = format!("write `{bare_name}`");
            self.report(
                &user_field,
                Finding::warning("invalid-value", message, remedy),
            );
        }

        if let Some(uuid) = &storage.rbd_secret_uuid
            && !is_uuid(uuid)
        {
            let remedy = "copy it from libvirt, which lists it with `virsh secret-list`";
            self.refuse(
                &format!("{field}.rbdSecretUuid"),
                "this is not a UUID",
                remedy,
            );
        }
    }

    /// Several pools may have the same user, and then share one keyring.
    fn add_keyring(&mut self, field: &str, user: &str, key: SecretValue) {
        let keyring = Keyring::of_user(user);
        let content = keyring_content(user, key);
        let Some(earlier) = self.secret_files.get(keyring.file()) else {
            self.add_secret_file(keyring.file(), Some(content));
            self.keyrings.push(keyring);
            return;
        };
        if earlier.expose() != content.expose() {
            let problem = format!("the Ceph user `{user}` has another key elsewhere in the spec");
            self.refuse(
                field,
                problem,
                "name the same Secret wherever this user appears",
            );
        }
    }
}

/// A Secret with several lines is a whole keyring already. One with a single line is the bare key.
fn keyring_content(user: &str, secret: SecretValue) -> SecretValue {
    let key = secret.expose().trim_ascii();
    if key.contains(&b'\n') {
        return secret;
    }
    let header = format!("[client.{user}]\nkey = ");
    SecretValue::new([header.as_bytes(), key, b"\n"].concat())
}

fn is_ceph_user(name: &str) -> bool {
    name.split('.').all(|part| is_word(part, "-_"))
}

fn is_uuid(text: &str) -> bool {
    let has_usual_groups = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    has_usual_groups && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
