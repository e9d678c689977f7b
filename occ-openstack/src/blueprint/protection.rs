//! Protecting options from overrides, and telling a user how else to set them.

use serde_json::{Value, json};

use super::Blueprint;
use crate::oslo::{Protection, folded};

impl Blueprint<'_> {
    /// Protects more options. See [`Protection::options`].
    pub fn protect(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.protection = self.take_protection().options(names);
    }

    /// Protects options that no spec field controls. Users can still set them in `secretOptions`.
    pub fn only_from_secrets(&mut self, options: impl IntoIterator<Item = impl AsRef<str>>) {
        self.protection = self.take_protection().only_from_secrets(options);
    }

    /// The methods of `Protection` take it by value, and a clone for each call would be slow.
    fn take_protection(&mut self) -> Protection {
        std::mem::replace(&mut self.protection, Protection::none())
    }

    /// Protects options that a spec field controls, each named `section.key`. A refusal then points to that field.
    pub fn reserve(&mut self, field: &str, options: impl IntoIterator<Item = impl AsRef<str>>) {
        let options = Vec::from_iter(options);
        for option in &options {
            self.note_controlling_field(field, option.as_ref());
        }
        self.protect(options);
    }

    /// Protects an option named `section.key`. A refusal then gives this remedy.
    pub(crate) fn protect_with_remedy(&mut self, option: &str, remedy: String) {
        self.protect([option]);
        self.remedies.insert(folded(option), remedy);
    }

    /// Sets and reserves options of one section of the main file. A null option is only reserved.
    pub(crate) fn set_reserved(&mut self, field: &str, section: &str, options: Value) {
        if let Some(options) = options.as_object() {
            self.reserve(field, options.keys().map(|key| format!("{section}.{key}")));
        }
        self.set(field, json!({section: options}));
    }

    /// Whether `secretOptions` may set this option. It may not replace a protected option that the spec generates.
    pub(crate) fn allows_from_secret(&self, section: &str, key: &str) -> bool {
        let option = folded(&format!("{section}.{key}"));
        if self.generated_options.contains(&option) && self.protection.covers(section, key) {
            return false;
        }
        self.protection.allows_from_secret(section, key)
    }

    /// What a user can do about a protected option.
    pub(crate) fn remedy_for(&self, section: &str, key: &str) -> String {
        if self.allows_from_secret(section, key) {
            let step = if self.catalogues().is_multi_valued(section, key) {
                "put its values in a Secret, one on each line"
            } else {
                "put its value in a Secret"
            };
            return format!("{step}, and name that in spec.secretOptions.{section}.{key}");
        }
        if let Some(remedy) = self.remedies.get(&folded(&format!("{section}.{key}"))) {
            return remedy.clone();
        }
        if let Some(field) = self.controlling_field(section, key) {
            return format!("remove it, and use spec.{field}");
        }
        if !Protection::standard().allows_from_secret(section, key) {
            return "remove it; it chooses code or files that the service loads, so no spec can set it".into();
        }
        "remove it; this operator lets no spec set it".into()
    }

    fn controlling_field(&self, section: &str, key: &str) -> Option<&String> {
        let most_exact_first = [
            format!("{section}.{key}"),
            format!("*.{key}"),
            format!("{section}.*"),
        ];
        most_exact_first
            .iter()
            .find_map(|option| self.controlling_fields.get(&folded(option)))
    }
}
