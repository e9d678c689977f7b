//! Bringing typed values to the form that reading gives, and refusing what XML cannot hold.

use occ_core::{
    Finding, Findings,
    format::{scalar_text, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{TEXT, events::is_forbidden, is_blank, is_child};
use crate::{sections::as_map, text::unwritable};

pub(super) fn document(document: &Value) -> Result<Value, Findings> {
    let mut findings = Findings::new();
    let root = content_of(
        as_map(document, "elements")?,
        &Pointer::root(),
        &mut findings,
    );
    findings.into_warnings()?;
    Ok(root.into())
}

/// An element's attributes, children and text. What is refused is reported and left out.
fn content_of(
    element: &Map<String, Value>,
    place: &Pointer,
    findings: &mut Findings,
) -> Map<String, Value> {
    let has_children = element.keys().any(|key| is_child(key));
    let mut content = Map::new();
    for (key, value) in sorted_entries(element) {
        let place = place.join(key);
        let normalized = match (key.strip_prefix('@'), value) {
            (Some(name), _) => check_name(name).and_then(|()| text_of(value)),
            (None, Value::String(text)) if key == TEXT && says_nothing(text, has_children) => {
                continue;
            }
            (None, Value::Array(runs)) if key == TEXT && has_children => {
                runs.iter().map(text_of).collect()
            }
            (None, _) if key == TEXT => text_of(value),
            (None, _) => check_name(key).and_then(|()| elements_of(value, &place, findings)),
        };
        if let Some(value) = findings.keep(normalized.map_err(|finding| finding.at(place))) {
            content.insert(key.clone(), value);
        }
    }
    content
}

/// Whether an element with this text reads back as one without any.
pub(super) fn says_nothing(text: &str, has_children: bool) -> bool {
    text.is_empty() || (has_children && is_blank(text))
}

/// One element, or a list of those with the same name.
fn elements_of(value: &Value, place: &Pointer, findings: &mut Findings) -> Result<Value, Finding> {
    let Value::Array(items) = value else {
        return one_element(value, place, findings);
    };
    if items.is_empty() {
        let remedy = "remove the key, or use \"\" for an empty element";
        return Err(unwritable(
            "an empty list would write no element at all",
            remedy,
        ));
    }
    let mut elements = Vec::new();
    for (index, item) in items.iter().enumerate() {
        elements.push(one_element(
            item,
            &place.join(&index.to_string()),
            findings,
        )?);
    }
    Ok(elements.into())
}

fn one_element(value: &Value, place: &Pointer, findings: &mut Findings) -> Result<Value, Finding> {
    let Value::Object(element) = value else {
        return text_of(value);
    };
    let mut content = content_of(element, place, findings);
    if content.keys().all(|key| key == TEXT) {
        return Ok(content.remove(TEXT).unwrap_or("".into()));
    }
    Ok(content.into())
}

fn text_of(value: &Value) -> Result<Value, Finding> {
    let Some(text) = scalar_text(value) else {
        let message = "XML has no null, and an attribute or a text can be no list or map";
        return Err(unwritable(
            message,
            "give a text, a number or a boolean, or name the path under `remove`",
        ));
    };
    if text.contains(is_forbidden) {
        let message = "the value holds a control character, which XML cannot hold";
        return Err(unwritable(message, "remove it"));
    }
    Ok(text.into())
}

/// Accepts `name` and `prefix:name`.
pub(super) fn check_name(name: &str) -> Result<(), Finding> {
    // XML takes no letter before `À` but those of ASCII.
    let is_letter = |c: char| c == '_' || (c.is_alphabetic() && (c.is_ascii() || c >= 'À'));
    let goes_on = |c: char| is_letter(c) || c.is_ascii_digit() || "-.".contains(c);
    let is_name = |part: &str| part.starts_with(is_letter) && part.chars().all(goes_on);
    if name.splitn(2, ':').all(is_name) {
        return Ok(());
    }
    let remedy = "start it with a letter or `_`, and go on with those, digits, `-` and `.`";
    Err(Finding::error(
        "invalid-name",
        "XML cannot hold this name",
        remedy,
    ))
}
