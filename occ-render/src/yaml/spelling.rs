//! The scalars and tags that must be written as they were read.

use granit_parser::{ScalarStyle, Tag};
use occ_core::format::Spelling;
use serde_json::Value;

use super::{scalar, write};

const BOOLEANS_OF_YAML_1_1: [&str; 16] = [
    "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "n", "N", "no", "No", "NO", "off", "Off",
    "OFF",
];

/// The spelling of a bare scalar, if some reader gets another value from the one that occ would write.
pub(super) fn of_bare_scalar(text: &str, value: &Value) -> Option<Spelling> {
    let matters = match value {
        Value::Number(number) => write::number(number) != text,
        Value::String(_) => has_type_in_yaml_1_1(text),
        _ => false,
    };
    matters.then(|| Spelling::new(text, value))
}

/// Whether some reader takes this bare key for a number, a boolean or anything else but text.
pub(super) fn is_typed_key(text: &str) -> bool {
    let is_text = matches!(scalar::plain_value(text), Ok(Value::String(_)));
    !text.is_empty() && (!is_text || has_type_in_yaml_1_1(text))
}

/// The spelling of a value with a tag that only its program understands. `scalar` is `None` for a map or a list.
pub(super) fn of_tagged(tag: &Tag, scalar: Option<(&str, ScalarStyle)>, value: &Value) -> Spelling {
    let mut text = match tag.original_handle() {
        "!" | "!!" | "" => tag.original(),
        // The `%TAG` line that defines this handle is not written.
        _ => format!("!<{}{}>", tag.handle(), tag.suffix()),
    };
    match scalar {
        None | Some(("", ScalarStyle::Plain)) => {}
        Some((scalar, ScalarStyle::Plain)) if !scalar.contains('\n') => text.extend([" ", scalar]),
        Some((scalar, _)) => text.extend([" ", &write::quoted(scalar)]),
    }
    let mut spelling = Spelling::new(text, value);
    spelling.is_directive = true;
    spelling
}

fn has_type_in_yaml_1_1(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return BOOLEANS_OF_YAML_1_1.contains(&text);
    }
    let without_underscores = unsigned.replace('_', "");
    is_digits(&without_underscores)
        || scalar::plain_value(&without_underscores).is_ok_and(|value| value.is_number())
        || is_in_base_sixty(&without_underscores)
        || is_timestamp(text)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// An example is `22:30`, which is 1350.
fn is_in_base_sixty(text: &str) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let Some((first, others)) = whole.split_once(':') else {
        return false;
    };
    let is_place = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok_and(|place| place < 60);
    is_digits(first)
        && (!first.starts_with('0') || whole != text)
        && others.split(':').all(is_place)
        && (fraction.is_empty() || is_digits(fraction))
}

fn is_timestamp(text: &str) -> bool {
    let (date, time) = text
        .split_once(['T', 't', ' '])
        .unwrap_or((text, "00:00:00"));
    let parts: Vec<&str> = date.split('-').collect();
    let is_date = matches!(parts[..], [year, month, day] if year.len() == 4 && month.len() <= 2 && day.len() <= 2);
    is_date
        && parts.iter().all(|part| is_digits(part))
        && time.matches(':').count() >= 2
        && time
            .chars()
            .all(|c| c.is_ascii_digit() || ":.+-Z ".contains(c))
}
