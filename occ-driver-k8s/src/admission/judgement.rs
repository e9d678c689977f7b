//! Finding what is wrong with a spec, without telling anything about a Secret's value.
//!
//! The spec is rendered twice: with the Secrets as they are, and with made-up values. All that the user gets to see
//! comes from the second rendering. The first only strikes out the findings that the made-up values have caused.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    Finding, Findings,
    files::{Inputs, Rendered},
};

use super::validator::{Targets, Validator};

/// What rendering one spec has shown.
#[derive(Debug, Default)]
pub(super) struct Judgement {
    pub(super) errors: Findings,
    pub(super) warnings: Findings,
    /// The files with made-up secrets. This is `None` unless every target could be rendered.
    pub(super) files: Option<BTreeMap<String, Rendered>>,
}

pub(super) fn judge<K>(validator: &Validator<K>, object: &K, inputs: &Inputs) -> Judgement {
    let real = (validator.render)(object, inputs);
    let made_up = render_with_made_up_secrets(validator, object, inputs);

    let mut judgement = Judgement::default();
    let mut real_findings = BTreeSet::new();
    for finding in findings_of(&real) {
        let is_new = real_findings.insert(finding.to_string());
        if is_new && finding.code() == "missing-reference" {
            judgement.warnings.push(as_warning(finding));
        }
    }
    for finding in findings_of(&made_up) {
        // Taking it out also keeps a finding that several targets share from being said twice.
        let is_real = real_findings.remove(&finding.to_string());
        // `secret-in-override` would tell the user that a text of theirs equals a Secret's value.
        if !is_real || ["missing-reference", "secret-in-override"].contains(&finding.code()) {
            continue;
        }
        if finding.is_error() {
            judgement.errors.push(finding);
        } else {
            judgement.warnings.push(finding);
        }
    }
    judgement.files = all_or_none(made_up);
    judgement
}

pub(super) fn render_with_made_up_secrets<K>(
    validator: &Validator<K>,
    object: &K,
    inputs: &Inputs,
) -> Targets {
    (validator.render)(object, &inputs.clone().inventing_all_secrets())
}

fn findings_of(targets: &Targets) -> Findings {
    let mut all = Findings::new();
    for result in targets.values() {
        match result {
            Ok(rendered) => {
                all.extend(rendered.warnings.surprises());
                all.keep(rendered.files().check_size(&rendered.limits));
            }
            Err(findings) => all.extend(findings.surprises()),
        }
    }
    all
}

/// The Secret may be the next object in the same manifest. The usual remedy lists its keys, which stay unsaid here.
fn as_warning(missing: Finding) -> Finding {
    missing
        .into_warning()
        .with_remedy("create it or correct the name, since the files wait until it exists")
}

fn all_or_none(targets: Targets) -> Option<BTreeMap<String, Rendered>> {
    let mut all = BTreeMap::new();
    for (name, result) in targets {
        all.insert(name, result.ok()?);
    }
    Some(all)
}
