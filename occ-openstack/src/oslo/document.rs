//! Going through a document of sections and options.

use std::borrow::Cow;

use occ_core::format::{scalar_text, sorted_entries};
use serde_json::Value;

/// Each section, key and value of a document, in order.
pub(crate) fn options(document: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
        value.as_object().into_iter().flat_map(sorted_entries)
    }
    entries(document).flat_map(|(section, keys)| {
        entries(keys).map(|(key, value)| (section.as_str(), key.as_str(), value))
    })
}

/// The text of each line that sets an option. A nested value has none, and is refused when its file is written.
pub(crate) fn values(option: &Value) -> Vec<Cow<'_, str>> {
    match option {
        Value::Array(items) => items.iter().filter_map(scalar_text).collect(),
        single => scalar_text(single).into_iter().collect(),
    }
}
