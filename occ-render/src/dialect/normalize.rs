//! Bringing typed values to the form that reading gives.

use std::borrow::Cow;

use occ_core::{
    Finding, Findings,
    format::{Keys, scalar_text, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{Dialect, write};
use crate::{sections::as_map, text::unwritable};

pub(super) fn layer(dialect: &Dialect, layer: &Value) -> Result<Value, Findings> {
    let mut document = Map::new();
    let mut findings = Findings::new();
    for (name, value) in sorted_entries(as_map(layer, "keys")?) {
        let place = Pointer::root().join(name);
        if let Some(names) = &dialect.section_names
            && let Value::Object(settings) = value
        {
            let section = names
                .accept(name)
                .and_then(|name| section_of(&mut document, &name));
            let Some(section) = findings.keep(section.map_err(|finding| finding.at(&place))) else {
                continue;
            };
            for (key, value) in sorted_entries(settings) {
                let added = add_setting(dialect, section, key, value);
                findings.keep(added.map_err(|finding| finding.at(place.join(key))));
            }
        } else {
            let added = add_setting_without_section(dialect, &mut document, name, value);
            findings.keep(added.map_err(|finding| finding.at(place)));
        }
    }
    findings.into_warnings()?;
    Ok(document.into())
}

/// In a file with sections, such a setting must be a command, or go to the section that needs no header.
fn add_setting_without_section(
    dialect: &Dialect,
    document: &mut Map<String, Value>,
    key: &str,
    value: &Value,
) -> Result<(), Finding> {
    if dialect.section_names.is_none() || dialect.is_command(key) {
        return add_setting(dialect, document, key, value);
    }
    let top_section = dialect.top_section().ok_or_else(outside_any_section)?;
    add_setting(dialect, section_of(document, top_section)?, key, value)
}

pub(super) fn outside_any_section() -> Finding {
    let remedy = "nest it under the name of its section";
    unwritable("in this file, each key belongs to a section", remedy)
}

fn section_of<'a>(
    document: &'a mut Map<String, Value>,
    name: &str,
) -> Result<&'a mut Map<String, Value>, Finding> {
    let section = document.entry(name).or_insert(Map::new().into());
    section.as_object_mut().ok_or_else(given_twice)
}

fn given_twice() -> Finding {
    let message = "another spelling of this name is set too";
    Finding::error("duplicate-key", message, "keep one")
}

fn add_setting(
    dialect: &Dialect,
    table: &mut Map<String, Value>,
    key: &str,
    value: &Value,
) -> Result<(), Finding> {
    let key = accept_key(dialect, key)?;
    let items = match value {
        Value::Array(items) => items.as_slice(),
        scalar => std::slice::from_ref(scalar),
    };
    check_number_of_values(dialect, &key, value)?;

    let mut texts = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let text = normalized_text(dialect, &key, item);
        texts.push(text.map_err(|finding| naming_item(finding, index, items.len()))?);
    }
    let normalized = match texts.as_slice() {
        [only] if dialect.list_of_lines.is_none() => only.as_str().into(),
        _ => texts.into(),
    };
    match table.insert(key.into_owned(), normalized) {
        Some(_) => Err(given_twice()),
        None => Ok(()),
    }
}

/// Names the item in the message. The place stays that of the key, so that merging can drop the key and go on.
fn naming_item(finding: Finding, index: usize, count: usize) -> Finding {
    if count == 1 {
        return finding;
    }
    let message = format!("in item {} of {count}, {}", index + 1, finding.message());
    Finding::error("unwritable", message, finding.remedy())
}

/// Checks a key, and gives it as documents hold it.
pub(super) fn accept_key<'a>(dialect: &Dialect, key: &'a str) -> Result<Cow<'a, str>, Finding> {
    match dialect.list_of_lines {
        Some(list) if key == list => Ok(key.into()),
        Some(list) => {
            let remedy = format!("give its lines as a list under `{list}`");
            Err(unwritable("this file has no keys", &remedy))
        }
        None if dialect.is_command(key) => Ok(key.into()),
        None => dialect.key_names.accept(key),
    }
}

pub(super) fn check_number_of_values(
    dialect: &Dialect,
    key: &str,
    value: &Value,
) -> Result<(), Finding> {
    match value.as_array().map(Vec::len) {
        Some(0) => Err(unwritable(
            "an empty list would write no line at all",
            "remove the key, or use \"\" for an empty value",
        )),
        Some(2..) if !dialect.adds_up(key) => Err(unwritable(
            "the program reads only one value for this key",
            "join the items into one text, as the program expects them",
        )),
        _ => Ok(()),
    }
}

fn normalized_text(dialect: &Dialect, key: &str, value: &Value) -> Result<String, Finding> {
    let mut text = text_of(dialect, value)?.into_owned();
    if !dialect.is_command(key) {
        text = dialect.values.normalize(key, &text)?;
    }
    // A value that cannot be written is refused here already, while its layer is known.
    write::spell(dialect, key, &text)?;
    Ok(text)
}

pub(super) fn text_of<'a>(dialect: &Dialect, value: &'a Value) -> Result<Cow<'a, str>, Finding> {
    match value {
        Value::Bool(true) => Ok(dialect.words_for_true[0].into()),
        Value::Bool(false) => Ok(dialect.words_for_false[0].into()),
        _ => scalar_text(value).ok_or_else(|| {
            let remedy = "give a text, a number or a boolean, under the setting's whole name";
            unwritable("this file cannot hold null or nested values", remedy)
        }),
    }
}
