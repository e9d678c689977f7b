//! Proving that a text says what its document does.

use serde_json::{Map, Value};

use super::{Detail, Format, TextLayout, order::Side, scalar_text, without_bom};
use crate::{
    Finding, Findings, Limits,
    model::{Pointer, value::same},
};

/// Reads what a format has written, and refuses it if it differs from the document.
pub(super) fn check<F: Format + ?Sized>(
    format: &F,
    text: &str,
    document: &Value,
    layout: &TextLayout,
) -> Result<(), Findings> {
    let refusal = |cause: &str| {
        let message = format!("written as {}, {cause}", format.name());
        let remedy = "remove line breaks and special characters from the key and its value";
        Finding::error("unwritable", message, remedy)
    };
    // The reader's findings are left out, since they may name a part of a secret that it took for a key.
    let Ok(read) = format.read(without_bom(text), &Limits::none(), Detail::Spelling) else {
        return Err(refusal("the file could not be read again").into());
    };

    let comparer = Comparer {
        repeats_keys: format.repeats_keys(),
    };
    let mut outcome = comparer.compare(Side::new(document, layout), Side::of(&read));
    // The writer may have respelt keys or values, as it does those of a typed layer.
    if outcome.is_err()
        && let Ok(Some(normalized)) = format.normalize(document)
    {
        outcome = comparer.compare(Side::new(&normalized, layout), Side::of(&read));
    }
    outcome.map_err(|mismatch| {
        let finding = refusal("this would be read as something else");
        finding.at(mismatch.place()).into()
    })
}

/// The first value that is not read back. Its place is built on the way out, so that a match builds none.
struct Mismatch {
    keys_from_innermost: Vec<String>,
}

impl Mismatch {
    fn here() -> Self {
        Self {
            keys_from_innermost: Vec::new(),
        }
    }

    fn below(mut self, key: impl ToString) -> Self {
        self.keys_from_innermost.push(key.to_string());
        self
    }

    fn place(&self) -> Pointer {
        Pointer::from_iter(self.keys_from_innermost.iter().rev())
    }
}

struct Comparer {
    repeats_keys: bool,
}

impl Comparer {
    fn compare(&self, meant: Side<'_>, read: Side<'_>) -> Result<(), Mismatch> {
        if is_more_than_text(read) && !is_more_than_text(meant) {
            return Err(Mismatch::here());
        }
        match (meant.value, read.value) {
            (Value::Object(meant_map), Value::Object(read_map)) => {
                self.compare_keys(meant_map, meant.layout, read)?;
                check_no_key_is_new(meant_map, read_map)
            }
            (Value::Array(meant_items), Value::Array(read_items))
                if meant_items.len() == read_items.len() =>
            {
                for (index, (meant_item, read_item)) in
                    meant_items.iter().zip(read_items).enumerate()
                {
                    let meant_item = Side::new(meant_item, meant.layout.item(index));
                    let read_item = Side::new(read_item, read.layout.item(index));
                    self.compare(meant_item, read_item)
                        .map_err(|mismatch| mismatch.below(index))?;
                }
                Ok(())
            }
            // A key that is written once is read as a scalar.
            (Value::Array(items), _) if self.repeats_keys && items.len() == 1 => {
                self.compare(Side::new(&items[0], meant.layout.item(0)), read)
            }
            _ if means_the_same(meant.value, read.value) => Ok(()),
            _ => Err(Mismatch::here()),
        }
    }

    /// Compares the value of each key that was meant with the one that was read.
    fn compare_keys(
        &self,
        meant: &Map<String, Value>,
        meant_layout: &TextLayout,
        read: Side<'_>,
    ) -> Result<(), Mismatch> {
        for (key, value) in meant {
            if let Some(read_value) = read.key(key) {
                self.compare(Side::new(value, meant_layout.key(key)), read_value)
                    .map_err(|mismatch| mismatch.below(key))?;
            } else if !says_nothing(value) {
                return Err(Mismatch::here().below(key));
            }
        }
        Ok(())
    }
}

/// The new key is not named, since it may be a part of a secret.
fn check_no_key_is_new(
    meant: &Map<String, Value>,
    read: &Map<String, Value>,
) -> Result<(), Mismatch> {
    for (key, value) in read {
        if !meant.contains_key(key) && !says_nothing(value) {
            return Err(Mismatch::here());
        }
    }
    Ok(())
}

/// A format without types has words of its own for the booleans, and gives a number back as text.
fn means_the_same(meant: &Value, read: &Value) -> bool {
    match (meant, read) {
        (Value::Object(_), Value::Null) => says_nothing(meant),
        (Value::Bool(_), Value::String(_)) => true,
        (Value::Number(number), Value::String(text)) => {
            scalar_text(meant).is_some_and(|written| written == *text)
                || text.parse().ok() == number.as_f64()
        }
        _ => same(meant, read),
    }
}

/// Whether the program would load, run or expand something in the value.
fn is_more_than_text(side: Side<'_>) -> bool {
    let Some(spelling) = side.layout.spelling_of(side.value) else {
        return false;
    };
    spelling.is_directive || !spelling.references.is_empty()
}

/// A format may leave out an empty section.
fn says_nothing(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|map| map.values().all(says_nothing))
}
