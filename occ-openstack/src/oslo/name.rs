//! The names of sections and options.

use occ_core::model::Pointer;

use super::OsloConfig;

pub(super) const DEFAULT: &str = "DEFAULT";

/// The section and key of an option.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OptionName {
    pub(crate) section: String,
    pub(crate) key: String,
}

impl OptionName {
    /// The name as it is given.
    pub(crate) fn new(section: impl Into<String>, key: impl Into<String>) -> Self {
        Self {
            section: section.into(),
            key: key.into(),
        }
    }

    /// The name under which oslo.config registers the option.
    pub(super) fn registered(section: &str, key: &str) -> Self {
        Self::new(OsloConfig::section_name(section), key.replace('-', "_"))
    }

    /// The option's place in a document.
    pub(crate) fn pointer(&self) -> Pointer {
        Pointer::from_iter([&self.section, &self.key])
    }
}

impl std::fmt::Display for OptionName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.section, self.key)
    }
}

/// The form in which protection compares names, so that neither case nor a `-` for a `_` gets past it.
pub(crate) fn folded(name: &str) -> String {
    let lowercase = name.to_lowercase();
    if lowercase.contains('-') {
        return lowercase.replace('-', "_");
    }
    lowercase
}

/// Whether a text is not empty, and has only ASCII letters, digits and the given punctuation.
pub(crate) fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
