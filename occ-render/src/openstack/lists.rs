//! Lists in a spec, written as their options are read.

use occ_core::{Finding, format::scalar_text};
use serde_json::Value;

use super::Blueprint;
use crate::oslo::Kind;

impl Blueprint<'_> {
    /// How the service reads an option. The bundled catalogue comes first, since only it knows of brackets.
    pub(super) fn kind_of(&self, section: &str, key: &str) -> Option<Kind> {
        let bundled = self
            .bundled_catalogue()
            .and_then(|catalogue| catalogue.kind_of(section, key));
        bundled.or_else(|| self.renderer.catalogue.as_ref()?.kind_of(section, key))
    }

    /// Whether each line with this key adds a value.
    pub(super) fn is_multi_valued(&self, section: &str, key: &str) -> bool {
        self.kind_of(section, key) == Some(Kind::MultiValued)
    }

    /// Replaces a list by one text if its option has commas between items. Any other list stays a repeated key.
    pub(super) fn join_list(
        &self,
        section: &str,
        key: &str,
        value: &mut Value,
    ) -> Result<(), Finding> {
        let Some(items) = value.as_array() else {
            return Ok(());
        };
        let Some(kind @ (Kind::List | Kind::BoundedList | Kind::Dict)) = self.kind_of(section, key)
        else {
            return Ok(());
        };
        // A nested value is refused when the file is merged.
        let Some(texts) = items.iter().map(scalar_text).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        // A single item is the option's whole text, with any commas or brackets that the user gave it.
        let is_whole_text =
            texts.len() == 1 && (kind != Kind::BoundedList || texts[0].starts_with('['));
        if is_whole_text {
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
        let joined = texts.join(",");
        *value = if kind == Kind::BoundedList {
            format!("[{joined}]").into()
        } else {
            joined.into()
        };
        Ok(())
    }
}
