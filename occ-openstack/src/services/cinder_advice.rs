//! Warnings about the options that a spec gives to the driver of a Cinder backend.

use occ_core::{Finding, format::Format};
use serde_json::Value;

use crate::{
    blueprint::Blueprint,
    oslo::{Catalogue, Kind, OsloConfig, Suggest, likely_mistake, values},
};

/// An option whose name ends in one of these counts as secret, since a catalogue knows no third party's secrets and
/// misses some of Cinder's own.
const SECRET_ENDINGS: [&str; 8] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "access_key",
    "secret_key",
];

/// Where a backend's driver comes from, which decides how much a catalogue knows of its options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    Rbd,
    OtherInCinder,
    ThirdParty,
}

/// Judges the options of one backend.
pub(super) struct Advisor {
    pub(super) section: String,
    pub(super) driver: Driver,
}

impl Advisor {
    /// Warns of one entry of `options`. `field` is the backend's.
    pub(super) fn warn_of_option(
        &self,
        blueprint: &mut Blueprint<'_>,
        field: &str,
        key: &str,
        value: &Value,
    ) {
        let texts = values(value);
        // Null sets nothing, and a nested value is refused when the file is merged.
        if texts.is_empty() {
            return;
        }
        let Some(catalogue) = blueprint.catalogues().for_warnings() else {
            return;
        };
        let listed_in = self.section_that_lists(catalogue, key);
        let is_switch =
            value.is_boolean() || catalogue.kind_of(listed_in, key) == Some(Kind::Boolean);
        let looks_secret = !is_switch && SECRET_ENDINGS.iter().any(|end| key.ends_with(end));

        let finding = if looks_secret || catalogue.is_secret(listed_in, key) {
            Some(Finding::warning(
                "secret-option",
                "this option is a secret, and is stored in a ConfigMap",
                format!("put it in a Secret, and name that in spec.{field}.secretOptions"),
            ))
        } else if let Some(finding) = likely_mistake(&self.section, key, value) {
            Some(finding)
        } else if catalogue.has_option(listed_in, key) {
            // The values are literal, so a `$` in one refers to nothing.
            let literal: Value = texts.iter().map(|text| OsloConfig.literal(text)).collect();
            catalogue.judge(listed_in, key, &literal, Suggest::No)
        } else {
            self.judge_name(blueprint, key)
        };
        let option_field = format!("{field}.options.{key}");
        if let Some(finding) = finding {
            blueprint.report(&option_field, finding.into_warning());
        } else if let Some(path) = value.as_str()
            && blueprint.names_file_outside_image(key, path)
        {
            blueprint.need_file(&option_field, path);
        }
    }

    /// The warning for a name that the driver does not have, as far as the catalogue can tell.
    pub(super) fn judge_name(&self, blueprint: &Blueprint<'_>, key: &str) -> Option<Finding> {
        let catalogue = blueprint.catalogues().for_warnings()?;
        let section = self.section_that_lists(catalogue, key);
        if self.driver == Driver::ThirdParty {
            // Such a driver has options of its own, so only a typo in one of Cinder's names stands out.
            if catalogue.has_option(section, key) {
                return None;
            }
            let meant = catalogue
                .backend_keys()
                .find(|known| is_one_typo_apart(key, known))?;
            return Some(Finding::warning(
                "unknown-option",
                "Cinder has no such option, so it is ignored unless the driver adds it",
                format!("did you mean `{meant}`?"),
            ));
        }
        blueprint
            .catalogues()
            .judge_name(section, key, blueprint.suggest())
    }

    /// Catalogues list the options of some vendors' drivers under `DEFAULT`, though a backend's section sets them.
    fn section_that_lists(&self, catalogue: &Catalogue, key: &str) -> &str {
        if self.driver != Driver::Rbd
            && !catalogue.has_option(&self.section, key)
            && catalogue.has_option("DEFAULT", key)
        {
            return "DEFAULT";
        }
        &self.section
    }
}

/// Whether two names differ in one letter that is added, left out or replaced, or in two neighbours that are swapped.
fn is_one_typo_apart(first: &str, second: &str) -> bool {
    let mut first = first.as_bytes();
    let mut second = second.as_bytes();
    while !first.is_empty() && first.first() == second.first() {
        first = &first[1..];
        second = &second[1..];
    }
    while !first.is_empty() && first.last() == second.last() {
        first = &first[..first.len() - 1];
        second = &second[..second.len() - 1];
    }
    match (first, second) {
        ([_], []) | ([], [_]) | ([_], [_]) => true,
        ([a, b], [c, d]) => a == d && b == c,
        _ => false,
    }
}
