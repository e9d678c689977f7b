//! Files that a spec depends on, and that nothing brings.

use occ_openstack::Renderer;
use serde_json::{Value, json};

use crate::services::{manifest, only_warning, warnings};

fn with_extra_file(mut changes: Value, path: &str) -> Value {
    changes["extraFiles"] = json!({path: {"secretKeyRef": {"name": "ceph", "key": "key"}}});
    changes
}

fn places_warned_of(kind: &str, changes: Value) -> Vec<String> {
    let config = manifest(kind, changes, &[])
        .unwrap()
        .render(&Renderer::new())
        .unwrap();
    let warnings = config.rendered().warnings.iter();
    warnings
        .map(|warning| warning.place().unwrap().to_owned())
        .collect()
}

#[test]
fn ceph_needs_its_configuration() {
    assert_eq!(places_warned_of("Glance", json!({})), ["spec.storage"]);
    assert_eq!(places_warned_of("Cinder", json!({})), ["spec.backends[0]"]);
    assert_eq!(warnings("Glance", json!({})), [], "the operator mounts it");
    let complete = with_extra_file(json!({}), "/etc/ceph/ceph.conf");
    assert_eq!(places_warned_of("Glance", complete), [""; 0]);
}

#[test]
fn ovn_needs_certificates_for_an_ssl_address() {
    assert_eq!(places_warned_of("Neutron", json!({})), ["spec.ml2.ovn.tls"]);
    let plain = json!({"ml2": {"ovn": {"ovnSbConnection": "tcp:sb:6642"}}});
    assert_eq!(places_warned_of("Neutron", plain), [""; 0]);
}

#[test]
fn a_ca_file_in_the_services_folder_must_be_brought() {
    let ca_file = |path: &str| json!({"keystoneAuth": {"caFile": path}});
    let warning = only_warning("Nova", ca_file("/etc/nova/files/ca.crt"));
    assert_eq!(warning.place(), Some("spec.keystoneAuth.caFile"));
    assert_eq!(warning.remedy(), "add it to spec.extraFiles");

    // No entry of extraFiles can have this path, so the remedy names a folder that works.
    let warning = only_warning("Nova", ca_file("/etc/nova/ca.crt"));
    assert!(warning.remedy().contains("/etc/nova/files/"), "{warning}");

    let path = "/etc/nova/files/ca.crt";
    assert_eq!(warnings("Nova", with_extra_file(ca_file(path), path)), []);
    assert_eq!(warnings("Nova", ca_file("/etc/ssl/certs/ca.crt")), []);
}

#[test]
fn so_must_a_file_that_an_option_names() {
    let custom = |text: &str| json!({"customConfig": text});
    for text in [
        "[glance]\ncafile = /etc/nova/ca.crt",
        "[api]\nvendordata_jsonfile_path = /etc/nova/files/data.json",
    ] {
        let warning = only_warning("Nova", custom(text));
        assert_eq!(
            (warning.code(), warning.line()),
            ("incomplete-spec", Some(2))
        );
    }
    let options = json!({"driver_ssl_cert_path": "/etc/cinder/files/certs"});
    let cinder = json!({"backends": [{"name": "a", "backend": "vendor", "driver": "a.B", "options": options}]});
    assert_eq!(
        only_warning("Cinder", cinder.clone()).place(),
        Some("spec.backends[0].options.driver_ssl_cert_path")
    );
    let with_folder = with_extra_file(cinder, "/etc/cinder/files/certs/a.pem");
    assert_eq!(warnings("Cinder", with_folder), []);

    // The service's package has files of its own in that folder.
    let packaged =
        custom("[DEFAULT]\nresource_query_filters_file = /etc/cinder/resource_filters.json");
    assert_eq!(warnings("Cinder", packaged), []);
}
