//! The core, through its public API.
#![cfg(test)]

mod drift;
mod drift_properties;
mod files;
mod merge;
mod model;
mod scope;

use occ_core::{Findings, diagnostic::Severity};

/// Each error as `code place`.
fn errors(findings: &Findings) -> Vec<String> {
    let errors = findings
        .iter()
        .filter(|finding| finding.severity() == Severity::Error);
    errors
        .map(|finding| {
            format!(
                "{} {}",
                finding.code(),
                finding.place().or(finding.file()).unwrap_or_default()
            )
        })
        .collect()
}
