//! Neutron's ML2 plugin, and its connections to OVN.

use occ_core::Finding;
use serde_json::json;

use crate::openstack::{
    Blueprint, Tls,
    connections::{is_host, split_port},
    warnings::Caution,
};

const ML2_FILE: &str = "ml2_conf.ini";

spec! {
    /// Neutron's ML2 plugin.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "!('ovn' in self.mechanismDrivers) || 'geneve' in self.typeDrivers", "message": "ovn needs the type driver geneve"},
        {"rule": "('ovn' in self.mechanismDrivers) == has(self.ovn)", "message": "the mechanism driver ovn and the field ovn need each other"},
        {"rule": "self.tenantNetworkTypes.all(t, t in self.typeDrivers)", "message": "each tenant network type must be in typeDrivers"},
    ])))]
    pub struct Ml2 {
        /// The kinds of network, such as geneve and flat.
        #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 16), inner(length(max = 64))))]
        pub type_drivers: Vec<String>,
        /// What implements them, such as ovn.
        #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 16), inner(length(max = 64))))]
        pub mechanism_drivers: Vec<String>,
        /// The kinds of network that tenants get, in order of preference.
        #[cfg_attr(feature = "schemars", schemars(length(min = 1, max = 16), inner(length(max = 64))))]
        pub tenant_network_types: Vec<String>,
        /// The extension drivers, port_security by default.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub extension_drivers: Vec<String>,
        /// OVN's databases.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ovn: Option<Ovn>,
    }
}

spec! {
    /// OVN's databases, each as tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH, with commas between several.
    pub struct Ovn {
        /// The northbound database.
        pub ovn_nb_connection: String,
        /// The southbound database.
        pub ovn_sb_connection: String,
        /// What the ssl connections trust and present. OVN always demands a client certificate.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tls: Option<Tls>,
    }
}

impl Ml2 {
    pub(super) fn configure(&self, blueprint: &mut Blueprint<'_>) {
        // The servers look for the file in the first place, and neutron-db-manage in the second.
        blueprint.also_at(ML2_FILE, blueprint.path("plugins/ml2/ml2_conf.ini"));
        blueprint.also_at(ML2_FILE, blueprint.path("neutron-db-manage.conf"));

        let mut required = |field: &str, items: &[String]| {
            blueprint.require(!items.is_empty(), field, "it is empty", "name at least one");
            blueprint.comma_list(field, items)
        };
        let drivers = json!({"ml2": {
            "type_drivers": required("ml2.typeDrivers", &self.type_drivers),
            "mechanism_drivers": required("ml2.mechanismDrivers", &self.mechanism_drivers),
            "tenant_network_types": required("ml2.tenantNetworkTypes", &self.tenant_network_types),
            "extension_drivers": blueprint.comma_list("ml2.extensionDrivers", &self.extension_drivers),
        }});
        blueprint.set_in(ML2_FILE, "ml2", drivers);

        let has_type = |name: &str| self.type_drivers.iter().any(|driver| driver == name);
        // OVN needs 38 bytes of header, more than Neutron's default.
        blueprint.defaults_in(ML2_FILE, json!({
            "ml2": {"extension_drivers": "port_security"},
            "ml2_type_geneve": has_type("geneve").then(|| json!({"vni_ranges": "1:65536", "max_header_size": 38})),
        }));
        for kind in &self.tenant_network_types {
            let problem = format!("`{kind}` is not in typeDrivers, so Neutron would not start");
            blueprint.require(
                has_type(kind),
                "ml2.tenantNetworkTypes",
                problem,
                "add it there",
            );
        }
        let uses_ovn = self.mechanism_drivers.iter().any(|driver| driver == "ovn");
        blueprint.require(
            !uses_ovn || has_type("geneve"),
            "ml2.typeDrivers",
            "ovn needs the type driver geneve",
            "add it",
        );
        let problem = "the mechanism driver ovn and this field need each other";
        blueprint.require(
            uses_ovn == self.ovn.is_some(),
            "ml2.ovn",
            problem,
            "give both or neither",
        );
        blueprint.reserve(
            "ml2.ovn",
            ["ovn.ovn_nb_connection", "ovn.ovn_sb_connection"],
        );
        blueprint.reserve(
            "ml2.ovn.tls",
            ["ovn.ovn_nb_private_key", "ovn.ovn_sb_private_key"],
        );
        if let Some(ovn) = &self.ovn {
            ovn.configure(blueprint);
            ovn.configure_tls(blueprint);
        }
    }
}

impl Ovn {
    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        let is_remote = |remote: &str| match remote.split_once(':') {
            Some(("unix", path)) => path.starts_with('/'),
            Some(("tcp" | "ssl", address)) => {
                let (host, port) = split_port(address);
                is_host(host)
                    && port.is_some_and(|port| port.parse::<u16>().is_ok_and(|port| port != 0))
            }
            _ => false,
        };
        for (field, remotes) in [
            ("ml2.ovn.ovnNbConnection", &self.ovn_nb_connection),
            ("ml2.ovn.ovnSbConnection", &self.ovn_sb_connection),
        ] {
            let remedy = "write tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH";
            blueprint.require(
                remotes.split(',').all(is_remote),
                field,
                "this is not an OVSDB address",
                remedy,
            );
        }
        blueprint.defaults(json!({"DEFAULT": {"service_plugins": "ovn-router"}}));
        blueprint.defaults_in(
            ML2_FILE,
            json!({"ovn": {"ovn_l3_scheduler": "leastloaded", "ovn_metadata_enabled": true}}),
        );
        let connections = json!({"ovn": {"ovn_nb_connection": self.ovn_nb_connection, "ovn_sb_connection": self.ovn_sb_connection}});
        blueprint.set_in(ML2_FILE, "ml2.ovn", connections);
    }

    /// An operator may have opened the options for the keys, and then a spec that sets them needs no `tls`.
    fn warn_of_missing_certificates(&self, blueprint: &mut Blueprint<'_>) {
        let options = if self.ovn_nb_connection.contains("ssl:") {
            &[["ovn", "ovn_nb_private_key"]]
        } else {
            &[["ovn", "ovn_sb_private_key"]]
        };
        let finding = Finding::warning(
            "incomplete-spec",
            "Neutron has no certificates for the ssl connections, so it cannot reach OVN",
            "give ca and clientSecretRef",
        );
        blueprint.cautions.push(Caution::Needs {
            options,
            finding: finding.at("spec.ml2.ovn.tls"),
        });
    }

    fn configure_tls(&self, blueprint: &mut Blueprint<'_>) {
        let field = "ml2.ovn.tls";
        let mut remotes = self
            .ovn_nb_connection
            .split(',')
            .chain(self.ovn_sb_connection.split(','));
        let uses_tls = remotes.any(|remote| remote.starts_with("ssl:"));
        let Some(tls) = &self.tls else {
            if uses_tls {
                self.warn_of_missing_certificates(blueprint);
            }
            return;
        };
        blueprint.require(
            uses_tls,
            field,
            "no connection starts with ssl:, so none would use it",
            "write ssl:HOST:PORT",
        );
        let problem = "OVN demands a client certificate";
        blueprint.require(
            tls.client_secret_ref.is_some(),
            field,
            problem,
            "give clientSecretRef",
        );
        let paths = blueprint.tls_files("ml2.ovn", tls);
        for database in ["nb", "sb"] {
            let options = json!({
                format!("ovn_{database}_ca_cert"): paths.ca,
                format!("ovn_{database}_certificate"): paths.certificate,
                format!("ovn_{database}_private_key"): paths.key,
            });
            blueprint.set_in(ML2_FILE, field, json!({"ovn": options}));
            blueprint.reserve(
                field,
                [
                    format!("ovn.ovn_{database}_ca_cert"),
                    format!("ovn.ovn_{database}_certificate"),
                ],
            );
        }
    }
}
