//! Judging an option's name and value by a catalogue.

use std::collections::BTreeMap;

use occ_core::{Finding, diagnostic::closest_name};
use serde_json::Value;

use super::{entry::Kind, index::Catalogue, parameters::parameter_of};
use crate::oslo::{
    OsloConfig, document::values, name::OptionName, substitution::references, suggest::Suggest,
};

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
            return self.judge_unknown(section, key, suggest);
        };
        let texts = values(value);
        let parameter = parameter_of(section, entry);
        for text in &texts {
            if text.contains('$') {
                if let Some(finding) = self.unknown_reference(section, text) {
                    return Some(finding);
                }
            } else if let Err(finding) = parameter.check(text, &OsloConfig) {
                return Some(finding);
            }
        }
        if texts.len() > 1 && entry.kind != Kind::MultiValued {
            let remedy = "give one, with commas if it is a list";
            return Some(Finding::warning(
                "ignored-option",
                "the option has several values, and only the last of them counts",
                remedy,
            ));
        }
        if entry.deprecated_for_removal {
            let message = "this option is going to be removed";
            return Some(Finding::warning(
                "deprecated-option",
                message,
                "remove it before you upgrade the service",
            ));
        }
        None
    }

    /// The warning for a `$` before a name that the catalogue lacks. It does not repeat that name, which is part of a
    /// value and so may be part of a password.
    fn unknown_reference(&self, section: &str, text: &str) -> Option<Finding> {
        // A bare name is looked up in two sections, and needs to be in only one.
        let mut is_known: BTreeMap<String, bool> = BTreeMap::new();
        for option in references(section, text) {
            let exists = self.entry(&option.section, &option.key).is_some();
            *is_known.entry(option.key).or_default() |= exists;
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
    pub(crate) fn judge_unknown(
        &self,
        section: &str,
        key: &str,
        suggest: Suggest,
    ) -> Option<Finding> {
        if !self.has_options() {
            return None;
        }
        if let Some(successor) = self.successor(section, key) {
            let remedy = format!("use {successor}");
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

    /// Guesses which option a user meant. The likelier mistakes are tried first.
    fn likely_meant(&self, section: &str, key: &str) -> Option<OptionName> {
        if let Some(right_section) = self.section_with_key(section, key) {
            return Some(OptionName::new(right_section, key));
        }
        if let Some(similar) = closest_name(key, self.keys_of(section)) {
            return Some(OptionName::new(section, similar));
        }
        // A section that the catalogue lacks may be a storage backend's.
        if !self.has_section(section)
            && let Some(similar) = closest_name(key, self.backend_keys())
        {
            return Some(OptionName::new(section, similar));
        }
        // The last guess is the shortest key with the same last word, preferably in the same section.
        self.options
            .keys()
            .filter(|known| last_word(&known.key) == last_word(key))
            .min_by_key(|known| (known.section != section, known.key.len()))
            .cloned()
    }

    /// A section that has this key: one whose name is close to `written`, or else the first.
    fn section_with_key(&self, written: &str, key: &str) -> Option<&str> {
        let mut sections = Vec::new();
        for known in self.options.keys() {
            if known.key == key {
                sections.push(known.section.as_str());
            }
        }
        closest_name(written, sections.iter().copied()).or(sections.first().copied())
    }
}

fn last_word(key: &str) -> &str {
    key.rsplit('_').next().unwrap_or(key)
}
