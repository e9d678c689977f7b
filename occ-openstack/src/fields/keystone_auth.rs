//! How a service authenticates to Keystone.

use occ_core::{Finding, model::SecretValue};
use serde_json::json;

use crate::{blueprint::Blueprint, spec::LocalRef};

/// The options that say where a section authenticates, and as whom.
const AUTHENTICATION_OPTIONS: &str = "
    auth_type auth_plugin auth_section auth_url auth_uri www_authenticate_uri
    username user_name user_id password token trust_id system_scope
    application_credential_id application_credential_name application_credential_secret
    project_id project_name tenant_id tenant_name project_domain_id project_domain_name
    user_domain_id user_domain_name domain_id domain_name default_domain_name";

spec! {
    /// How the service authenticates to Keystone.
    pub struct KeystoneAuth {
        /// Keystone's v3 endpoint.
        pub auth_url: String,
        /// Keystone's endpoint as clients reach it, which an answer of 401 points them to. It is authUrl by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub public_url: Option<String>,
        /// The region in which to look up other services.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub region: Option<String>,
        /// The path in the pod of the CA certificates to trust, if not the system's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ca_file: Option<String>,
        /// A Secret with the keys id and secret of an application credential.
        pub app_credential_ref: LocalRef,
    }
}

spec! {
    /// Quotas that Keystone holds as unified limits, enforced by oslo.limit.
    pub struct UnifiedLimits {
        /// The id of this service's endpoint in Keystone.
        pub endpoint_id: String,
        /// A Secret with the keys username and password, of a user with the role reader on the system.
        /// Limits cannot be read without one, since an application credential belongs to a project.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub secret_ref: Option<LocalRef>,
        /// That user's domain, Default by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub user_domain_name: Option<String>,
    }
}

impl Blueprint<'_> {
    /// Sets up the middleware that validates tokens, and each of the `clients` sections, such as `placement`,
    /// with the application credential.
    pub fn keystone_auth(&mut self, field: &str, auth: &KeystoneAuth, clients: &[&str]) {
        self.require_http_url(&format!("{field}.authUrl"), &auth.auth_url);
        let public_url_field = format!("{field}.publicUrl");
        if let Some(url) = &auth.public_url {
            self.require_http_url(&public_url_field, url);
        }
        self.reserve(
            &public_url_field,
            [
                "keystone_authtoken.www_authenticate_uri",
                "keystone_authtoken.auth_uri",
            ],
        );
        if let Some(path) = &auth.ca_file
            && self.names_file_outside_image("cafile", path)
        {
            self.need_file(&format!("{field}.caFile"), path);
        }

        let reference = format!("{field}.appCredentialRef");
        let id = self.read_secret(&reference, &auth.app_credential_ref.key("id"));
        let secret = self.read_secret(&reference, &auth.app_credential_ref.key("secret"));
        for section in ["keystone_authtoken"].iter().chain(clients) {
            self.point_to_keystone(field, section, "v3applicationcredential", auth);
            self.set_secret(section, "application_credential_id", id.clone());
            self.set_secret(section, "application_credential_secret", secret.clone());
        }
        let public_url = auth.public_url.as_ref().unwrap_or(&auth.auth_url);
        self.set(
            field,
            json!({"keystone_authtoken": {"www_authenticate_uri": public_url}}),
        );
    }

    fn require_http_url(&mut self, field: &str, url: &str) {
        if !is_http_url_without_credentials(url) {
            let remedy = "give one such as https://keystone.example/v3, without credentials";
            self.refuse(field, "this is not an HTTP URL", remedy);
        }
    }

    /// Sets up oslo.limit. `auth` is the spec's `keystoneAuth`.
    pub fn unified_limits(&mut self, field: &str, limits: &UnifiedLimits, auth: &KeystoneAuth) {
        self.set(
            field,
            json!({"oslo_limit": {"endpoint_id": limits.endpoint_id}}),
        );
        let Some(secret) = &limits.secret_ref else {
            let message = "Keystone shows limits only to a user with a role on the system, \
                           so requests fail or quotas are ignored";
            let remedy = "name such a user's Secret in secretRef";
            self.report(field, Finding::warning("incomplete-spec", message, remedy));
            return;
        };
        self.point_to_keystone(field, "oslo_limit", "v3password", auth);
        let domain = limits.user_domain_name.as_deref().unwrap_or("Default");
        self.set(
            field,
            json!({"oslo_limit": {"system_scope": "all", "user_domain_name": domain}}),
        );
        if let Some(login) = self.read_login(field, secret) {
            self.set_secret(
                "oslo_limit",
                "username",
                Some(SecretValue::new(login.username)),
            );
            self.set_secret(
                "oslo_limit",
                "password",
                Some(SecretValue::new(login.password)),
            );
        }
    }

    /// Sets a section's options for reaching Keystone, all but its credentials, and protects them.
    fn point_to_keystone(
        &mut self,
        field: &str,
        section: &str,
        auth_type: &str,
        auth: &KeystoneAuth,
    ) {
        let mut options =
            json!({"auth_type": auth_type, "auth_url": auth.auth_url, "cafile": auth.ca_file});
        match section {
            "service_user" => options["send_service_user_token"] = json!(true),
            "cinder" => options["os_region_name"] = json!(auth.region),
            _ => options["region_name"] = json!(auth.region),
        }
        self.set(field, json!({section: options}));
        self.reserve(
            field,
            AUTHENTICATION_OPTIONS
                .split_whitespace()
                .map(|key| format!("{section}.{key}")),
        );
        self.reserve(
            "keystoneAuth.caFile",
            [format!("{section}.cafile"), format!("{section}.insecure")],
        );
    }
}

fn is_http_url_without_credentials(url: &str) -> bool {
    let Some(address) = url.strip_prefix("https://").or(url.strip_prefix("http://")) else {
        return false;
    };
    !address.is_empty() && !address.contains('@') && !address.contains(char::is_whitespace)
}
