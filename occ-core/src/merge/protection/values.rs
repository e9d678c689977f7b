//! Collecting the protected values of a document, to compare them before and after a change.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cursor::ProtectionCursor;
use crate::{
    format::TextLayout,
    model::{Pointer, value::same},
};

/// The parts of a document that one layer can change. Looking only at those keeps the cost of a small layer small.
pub(in crate::merge) struct AffectedParts<'a>(Vec<Part<'a>>);

struct Part<'a> {
    place: Pointer,
    cursor: ProtectionCursor<'a>,
}

impl<'a> AffectedParts<'a> {
    pub(in crate::merge) fn whole_document(root: ProtectionCursor<'a>) -> Self {
        Self(vec![Part {
            place: Pointer::root(),
            cursor: root,
        }])
    }

    /// The parts that a layer sets or removes.
    pub(in crate::merge) fn named_by(
        root: ProtectionCursor<'a>,
        document: &Value,
        values: Option<&Value>,
        removals: &[Pointer],
    ) -> Self {
        let mut parts = Self(Vec::new());
        if let Some(values) = values {
            parts.add_values(document, values, Pointer::root(), root.clone());
        }
        for removal in removals {
            parts.add_removal(document, removal, root.clone());
        }
        parts
    }

    /// Two maps merge, so only the given keys are affected. Any other value is affected whole.
    fn add_values(
        &mut self,
        present: &Value,
        given: &Value,
        place: Pointer,
        cursor: ProtectionCursor<'a>,
    ) {
        if let (Value::Object(present_map), Value::Object(given_map)) = (present, given)
            && !cursor.protects_all_of(present)
        {
            for (key, given) in cursor.entries_to_visit(given_map) {
                let below = cursor.key(key);
                if !below.is_free() {
                    let present = present_map.get(key).unwrap_or(&Value::Null);
                    self.add_values(present, given, place.join(key), below);
                }
            }
        } else {
            self.0.push(Part { place, cursor });
        }
    }

    /// A selector may match any item, so a removal within a list affects the whole list.
    fn add_removal(&mut self, document: &Value, removal: &Pointer, root: ProtectionCursor<'a>) {
        let mut place = Pointer::root();
        let mut cursor = root;
        let mut present = document;
        for key in removal.keys() {
            if !present.is_object() || cursor.protects_all_of(present) {
                break;
            }
            place.push(&key);
            cursor = cursor.key(&key);
            present = &present[key.as_ref()];
        }
        self.0.push(Part { place, cursor });
    }

    pub(in crate::merge) fn protected_values(
        &self,
        document: &Value,
        layout: &TextLayout,
    ) -> ProtectedValues {
        let mut search = Search {
            enters_lists: true,
            found: Vec::new(),
        };
        let mut visited = BTreeSet::new();
        for part in &self.0 {
            if part.cursor.is_free() || visited.contains(&part.place) {
                continue;
            }
            visited.insert(&part.place);
            if let Some(value) = part.place.get(document) {
                search.visit(&part.cursor, value, &part.place);
            }
        }

        let mut values = Vec::new();
        for leaf in search.found {
            values.push(ProtectedValue {
                value: leaf.value.clone(),
                layout: layout.at(&leaf.place).clone(),
                place: leaf.place,
                identity: leaf.identity,
            });
        }
        values.sort_unstable_by(|a, b| a.identity.cmp(&b.identity));
        ProtectedValues(values)
    }
}

pub(super) fn protected_places_outside_lists(
    root: &ProtectionCursor<'_>,
    values: &Value,
) -> Vec<Pointer> {
    let mut search = Search {
        enters_lists: false,
        found: Vec::new(),
    };
    if !root.is_free() {
        search.visit(root, values, &Pointer::root());
    }
    search.found.into_iter().map(|leaf| leaf.place).collect()
}

/// A walk that finds the protected values.
struct Search<'v> {
    enters_lists: bool,
    found: Vec<Leaf<'v>>,
}

/// A value that is no map.
struct Leaf<'v> {
    place: Pointer,
    identity: Pointer,
    value: &'v Value,
}

impl<'v> Search<'v> {
    fn visit(&mut self, cursor: &ProtectionCursor<'_>, value: &'v Value, place: &Pointer) {
        if cursor.protects_all_of(value) {
            self.add_leaves(value, place.clone(), cursor.has_elements);
            return;
        }
        match value {
            Value::Object(map) => {
                for (key, value) in cursor.entries_to_visit(map) {
                    let below = cursor.entry(key, value);
                    if !below.is_free() {
                        self.visit(&below, value, &place.join(key));
                    }
                }
            }
            Value::Array(items) if self.enters_lists => {
                for (index, item) in items.iter().enumerate() {
                    let below = cursor.item(index, item);
                    if !below.is_free() {
                        self.visit(&below, item, &place.join(&index.to_string()));
                    }
                }
            }
            _ => {}
        }
    }

    /// Findings name the keys within a protected map, since those are what the user wrote. An empty map sets nothing.
    fn add_leaves(&mut self, value: &'v Value, place: Pointer, has_elements: bool) {
        match value {
            Value::Object(map) => {
                for (key, value) in map {
                    self.add_leaves(value, place.join(key), has_elements);
                }
            }
            Value::Array(items) if has_elements => {
                for (index, item) in items.iter().enumerate() {
                    self.add_leaves(item, place.join(&index.to_string()), has_elements);
                }
            }
            _ => {
                // An element is the same one when a sibling makes it the first of a list.
                let keys = place.keys().filter(|key| !has_elements || key != "0");
                let identity = Pointer::from_iter(keys);
                self.found.push(Leaf {
                    place,
                    identity,
                    value,
                });
            }
        }
    }
}

/// A copy of a document's protected values, sorted by identity.
pub(in crate::merge) struct ProtectedValues(Vec<ProtectedValue>);

struct ProtectedValue {
    place: Pointer,
    /// What makes it the same value before and after a change.
    identity: Pointer,
    value: Value,
    layout: TextLayout,
}

impl ProtectedValues {
    pub(in crate::merge) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::merge) fn into_places(self) -> impl Iterator<Item = Pointer> {
        self.0.into_iter().map(|protected| protected.place)
    }

    /// The places whose value was changed, added or removed.
    pub(in crate::merge) fn changes(&self, after: &Self) -> BTreeSet<Pointer> {
        let lost = self.0.iter().filter(|protected| !after.has(protected));
        let gained = after.0.iter().filter(|protected| !self.has(protected));
        lost.chain(gained)
            .map(|protected| protected.place.clone())
            .collect()
    }

    fn has(&self, wanted: &ProtectedValue) -> bool {
        let Ok(index) = self
            .0
            .binary_search_by(|own| own.identity.cmp(&wanted.identity))
        else {
            return false;
        };
        let own = &self.0[index];
        same(&own.value, &wanted.value) && own.layout.spells_alike(&wanted.layout, &own.value)
    }
}
