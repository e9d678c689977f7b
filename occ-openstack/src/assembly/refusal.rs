//! What a user is told about a spec that is refused.

use std::collections::BTreeSet;

use occ_core::{Finding, Findings, model::Pointer};

use crate::{blueprint::Blueprint, pod_paths::LOGGING_FILE};

/// Gives each protected option the remedy that fits it, and drops warnings about options that are refused anyway.
pub(super) fn explain(blueprint: &Blueprint<'_>, findings: &Findings) -> Findings {
    let mut refused_places = BTreeSet::new();
    for finding in findings {
        if finding.is_error() {
            refused_places.insert((finding.file(), finding.place()));
        }
    }

    let mut explained = Findings::new();
    explained.unfinished.clone_from(&findings.unfinished);
    for finding in findings {
        let is_at_refused_place = refused_places.contains(&(finding.file(), finding.place()));
        if is_at_refused_place && !finding.is_error() {
            continue;
        }
        explained.push(match better_remedy(blueprint, finding) {
            Some(remedy) => finding.clone().with_remedy(remedy),
            None => finding.clone(),
        });
    }
    explained
}

/// `Protection` knows nothing of specs, so its own remedy cannot name the field to use.
fn better_remedy(blueprint: &Blueprint<'_>, finding: &Finding) -> Option<String> {
    if finding.code() != "protected-key" {
        return None;
    }
    let place: Pointer = finding.place()?.parse().ok()?;
    if finding.file() == Some(LOGGING_FILE) {
        return Some("use spec.logging; Python runs the rest of this file as code".to_owned());
    }
    match &place.keys().collect::<Vec<_>>()[..] {
        [section, key] => Some(blueprint.remedy_for(section, key)),
        _ => None,
    }
}
