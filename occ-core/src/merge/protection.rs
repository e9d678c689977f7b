//! Which places a layer, or a person editing the target, may not change.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{
    Finding,
    model::{
        Pointer,
        pattern::{Cursor, Patterns},
        value::same,
    },
};

/// Each pattern carries the number of ordinary layers that came before it and are exempt from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Protection {
    pub(super) denied: Patterns<usize>,
    /// If present, overrides may touch nothing else.
    pub(super) allowed: Option<Patterns<()>>,
}

/// Stands for every override where a layer's position is expected.
pub(super) const OVERRIDE: usize = usize::MAX;

/// The protection that holds at one place, against one layer.
#[derive(Clone)]
struct Watch<'a> {
    denied: Cursor<'a, usize>,
    /// `None` once the place is allowed.
    allowed: Option<Cursor<'a, ()>>,
    position: usize,
}

impl Watch<'_> {
    fn settle(mut self) -> Self {
        self.allowed = self.allowed.filter(|allowed| !allowed.is_match());
        self
    }

    fn key(&self, key: &str) -> Self {
        let allowed = self.allowed.as_ref().map(|allowed| allowed.key(key));
        Self {
            denied: self.denied.key(key),
            allowed,
            ..*self
        }
        .settle()
    }

    fn item(&self, index: usize, item: &Value) -> Self {
        let allowed = self
            .allowed
            .as_ref()
            .map(|allowed| allowed.item(Some(index), item));
        Self {
            denied: self.denied.item(Some(index), item),
            allowed,
            ..*self
        }
        .settle()
    }

    fn is_free(&self) -> bool {
        self.denied.is_dead() && self.allowed.is_none()
    }

    fn is_protected(&self, value: &Value) -> bool {
        let is_leaf = !value.is_object() && !value.is_array();
        self.denied.matches().any(|exempt| self.position >= *exempt)
            || self
                .allowed
                .as_ref()
                .is_some_and(|allowed| is_leaf || allowed.is_dead())
    }

    /// The entries of a map below which protection may hold.
    fn entries_of_concern<'m>(&self, map: &'m Map<String, Value>) -> Vec<(&'m String, &'m Value)> {
        match self.denied.only_keys(map.len()) {
            Some(keys) if self.allowed.is_none() => keys
                .into_iter()
                .filter_map(|key| map.get_key_value(key))
                .collect(),
            _ => map.iter().collect(),
        }
    }

    /// Visits the protected values. Lists are entered only if `into_lists`.
    fn visit(
        &self,
        value: &Value,
        place: &Pointer,
        into_lists: bool,
        found: &mut Vec<(Pointer, Value)>,
    ) {
        if self.is_protected(value) {
            return leaves(value, place.clone(), found);
        }
        match value {
            Value::Object(map) => {
                for (key, value) in self.entries_of_concern(map) {
                    let watch = self.key(key);
                    if !watch.is_free() {
                        watch.visit(value, &place.join(key), into_lists, found);
                    }
                }
            }
            Value::Array(items) if into_lists => {
                for (index, item) in items.iter().enumerate() {
                    let watch = self.item(index, item);
                    if !watch.is_free() {
                        watch.visit(item, &place.join(&index.to_string()), into_lists, found);
                    }
                }
            }
            _ => {}
        }
    }
}

/// The parts of a document that one layer can change and that protection concerns. Looking only at those keeps the
/// cost of a small layer small.
pub(super) struct Reach<'a> {
    root: Watch<'a>,
    parts: Vec<(Pointer, Watch<'a>)>,
}

impl<'a> Reach<'a> {
    pub(super) fn add_everything(&mut self) {
        self.parts.push((Pointer::root(), self.root.clone()));
    }

    pub(super) fn add_changes(
        &mut self,
        document: &Value,
        values: Option<&Value>,
        removals: &[Pointer],
    ) {
        if let Some(values) = values {
            self.add_values(document, values, Pointer::root(), self.root.clone());
        }
        for removal in removals {
            self.add_removal(document, removal);
        }
    }

    fn add_values(&mut self, present: &Value, values: &Value, place: Pointer, watch: Watch<'a>) {
        let (Value::Object(present_map), Value::Object(map)) = (present, values) else {
            return self.parts.push((place, watch));
        };
        if watch.is_protected(present) {
            return self.parts.push((place, watch));
        }
        for (key, value) in watch.entries_of_concern(map) {
            let below = watch.key(key);
            if !below.is_free() {
                let present = present_map.get(key).unwrap_or(&Value::Null);
                self.add_values(present, value, place.join(key), below);
            }
        }
    }

    /// A selector may match any item, so a removal within a list reaches the whole list.
    fn add_removal(&mut self, document: &Value, removal: &Pointer) {
        let mut place = Pointer::root();
        let mut watch = self.root.clone();
        let mut present = document;
        for key in removal.keys() {
            if !present.is_object() || watch.is_protected(present) {
                break;
            }
            place.push(&key);
            watch = watch.key(&key);
            present = &present[key.as_ref()];
        }
        self.parts.push((place, watch));
    }

    pub(super) fn protected_values(&self, document: &Value) -> Protected {
        let mut found = Vec::new();
        let mut visited = BTreeSet::new();
        for (place, watch) in &self.parts {
            if !watch.is_free()
                && visited.insert(place)
                && let Some(value) = place.get(document)
            {
                watch.visit(value, place, true, &mut found);
            }
        }
        Protected::sorted(found)
    }
}

/// The protected values of a document, to compare with those after a change.
pub(crate) struct Protected(Vec<(Pointer, Value)>);

impl Protected {
    fn sorted(mut values: Vec<(Pointer, Value)>) -> Self {
        values.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self(values)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn into_places(self) -> impl Iterator<Item = Pointer> {
        self.0.into_iter().map(|(place, _)| place)
    }

    /// The places whose value was changed, added or removed.
    pub(crate) fn changes(&self, after: &Self) -> BTreeSet<Pointer> {
        let lacks = |values: &Self, (place, value): &&(Pointer, Value)| {
            let found = values.0.binary_search_by(|(known, _)| known.cmp(place));
            !found.is_ok_and(|at| same(&values.0[at].1, value))
        };
        let lost = self.0.iter().filter(|entry| lacks(after, entry));
        let gained = after.0.iter().filter(|entry| lacks(self, entry));
        lost.chain(gained).map(|(place, _)| place.clone()).collect()
    }
}

impl Protection {
    pub(crate) fn is_empty(&self) -> bool {
        self.denied.is_empty() && self.allowed.is_none()
    }

    /// What no override or hand edit may change in `document`.
    pub(crate) fn values(&self, document: &Value) -> Protected {
        self.values_for(OVERRIDE, document, true)
    }

    pub(super) fn values_for(
        &self,
        position: usize,
        document: &Value,
        into_lists: bool,
    ) -> Protected {
        let watch = self.watch_against(position);
        let mut found = Vec::new();
        if !watch.is_free() {
            watch.visit(document, &Pointer::root(), into_lists, &mut found);
        }
        Protected::sorted(found)
    }

    /// An empty reach, for the layer at this position.
    pub(super) fn reach_of(&self, position: usize) -> Reach<'_> {
        Reach {
            root: self.watch_against(position),
            parts: Vec::new(),
        }
    }

    fn watch_against(&self, position: usize) -> Watch<'_> {
        let allowed = self.allowed.as_ref().filter(|_| position == OVERRIDE);
        let watch = Watch {
            denied: self.denied.root(),
            allowed: allowed.map(Patterns::root),
            position,
        };
        watch.settle()
    }

    /// Whether a scalar at this place would be protected.
    pub(crate) fn covers(&self, place: &Pointer) -> bool {
        let mut cursor = self.denied.root();
        place.keys().any(|key| {
            cursor = cursor.key(&key);
            cursor.is_match()
        }) || self.denied.root().is_match()
    }
}

/// Findings name the keys within a protected subtree, as the user wrote those. An empty map sets nothing.
fn leaves(value: &Value, place: Pointer, found: &mut Vec<(Pointer, Value)>) {
    match value {
        Value::Object(map) => map
            .iter()
            .for_each(|(key, value)| leaves(value, place.join(key), found)),
        leaf => found.push((place, leaf.clone())),
    }
}

pub(crate) fn violation(place: &Pointer) -> Finding {
    let message = "the operator manages this key, so it cannot be set, changed or removed here";
    Finding::error(
        "protected-key",
        message,
        "leave it as generated, or use the spec field that controls it",
    )
    .at(place)
}
