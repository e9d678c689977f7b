//! Warnings about the options that a spec gives to the driver of a Cinder backend.

use occ_core::{Finding, format::Format};
use serde_json::Value;

use super::{CinderBackend, CinderBackendKind};
use crate::{
    openstack::Blueprint,
    oslo::{Catalogue, Kind, OsloConfig, Suggest, surprise},
    sections::values,
};

/// A catalogue knows no third party's secrets and misses some of Cinder's own, so a name with such an end counts too.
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

impl CinderBackend {
    /// Warns of one entry of `options`. `field` is the backend's.
    pub(super) fn advise_on_option(
        &self,
        blueprint: &mut Blueprint<'_>,
        field: &str,
        key: &str,
        value: &Value,
    ) {
        // Null sets nothing, and a nested value is refused when the file is merged.
        let Ok(texts) = values(value) else {
            return;
        };
        let Some(catalogue) = blueprint.advising_catalogue() else {
            return;
        };
        let section = self.name.to_lowercase();
        let listed_in = self.section_that_lists(catalogue, key);
        let is_switch =
            value.is_boolean() || catalogue.kind_of(&listed_in, key) == Some(Kind::Boolean);
        let looks_secret = !is_switch && SECRET_ENDINGS.iter().any(|end| key.ends_with(end));

        let finding = if looks_secret || catalogue.is_secret(&listed_in, key) {
            Some(Finding::warning(
                "secret-option",
                "this option is a secret, and is stored in a ConfigMap",
                format!("put it in a Secret, and name that in spec.{field}.secretOptions"),
            ))
        } else if let Some(finding) = surprise(&section, key, value) {
            Some(finding)
        } else if catalogue.has_option(&listed_in, key) {
            // The values are literal, so a `$` in one refers to nothing.
            let literal: Value = texts.iter().map(|text| OsloConfig.literal(text)).collect();
            catalogue.judge(&listed_in, key, &literal, Suggest::No)
        } else {
            self.judge_name(blueprint, key)
        };
        let option_field = format!("{field}.options.{key}");
        if let Some(finding) = finding {
            blueprint.report(&option_field, finding.into_warning());
        } else if let Some(path) = value.as_str()
            && blueprint.is_path_to_bring(key, path)
        {
            blueprint.need_file(&option_field, path);
        }
    }

    /// The warning for a name that the driver does not have, as far as the catalogue can tell.
    pub(super) fn judge_name(&self, blueprint: &Blueprint<'_>, key: &str) -> Option<Finding> {
        let catalogue = blueprint.advising_catalogue()?;
        let section = self.section_that_lists(catalogue, key);
        if self.has_third_party_driver() {
            // Such a driver has options of its own, so only a slip in one of Cinder's names stands out.
            if catalogue.has_option(&section, key) {
                return None;
            }
            let meant = catalogue
                .backend_keys()
                .find(|known| is_one_slip_apart(key, known))?;
            return Some(Finding::warning(
                "unknown-option",
                "Cinder has no such option, so it is ignored unless the driver adds it",
                format!("did you mean `{meant}`?"),
            ));
        }
        blueprint.judge_name(&section, key)
    }

    /// Catalogues list the options of some vendors' drivers under `DEFAULT`, though a backend's section sets them.
    fn section_that_lists(&self, catalogue: &Catalogue, key: &str) -> String {
        let section = self.name.to_lowercase();
        if self.backend == CinderBackendKind::Vendor
            && !catalogue.has_option(&section, key)
            && catalogue.has_option("DEFAULT", key)
        {
            return "DEFAULT".to_owned();
        }
        section
    }

    fn has_third_party_driver(&self) -> bool {
        self.driver
            .as_ref()
            .is_some_and(|driver| !driver.starts_with("cinder.volume.drivers."))
    }
}

/// Whether two names differ in one letter that is added, left out or replaced, or in two neighbours that are swapped.
fn is_one_slip_apart(first: &str, second: &str) -> bool {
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
