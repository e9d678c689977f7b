//! Equality, hashing and spelling of values that do not depend on serde_json's features.

use std::{
    borrow::Cow,
    hash::{Hash, Hasher},
};

use serde_json::{Map, Number, Value};

/// A number by its exact value, so that `2` and `2.0` are one and 2^53 + 1 is not rounded.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Exact {
    Whole(i128),
    FloatBits(u64),
}

impl Exact {
    pub(crate) fn of(number: &Number) -> Self {
        if let Some(whole) = as_integer(number) {
            return Self::Whole(whole);
        }
        let float = number.as_f64().unwrap_or(f64::INFINITY);
        if float.fract() == 0.0 && float.abs() < 1e38 {
            Self::Whole(float as i128)
        } else {
            Self::FloatBits(float.to_bits())
        }
    }
}

fn as_integer(number: &Number) -> Option<i128> {
    number
        .as_i64()
        .map(i128::from)
        .or_else(|| number.as_u64().map(i128::from))
}

/// The shortest spelling that reads back as the same number. A float keeps its `.0` or its exponent.
#[doc(hidden)]
pub fn number_text(number: &Number) -> String {
    match (as_integer(number), number.as_f64()) {
        (Some(whole), _) => whole.to_string(),
        (None, Some(float)) => format!("{float:?}"),
        (None, None) => number.to_string(),
    }
}

/// A string, boolean or number as formats without types spell it. Numbers have no exponent, and whole
/// ones no fraction.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(flag) => Some(if *flag { "true" } else { "false" }.into()),
        Value::Number(number) => {
            let whole = as_integer(number).map(|whole| whole.to_string());
            whole
                .or_else(|| number.as_f64().map(|float| float.to_string()))
                .map(Cow::from)
        }
        _ => None,
    }
}

/// A map's entries in the order of their keys, whichever order serde_json keeps them in.
pub fn sorted_entries(map: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

/// Strict equality, with numbers compared by exact value.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a == b,
        (Value::Number(a), Value::Number(b)) => a == b || Exact::of(a) == Exact::of(b),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().zip(b).all(|((key, ours), (their_key, theirs))| {
                    match key == their_key {
                        true => same(ours, theirs),
                        false => b.get(key).is_some_and(|theirs| same(ours, theirs)),
                    }
                })
        }
        _ => a == b,
    }
}

/// The identity of a list item, for hash maps: some of its fields, or with none named all of it.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    item: &'a Value,
    /// Looked up once, since most keys have one field.
    first: &'a Value,
    further_fields: &'a [String],
}

impl<'a> Identity<'a> {
    pub(crate) fn whole(item: &'a Value) -> Self {
        Self {
            item,
            first: item,
            further_fields: &[],
        }
    }

    /// `None` if the item lacks one of the fields.
    pub(crate) fn by(fields: &'a [String], item: &'a Value) -> Option<Self> {
        let Some((first, further_fields)) = fields.split_first() else {
            return Some(Self::whole(item));
        };
        let get = |field: &String| field_of(item, field).filter(|value| !value.is_null());
        further_fields
            .iter()
            .all(|field| get(field).is_some())
            .then_some(Self {
                item,
                first: get(first)?,
                further_fields,
            })
    }

    fn parts(&self) -> impl Iterator<Item = &'a Value> {
        std::iter::once(self.first).chain(
            self.further_fields
                .iter()
                .filter_map(|field| field_of(self.item, field)),
        )
    }
}

/// A field that identifies a list item: one of its keys, or else a JSON Pointer into it.
pub(crate) fn field_of<'a>(item: &'a Value, field: &str) -> Option<&'a Value> {
    match item.get(field) {
        None if field.starts_with('/') => item.pointer(field),
        found => found,
    }
}

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.parts().zip(other.parts()).all(|(a, b)| same(a, b))
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().for_each(|part| hash_value(part, state));
    }
}

fn hash_value(value: &Value, state: &mut impl Hasher) {
    std::mem::discriminant(value).hash(state);
    match value {
        Value::Null => {}
        Value::Bool(flag) => flag.hash(state),
        Value::Number(number) => Exact::of(number).hash(state),
        Value::String(text) => text.hash(state),
        Value::Array(items) => {
            items.len().hash(state);
            items.iter().for_each(|item| hash_value(item, state));
        }
        Value::Object(map) => {
            map.len().hash(state);
            for (key, value) in sorted_entries(map) {
                key.hash(state);
                hash_value(value, state);
            }
        }
    }
}
