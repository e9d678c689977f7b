//! The addresses of the servers that a spec names.

use occ_core::{Finding, model::ObjectName};

use super::LocalRef;
use crate::openstack::Blueprint;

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

/// Where a spec field says that its servers are.
pub(super) struct Location<'a> {
    pub(super) kind: ClusterKind,
    pub(super) cluster: Option<&'a LocalRef>,
    pub(super) hosts: &'a [String],
    /// The port that the field gives beside its host.
    pub(super) port: Option<u16>,
    /// The port of a server for which none is given.
    pub(super) default_port: u16,
}

impl Blueprint<'_> {
    /// Each server as `host:port`.
    pub(super) fn servers(&mut self, field: &str, location: &Location<'_>) -> Vec<String> {
        let hosts_field = if location.kind == ClusterKind::Messaging {
            "hosts"
        } else {
            "host"
        };
        let problem = format!("it needs exactly one of clusterRef and {hosts_field}");
        self.require(
            location.cluster.is_some() == location.hosts.is_empty(),
            field,
            problem,
            "give one of them",
        );
        self.require(
            location.port != Some(0),
            &format!("{field}.port"),
            "0 is no port",
            "use 1 to 65535",
        );

        let field = match location.cluster {
            Some(_) => format!("{field}.clusterRef"),
            None => format!("{field}.{hosts_field}"),
        };
        match self.addresses(location) {
            Ok(servers) => {
                let is_explained = !servers.is_empty() || self.findings.has_errors();
                self.require(is_explained, &field, "it has no servers", "wait for one");
                servers
            }
            Err(finding) => {
                self.report(&field, finding);
                Vec::new()
            }
        }
    }

    fn addresses(&self, location: &Location<'_>) -> Result<Vec<String>, Finding> {
        let mut hosts = location.hosts.to_vec();
        if let Some(cluster) = location.cluster {
            let name = ObjectName::new(&cluster.name)?;
            hosts = match self.namespace {
                Some(namespace) => (self.renderer.resolver)(location.kind, namespace, &name)?,
                None => vec![name.into()],
            };
        }
        hosts.iter().map(|host| server(host, location)).collect()
    }
}

/// `host`, `host:port` or an IPv6 address as `host:port`.
fn server(text: &str, location: &Location<'_>) -> Result<String, Finding> {
    if text.parse::<std::net::Ipv6Addr>().is_ok() {
        return server(&format!("[{text}]"), location);
    }
    let (host, own_port) = split_port(text);
    match (
        is_host(host),
        own_port.map(|port| port.parse::<u16>().ok().filter(|port| *port != 0)),
        location.port,
    ) {
        (true, None, port) => Ok(format!("{host}:{}", port.unwrap_or(location.default_port))),
        (true, Some(Some(own)), port) if port.is_none_or(|port| port == own) => {
            Ok(format!("{host}:{own}"))
        }
        _ => Err(Finding::error(
            "invalid-field",
            "this is not a server's address",
            "give a host name or IP address, and one port at most",
        )),
    }
}

pub(in crate::openstack) fn split_port(address: &str) -> (&str, Option<&str>) {
    address
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or((address, None), |(host, port)| (host, Some(port)))
}

pub(in crate::openstack) fn is_host(host: &str) -> bool {
    match host
        .strip_prefix('[')
        .and_then(|inner| inner.strip_suffix(']'))
    {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty()
                && host
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        }
    }
}
