//! Neutron's ML2 plugin, and its connections to OVN.

use occ_core::Finding;
use serde_json::json;

use crate::{
    blueprint::Blueprint,
    conditional_warning::When,
    fields::{servers::Address, tls::Tls},
    oslo::OptionName,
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

        self.set_drivers(blueprint);
        self.check_drivers_fit_together(blueprint);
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

    fn set_drivers(&self, blueprint: &mut Blueprint<'_>) {
        let drivers = json!({
            "type_drivers": required_list(blueprint, "ml2.typeDrivers", &self.type_drivers),
            "mechanism_drivers": required_list(blueprint, "ml2.mechanismDrivers", &self.mechanism_drivers),
            "tenant_network_types": required_list(blueprint, "ml2.tenantNetworkTypes", &self.tenant_network_types),
            "extension_drivers": blueprint.comma_list("ml2.extensionDrivers", &self.extension_drivers),
        });
        blueprint.set_in(ML2_FILE, "ml2", json!({"ml2": drivers}));

        let mut defaults = json!({"ml2": {"extension_drivers": "port_security"}});
        if self.has_type_driver("geneve") {
            // OVN needs 38 bytes of header, more than Neutron's default.
            defaults["ml2_type_geneve"] = json!({"vni_ranges": "1:65536", "max_header_size": 38});
        }
        blueprint.defaults_in(ML2_FILE, defaults);
    }

    fn check_drivers_fit_together(&self, blueprint: &mut Blueprint<'_>) {
        for network_type in &self.tenant_network_types {
            if !self.has_type_driver(network_type) {
                let problem =
                    format!("`{network_type}` is not in typeDrivers, so Neutron would not start");
                blueprint.refuse("ml2.tenantNetworkTypes", problem, "add it there");
            }
        }
        let uses_ovn = self.mechanism_drivers.iter().any(|driver| driver == "ovn");
        if uses_ovn && !self.has_type_driver("geneve") {
            blueprint.refuse(
                "ml2.typeDrivers",
                "ovn needs the type driver geneve",
                "add it",
            );
        }
        if uses_ovn != self.ovn.is_some() {
            let problem = "the mechanism driver ovn and this field need each other";
            blueprint.refuse("ml2.ovn", problem, "give both or neither");
        }
    }

    fn has_type_driver(&self, name: &str) -> bool {
        self.type_drivers.iter().any(|driver| driver == name)
    }
}

fn required_list(blueprint: &mut Blueprint<'_>, field: &str, items: &[String]) -> Option<String> {
    if items.is_empty() {
        blueprint.refuse(field, "the list is empty", "name at least one");
    }
    blueprint.comma_list(field, items)
}

impl Ovn {
    fn configure(&self, blueprint: &mut Blueprint<'_>) {
        check_addresses(
            blueprint,
            "ml2.ovn.ovnNbConnection",
            &self.ovn_nb_connection,
        );
        check_addresses(
            blueprint,
            "ml2.ovn.ovnSbConnection",
            &self.ovn_sb_connection,
        );
        blueprint.defaults(json!({"DEFAULT": {"service_plugins": "ovn-router"}}));
        blueprint.defaults_in(
            ML2_FILE,
            json!({"ovn": {"ovn_l3_scheduler": "leastloaded", "ovn_metadata_enabled": true}}),
        );
        let connections = json!({
            "ovn_nb_connection": self.ovn_nb_connection,
            "ovn_sb_connection": self.ovn_sb_connection,
        });
        blueprint.set_in(ML2_FILE, "ml2.ovn", json!({"ovn": connections}));
    }

    fn configure_tls(&self, blueprint: &mut Blueprint<'_>) {
        let field = "ml2.ovn.tls";
        let uses_tls =
            has_ssl_address(&self.ovn_nb_connection) || has_ssl_address(&self.ovn_sb_connection);
        let Some(tls) = &self.tls else {
            if uses_tls {
                self.warn_of_missing_certificates(blueprint);
            }
            return;
        };
        if !uses_tls {
            let problem = "no connection starts with ssl:, so none would use it";
            blueprint.refuse(field, problem, "write ssl:HOST:PORT");
        }
        if tls.client_secret_ref.is_none() {
            blueprint.refuse(
                field,
                "OVN demands a client certificate",
                "give clientSecretRef",
            );
        }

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

    /// An operator may let users set the keys' options themselves. A spec that does so needs no `tls`, and no warning.
    fn warn_of_missing_certificates(&self, blueprint: &mut Blueprint<'_>) {
        let key = if self.ovn_nb_connection.contains("ssl:") {
            "ovn_nb_private_key"
        } else {
            "ovn_sb_private_key"
        };
        let warning = Finding::warning(
            "incomplete-spec",
            "Neutron has no certificates for the ssl connections, so it cannot reach OVN",
            "give ca and clientSecretRef",
        );
        let when = When::AnyIsUnset(vec![OptionName::new("ovn", key)]);
        blueprint.warn_when(when, warning.at("spec.ml2.ovn.tls"));
    }
}

fn check_addresses(blueprint: &mut Blueprint<'_>, field: &str, addresses: &str) {
    if !addresses.split(',').all(is_ovsdb_address) {
        let remedy = "write tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH";
        blueprint.refuse(field, "this is not an OVSDB address", remedy);
    }
}

fn is_ovsdb_address(text: &str) -> bool {
    match text.split_once(':') {
        Some(("unix", path)) => path.starts_with('/'),
        Some(("tcp" | "ssl", server)) => {
            Address::parse(server).is_some_and(|address| address.port.is_some())
        }
        _ => false,
    }
}

fn has_ssl_address(addresses: &str) -> bool {
    addresses
        .split(',')
        .any(|address| address.starts_with("ssl:"))
}
