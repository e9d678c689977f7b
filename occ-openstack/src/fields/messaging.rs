//! The URL and the options of a message bus.

use occ_core::model::SecretValue;
use serde_json::json;

use super::{
    login::{Login, percent_encoded},
    servers::Location,
    tls::Tls,
};
use crate::{blueprint::Blueprint, settings::ClusterKind, spec::LocalRef};

const TLS_PORT: u16 = 5671;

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
        /// Connects over TLS, and verifies the server. The port is then 5671 by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tls: Option<Tls>,
    }
}

/// The address of a bus, without its credentials.
pub(crate) struct BusAddress {
    servers: Vec<String>,
    vhost: String,
}

impl BusAddress {
    pub(crate) fn has_several_servers(&self) -> bool {
        self.servers.len() > 1
    }

    /// The URL in which `credentials` stand before each server as they are.
    pub(crate) fn url(&self, credentials: &str) -> SecretValue {
        let brokers: Vec<_> = self
            .servers
            .iter()
            .map(|server| format!("{credentials}@{server}"))
            .collect();
        SecretValue::new(format!(
            "rabbit://{}/{}",
            brokers.join(","),
            percent_encoded(&self.vhost)
        ))
    }
}

impl Blueprint<'_> {
    /// Sets `transport_url`, and tunes the RabbitMQ driver.
    pub fn messaging(&mut self, field: &str, messaging: &Messaging) {
        self.connect_to_bus(field, messaging);
    }

    /// Does the work of [`messaging`](Self::messaging), and returns the address, which Nova needs for its cells.
    pub(crate) fn connect_to_bus(&mut self, field: &str, messaging: &Messaging) -> BusAddress {
        let address = self.bus_address(field, messaging);
        let mut url = None;
        if let Some(login) = self.read_login(field, &messaging.secret_ref) {
            self.refuse_slashes(field, &login);
            url = Some(address.url(&login.for_url()));
        }
        self.set_secret("DEFAULT", "transport_url", url);
        self.reserve(field, ["DEFAULT.transport_url"]);

        self.tune_bus(field, messaging);
        self.set_bus_tls(field, messaging);
        address
    }

    /// oslo.messaging decodes the credentials and hands them to kombu, which splits its own URL at a slash.
    fn refuse_slashes(&mut self, field: &str, login: &Login) {
        for (key, value) in [("username", &login.username), ("password", &login.password)] {
            if value.contains('/') {
                let problem = format!(
                    "the {key} holds a `/`, on which oslo.messaging fails and logs a part of it"
                );
                self.refuse(
                    &format!("{field}.secretRef"),
                    problem,
                    "choose one without `/`",
                );
            }
        }
    }

    fn tune_bus(&mut self, field: &str, messaging: &Messaging) {
        if messaging.heartbeat_rate == Some(0) {
            self.refuse(
                &format!("{field}.heartbeatRate"),
                "the rate cannot be zero",
                "use 1 or more",
            );
        }
        let options = json!({
            "heartbeat_timeout_threshold": messaging.heartbeat_timeout_seconds,
            "heartbeat_rate": messaging.heartbeat_rate,
            "rabbit_qos_prefetch_count": messaging.prefetch_count,
        });
        self.set(field, json!({"oslo_messaging_rabbit": options}));
    }

    fn set_bus_tls(&mut self, field: &str, messaging: &Messaging) {
        let tls_field = format!("{field}.tls");
        self.reserve(
            &tls_field,
            [
                "oslo_messaging_rabbit.ssl_key_file",
                "oslo_messaging_rabbit.kombu_ssl_keyfile",
            ],
        );
        if let Some(tls) = &messaging.tls {
            let paths = self.tls_files(field, tls);
            let options = json!({
                "ssl": true,
                "ssl_ca_file": paths.ca,
                "ssl_cert_file": paths.certificate,
                "ssl_key_file": paths.key,
            });
            self.set_reserved(&tls_field, "oslo_messaging_rabbit", options);
        }
    }

    fn bus_address(&mut self, field: &str, messaging: &Messaging) -> BusAddress {
        let location = Location {
            kind: ClusterKind::Messaging,
            cluster: messaging.cluster_ref.as_ref(),
            hosts: &messaging.hosts,
            port: None,
            default_port: if messaging.tls.is_some() {
                TLS_PORT
            } else {
                ClusterKind::Messaging.port()
            },
        };
        let servers = self.servers(field, &location);
        let vhost = messaging.vhost.clone().unwrap_or_default();
        if vhost.contains(['#', '?', ';', '%']) {
            self.refuse(
                &format!("{field}.vhost"),
                "oslo.messaging would connect to another virtual host than this",
                "choose a name without `#`, `?`, `;` and `%`",
            );
        }
        BusAddress { servers, vhost }
    }
}
