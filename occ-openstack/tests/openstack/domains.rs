//! Keystone's files for single domains.

use occ_core::Finding;
use serde_json::json;

use crate::services::{render, secret};

const SWITCH_ON: &str = "[identity]\ndomain_specific_drivers_enabled = True\n";

fn warnings_for(name: &str, custom_config: &str) -> Vec<Finding> {
    let path = format!("/etc/keystone/domains/{name}");
    let changes = json!({
        "database": {"secretRef": {"name": "plain"}},
        "extraFiles": {path: {"secretKeyRef": {"name": "ceph", "key": "key"}}},
        "customConfig": custom_config,
    });
    // The testkit's password gets a warning of its own from Keystone.
    let login = secret("plain", json!({"username": "a", "password": "b"}));
    let config = render("Keystone", changes, &[login]).unwrap();
    config.rendered().warnings.iter().cloned().collect()
}

fn only_warning_for(name: &str, custom_config: &str) -> Finding {
    let mut warnings = warnings_for(name, custom_config);
    assert_eq!(warnings.len(), 1, "{name}: {warnings:?}");
    warnings.remove(0)
}

#[test]
fn a_file_that_keystone_reads_gets_no_warning() {
    for name in [
        "keystone.corp.conf",
        "keystone.corp.example.conf",
        "ldap/keystone.a.conf",
    ] {
        assert_eq!(warnings_for(name, SWITCH_ON), []);
    }
}

#[test]
fn a_misnamed_file_gets_a_warning() {
    for name in ["corp.conf", "keystone.conf", "keystone.corp.ini"] {
        let warning = only_warning_for(name, SWITCH_ON);
        assert_eq!(
            warning.place().unwrap(),
            format!("spec.extraFiles[/etc/keystone/domains/{name}]")
        );
        assert!(
            warning.remedy().contains("keystone.DOMAIN.conf"),
            "{warning}"
        );
    }
}

#[test]
fn files_that_are_switched_off_get_a_warning() {
    let from_database = format!("{SWITCH_ON}domain_configurations_from_database = true");
    for (custom_config, option) in [
        ("", "domain_specific_drivers_enabled"),
        (
            "[identity]\ndomain_specific_drivers_enabled = no",
            "domain_specific_drivers_enabled",
        ),
        (&from_database, "domain_configurations_from_database"),
    ] {
        let warning = only_warning_for("keystone.corp.conf", custom_config);
        assert_eq!(warning.code(), "ignored-file");
        assert!(warning.remedy().contains(option), "{warning}");
    }
}

#[test]
fn the_refusal_of_another_folder_names_the_file_and_the_switch() {
    let changes = json!({"customConfig": "[identity]\ndomain_config_dir = /a"});
    let refused = render("Keystone", changes, &[]).unwrap_err().to_string();
    for part in [
        "spec.extraFiles",
        "keystone.DOMAIN.conf",
        "domain_specific_drivers_enabled",
    ] {
        assert!(refused.contains(part), "{refused}");
    }
}
