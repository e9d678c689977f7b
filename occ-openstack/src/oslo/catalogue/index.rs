//! A catalogue's content, and looking things up in it.

use std::collections::BTreeMap;

use super::entry::Entry;
use crate::oslo::{
    document::values, name::OptionName, policy::PolicyRules, substitution::references,
};

/// The options of `glance_store` that no single store has.
const FOR_ALL_STORES: [&str; 3] = ["default_backend", "default_store", "stores"];

/// The options and policy rules that one release of a service has.
///
/// ```
/// use occ::oslo::Catalogue;
///
/// let catalogue = Catalogue::new().with("# Create a server\n#\"os_compute_api:servers:create\": \"role:member\"\n")?;
/// assert_eq!(catalogue.rules()["os_compute_api:servers:create"], "role:member");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub(super) release: Option<String>,
    pub(super) options: BTreeMap<OptionName, Entry>,
    /// The options that a storage backend has in a section of its own name, by key.
    backend_options: BTreeMap<String, OptionName>,
    /// The options that once had each name.
    successors: BTreeMap<OptionName, Vec<OptionName>>,
    /// The options whose defaults refer to each option.
    dependants: BTreeMap<OptionName, Vec<OptionName>>,
    pub(super) rules: PolicyRules,
    /// The rules that once had each name.
    pub(crate) renamed_rules: BTreeMap<String, Vec<String>>,
}

impl Catalogue {
    /// A catalogue that knows nothing, and so judges nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The policy rules in the service's code.
    pub fn rules(&self) -> &PolicyRules {
        &self.rules
    }

    /// The service's version, which only a bundled catalogue knows.
    pub fn release(&self) -> Option<&str> {
        self.release.as_deref()
    }

    /// Whether a running service can take a new value of this option.
    pub fn is_mutable(&self, section: &str, key: &str) -> bool {
        self.entry(section, key).is_some_and(|entry| entry.mutable)
    }

    pub(super) fn add_option(&mut self, section: &str, entry: Entry) {
        let name = OptionName::registered(section, entry.dest.as_ref().unwrap_or(&entry.name));
        for former in entry.former_names(section) {
            let former = OptionName::registered(&former.section, &former.key);
            self.successors
                .entry(former)
                .or_default()
                .push(name.clone());
        }
        for default in values(&entry.default) {
            for referred in references(&name.section, &default) {
                let referred = OptionName::registered(&referred.section, &referred.key);
                self.dependants
                    .entry(referred)
                    .or_default()
                    .push(name.clone());
            }
        }
        // Cinder and Glance list their backends' options under these names. Glance has those of its Cinder and file stores
        // in sections that other services use otherwise, and once more in `glance_store`.
        let is_for_a_store =
            section == "glance_store" && !FOR_ALL_STORES.contains(&name.key.as_str());
        if is_for_a_store || section.starts_with("backend") || section.starts_with("glance.store.")
        {
            self.backend_options
                .entry(name.key.clone())
                .or_insert(name.clone());
        }
        self.options.insert(name, entry);
    }

    /// Looks up an option. A section that the catalogue lacks is taken for a storage backend's.
    pub(super) fn entry(&self, section: &str, key: &str) -> Option<&Entry> {
        if self.has_section(section) {
            self.options.get(&OptionName::registered(section, key))
        } else {
            self.options.get(self.backend_options.get(key)?)
        }
    }

    /// The option that once had this name.
    pub(super) fn successor(&self, section: &str, key: &str) -> Option<&OptionName> {
        self.successors
            .get(&OptionName::registered(section, key))?
            .first()
    }

    pub(crate) fn has_option(&self, section: &str, key: &str) -> bool {
        self.entry(section, key).is_some()
    }

    /// The keys that a storage backend's section can have.
    pub(crate) fn backend_keys(&self) -> impl Iterator<Item = &str> {
        self.backend_options.keys().map(String::as_str)
    }

    pub(crate) fn has_options(&self) -> bool {
        !self.options.is_empty()
    }

    /// How an option is read, under its current name or a former one.
    pub(crate) fn kind_of(&self, section: &str, key: &str) -> Option<super::entry::Kind> {
        if let Some(entry) = self.entry(section, key) {
            return Some(entry.kind);
        }
        let successor = self.successor(section, key)?;
        Some(self.options.get(successor)?.kind)
    }

    pub(super) fn keys_of(&self, section: &str) -> impl Iterator<Item = &str> {
        // Names sort by section first, so a section's options follow its empty key.
        let first = OptionName::registered(section, "");
        self.options
            .range(first.clone()..)
            .take_while(move |(name, _)| name.section == first.section)
            .map(|(name, _)| name.key.as_str())
    }

    pub(crate) fn has_section(&self, section: &str) -> bool {
        self.keys_of(section).next().is_some()
    }

    pub(crate) fn is_secret(&self, section: &str, key: &str) -> bool {
        self.entry(section, key).is_some_and(|entry| entry.secret)
    }

    /// Whether the option at this place is a secret, or is unknown and so may be one.
    pub(crate) fn may_be_secret(&self, place: &occ_core::model::Pointer) -> bool {
        let keys: Vec<_> = place.keys().collect();
        let [section, key, ..] = &keys[..] else {
            return false;
        };
        self.entry(section, key).is_none_or(|entry| entry.secret)
    }

    /// The options that setting this one would change: those that once had its name, and those whose defaults refer to it.
    pub(crate) fn affected_by(
        &self,
        section: &str,
        key: &str,
    ) -> impl Iterator<Item = &OptionName> {
        let name = OptionName::registered(section, key);
        let successors = self.successors.get(&name).into_iter().flatten();
        let dependants = self.dependants.get(&name).into_iter().flatten();
        successors.chain(dependants)
    }
}
