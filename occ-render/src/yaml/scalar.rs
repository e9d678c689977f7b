//! The type of a YAML scalar, by the core schema of YAML 1.2.

use granit_parser::{ScalarStyle, Tag};
use occ_core::Finding;
use serde_json::{Number, Value};

pub(super) fn value_of(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
) -> Result<Value, Finding> {
    let Some(tag) = tag else {
        if style == ScalarStyle::Plain {
            return plain_value(text);
        }
        return Ok(text.into());
    };
    let has_its_type: fn(&Value) -> bool = match tag.core_suffix() {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        _ => return Ok(text.into()),
    };
    let value = plain_value(text)?;
    if !has_its_type(&value) {
        let message = "the value is not of the type that its tag names";
        return Err(Finding::error("syntax", message, "remove the tag"));
    }
    match value.as_f64() {
        Some(float) if tag.core_suffix() == Some("float") => Ok(float.into()),
        _ => Ok(value),
    }
}

/// A tag such as `!include` tells one program to do something, and a document cannot hold that.
pub(super) fn refuse_local_tag(tag: Option<&Tag>) -> Result<(), Finding> {
    let is_local = |tag: &Tag| tag.handle().starts_with('!') || tag.suffix().starts_with('!');
    if tag.is_some_and(is_local) {
        let message = "a value that starts with `!` is a YAML tag";
        return Err(Finding::error(
            "syntax",
            message,
            "remove the tag, or put the value in double quotes if it is meant as text",
        ));
    }
    Ok(())
}

pub(super) fn plain_value(text: &str) -> Result<Value, Finding> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Value::Null),
        "true" | "True" | "TRUE" => return Ok(true.into()),
        "false" | "False" | "FALSE" => return Ok(false.into()),
        _ if is_not_finite(text) => {
            let message =
                "the number is not finite, and only a file's own text can hold such a one";
            let remedy = "give the whole file as text, as under `replace`";
            return Err(Finding::error("invalid-number", message, remedy));
        }
        _ => {}
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    // YAML 1.1 reads `0644` as octal and YAML 1.2 as decimal, so only text is safe.
    let has_leading_zero = unsigned.len() > 1
        && unsigned.starts_with('0')
        && unsigned.bytes().all(|byte| byte.is_ascii_digit());
    if has_leading_zero
        || !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
    {
        return Ok(text.into());
    }
    if let Some(magnitude) = whole_number(unsigned) {
        return signed(magnitude, text.starts_with('-')).ok_or_else(out_of_range);
    }
    match text.parse().ok().and_then(Number::from_f64) {
        Some(number) => Ok(number.into()),
        None => Ok(text.into()),
    }
}

pub(super) fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(text, ".nan" | ".NaN" | ".NAN") || matches!(unsigned, ".inf" | ".Inf" | ".INF")
}

fn whole_number(text: &str) -> Option<u128> {
    if text.contains('+') {
        return None;
    }
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u128::from_str_radix(digits, radix).ok();
        }
    }
    text.parse().ok()
}

fn signed(magnitude: u128, is_negative: bool) -> Option<Value> {
    let magnitude = u64::try_from(magnitude).ok()?;
    if is_negative {
        return i64::try_from(-i128::from(magnitude)).ok().map(Value::from);
    }
    Some(magnitude.into())
}

fn out_of_range() -> Finding {
    let message = "the number is too large to hold exactly";
    Finding::error("invalid-number", message, "quote it to make it text")
}
