//! The keys with which Keystone signs tokens and encrypts credentials.

use base64::{Engine, engine::general_purpose::URL_SAFE};
use occ_core::{files::SecretKeyRef, model::SecretValue};
use serde_json::json;

use crate::{blueprint::Blueprint, spec::LocalRef};

/// Rotation needs a staged, a primary and a secondary key. This is also Keystone's own default.
const FEWEST_ACTIVE_KEYS: u16 = 3;

spec! {
    /// The keys that sign tokens and encrypt credentials.
    pub struct Fernet {
        /// How many keys are kept in rotation, at least 3.
        #[serde(default = "fewest_active_keys")]
        #[cfg_attr(feature = "schemars", schemars(range(min = 3)))]
        pub max_active_keys: u16,
        /// A Secret whose entries 0, 1 and so on are the keys that sign tokens.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub keys_secret_ref: Option<LocalRef>,
        /// A Secret whose entries 0, 1 and so on are the keys that encrypt stored credentials.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub credential_keys_secret_ref: Option<LocalRef>,
    }
}

fn fewest_active_keys() -> u16 {
    FEWEST_ACTIVE_KEYS
}

pub(super) fn configure(blueprint: &mut Blueprint<'_>, fernet: Option<&Fernet>) {
    blueprint.defaults(json!({
        "fernet_tokens": {"key_repository": blueprint.path("fernet-keys")},
        "credential": {"key_repository": blueprint.path("credential-keys")},
    }));
    blueprint.reserve(
        "fernet.credentialKeysSecretRef",
        ["credential.key_repository"],
    );
    blueprint.reserve("fernet.keysSecretRef", ["*.key_repository"]);

    if let Some(fernet) = fernet {
        if fernet.max_active_keys < FEWEST_ACTIVE_KEYS {
            blueprint.refuse(
                "fernet.maxActiveKeys",
                "rotation needs three keys",
                "use 3 or more",
            );
        }
        blueprint.set(
            "fernet",
            json!({"fernet_tokens": {"max_active_keys": fernet.max_active_keys}}),
        );
    }
    let token_keys = fernet.and_then(|fernet| fernet.keys_secret_ref.as_ref());
    add_keys(blueprint, "fernet.keysSecretRef", "fernet-keys", token_keys);
    let credential_keys = fernet.and_then(|fernet| fernet.credential_keys_secret_ref.as_ref());
    add_keys(
        blueprint,
        "fernet.credentialKeysSecretRef",
        "credential-keys",
        credential_keys,
    );
}

/// Adds each entry of the Secret as a file in `folder`.
fn add_keys(blueprint: &mut Blueprint<'_>, field: &str, folder: &str, secret: Option<&LocalRef>) {
    let Some(secret) = secret else {
        let problem = format!(
            "the pods have no keys in {}, which Keystone needs",
            blueprint.path(folder)
        );
        blueprint.warn_if_self_contained(field, &problem, "name a Secret with the keys 0 and 1");
        return;
    };
    blueprint.refer_to_secret(&secret.name);
    let entries = match blueprint.inputs.secret_keys(&secret.name) {
        Ok(entries) => entries,
        Err(missing) => {
            blueprint.report(field, missing);
            return;
        }
    };
    if entries.is_empty() {
        let problem = format!("the Secret `{}` is empty", secret.name);
        blueprint.refuse(field, problem, "give it the keys 0 and 1");
    }
    for entry in entries {
        add_key(blueprint, field, folder, &entry);
    }
}

fn add_key(blueprint: &mut Blueprint<'_>, field: &str, folder: &str, entry: &SecretKeyRef) {
    let which = format!("the key `{}` of the Secret `{}`", entry.key, entry.name);
    if !entry.key.bytes().all(|byte| byte.is_ascii_digit()) {
        let problem = format!("{which} is not named by a number, so Keystone would ignore it");
        blueprint.refuse(field, problem, "name the keys 0, 1 and so on");
    }

    let Some(content) = blueprint.read_secret_bytes(field, entry) else {
        return;
    };
    let key = content.expose().trim_ascii();
    let is_fernet_key = URL_SAFE.decode(key).is_ok_and(|bytes| bytes.len() == 32);
    if !is_fernet_key {
        let problem = format!("{which} is not 32 bytes in URL-safe base64");
        blueprint.refuse(
            field,
            problem,
            "make one with `openssl rand -base64 32 | tr +/ -_`",
        );
    }
    blueprint.add_secret_file(
        &format!("{folder}/{}", entry.key),
        Some(SecretValue::new(key)),
    );
}
