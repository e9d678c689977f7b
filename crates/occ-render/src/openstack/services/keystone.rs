use occ_core::Finding;
use serde_json::json;

use super::reconnect;
use crate::openstack::{Blueprint, Service, connections::needs_encoding};

service_spec! {
    /// Keystone, the identity service.
    pub struct KeystoneSpec {
        /// How many pods run the API, 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
        /// The keys that sign tokens.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub fernet: Option<Fernet>,
    }
    runs |spec| [("api", spec.replicas)]
}

spec! {
    /// The keys that sign tokens.
    pub struct Fernet {
        /// How many keys are kept in rotation, at least 3.
        #[cfg_attr(feature = "schemars", schemars(range(min = 3)))]
        pub max_active_keys: u16,
    }
}

impl Service for KeystoneSpec {
    fn name(&self) -> &str {
        "keystone"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.defaults(json!({
            "token": {"provider": "fernet"},
            "fernet_tokens": {"key_repository": blueprint.path("fernet-keys")},
            "credential": {"key_repository": blueprint.path("credential-keys")},
            "oslo_middleware": {"enable_proxy_headers_parsing": true},
        }));
        blueprint.protect([
            "auth.*",
            "federation.trusted_dashboard",
            "jwt_tokens.*",
            "ldap.url",
            "ldap.user",
        ]);
        blueprint.protect(["tokenless_auth.*", "saml.xmlsec1_binary", "identity.domain_config_dir"]);
        reconnect(blueprint, "database");
        blueprint.database("database", "database", &self.database);
        self.warn_of_encoded_credentials(blueprint);
        self.cache.iter().for_each(|cache| blueprint.cache("cache", cache));

        let keys = self.fernet.as_ref().map(|fernet| fernet.max_active_keys);
        blueprint.require(
            keys.is_none_or(|keys| keys >= 3),
            "fernet.maxActiveKeys",
            "rotation needs three keys",
            "use 3 or more",
        );
        blueprint.set("fernet", json!({"fernet_tokens": {"max_active_keys": keys}}));
        self.configure_shared(blueprint);
    }
}

impl KeystoneSpec {
    fn warn_of_encoded_credentials(&self, blueprint: &mut Blueprint<'_>) {
        for key in ["username", "password"] {
            if blueprint
                .inputs
                .secret(&self.database.secret_ref.key(key))
                .is_ok_and(|value| needs_encoding(&value))
            {
                let message = format!(
                    "the {key} must be percent-encoded, on which Keystone's migrations fail and print the URL"
                );
                let finding =
                    Finding::warning("encoded-credential", message, "use only letters, digits and `-._~`");
                blueprint.report("database.secretRef", finding);
            }
        }
    }
}
