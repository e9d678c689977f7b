//! Which names a section or key may have.

use std::borrow::Cow;

use occ_core::Finding;

/// Findings and references repeat a section's name for each of its keys, so a very long name would multiply.
const LONGEST_NAME: usize = 255;

/// The names that a program accepts for its keys or sections, and which of them it takes for the same.
///
/// ```
/// use occ::format::dialect::{Dialect, Names};
/// use occ::format::FormatExt;
/// use serde_json::json;
///
/// let dialect = Dialect::new("app").key_names(Names::words().ignoring_case());
/// assert_eq!(dialect.parse("Max_Size = 8")?, json!({"max_size": "8"}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Names {
    is_valid: fn(&str) -> bool,
    remedy: &'static str,
    ignores_case: bool,
    dash_is_underscore: bool,
}

impl Names {
    /// The names for which `is_valid` holds. `remedy` tells a user what is allowed.
    pub fn new(is_valid: fn(&str) -> bool, remedy: &'static str) -> Self {
        Self {
            is_valid,
            remedy,
            ignores_case: false,
            dash_is_underscore: false,
        }
    }

    /// Names of ASCII letters, digits, `_`, `-` and `.`.
    pub fn words() -> Self {
        let is_word = |name: &str| {
            name.chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        Self::new(is_word, "use only ASCII letters, digits, `_`, `-` and `.`")
    }

    /// Says that case does not count. Documents hold such names in lower case.
    pub fn ignoring_case(mut self) -> Self {
        self.ignores_case = true;
        self
    }

    /// Says that `-` and `_` are the same. Documents hold such names with `_`.
    pub(crate) fn dashes_as_underscores(mut self) -> Self {
        self.dash_is_underscore = true;
        self
    }

    /// The name as documents hold it.
    pub(super) fn fold<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let mut folded = Cow::from(name);
        if self.ignores_case && name.chars().any(|c| c.is_uppercase() || !c.is_ascii()) {
            folded = name.to_lowercase().into();
        }
        if self.dash_is_underscore && name.contains('-') {
            folded = folded.replace('-', "_").into();
        }
        folded
    }

    /// Checks a name, and gives it as documents hold it.
    pub(super) fn accept<'a>(&self, name: &'a str) -> Result<Cow<'a, str>, Finding> {
        let folded = self.fold(name);
        if name.len().max(folded.len()) > LONGEST_NAME {
            let message = format!("a name is longer than the limit of {LONGEST_NAME} bytes");
            return Err(Finding::error("too-large", message, "shorten it"));
        }
        if name.contains('\u{feff}') {
            let message = "a name holds an invisible byte-order mark, as when two files are joined";
            return Err(Finding::error("invalid-name", message, "remove the mark"));
        }
        if name.is_empty() || name.contains(char::is_control) || !(self.is_valid)(name) {
            let message = "the program cannot read this as a name";
            return Err(Finding::error("invalid-name", message, self.remedy));
        }
        Ok(folded)
    }
}
