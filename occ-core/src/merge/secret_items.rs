//! The list items that the author's secrets go into. A secret is put in last, by its path, so an override that moved such
//! an item would hand the secret to another.

use serde_json::Value;

use super::fixed_ends::items_of;
use crate::{Finding, format::Format, model::Pointer};

/// One step of a secret's path that goes by an index, and the list as it was.
pub(super) struct IndexedItem {
    list: Pointer,
    index: usize,
    items: Vec<Value>,
}

/// The path with the index 0 behind each element that stands alone, so that it still leads there once a user adds a sibling.
pub(super) fn with_indexes(path: &Pointer, document: &Value, format: &dyn Format) -> Pointer {
    if format.text_key().is_none() {
        return path.clone();
    }
    let mut indexed = Pointer::root();
    let mut value = document;
    let mut is_an_item = true;
    for key in path.keys() {
        let names_an_item = key.starts_with('[') || key.parse::<usize>().is_ok();
        if value.is_object() && !is_an_item && !names_an_item {
            indexed.push("0");
        }
        is_an_item = names_an_item;
        indexed.push(&key);
        if !names_an_item || value.is_array() {
            value = Pointer::root()
                .join(&key)
                .get(value)
                .unwrap_or(&Value::Null);
        }
    }
    indexed
}

/// The steps of a path that go by an index.
pub(super) fn indexed_items(path: &Pointer, document: &Value) -> Vec<IndexedItem> {
    let mut found = Vec::new();
    let mut list = Pointer::root();
    for key in path.keys() {
        if let Ok(index) = key.parse::<usize>()
            && let Some(value) = value_at(&list, document)
            && value.get(key.as_ref()).is_none()
        {
            found.push(IndexedItem {
                list: list.clone(),
                index,
                items: items_of(value).to_vec(),
            });
        }
        list.push(&key);
    }
    found
}

/// The index 0 also leads to a value that stands alone.
fn value_at<'a>(path: &Pointer, document: &'a Value) -> Option<&'a Value> {
    let mut value = document;
    for key in path.keys() {
        value = match (value.get(key.as_ref()), key.parse::<usize>()) {
            (Some(below), _) => below,
            (None, Ok(index)) => items_of(value).get(index)?,
            (None, Err(_)) => return None,
        };
    }
    Some(value)
}

impl IndexedItem {
    /// Fails if another item now has the index. One whose keys were only changed is still the same.
    pub(super) fn check(&self, document: &Value) -> Result<(), Finding> {
        let items = value_at(&self.list, document)
            .map(items_of)
            .unwrap_or_default();
        let (Some(before), Some(after)) = (self.items.get(self.index), items.get(self.index))
        else {
            return Ok(());
        };
        let has_moved =
            items.len() < self.items.len() || items.contains(before) || self.items.contains(after);
        if before == after || !has_moved {
            return Ok(());
        }
        let message = format!(
            "the operator puts a secret into the item with the index {}, and another one would now stand there",
            self.index
        );
        let remedy = "add and remove items only behind that one";
        Err(Finding::error("protected-key", message, remedy).at(&self.list))
    }
}
