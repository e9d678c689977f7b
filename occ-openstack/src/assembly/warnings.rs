//! Warnings about what the service will read, which no single file shows.

use occ_core::{Finding, merge::Origin};

use crate::{
    blueprint::{Blueprint, DEFAULTS_LAYER},
    effective::{EffectiveOptions, HIDDEN},
    oslo::{Catalogue, likely_mistake},
};

pub(super) fn warn(blueprint: &mut Blueprint<'_>, effective: &EffectiveOptions) {
    for origin in effective.origins() {
        if let Some(warning) = conflict_between_files(effective, &origin) {
            blueprint.findings.push(warning);
        }
    }
    for conditional in std::mem::take(&mut blueprint.conditional_warnings) {
        if let Some(warning) = conditional.decide(effective) {
            blueprint.findings.push(warning);
        }
    }

    // If the author gave a catalogue, the protection judges each override by that one.
    let catalogues = blueprint.catalogues();
    if catalogues.authors_with_options().is_none()
        && let Some(bundled) = catalogues.bundled()
    {
        for origin in effective.origins() {
            if let Some(source) = effective.source_of(&origin)
                && source.is_from_user
                && let Some(warning) = advice(blueprint, bundled, &origin)
            {
                blueprint
                    .findings
                    .push(source.locate(warning, &origin.place));
            }
        }
    }
}

/// What the bundled catalogue says of an option that a user set. It only warns, since the image may be of another
/// release.
fn advice(blueprint: &Blueprint<'_>, bundled: &Catalogue, origin: &Origin<'_>) -> Option<Finding> {
    let keys: Vec<_> = origin.place.keys().collect();
    let [section, key] = &keys[..] else {
        return None;
    };
    let has_a_finding_already = blueprint.protection.covers(section, key)
        || likely_mistake(section, key, origin.value).is_some();
    if has_a_finding_already {
        return None;
    }
    if bundled.is_secret(section, key) {
        return Some(Finding::warning(
            "secret-option",
            "this option is a secret, and is stored in a ConfigMap",
            "put it in a Secret, and name that in secretOptions",
        ));
    }
    let finding = bundled.judge(section, key, origin.value, blueprint.suggest())?;
    Some(finding.into_warning())
}

/// The warning for a user's value that replaces a generated one in another file, or is replaced by one.
fn conflict_between_files(effective: &EffectiveOptions, origin: &Origin<'_>) -> Option<Finding> {
    let winner = effective.source_of(origin)?;
    let loser = effective
        .replaced_sources(origin)
        .into_iter()
        .find(|loser| loser.file != winner.file && loser.is_from_user != winner.is_from_user)?;

    if winner.is_from_user {
        let message = format!(
            "this replaces a value that the layer `{}` set in {}",
            loser.layer, loser.file
        );
        let warning = Finding::warning(
            "replaces-generated",
            message,
            "remove it if that is not intended",
        );
        let warning = warning.routine_if(loser.layer == DEFAULTS_LAYER);
        return Some(winner.locate(warning, &origin.place));
    }
    if origin.value == HIDDEN {
        // A secret option is protected, so the user's value is refused and needs no warning.
        return None;
    }
    let message = format!("{} loads later and sets this too", winner.file);
    let warning = Finding::warning("ignored-option", message, "set it there");
    Some(loser.locate(warning, &origin.place))
}
