//! The names of sections and options.

use std::borrow::Cow;

use occ_core::Finding;

use super::OsloConfig;

pub(super) const DEFAULT: &str = "DEFAULT";

/// Each `$` reference in a section is looked up under the section's name, so a very long name would be slow.
const MOST_BYTES: usize = 1024;

impl OsloConfig {
    /// A section's name as oslo.config holds it: in lower case, unless it is exactly `DEFAULT`.
    pub fn section_name(name: &str) -> Cow<'_, str> {
        if name == DEFAULT {
            name.into()
        } else {
            name.to_lowercase().into()
        }
    }

    /// Checks the name of a section or an option.
    ///
    /// # Errors
    ///
    /// It refuses an unusual name. oslo.config trims and splits names in many ways, so one might turn into another.
    pub fn check_name(name: &str) -> Result<(), Finding> {
        if name.len() > MOST_BYTES {
            let message = format!("the name is longer than the limit of {MOST_BYTES} bytes");
            return Err(Finding::error("too-large", message, "shorten it"));
        }
        let is_usual = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        if name.is_empty() || !name.chars().all(is_usual) {
            return Err(Finding::error(
                "invalid-name",
                "this is not the name of a section or option",
                "use only ASCII letters, digits, `_`, `-` and `.`",
            ));
        }
        Ok(())
    }
}
