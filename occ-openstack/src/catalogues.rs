//! What the catalogues know of one service's options.

use occ_core::{Finding, format::scalar_text};
use serde_json::Value;

use crate::oslo::{Catalogue, Kind, Suggest, likely_mistake};

/// The two catalogues that may describe a service: the one that the operator's author gave, and the bundled one.
#[derive(Clone, Copy)]
pub(super) struct Catalogues<'a> {
    pub(super) service: &'a str,
    pub(super) authors: Option<&'a Catalogue>,
}

impl<'a> Catalogues<'a> {
    pub(super) fn bundled(self) -> Option<&'static Catalogue> {
        Catalogue::bundled(self.service)
    }

    /// The author's catalogue, unless it has only policy rules.
    pub(super) fn authors_with_options(self) -> Option<&'a Catalogue> {
        self.authors.filter(|catalogue| catalogue.has_options())
    }

    /// The catalogue that warnings about options are based on.
    pub(super) fn for_warnings(self) -> Option<&'a Catalogue> {
        self.authors_with_options().or_else(|| self.bundled())
    }

    /// How the service reads an option. The bundled catalogue comes first, since only it knows which lists need brackets.
    fn kind_of(self, section: &str, key: &str) -> Option<Kind> {
        if let Some(bundled) = self.bundled()
            && let Some(kind) = bundled.kind_of(section, key)
        {
            return Some(kind);
        }
        self.authors?.kind_of(section, key)
    }

    /// Whether each line with this key adds a value.
    pub(super) fn is_multi_valued(self, section: &str, key: &str) -> bool {
        self.kind_of(section, key) == Some(Kind::MultiValued)
    }

    /// The warning for an option's name alone. It is for secret options, where a finding about the value could give
    /// that value away.
    pub(super) fn judge_name(self, section: &str, key: &str, suggest: Suggest) -> Option<Finding> {
        if let Some(finding) = likely_mistake(section, key, &Value::from("")) {
            return Some(finding);
        }
        let catalogue = self.for_warnings()?;
        if catalogue.has_option(section, key) {
            return None;
        }
        catalogue.judge_unknown(section, key, suggest)
    }

    /// Replaces a list by one text if its option has commas between items. Any other list stays a repeated key.
    pub(super) fn join_list(
        self,
        section: &str,
        key: &str,
        value: &mut Value,
    ) -> Result<(), Finding> {
        let Some(items) = value.as_array() else {
            return Ok(());
        };
        let needs_brackets = match self.kind_of(section, key) {
            Some(Kind::List | Kind::Dict) => false,
            Some(Kind::BoundedList) => true,
            _ => return Ok(()),
        };
        let mut texts = Vec::new();
        for item in items {
            let Some(text) = scalar_text(item) else {
                // A nested value is refused later, when the file is merged.
                return Ok(());
            };
            texts.push(text);
        }

        // A single item is the option's whole text, with any commas or brackets that the user gave it.
        if let [text] = &texts[..]
            && (!needs_brackets || text.starts_with('['))
        {
            return Ok(());
        }
        if texts.iter().any(|text| text.contains(',')) {
            let message = "an item holds a comma, so the service would read it as two";
            return Err(Finding::error(
                "invalid-value",
                message,
                "give one name per item",
            ));
        }
        let mut joined = texts.join(",");
        if needs_brackets {
            joined = format!("[{joined}]");
        }
        *value = joined.into();
        Ok(())
    }
}
