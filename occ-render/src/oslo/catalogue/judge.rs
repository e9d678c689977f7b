//! Judging an option's name and value by a catalogue.

use std::collections::BTreeMap;

use occ_core::{Finding, diagnostic::closest_name};
use serde_json::Value;

use super::{Catalogue, Kind, name};
use crate::{oslo::substitution::references, sections::values};

/// Whether the finding for an unknown option looks for the name that was meant, which searches the whole catalogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suggest {
    Yes,
    #[cfg(feature = "openstack")]
    No,
}

impl Catalogue {
    /// What is wrong with setting an option to this value.
    pub(crate) fn judge(
        &self,
        section: &str,
        key: &str,
        value: &Value,
        suggest: Suggest,
    ) -> Option<Finding> {
        let Some(entry) = self.entry(section, key) else {
            return self.unknown(section, key, suggest);
        };
        let texts = values(value).unwrap_or_default();
        for text in &texts {
            if text.contains('$') {
                if let Some(finding) = self.unknown_reference(section, text) {
                    return Some(finding);
                }
            } else if let Some(expected) = entry.expected_instead_of(text) {
                let message = "the service would fail when it reads this value";
                return Some(Finding::error(
                    "invalid-value",
                    message,
                    format!("use {expected}"),
                ));
            }
        }
        if texts.len() > 1 && entry.kind != Kind::MultiValued {
            let remedy = "give one, with commas if it is a list";
            return Some(Finding::warning(
                "ignored-option",
                "only the last of its values counts",
                remedy,
            ));
        }
        if entry.deprecated_for_removal {
            let message = "this option is going to be removed";
            return Some(Finding::warning(
                "deprecated-option",
                message,
                "do without it",
            ));
        }
        None
    }

    /// The finding does not repeat the name, since that is part of a value.
    fn unknown_reference(&self, section: &str, text: &str) -> Option<Finding> {
        // A bare name is looked up in two sections, and needs to be in only one.
        let mut is_known: BTreeMap<String, bool> = BTreeMap::new();
        for (section, key) in references(section, text) {
            let exists = self.entry(&section, &key).is_some();
            *is_known.entry(key).or_default() |= exists;
        }
        if is_known.values().all(|is_known| *is_known) {
            return None;
        }
        Some(Finding::warning(
            "unknown-reference",
            "what follows a `$` is read as an option's name, and the service has no such option, so it would fail",
            "write `\\$` for a literal `$`",
        ))
    }

    /// The warning for an option that this catalogue lacks.
    pub(crate) fn unknown(&self, section: &str, key: &str, suggest: Suggest) -> Option<Finding> {
        if !self.has_options() {
            return None;
        }
        if let Some((section, key)) = self
            .successors
            .get(&name(section, key))
            .and_then(|all| all.first())
        {
            let remedy = format!("use {section}.{key}");
            return Some(Finding::warning(
                "deprecated-option",
                "this is a former name",
                remedy,
            ));
        }
        let mut remedy = "remove it".to_owned();
        if suggest == Suggest::Yes
            && let Some(meant) = self.likely_meant(section, key)
        {
            remedy = format!("did you mean `{meant}`?");
        }
        Some(Finding::warning(
            "unknown-option",
            "the service has no such option, so it is ignored",
            remedy,
        ))
    }

    /// Tries the same key in another section, then a similar key in this one, then a key with the same last word.
    fn likely_meant(&self, section: &str, key: &str) -> Option<String> {
        let homes = self
            .options
            .keys()
            .filter(|(_, known)| known == key)
            .map(|(home, _)| home.as_str());
        if let Some(home) = closest_name(section, homes.clone()).or(homes.min()) {
            return Some(format!("{home}.{key}"));
        }
        if let Some(similar) = closest_name(key, self.keys_of(section)) {
            return Some(format!("{section}.{similar}"));
        }
        // A section that the catalogue lacks may be a storage backend's.
        if !self.has_section(section)
            && let Some(similar) = closest_name(key, self.backend_keys())
        {
            return Some(format!("{section}.{similar}"));
        }
        let last_word = key.rsplit('_').next();
        let related = self
            .options
            .keys()
            .filter(|(_, known)| known.rsplit('_').next() == last_word);
        let (home, known) = related.min_by_key(|(home, known)| (home != section, known.len()))?;
        Some(format!("{home}.{known}"))
    }
}
