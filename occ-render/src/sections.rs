//! Documents of sections and options, as both INI dialects hold them: an option is a string, or a list of
//! strings if its key repeats.

use std::borrow::Cow;

use occ_core::{Finding, format::scalar_text};
use serde_json::{Map, Value};

use crate::text::{line_break, unwritable};

/// Adds one more value to an option.
#[cfg(feature = "oslo")]
pub(crate) fn append(section: &mut Map<String, Value>, key: &str, value: String) {
    use serde_json::map::Entry;

    match section.entry(key) {
        Entry::Vacant(slot) => {
            slot.insert(value.into());
        }
        Entry::Occupied(slot) => match slot.into_mut() {
            Value::Array(values) => values.push(value.into()),
            first => *first = vec![first.take(), value.into()].into(),
        },
    }
}

/// Each value of an option, as text.
pub(crate) fn values(option: &Value) -> Result<Vec<Cow<'_, str>>, Finding> {
    let items = match option {
        Value::Array(items) => items.as_slice(),
        scalar => std::slice::from_ref(scalar),
    };
    if items.is_empty() {
        return Err(unwritable(
            "an empty list would write no line at all",
            "use \"\" for an empty value",
        ));
    }
    let texts: Option<Vec<_>> = items.iter().map(scalar_text).collect();
    texts.ok_or_else(|| {
        unwritable(
            "an option cannot hold nested values",
            "give text, or a list of texts",
        )
    })
}

/// The values of an option that must fit on one line each.
pub(crate) fn one_line_values(option: &Value) -> Result<Vec<Cow<'_, str>>, Finding> {
    let values = values(option)?;
    if values.iter().any(|text| text.contains(['\n', '\r'])) {
        return Err(line_break());
    }
    Ok(values)
}

/// An option in the form that reading gives.
pub(crate) fn option(mut values: Vec<Cow<'_, str>>) -> Value {
    if values.len() == 1 {
        values.remove(0).into()
    } else {
        values.into()
    }
}

/// The value as a map. `of` says in a finding what its entries should be, such as `sections`.
pub(crate) fn as_map<'a>(value: &'a Value, of: &str) -> Result<&'a Map<String, Value>, Finding> {
    value.as_object().ok_or_else(|| {
        unwritable(
            &format!("this is not a map of {of}"),
            "give names with values",
        )
    })
}
