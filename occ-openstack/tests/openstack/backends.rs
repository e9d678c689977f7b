//! The options of Cinder's backends get the same advice as overrides.

use occ_core::Finding;
use occ_openstack::{Renderer, oslo::Catalogue};
use serde_json::{Value, json};

use crate::services::{manifest, only_warning, warnings};

const RBD: &str = "rbd";
const IN_CINDER: &str = "cinder.volume.drivers.pure.PureISCSIDriver";
const THIRD_PARTY: &str = "vendor.Driver";

fn backend(driver: &str, field: &str, options: Value) -> Value {
    let mut backend = if driver == RBD {
        json!({"backend": "rbd", "rbdPool": "a", "rbdUser": "a", "cephSecretRef": {"name": "ceph"}})
    } else {
        json!({"backend": "vendor", "driver": driver})
    };
    backend["name"] = "ceph".into();
    backend[field] = options;
    json!({"backends": [backend]})
}

#[test]
fn a_mistake_in_the_options_gets_a_warning() {
    for (driver, key, code, remedy) in [
        (
            THIRD_PARTY,
            "san_password",
            "secret-option",
            "spec.backends[0].secretOptions",
        ),
        (
            THIRD_PARTY,
            "acme_password",
            "secret-option",
            "spec.backends[0].secretOptions",
        ),
        (
            IN_CINDER,
            "pure_api_token",
            "secret-option",
            "spec.backends[0].secretOptions",
        ),
        (
            RBD,
            "rbd_max_clone_depth",
            "invalid-value",
            "a whole number",
        ),
        (
            THIRD_PARTY,
            "san_api_port",
            "invalid-value",
            "a whole number",
        ),
        (
            IN_CINDER,
            "acs5000_copy_interval",
            "invalid-value",
            "a whole number",
        ),
        (
            RBD,
            "rbd_clone_depth",
            "unknown-option",
            "rbd_max_clone_depth`",
        ),
        (IN_CINDER, "pure_cidr", "unknown-option", "did you mean"),
        (
            THIRD_PARTY,
            "san_pasword",
            "unknown-option",
            "san_password`",
        ),
        (THIRD_PARTY, "san_lgoin", "unknown-option", "san_login`"),
        (
            RBD,
            "rbd-max-clone-depth",
            "ignored-option",
            "rbd_max_clone_depth`",
        ),
    ] {
        let changes = backend(driver, "options", json!({key: "marked-value"}));
        let warning = only_warning("Cinder", changes);
        assert_eq!(warning.code(), code, "{warning}");
        assert_eq!(
            warning.place().unwrap(),
            format!("spec.backends[0].options.{key}")
        );
        assert!(warning.remedy().contains(remedy), "{warning}");
        assert!(!warning.to_string().contains("marked-"), "{warning}");
    }
}

#[test]
fn right_options_and_those_of_an_unknown_driver_get_none() {
    for (driver, options) in [
        (
            RBD,
            json!({"rbd_max_clone_depth": 3, "backend_host": "a$b", "unset": null}),
        ),
        (
            IN_CINDER,
            json!({"acs5000_copy_interval": 5, "pure_iscsi_cidr_list": ["a", "b"]}),
        ),
        (
            THIRD_PARTY,
            json!({"acme_pool": "a", "san_port": 22, "acme_use_token": true}),
        ),
    ] {
        assert_eq!(warnings("Cinder", backend(driver, "options", options)), []);
    }
}

#[test]
fn the_authors_own_catalogue_only_warns_of_them_too() {
    let listing = r#"{"options": {"backend_defaults": {"opts": [{"name": "depth", "type": "integer value"}]}}}"#;
    let renderer = Renderer::new().catalogue(Catalogue::new().with(listing).unwrap());
    let changes = backend(THIRD_PARTY, "options", json!({"depth": "deep"}));
    let config = manifest("Cinder", changes, &[])
        .unwrap()
        .render(&renderer)
        .unwrap();
    let codes: Vec<&str> = config
        .rendered()
        .warnings
        .iter()
        .map(Finding::code)
        .collect();
    assert_eq!(codes, ["invalid-value"]);
}

#[test]
fn a_misspelt_secret_option_gets_a_warning() {
    let reference = json!({"name": "ceph", "key": "key"});
    let misspelt = backend(
        THIRD_PARTY,
        "secretOptions",
        json!({"san_pasword": reference}),
    );
    assert_eq!(
        only_warning("Cinder", misspelt).place(),
        Some("spec.backends[0].secretOptions.san_pasword")
    );
    let unknown = backend(
        THIRD_PARTY,
        "secretOptions",
        json!({"acme_password": reference}),
    );
    assert_eq!(warnings("Cinder", unknown), []);
}

#[test]
fn a_typo_in_a_backends_section_is_matched_with_the_drivers_options() {
    let changes = json!({"customConfig": "[ceph]\nrbd_flaten_volume_from_snapshot = true"});
    assert_eq!(
        only_warning("Cinder", changes).remedy(),
        "did you mean `ceph.rbd_flatten_volume_from_snapshot`?"
    );
}

#[test]
fn a_ceph_user_with_its_prefix_gets_a_warning() {
    let warning = only_warning("Cinder", backend(RBD, "rbdUser", json!("client.cinder")));
    assert_eq!(warning.place(), Some("spec.backends[0].rbdUser"));
    assert_eq!(warning.remedy(), "write `cinder`");
}
