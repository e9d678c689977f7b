//! How else a user can set an option that protection refuses.

use std::collections::BTreeMap;

use occ_core::{Finding, model::Pointer};
use serde_json::{Value, json};

use super::{Blueprint, logging};
use crate::oslo::{Protection, folded};

/// The spec field that controls each option, by the option's folded `section.key`. Either part may be `*`.
#[derive(Clone, Debug, Default)]
pub(super) struct SpecFields(BTreeMap<String, String>);

impl SpecFields {
    /// The first field that is given for an option stays.
    pub(super) fn add(&mut self, field: &str, option: &str) {
        self.0
            .entry(folded(option))
            .or_insert_with(|| field.to_owned());
    }

    fn of(&self, section: &str, key: &str) -> Option<&str> {
        let spellings = [
            format!("{section}.{key}"),
            format!("*.{key}"),
            format!("{section}.*"),
        ];
        spellings
            .iter()
            .find_map(|option| self.0.get(&folded(option)))
            .map(String::as_str)
    }
}

impl Blueprint<'_> {
    /// Protects options that a spec field controls, each named `section.key`. A refusal then points to that field.
    pub fn reserve(&mut self, field: &str, options: impl IntoIterator<Item = impl AsRef<str>>) {
        for option in options {
            self.spec_fields.add(field, option.as_ref());
            self.protect([option]);
        }
    }

    /// Protects an option named `section.key`. A refusal then gives this remedy.
    pub(super) fn protect_with_remedy(&mut self, option: &str, remedy: String) {
        self.protect([option]);
        self.remedies.insert(folded(option), remedy);
    }

    /// Protects options that no spec field controls. Users can still set them in `secretOptions`.
    pub fn only_from_secrets(&mut self, options: impl IntoIterator<Item = impl AsRef<str>>) {
        self.change_protection(|protection| protection.only_from_secrets(options));
    }

    /// Sets and reserves options of one section of the main file.
    pub(super) fn set_reserved(&mut self, field: &str, section: &str, options: Value) {
        let keys = options
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| format!("{section}.{key}"));
        self.reserve(field, keys);
        self.set(field, json!({section: options}));
    }

    /// Whether `secretOptions` may set this option.
    pub(super) fn admits_secret(&self, section: &str, key: &str) -> bool {
        let is_generated = self
            .generated
            .contains(&folded(&format!("{section}.{key}")));
        self.protection.admits_secret(section, key)
            && !(is_generated && self.protection.covers(section, key))
    }

    /// What a user can do about a protected option.
    pub(super) fn remedy_for(&self, section: &str, key: &str) -> String {
        if self.admits_secret(section, key) {
            let step = if self.is_multi_valued(section, key) {
                "put its values in a Secret, one on each line"
            } else {
                "put its value in a Secret"
            };
            return format!("{step}, and name that in spec.secretOptions.{section}.{key}");
        }
        if let Some(remedy) = self.remedies.get(&folded(&format!("{section}.{key}"))) {
            return remedy.clone();
        }
        if let Some(field) = self.spec_fields.of(section, key) {
            return format!("remove it, and use spec.{field}");
        }
        if !Protection::standard().admits_secret(section, key) {
            return "remove it; it chooses code or files that the service loads, so no spec can set it"
                .into();
        }
        "remove it; this operator lets no spec set it".into()
    }

    /// Gives the refusal of a protected option the remedy that fits it. Other findings stay as they are.
    pub(super) fn with_route(&self, finding: Finding) -> Finding {
        let Some(place) = finding
            .place()
            .and_then(|place| place.parse::<Pointer>().ok())
        else {
            return finding;
        };
        if finding.code() != "protected-key" {
            return finding;
        }
        if finding.file() == Some(logging::FILE) {
            return finding
                .with_remedy("use spec.logging; Python runs the rest of this file as code");
        }
        match &place.keys().collect::<Vec<_>>()[..] {
            [section, key] => finding.with_remedy(self.remedy_for(section, key)),
            _ => finding,
        }
    }
}
