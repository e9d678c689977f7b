//! The options of a memcached cache.

use serde_json::json;

use super::{servers::Location, tls::Tls};
use crate::{blueprint::Blueprint, settings::ClusterKind, spec::LocalRef};

const DEFAULT_BACKEND: &str = "dogpile.cache.pymemcache";
const POOL_BACKEND: &str = "oslo_cache.memcache_pool";
/// oslo.cache refuses to start when another backend is asked for TLS.
const TLS_BACKENDS: [&str; 3] = [DEFAULT_BACKEND, "dogpile.cache.bmemcached", POOL_BACKEND];

spec! {
    /// A memcached cache.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.clusterRef) != has(self.host)", "message": "give exactly one of clusterRef and host"},
    ])))]
    pub struct Cache {
        /// The oslo.cache backend, dogpile.cache.pymemcache by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub backend: Option<String>,
        /// The cluster that serves it, in place of a host.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cluster_ref: Option<LocalRef>,
        /// The server, in place of a cluster.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub host: Option<String>,
        /// The server's port, 11211 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub port: Option<u16>,
        /// Connects over TLS, and verifies the server.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tls: Option<Tls>,
    }
}

impl Blueprint<'_> {
    /// Turns oslo.cache on.
    pub fn cache(&mut self, field: &str, cache: &Cache) {
        let backend = cache.backend.as_deref().unwrap_or(DEFAULT_BACKEND);
        let mut servers = self.cache_servers(field, cache);
        if cache.tls.is_none() && [POOL_BACKEND, "dogpile.cache.memcached"].contains(&backend) {
            servers = for_python_memcached(servers);
        }
        self.set(
            field,
            json!({"cache": {"enabled": true, "backend": backend, "memcache_servers": servers.join(",")}}),
        );
        self.reserve(field, ["cache.memcache_servers"]);

        let tls_field = format!("{field}.tls");
        self.reserve(&tls_field, ["cache.tls_keyfile"]);
        if let Some(tls) = &cache.tls {
            if !TLS_BACKENDS.contains(&backend) {
                let remedy = format!("use one of {}", TLS_BACKENDS.join(", "));
                self.refuse(
                    &format!("{field}.backend"),
                    "this backend has no TLS",
                    &remedy,
                );
            }
            let paths = self.tls_files(field, tls);
            let options = json!({
                "tls_enabled": true,
                "tls_cafile": paths.ca,
                "tls_certfile": paths.certificate,
                "tls_keyfile": paths.key,
            });
            self.set_reserved(&tls_field, "cache", options);
        }
    }

    /// Lets the middleware that validates tokens cache them.
    pub fn token_cache(&mut self, field: &str, cache: &Cache) {
        let mut servers = self.cache_servers(field, cache);
        match &cache.tls {
            None => servers = for_python_memcached(servers),
            Some(tls) => {
                let paths = self.tls_files(field, tls);
                let options = json!({
                    "memcache_tls_enabled": true,
                    "memcache_tls_cafile": paths.ca,
                    "memcache_tls_certfile": paths.certificate,
                    "memcache_tls_keyfile": paths.key,
                });
                self.set_reserved(&format!("{field}.tls"), "keystone_authtoken", options);
            }
        }
        self.set(
            field,
            json!({"keystone_authtoken": {"memcached_servers": servers.join(",")}}),
        );
    }

    fn cache_servers(&mut self, field: &str, cache: &Cache) -> Vec<String> {
        let location = Location {
            kind: ClusterKind::Cache,
            cluster: cache.cluster_ref.as_ref(),
            hosts: cache.host.as_slice(),
            port: cache.port,
            default_port: ClusterKind::Cache.port(),
        };
        self.servers(field, &location)
    }
}

/// The library python-memcached reads every address as IPv4, unless `inet6:` stands before it.
fn for_python_memcached(mut servers: Vec<String>) -> Vec<String> {
    for server in &mut servers {
        if server.starts_with('[') {
            server.insert_str(0, "inet6:");
        }
    }
    servers
}
