//! The merge itself: one layer's values go into the document, and every write is logged.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::ListMerge;
use crate::{
    Finding, Findings,
    model::{Pointer, pattern::Cursor, value::Identity},
};

/// One subtree that a layer set or removed.
#[derive(Clone, Debug)]
pub(super) struct Write {
    /// The place, or with `key` its parent. Most places are never asked for, so siblings share this.
    above: Arc<Pointer>,
    key: Option<String>,
    pub(super) layer: usize,
    pub(super) replaced: Option<Value>,
}

impl Write {
    pub(super) fn new(place: Pointer, layer: usize, replaced: Option<Value>) -> Self {
        Self {
            above: place.into(),
            key: None,
            layer,
            replaced,
        }
    }

    /// The place of the map or list that was written into. The root has none.
    pub(super) fn parent(&self) -> Option<&str> {
        match self.key {
            Some(_) => Some(self.above.as_str()),
            None => self.above.split_last().map(|(parent, _)| parent),
        }
    }

    pub(super) fn has_same_parent(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.above, &other.above) || self.parent() == other.parent()
    }

    pub(super) fn last_key(&self) -> Cow<'_, str> {
        match &self.key {
            Some(key) => key.into(),
            None => self
                .above
                .split_last()
                .map(|(_, key)| key)
                .unwrap_or_default(),
        }
    }

    pub(super) fn place(&self) -> Pointer {
        self.key
            .as_ref()
            .map_or_else(|| Pointer::clone(&self.above), |key| self.above.join(key))
    }
}

pub(super) struct Applier<'a> {
    pub(super) layer: usize,
    pub(super) log: &'a mut Vec<Write>,
    pub(super) findings: &'a mut Findings,
}

impl Applier<'_> {
    pub(super) fn remove(&mut self, document: &mut Value, place: Pointer) {
        let parent = place
            .split_last()
            .and_then(|(parent, _)| document.pointer(parent));
        if parent.is_some_and(Value::is_array) {
            let finding = Finding::error(
                "invalid-path",
                "only map keys can be removed",
                "set the whole list",
            );
            return self.findings.push(finding.at(place));
        }
        match take(document, &place) {
            Some(removed) => self.record(place, Some(removed)),
            None => self.findings.push(
                Finding::warning(
                    "nothing-to-remove",
                    "no lower layer sets this key",
                    "check its spelling",
                )
                .at(place),
            ),
        }
    }

    pub(super) fn replace(&mut self, target: &mut Value, value: Value, place: Pointer) {
        let replaced = std::mem::replace(target, value);
        self.record(place, Some(replaced));
    }

    pub(super) fn merge(
        &mut self,
        target: &mut Value,
        value: Value,
        place: Pointer,
        lists: &Cursor<'_, ListMerge>,
    ) {
        match (target, value, lists.matches().last()) {
            (Value::Object(target), Value::Object(map), _) => {
                self.merge_maps(target, map, &place.into(), lists)
            }
            (Value::Array(target), Value::Array(items), Some(ListMerge::Append)) => {
                items
                    .into_iter()
                    .for_each(|item| self.append(target, item, &place));
            }
            (Value::Array(target), Value::Array(items), Some(ListMerge::ByKey(fields))) => {
                self.merge_by_key(target, items, fields, &place, lists);
            }
            (target, value, _) => self.replace(target, value, place),
        }
    }

    fn merge_maps(
        &mut self,
        target: &mut Map<String, Value>,
        map: Map<String, Value>,
        place: &Arc<Pointer>,
        lists: &Cursor<'_, ListMerge>,
    ) {
        for (key, value) in map {
            let replaced = match target.get_mut(&key) {
                Some(target) if value.is_object() || value.is_array() => {
                    self.merge(target, value, place.join(&key), &lists.key(&key));
                    continue;
                }
                Some(target) => Some(std::mem::replace(target, value)),
                None => target.insert(key.clone(), value),
            };
            self.log.push(Write {
                above: place.clone(),
                key: Some(key),
                layer: self.layer,
                replaced,
            });
        }
    }

    fn merge_by_key(
        &mut self,
        target: &mut Vec<Value>,
        items: Vec<Value>,
        fields: &[String],
        place: &Pointer,
        lists: &Cursor<'_, ListMerge>,
    ) {
        let positions = index_by(fields, target).and_then(|known| {
            index_by(fields, &items)?;
            let position =
                |item| Identity::by(fields, item).and_then(|key| known.get(&key).copied());
            Ok(items.iter().map(position).collect::<Vec<_>>())
        });
        let Some(positions) = self
            .findings
            .keep(positions.map_err(|finding| finding.at(place)))
        else {
            return;
        };
        for (item, position) in items.into_iter().zip(positions) {
            match position {
                Some(at) => {
                    let lists = lists.item(Some(at), &item);
                    self.merge(&mut target[at], item, place.join(&at.to_string()), &lists);
                }
                None => self.append(target, item, place),
            }
        }
    }

    fn append(&mut self, list: &mut Vec<Value>, item: Value, place: &Pointer) {
        self.record(place.join(&list.len().to_string()), None);
        list.push(item);
    }

    fn record(&mut self, place: Pointer, replaced: Option<Value>) {
        self.log.push(Write::new(place, self.layer, replaced));
    }
}

fn index_by<'a>(
    fields: &'a [String],
    items: &'a [Value],
) -> Result<HashMap<Identity<'a>, usize>, Finding> {
    let mut index = HashMap::default();
    for (at, item) in items.iter().enumerate() {
        if Identity::by(fields, item).is_none_or(|key| index.insert(key, at).is_some()) {
            let message = format!("item {at} lacks its key or repeats another item's");
            let remedy = format!("give each item its own `{}`", fields.join("` and `"));
            return Err(Finding::error("list-key", message, remedy));
        }
    }
    Ok(index)
}

/// Removes a map key, and gives its value.
pub(super) fn take(document: &mut Value, place: &Pointer) -> Option<Value> {
    let (parent, key) = place.split_last()?;
    document
        .pointer_mut(parent)?
        .as_object_mut()?
        .remove(key.as_ref())
}
