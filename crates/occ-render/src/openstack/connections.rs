//! How a service reaches its database, message bus, cache and Keystone.

use occ_core::{
    Finding,
    files::SecretKeyRef,
    model::{ObjectName, SecretValue},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::json;

use super::Blueprint;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

spec! {
    /// An object in the same namespace.
    pub struct LocalRef {
        /// Its name.
        pub name: String,
    }
}

impl LocalRef {
    /// Refers to the object with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    pub(super) fn key(&self, key: &str) -> SecretKeyRef {
        SecretKeyRef::new(&self.name, key)
    }
}

/// What a `clusterRef` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterKind {
    /// A MariaDB or MySQL cluster.
    Database,
    /// A RabbitMQ cluster.
    Messaging,
    /// A memcached cluster.
    Cache,
}

impl ClusterKind {
    /// The usual port.
    pub fn port(self) -> u16 {
        match self {
            Self::Database => 3306,
            Self::Messaging => 5672,
            Self::Cache => 11211,
        }
    }
}

spec! {
    /// A MariaDB or MySQL database.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.clusterRef) != has(self.host)", "message": "give exactly one of clusterRef and host"},
    ])))]
    pub struct Database {
        /// The cluster that serves it, in place of a host.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cluster_ref: Option<LocalRef>,
        /// The server, in place of a cluster.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub host: Option<String>,
        /// The server's port, 3306 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub port: Option<u16>,
        /// The database's name.
        pub name: String,
        /// A Secret with the keys username and password.
        pub secret_ref: LocalRef,
    }
}

spec! {
    /// A RabbitMQ message bus.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.clusterRef) != (has(self.hosts) && size(self.hosts) > 0)", "message": "give exactly one of clusterRef and hosts"},
    ])))]
    pub struct Messaging {
        /// The cluster that serves it, in place of hosts.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cluster_ref: Option<LocalRef>,
        /// The brokers as host or host:port, in place of a cluster.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub hosts: Vec<String>,
        /// The virtual host, if not the broker's default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub vhost: Option<String>,
        /// A Secret with the keys username and password.
        pub secret_ref: LocalRef,
        /// Seconds without a heartbeat after which a broker counts as down. 0 turns heartbeats off.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub heartbeat_timeout_seconds: Option<u16>,
        /// How often the heartbeat is checked within that time.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub heartbeat_rate: Option<u16>,
        /// How many messages to fetch ahead. 0 means no limit.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub prefetch_count: Option<u16>,
    }
}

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
    }
}

spec! {
    /// How the service authenticates to Keystone.
    pub struct KeystoneAuth {
        /// Keystone's v3 endpoint.
        pub auth_url: String,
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
    }
}

impl Blueprint<'_> {
    /// Sets `connection` in `section`.
    pub fn database(&mut self, field: &str, section: &str, database: &Database) {
        let url = self.database_url(field, database);
        self.set_secret(section, "connection", url);
    }

    /// A database's URL, with its credentials.
    pub fn database_url(&mut self, field: &str, database: &Database) -> Option<SecretValue> {
        let Database { cluster_ref, host, port, name, secret_ref } = database;
        let servers = self.servers(field, ClusterKind::Database, cluster_ref, host.as_slice(), *port);
        let is_plain = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        self.require(
            is_plain,
            &format!("{field}.name"),
            "this is no database name",
            "use letters, digits, `_` and `-`",
        );
        let credentials = self.url_credentials(field, secret_ref)?;
        Some(SecretValue::new(format!("mysql+pymysql://{credentials}@{}/{name}", servers.first()?)))
    }

    /// Sets `transport_url`, and tunes the RabbitMQ driver.
    pub fn messaging(&mut self, field: &str, messaging: &Messaging) {
        let servers =
            self.servers(field, ClusterKind::Messaging, &messaging.cluster_ref, &messaging.hosts, None);
        let url = self.url_credentials(field, &messaging.secret_ref).map(|credentials| {
            let brokers: Vec<_> = servers.iter().map(|server| format!("{credentials}@{server}")).collect();
            let vhost = percent_encode(messaging.vhost.as_deref().unwrap_or_default().as_bytes(), RESERVED);
            SecretValue::new(format!("rabbit://{}/{vhost}", brokers.join(",")))
        });
        self.set_secret("DEFAULT", "transport_url", url);
        self.require(
            messaging.heartbeat_rate != Some(0),
            &format!("{field}.heartbeatRate"),
            "it is zero",
            "use 1 or more",
        );
        self.set(
            field,
            json!({"oslo_messaging_rabbit": {
                "heartbeat_timeout_threshold": messaging.heartbeat_timeout_seconds,
                "heartbeat_rate": messaging.heartbeat_rate,
                "rabbit_qos_prefetch_count": messaging.prefetch_count,
            }}),
        );
    }

    /// Turns oslo.cache on.
    pub fn cache(&mut self, field: &str, cache: &Cache) {
        let backend = cache.backend.as_deref().unwrap_or("dogpile.cache.pymemcache");
        let servers = self.cache_servers(field, cache);
        self.set(field, json!({"cache": {"enabled": true, "backend": backend, "memcache_servers": servers}}));
    }

    /// Lets the middleware that validates tokens cache them.
    pub fn token_cache(&mut self, field: &str, cache: &Cache) {
        let servers = self.cache_servers(field, cache);
        self.set(field, json!({"keystone_authtoken": {"memcached_servers": servers}}));
    }

    fn cache_servers(&mut self, field: &str, cache: &Cache) -> String {
        self.servers(field, ClusterKind::Cache, &cache.cluster_ref, cache.host.as_slice(), cache.port)
            .join(",")
    }

    /// Sets up the middleware that validates tokens, and each of the `clients` sections, such as `placement`,
    /// with the application credential.
    pub fn keystone_auth(&mut self, field: &str, auth: &KeystoneAuth, clients: &[&str]) {
        let address = ["https://", "http://"].iter().find_map(|scheme| auth.auth_url.strip_prefix(scheme));
        let is_url = address
            .is_some_and(|rest| !rest.is_empty() && !rest.contains(|c: char| c == '@' || c.is_whitespace()));
        let remedy = "give one such as https://keystone.example/v3, without credentials";
        self.require(is_url, &format!("{field}.authUrl"), "this is not an HTTP URL", remedy);
        let reference = format!("{field}.appCredentialRef");
        let [id, secret] =
            ["id", "secret"].map(|key| self.read_secret(&reference, &auth.app_credential_ref.key(key)));
        for section in ["keystone_authtoken"].iter().chain(clients) {
            self.set(
                field,
                json!({*section: {
                    "auth_type": "v3applicationcredential",
                    "auth_url": auth.auth_url,
                    "cafile": auth.ca_file,
                    "region_name": auth.region.as_ref().filter(|_| *section != "service_user"),
                    "send_service_user_token": (*section == "service_user").then_some(true),
                }}),
            );
            self.protect([format!("{section}.cafile")]);
            self.set_secret(section, "application_credential_id", id.clone());
            self.set_secret(section, "application_credential_secret", secret.clone());
        }
        self.set(field, json!({"keystone_authtoken": {"www_authenticate_uri": auth.auth_url}}));
    }

    /// Each server as `host:port`.
    fn servers(
        &mut self,
        field: &str,
        kind: ClusterKind,
        cluster: &Option<LocalRef>,
        hosts: &[String],
        port: Option<u16>,
    ) -> Vec<String> {
        let hosts_field = if kind == ClusterKind::Messaging { "hosts" } else { "host" };
        let problem = format!("it needs exactly one of clusterRef and {hosts_field}");
        self.require(cluster.is_some() == hosts.is_empty(), field, problem, "give one of them");
        self.require(port != Some(0), &format!("{field}.port"), "0 is no port", "use 1 to 65535");
        let (field, hosts) = match cluster {
            Some(cluster) => (
                format!("{field}.clusterRef"),
                match ObjectName::new(&cluster.name) {
                    Ok(name) => match self.namespace {
                        Some(namespace) => (self.renderer.resolver)(kind, namespace, &name),
                        None => Ok(vec![name.into()]),
                    },
                    Err(invalid) => Err(invalid),
                },
            ),
            None => (format!("{field}.{hosts_field}"), Ok(hosts.to_vec())),
        };
        let servers = hosts.and_then(|hosts| hosts.iter().map(|host| server(host, port, kind)).collect());
        let servers: Vec<String> =
            servers.map_err(|finding| self.report(&field, finding)).unwrap_or_default();
        self.require(
            !servers.is_empty() || self.findings.has_errors(),
            &field,
            "it has no servers",
            "wait for one",
        );
        servers
    }

    fn url_credentials(&mut self, field: &str, secret: &LocalRef) -> Option<String> {
        let field = format!("{field}.secretRef");
        let [user, password] = ["username", "password"].map(|key| self.read_secret(&field, &secret.key(key)));
        Some(format!(
            "{}:{}",
            percent_encode(user?.expose(), RESERVED),
            percent_encode(password?.expose(), RESERVED)
        ))
    }
}

/// `host`, `host:port` or an IPv6 address as `host:port`.
fn server(text: &str, port: Option<u16>, kind: ClusterKind) -> Result<String, Finding> {
    if text.parse::<std::net::Ipv6Addr>().is_ok() {
        return server(&format!("[{text}]"), port, kind);
    }
    let (host, own_port) = split_port(text);
    match (is_host(host), own_port.map(|port| port.parse::<u16>().ok().filter(|port| *port != 0)), port) {
        (true, None, port) => Ok(format!("{host}:{}", port.unwrap_or(kind.port()))),
        (true, Some(Some(own)), port) if port.is_none_or(|port| port == own) => Ok(format!("{host}:{own}")),
        _ => Err(Finding::error(
            "invalid-field",
            "this is not a server's address",
            "give a host name or IP address, and one port at most",
        )),
    }
}

pub(super) fn split_port(address: &str) -> (&str, Option<&str>) {
    address
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or((address, None), |(host, port)| (host, Some(port)))
}

pub(super) fn is_host(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        }
    }
}

/// Whether a URL must percent-encode this credential.
pub(super) fn needs_encoding(credential: &SecretValue) -> bool {
    percent_encode(credential.expose(), RESERVED).any(|part| part.starts_with('%'))
}
