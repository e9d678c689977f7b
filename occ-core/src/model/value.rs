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
        Value::Number(number) => match as_integer(number) {
            Some(whole) => Some(whole.to_string().into()),
            None => Some(number.as_f64()?.to_string().into()),
        },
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
        (Value::Object(a), Value::Object(b)) => same_maps(a, b),
        _ => a == b,
    }
}

fn same_maps(a: &Map<String, Value>, b: &Map<String, Value>) -> bool {
    if a.len() != b.len() {
        return false;
    }
    // Equal maps usually have their keys in one order, so reading them side by side saves a look-up for each key.
    for ((key, a_value), (b_key, b_value)) in a.iter().zip(b) {
        let b_value = if key == b_key {
            Some(b_value)
        } else {
            b.get(key)
        };
        if !b_value.is_some_and(|b_value| same(a_value, b_value)) {
            return false;
        }
    }
    true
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

    /// Gives `None` if one of the fields is absent or null.
    pub(crate) fn by(fields: &'a [String], item: &'a Value) -> Option<Self> {
        let Some((first, further_fields)) = fields.split_first() else {
            return Some(Self::whole(item));
        };
        let first = field_of(item, first)?;
        if first.is_null() {
            return None;
        }
        for field in further_fields {
            if field_of(item, field)?.is_null() {
                return None;
            }
        }
        Some(Self {
            item,
            first,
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
        for part in self.parts() {
            hash_value(part, state);
        }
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
            for item in items {
                hash_value(item, state);
            }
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
