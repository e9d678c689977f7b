//! Converting between documents and the values of the toml crate.

use occ_core::{
    Finding, Findings,
    format::{Spelling, TextLayout, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Number, Value, json};
use toml::value::Datetime;

use crate::text::unwritable;

/// The only key of the map that stands for a date or a time in a document.
const DATETIME: &str = "$datetime";

/// A document's numbers are finite, so it holds any other as text, whose spelling goes into the layout.
pub(super) fn from_toml(value: toml::Value, layout: &mut TextLayout) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(whole) => whole.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(moment) => json!({DATETIME: with_seconds(moment).to_string()}),
        toml::Value::Float(float) if float.is_finite() => float.into(),
        toml::Value::Float(_) => {
            let text = value.to_string();
            let held = Value::from(text.as_str());
            layout.spelling = Some(Spelling::new(text, &held));
            held
        }
        toml::Value::Array(items) => {
            let mut list = Vec::new();
            for (index, item) in items.into_iter().enumerate() {
                let mut item_layout = layout.take_item(index);
                list.push(from_toml(item, &mut item_layout));
                layout.set_item(index, item_layout);
            }
            list.into()
        }
        toml::Value::Table(table) => {
            let mut map = Map::new();
            for (key, value) in table {
                let mut key_layout = layout.take_key(&key);
                let value = from_toml(value, &mut key_layout);
                layout.set_key(&key, key_layout);
                map.insert(key, value);
            }
            map.into()
        }
    }
}

/// Each value that TOML cannot hold is reported and left out, so that all of them are found at once.
pub(super) fn to_toml(
    value: &Value,
    layout: &TextLayout,
    place: &Pointer,
    findings: &mut Findings,
) -> Option<toml::Value> {
    let converted = match value {
        Value::Null => Err(cannot_hold("TOML has no null")),
        Value::Bool(flag) => Ok((*flag).into()),
        Value::String(text) => match (layout.spelling_of(value), text.parse()) {
            (Some(_), Ok(float)) => Ok(toml::Value::Float(float)),
            _ => Ok(text.as_str().into()),
        },
        Value::Number(number) => number_to_toml(number),
        Value::Object(map) if map.contains_key(DATETIME) => datetime_to_toml(map),
        Value::Array(items) => {
            let mut array = Vec::new();
            for (index, item) in items.iter().enumerate() {
                if let Some(item) = to_toml(
                    item,
                    layout.item(index),
                    &place.join(&index.to_string()),
                    findings,
                ) {
                    array.push(item);
                }
            }
            Ok(toml::Value::Array(array))
        }
        Value::Object(map) => {
            let mut table = toml::Table::new();
            for (key, value) in sorted_entries(map) {
                if let Some(value) = to_toml(value, layout.key(key), &place.join(key), findings) {
                    table.insert(key.clone(), value);
                }
            }
            Ok(toml::Value::Table(table))
        }
    };
    findings.keep(converted.map_err(|finding| finding.at(place)))
}

fn number_to_toml(number: &Number) -> Result<toml::Value, Finding> {
    if let Some(whole) = number.as_i64() {
        return Ok(toml::Value::Integer(whole));
    }
    match number.as_f64() {
        Some(float) if !number.is_u64() => Ok(toml::Value::Float(float)),
        _ => Err(cannot_hold("TOML's integers have 63 bits and a sign")),
    }
}

fn datetime_to_toml(map: &Map<String, Value>) -> Result<toml::Value, Finding> {
    match datetime_in(map) {
        Some(moment) if map.len() == 1 => Ok(toml::Value::Datetime(with_seconds(moment))),
        _ => Err(cannot_hold(
            "`$datetime` must stand alone, and hold a TOML date or time",
        )),
    }
}

fn cannot_hold(message: &str) -> Finding {
    unwritable(message, "change or remove the value")
}

fn datetime_in(map: &Map<String, Value>) -> Option<Datetime> {
    map.get(DATETIME)?.as_str()?.parse().ok()
}

/// TOML 1.1 may leave out the seconds, which readers of TOML 1.0 refuse.
fn with_seconds(mut moment: Datetime) -> Datetime {
    if let Some(time) = &mut moment.time {
        time.second.get_or_insert(0);
    }
    moment
}

/// A copy of the value in which each time has its seconds. The result is `None` if none lacks them, which saves the copy.
pub(super) fn with_all_seconds(value: &Value) -> Option<Value> {
    let mut copy = None;
    match value {
        Value::Object(map) if map.contains_key(DATETIME) => {
            let given = datetime_in(map)?;
            let completed = with_seconds(given);
            if completed != given {
                let copy = copy.insert(value.clone());
                copy[DATETIME] = completed.to_string().into();
            }
        }
        Value::Object(map) => {
            for (key, below) in map {
                if let Some(completed) = with_all_seconds(below) {
                    let copy = copy.get_or_insert_with(|| value.clone());
                    copy[key] = completed;
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                if let Some(completed) = with_all_seconds(item) {
                    let copy = copy.get_or_insert_with(|| value.clone());
                    copy[index] = completed;
                }
            }
        }
        _ => {}
    }
    copy
}
