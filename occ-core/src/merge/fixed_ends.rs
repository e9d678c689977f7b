//! Lists whose first and last items users may neither move nor change.

use serde_json::Value;

use crate::{
    Finding,
    model::{
        Pointer,
        pattern::{Cursor, Patterns},
        value::same,
    },
};

/// How many items are fixed at the start and at the end of a list.
#[derive(Clone, Copy, Debug)]
struct Counts {
    first: usize,
    last: usize,
}

/// The paths of the lists that have fixed ends.
#[derive(Clone, Debug, Default)]
pub(super) struct FixedEnds(Patterns<Counts>);

/// The fixed items of one list.
pub(super) struct Ends {
    place: Pointer,
    first: Vec<Value>,
    last: Vec<Value>,
}

impl FixedEnds {
    pub(super) fn add(&mut self, path: &str, first: usize, last: usize) {
        // A malformed path is reported with the list's rule, which has the same path.
        let _ = self.0.insert(path, Counts { first, last });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fixed items of each such list in a document.
    pub(super) fn of(&self, document: &Value) -> Vec<Ends> {
        let mut found = Vec::new();
        collect(document, &self.0.root(), &Pointer::root(), &mut found);
        found
    }
}

fn collect(value: &Value, cursor: &Cursor<'_, Counts>, place: &Pointer, found: &mut Vec<Ends>) {
    if cursor.is_dead() {
        return;
    }
    if let Some(counts) = cursor.matches().last()
        && !value.is_object()
    {
        let items = items_of(value);
        let (first, rest) = items.split_at(counts.first.min(items.len()));
        found.push(Ends {
            place: place.clone(),
            first: first.to_vec(),
            last: rest[rest.len().saturating_sub(counts.last)..].to_vec(),
        });
    }
    match value {
        Value::Object(map) => {
            for (key, value) in map {
                collect(value, &cursor.key(key), &place.join(key), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let below = place.join(&index.to_string());
                collect(item, &cursor.item(Some(index), item), &below, found);
            }
        }
        _ => {}
    }
}

/// A key that is given once is a list of one item.
pub(super) fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        scalar => std::slice::from_ref(scalar),
    }
}

impl Ends {
    /// Fails unless the list in `document` still starts and ends with these items.
    pub(super) fn check(&self, document: &Value) -> Result<(), Finding> {
        let items = self.place.get(document).map(items_of).unwrap_or_default();
        if items.len() >= self.first.len() + self.last.len()
            && are_same(&self.first, &items[..self.first.len()])
            && are_same(&self.last, &items[items.len() - self.last.len()..])
        {
            return Ok(());
        }
        let message = format!(
            "the operator manages the first {} and the last {} items of this list",
            self.first.len(),
            self.last.len()
        );
        let remedy = "keep those as generated, and put your items between them";
        Err(Finding::error("protected-key", message, remedy).at(&self.place))
    }
}

fn are_same(ours: &[Value], theirs: &[Value]) -> bool {
    ours.iter()
        .zip(theirs)
        .all(|(ours, theirs)| same(ours, theirs))
}
