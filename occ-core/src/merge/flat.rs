//! Keys and values from a flat map of texts, as many CRDs have one.

use serde_json::Value;

use super::node::Node;
use crate::{
    Finding, Limits,
    format::{Format, FormatExt, Json, order::Side, scalar_text},
    model::Pointer,
};

/// Each dot of a key is tried as the end of a name, so the cost grows faster than the key.
const LONGEST_KEY: usize = 1024;

/// The place that a flat key names. Dots separate its keys, unless the document has a key with that dot in it.
pub(super) fn path_of(
    key: &str,
    document: &Value,
    format: &dyn Format,
) -> Result<Pointer, Finding> {
    if key.starts_with('/') {
        return key.parse();
    }
    if key.len() > LONGEST_KEY {
        let message = format!("a key is longer than the limit of {LONGEST_KEY} bytes");
        return Err(Finding::error("too-large", message, "shorten it"));
    }

    let mut path = Pointer::root();
    let mut rest = key;
    let mut value = document;
    let mut levels_left = format.map_levels().unwrap_or(usize::MAX);
    if levels_left == 2 && has_keys_and_no_sections(document, format) {
        levels_left = 1;
    }
    while levels_left > 1 && value.get(rest).is_none() {
        let Some(first_dot) = rest.find('.') else {
            break;
        };
        let end = match longest_known_name(rest, value) {
            Some(length) => length,
            // Both a section's name and a key's may hold dots, so with two dots there is no telling.
            None if levels_left == 2 && rest.matches('.').count() > 1 => {
                let message = "it is unclear which of the dots ends the section's name";
                let remedy = "write the key as `/section/key`";
                return Err(Finding::error("invalid-path", message, remedy).at(key));
            }
            None => first_dot,
        };
        let name = &rest[..end];
        path.push(name);
        value = match name.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[name],
        };
        rest = &rest[end + 1..];
        levels_left -= 1;
    }
    Ok(path.join(rest))
}

/// A line such as `!include` may stand outside the sections of a file that has them.
fn has_keys_and_no_sections(document: &Value, format: &dyn Format) -> bool {
    let mut has_keys = false;
    for (key, value) in document.as_object().into_iter().flatten() {
        if value.is_object() {
            return false;
        }
        has_keys |= !format
            .keys()
            .is_some_and(|keys| keys.is_directive(key, value));
    }
    has_keys
}

/// The length of the longest key of `map` that `dotted` starts with, up to one of its dots.
fn longest_known_name(dotted: &str, map: &Value) -> Option<usize> {
    let mut dots_from_the_end = dotted.rmatch_indices('.').map(|(offset, _)| offset);
    dots_from_the_end.find(|offset| map.get(&dotted[..*offset]).is_some())
}

/// Gives the text of a flat map the type of the value that it replaces.
///
/// In place of a number or a boolean, it must be one too. In place of a bare scalar whose type is up to the program, such
/// as YAML's `yes` or `0644`, it is written bare as well if it looks like such a scalar.
pub(super) fn typed_like(
    text: &str,
    present: Side<'_>,
    format: &dyn Format,
) -> Result<Node, Finding> {
    // A bare number such as `1.10` has a spelling too, and a boolean may not take its place.
    if present.layout.spelling_of(present.value).is_some()
        && let Some(bare) = bare_scalar(text, format)
        && (present.value.is_string() || !bare.value.is_boolean())
    {
        return Ok(bare);
    }
    // A text with a spelling is `inf` or `nan` in such a format.
    let is_float = present.value.is_f64() || present.layout.spelling_of(present.value).is_some();
    if format.has_float_type()
        && is_float
        && let Ok(Value::Number(number)) = Json.parse(text)
    {
        return Ok(Value::from(number.as_f64()).into());
    }
    let remedy = match (present.value, Json.parse(text)) {
        (Value::Number(_), Ok(number @ Value::Number(_))) => return Ok(number.into()),
        (Value::Bool(_), Ok(boolean @ Value::Bool(_))) => return Ok(boolean.into()),
        (Value::Number(_), _) => "give a number",
        (Value::Bool(_), _) => "give `true` or `false`",
        _ => return Ok(Value::from(text).into()),
    };
    let message = "the value is of another type than the one that it replaces";
    Err(Finding::error("invalid-value", message, remedy))
}

/// The whole text as the format reads it without quotes, if some reader takes that for more than text.
fn bare_scalar(text: &str, format: &dyn Format) -> Option<Node> {
    let mut parsed = format.parse_with_layout(text, &Limits::default()).ok()?;
    if format.has_several_documents() {
        parsed.document = parsed.document.get_mut(0)?.take();
        parsed.layout = parsed.layout.take_item(0);
    }
    let value = parsed.document;
    let is_bare_scalar = match parsed.layout.spelling_of(&value) {
        Some(spelling) => !spelling.is_directive && spelling.text == text,
        None => !value.is_string() && scalar_text(&value).is_some_and(|own| own == text),
    };
    is_bare_scalar.then_some(Node {
        value,
        layout: parsed.layout,
    })
}
