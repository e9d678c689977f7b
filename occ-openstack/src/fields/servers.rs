//! The addresses of the servers that a spec names.

use std::net::Ipv6Addr;

use occ_core::{Finding, model::ObjectName};

use crate::{blueprint::Blueprint, oslo::is_word, settings::ClusterKind, spec::LocalRef};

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
        let has_cluster = location.cluster.is_some();
        let has_hosts = !location.hosts.is_empty();
        if has_cluster == has_hosts {
            let problem = format!("it needs exactly one of clusterRef and {hosts_field}");
            self.refuse(field, problem, "give one of them");
        }
        if location.port == Some(0) {
            self.refuse(
                &format!("{field}.port"),
                "a port cannot be 0",
                "use 1 to 65535",
            );
        }

        let field = if has_cluster {
            format!("{field}.clusterRef")
        } else {
            format!("{field}.{hosts_field}")
        };
        match self.addresses(location) {
            Ok(servers) => {
                // An earlier error may be the reason that there are none, and the spec is refused either way.
                if servers.is_empty() && !self.findings.iter().any(Finding::is_error) {
                    let remedy = "check the cluster's name, or wait until it has a server";
                    self.refuse(&field, "the cluster has no servers", remedy);
                }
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
                Some(namespace) => {
                    (self.settings.resolve_cluster)(location.kind, namespace, &name)?
                }
                // Only the references are wanted, so any host will do.
                None => vec![name.into()],
            };
        }
        hosts.iter().map(|host| with_port(host, location)).collect()
    }
}

/// Turns `host`, `host:port` or a bare IPv6 address into `host:port`.
fn with_port(text: &str, location: &Location<'_>) -> Result<String, Finding> {
    if text.parse::<Ipv6Addr>().is_ok() {
        return with_port(&format!("[{text}]"), location);
    }
    let invalid = || {
        Finding::error(
            "invalid-field",
            "this is not a server's address",
            "give a host name or IP address, and one port at most",
        )
    };
    let address = Address::parse(text).ok_or_else(invalid)?;
    if let (Some(in_address), Some(in_field)) = (address.port, location.port)
        && in_address != in_field
    {
        return Err(invalid());
    }
    let port = address
        .port
        .or(location.port)
        .unwrap_or(location.default_port);
    Ok(format!("{}:{port}", address.host))
}

/// A host name, an IPv4 address or an IPv6 address in brackets, and the port that follows it.
pub(crate) struct Address<'a> {
    host: &'a str,
    pub(crate) port: Option<u16>,
}

impl<'a> Address<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let mut address = Self {
            host: text,
            port: None,
        };
        // A colon within brackets is part of an IPv6 address.
        if let Some((host, port)) = text.rsplit_once(':')
            && !port.contains(']')
        {
            address.host = host;
            address.port = Some(port.parse().ok()?);
        }
        if !is_host(address.host) || address.port == Some(0) {
            return None;
        }
        Some(address)
    }
}

fn is_host(host: &str) -> bool {
    if let Some(rest) = host.strip_prefix('[')
        && let Some(in_brackets) = rest.strip_suffix(']')
    {
        return in_brackets.parse::<Ipv6Addr>().is_ok();
    }
    is_word(host, "-._")
}
