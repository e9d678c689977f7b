//! Options that several services set in the same way.

use serde_json::json;

use crate::{
    blueprint::Blueprint,
    fields::{
        cache::Cache,
        keystone_auth::{KeystoneAuth, UnifiedLimits},
    },
};

/// The fields that decide how a service deals with Keystone.
pub(super) struct Authentication<'a> {
    pub(super) auth: &'a KeystoneAuth,
    /// Where validated tokens are cached.
    pub(super) cache: Option<&'a Cache>,
    /// The sections with which the service calls other services, such as `placement`.
    pub(super) clients: &'a [&'a str],
    pub(super) limits: Option<&'a UnifiedLimits>,
}

impl Authentication<'_> {
    pub(super) fn configure(&self, blueprint: &mut Blueprint<'_>) {
        let mut clients = self.clients.to_vec();
        if let Some(limits) = self.limits {
            blueprint.unified_limits("limits", limits, self.auth);
            // Without a user of its own, oslo.limit gets the application credential like any other client.
            if limits.secret_ref.is_none() {
                clients.push("oslo_limit");
            }
        }
        blueprint.keystone_auth("keystoneAuth", self.auth, &clients);

        if let Some(cache) = self.cache {
            blueprint.token_cache("cache", cache);
        }
        blueprint.reserve(
            "cache",
            [
                "keystone_authtoken.memcached_servers",
                "keystone_authtoken.memcache_servers",
            ],
        );
        for name in ["enabled", "cafile", "certfile", "keyfile"] {
            blueprint.reserve(
                "cache.tls",
                [format!("keystone_authtoken.memcache_tls_{name}")],
            );
        }
    }
}

/// Has a refused override of these options point to their field, even if the spec does not use that field yet.
pub(super) fn note_shared_fields(blueprint: &mut Blueprint<'_>) {
    for key in ["policy_file", "policy_dirs", "policy_default_rule"] {
        blueprint.note_controlling_field("policyOverrides", &format!("oslo_policy.{key}"));
    }
    for key in ["log_config_append", "log_config"] {
        blueprint.note_controlling_field("logging", &format!("DEFAULT.{key}"));
    }
}

pub(super) fn keep_state_in_var_lib(blueprint: &mut Blueprint<'_>) {
    let folder = format!("/var/lib/{}", blueprint.service);
    blueprint.defaults(json!({
        "oslo_concurrency": {"lock_path": format!("{folder}/tmp")},
        "DEFAULT": {"state_path": folder},
    }));
}

/// Has the service wait for the database for ever, and renew connections before a proxy drops them.
pub(super) fn keep_database_connected(blueprint: &mut Blueprint<'_>, section: &str) {
    blueprint.defaults(json!({section: {"max_retries": -1, "connection_recycle_time": 600}}));
}
