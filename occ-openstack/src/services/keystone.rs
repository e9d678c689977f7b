//! Keystone's spec.

use occ_core::{
    Finding,
    format::{Format, TextLayout},
    management::ManagementPolicy,
    model::SecretValue,
};
use serde_json::json;

use super::{
    common_options::keep_database_connected,
    component::{Component, Deployable, HttpApi, Image, command},
    keystone_domains,
    keystone_keys::{self, Fernet},
    processes::{check_workers, process_count},
};
use crate::{
    blueprint::Blueprint, fields::database::DatabaseUrl, oslo::OsloConfig, service::Service,
};

/// The secret file that gives `keystone-manage` credentials which it cannot take from a URL.
const MANAGE_FILE: &str = "manage-database.conf";

service_spec! {
    /// Keystone, the identity service.
    pub struct KeystoneSpec {
        /// How many pods run the API, 1 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u16>,
        /// How many processes each pod runs. By default, as many as there are replicas, up to 8.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub workers: Option<u16>,
        /// The keys that sign tokens.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub fernet: Option<Fernet>,
    }
}

impl Service for KeystoneSpec {
    fn name(&self) -> &str {
        "keystone"
    }

    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        blueprint.defaults(json!({
            "token": {"provider": "fernet"},
            "oslo_middleware": {"enable_proxy_headers_parsing": true},
        }));
        blueprint.only_from_secrets([
            "auth.*",
            "federation.trusted_dashboard",
            "jwt_tokens.*",
            "tokenless_auth.*",
        ]);
        blueprint.only_from_secrets(["ldap.url", "ldap.user"]);
        blueprint.protect(["saml.xmlsec1_binary"]);
        keystone_domains::configure(blueprint, &self.extra_files);
        keep_database_connected(blueprint, "database");
        let url = blueprint.database_url_parts("database", &self.database);
        let url = url.map(|url| url_that_migrations_accept(blueprint, &url));
        blueprint.set_database_url("database", "database", url);
        if let Some(cache) = &self.cache {
            blueprint.cache("cache", cache);
        }
        keystone_keys::configure(blueprint, self.fernet.as_ref());
        check_workers(blueprint, "workers", self.workers);
        self.configure_shared(blueprint);
    }
}

/// Keystone's migrations pass the URL through Python's configparser, which fails on a `%`. So the credentials stay
/// as they are wherever SQLAlchemy reads them back that way. Otherwise `keystone-manage` gets them apart from the URL.
fn url_that_migrations_accept(blueprint: &mut Blueprint<'_>, url: &DatabaseUrl) -> SecretValue {
    let username = &url.login.username;
    let password = &url.login.password;
    if !username.contains([':', '/', '@', '%']) && !password.contains(['@', '%']) {
        return url.with_credentials(&format!("{username}:{password}"));
    }

    let options = json!({"database": {
        "connection": url.without_credentials(),
        "connection_parameters": url.credentials_as_parameters(),
    }});
    let text = blueprint
        .findings
        .keep(OsloConfig.write(&options, &TextLayout::default()));
    blueprint.add_secret_file(MANAGE_FILE, text.map(SecretValue::new));
    blueprint.also_at(
        MANAGE_FILE,
        blueprint.path("keystone-manage.conf.d/~database.conf"),
    );

    let message = "the username or password must be percent-encoded, so `keystone-manage db_sync` fails and prints \
                   the URL if it is given --config-file";
    let remedy = "run it without arguments, or choose credentials without `@` and `%`";
    blueprint.report(
        "database.secretRef",
        Finding::warning("encoded-credential", message, remedy),
    );
    url.encoded()
}

impl Deployable for KeystoneSpec {
    fn image(&self) -> &Image {
        &self.image
    }

    fn components(&self) -> Vec<Component> {
        let processes = process_count(self.workers, self.replicas);
        let api = Component::new("api", self.replicas.unwrap_or(1));
        vec![api.serving("keystone.wsgi.api", HttpApi::new(5000, "/v3"), processes)]
    }

    fn management_policy(&self) -> ManagementPolicy {
        self.management_policy
    }

    fn migration(&self) -> Option<Vec<String>> {
        Some(command("keystone-manage db_sync"))
    }
}
