//! Noting what may deserve a warning. Most of it is decided later, when the files are assembled.

use occ_core::Finding;

use super::Blueprint;
use crate::{
    conditional_warning::{ConditionalWarning, When},
    oslo::{OptionName, Suggest},
};

/// The name of an option that points to a certificate or a key holds one of these.
const TLS_WORDS: [&str; 5] = ["cafile", "ca_file", "cert", "keyfile", "key_file"];

impl Blueprint<'_> {
    /// Gives a warning if the condition holds once all overrides are merged.
    pub(crate) fn warn_when(&mut self, when: When, warning: Finding) {
        self.conditional_warnings
            .push(ConditionalWarning { when, warning });
    }

    /// Warns a user who sets this option of `DEFAULT` that the service ignores it.
    pub(crate) fn warn_if_set(&mut self, key: &str, reason: &str, remedy: &str) {
        let option = OptionName::new("DEFAULT", key);
        self.warn_when(
            When::UserSets(option),
            Finding::warning("ignored-option", reason, remedy),
        );
    }

    /// Warns that the pods lack something, if the renderer was told that they get nothing from elsewhere.
    pub(crate) fn warn_if_self_contained(&mut self, field: &str, problem: &str, remedy: &str) {
        if self.settings.is_self_contained {
            self.report(field, Finding::warning("incomplete-spec", problem, remedy));
        }
    }

    /// Notes that a spec field needs the file at `path`. Of several fields, the first gets the warning.
    pub(crate) fn need_file(&mut self, field: &str, path: &str) {
        self.needed_files
            .entry(path.to_owned())
            .or_insert_with(|| field.to_owned());
    }

    /// Whether an option's value is the path of a file that the image is unlikely to have. The service's package has
    /// files of its own in `/etc/SERVICE`, but no certificates, and nothing in `files`.
    pub(crate) fn names_file_outside_image(&self, key: &str, value: &str) -> bool {
        let Some(name) = value.strip_prefix(&self.path("")) else {
            return false;
        };
        // With a `$`, the path may depend on another option.
        if name.contains('$') {
            return false;
        }
        name.starts_with("files/") || TLS_WORDS.iter().any(|word| key.contains(word))
    }

    /// Whether the next finding about an unknown name should look for the name that was meant.
    pub(crate) fn suggest(&self) -> Suggest {
        Suggest::after(self.findings.len())
    }
}
