//! `inspect plan`.

use std::path::{Path, PathBuf};

use occ::{
    Finding, Findings,
    files::{Preview, Rendered},
    openstack::{Manifest, Renderer},
};

use crate::{Answer, input};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The manifest that is applied now
    old: PathBuf,
    /// The manifest that would replace it
    new: PathBuf,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Answer, Findings> {
    let old = input::read(&arguments.old, Manifest::parse)?;
    let new = input::read(&arguments.new, Manifest::parse)?;
    if old.service().name() != new.service().name() {
        let message = format!(
            "this is a manifest of {}, and the old one is of {}",
            new.service().name(),
            old.service().name()
        );
        let finding = Finding::error(
            "invalid-manifest",
            message,
            "give two versions of one object",
        );
        return Err(finding.in_file(arguments.new.display()).into());
    }

    let old_files = render(&old, &arguments.old)?;
    let new_files = render(&new, &arguments.new)?;
    let preview = Preview::new(old_files.files(), &new_files, new.management_policy())?;
    Ok(Answer {
        text: format!("{preview}\n"),
        warnings: new_files.warnings.surprises(),
        found_drift: false,
    })
}

/// A repository seldom holds the Secrets, so those that are missing get made-up values.
fn render(manifest: &Manifest, path: &Path) -> Result<Rendered, Findings> {
    let mut inputs = manifest.inputs().clone();
    inputs.invents_missing_secrets = true;
    let rendered = Renderer::new()
        .render(manifest.service(), manifest.namespace(), &inputs)
        .and_then(|config| {
            let rendered = config.into_rendered();
            rendered.files().check_size(&rendered.limits)?;
            Ok(rendered)
        });
    // A finding may name a rendered file already, so the manifest is named in a finding of its own.
    rendered.map_err(|mut findings| {
        let finding = Finding::error(
            "invalid-manifest",
            "this manifest cannot be rendered",
            "correct the errors above",
        );
        findings.push(finding.in_file(path.display()));
        findings
    })
}
