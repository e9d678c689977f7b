//! The files that give single domains of Keystone their own identity driver, such as LDAP.

use occ_core::Finding;

use crate::{
    blueprint::Blueprint, conditional_warning::When, fields::extra_files::ExtraFiles,
    oslo::OptionName,
};

pub(super) fn configure(blueprint: &mut Blueprint<'_>, extra_files: &ExtraFiles) {
    let folder = blueprint.path("domains/");
    blueprint.protect_with_remedy(
        "identity.domain_config_dir",
        format!(
            "remove it, add each domain's file to spec.extraFiles as {folder}keystone.DOMAIN.conf, \
             and set identity.domain_specific_drivers_enabled to true"
        ),
    );

    let mut first_domain_field = None;
    for path in extra_files.keys() {
        if !path.starts_with(&folder) {
            continue;
        }
        let field = format!("extraFiles[{path}]");
        if is_domain_file(path) {
            first_domain_field.get_or_insert(field);
        } else {
            let message = "Keystone takes no domain's options from a file with this name";
            let remedy = format!(
                "name it keystone.DOMAIN.conf, or move it to {} if it is another kind of file",
                blueprint.path("files/")
            );
            blueprint.report(&field, Finding::warning("ignored-file", message, remedy));
        }
    }
    if let Some(field) = first_domain_field {
        warn_if_switched_off(blueprint, &field);
    }
}

/// Keystone searches subfolders too, so only the last part of the path counts.
fn is_domain_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.strip_prefix("keystone.")
        .is_some_and(|rest| rest.ends_with(".conf"))
}

fn warn_if_switched_off(blueprint: &mut Blueprint<'_>, field: &str) {
    let switches = [
        ("domain_specific_drivers_enabled", true),
        ("domain_configurations_from_database", false),
    ];
    for (key, needed) in switches {
        let finding = Finding::warning(
            "ignored-file",
            format!("Keystone reads the files of domains only while identity.{key} is {needed}"),
            format!("set identity.{key} to {needed} in configOverrides"),
        );
        let option = OptionName::new("identity", key);
        blueprint.warn_when(
            When::SwitchIsNot { option, needed },
            finding.at(format!("spec.{field}")),
        );
    }
}
