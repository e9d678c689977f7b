//! Turning a filled blueprint into files. Each file beside this one makes one kind of file, or one kind of finding.

mod logging_file;
mod missing_files;
mod oslo_files;
mod policy_file;
mod refusal;
mod secrets_file;
mod warnings;

use occ_core::{Findings, files::Files};
use oslo_files::OsloFiles;

use super::{blueprint::Blueprint, config::ServiceConfig};

pub(super) fn assemble(mut blueprint: Blueprint<'_>) -> Result<ServiceConfig, Findings> {
    let mut files = Files::new().warn_of_copies(blueprint.passwords.clone());
    if let Some(policy) = policy_file::build(&mut blueprint) {
        files = files.file(policy);
    }

    let oslo_files = OsloFiles::collect(&mut blueprint);
    oslo_files.check_option_limit(blueprint.settings.option_limit)?;
    let catalogue = blueprint.catalogues().bundled();
    let effective = oslo_files.effective_options(&blueprint);
    blueprint
        .paths
        .note_files_that_add_up(&effective.files_that_add_up);
    for file in oslo_files.build(&blueprint) {
        files = files.file(file);
    }

    files = files.file(logging_file::build(&mut blueprint, &effective));
    if let Some(secrets) = secrets_file::build(&blueprint) {
        files = files.file(secrets);
    }
    for (name, content) in &blueprint.secret_files {
        files = files.secret(name, Ok(content.clone()));
    }
    for (name, text) in &blueprint.text_files {
        files = files.protected_text(name, text);
    }

    warnings::warn(&mut blueprint, &effective);
    missing_files::warn(&mut blueprint, &effective);
    let findings = std::mem::take(&mut blueprint.findings);
    match files.findings(findings).render() {
        Ok(rendered) => Ok(ServiceConfig {
            rendered,
            paths: blueprint.paths,
            loaded_files: oslo_files.generated_names(),
            keyrings: blueprint.keyrings,
            effective,
            catalogue,
            protection: blueprint.protection,
        }),
        Err(findings) => Err(refusal::explain(&blueprint, &findings)),
    }
}
