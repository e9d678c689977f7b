//! Adding a layer's items to a list, or merging them with its items.

use foldhash::HashMap;
use serde_json::Value;

use super::{
    apply::Applier,
    node::{Node, NodeMut},
    rules::MergeRule,
};
use crate::{
    Finding,
    model::{Pointer, pattern::Cursor, value::Identity},
};

/// Where in a list new items go.
#[derive(Clone, Copy)]
pub(super) enum InsertAt {
    /// After this many of the first items.
    AfterFirst(usize),
    /// Before this many of the last items.
    BeforeLast(usize),
}

impl InsertAt {
    pub(super) const START: Self = Self::AfterFirst(0);
    pub(super) const END: Self = Self::BeforeLast(0);

    fn index_in(self, list: &[Node]) -> usize {
        match self {
            Self::AfterFirst(count) => count.min(list.len()),
            Self::BeforeLast(count) => list.len().saturating_sub(count),
        }
    }
}

impl Applier<'_> {
    /// Whether the value is a list, or one that stands for a list of one item.
    pub(super) fn is_list(&self, value: &Value) -> bool {
        value.is_array() || self.text_key.is_some() || (self.repeats_keys && !value.is_object())
    }

    /// Merges each given item into the present one that agrees with it in these fields, and appends the others.
    pub(super) fn merge_by_key(
        &mut self,
        mut present: NodeMut<'_>,
        mut given: Node,
        fields: &[String],
        place: Pointer,
        rules: &Cursor<'_, MergeRule>,
    ) {
        if self.text_key.is_some() {
            for mut side in [
                present.reborrow(),
                NodeMut::new(&mut given.value, &mut given.layout),
            ] {
                let items = side.take_items();
                side.set_items(items);
            }
        }
        let (Value::Array(list), Value::Array(items)) = (&mut *present.value, &mut given.value)
        else {
            self.replace(present, given, place);
            return;
        };
        let partners = find_partners(fields, list, items).map_err(|finding| finding.at(&place));
        let Some(partners) = self.findings.keep(partners) else {
            return;
        };
        for (number, value) in items.drain(..).enumerate() {
            let layout = given.layout.take_item(number);
            let Some(index) = partners[number] else {
                self.record(place.join(&list.len().to_string()), None);
                present.layout.set_item(list.len(), layout);
                list.push(value);
                continue;
            };
            let item_rules = rules.item(Some(index), &value);
            let item_place = place.join(&index.to_string());
            let mut item_layout = present.layout.take_item(index);
            let item = NodeMut::new(&mut list[index], &mut item_layout);
            self.merge(item, Node { value, layout }, item_place, &item_rules);
            present.layout.set_item(index, item_layout);
        }
    }

    /// Puts the given items into a list. Both values must pass [`is_list`](Self::is_list).
    pub(super) fn insert_items(
        &mut self,
        mut present: NodeMut<'_>,
        mut given: Node,
        at: InsertAt,
        place: &Pointer,
    ) {
        let mut items = NodeMut::new(&mut given.value, &mut given.layout).take_items();
        if !items.is_empty() && self.takes_one_value(place) {
            let message = "the program reads only one value for this key, so no item can be added";
            let remedy =
                "set the key to its whole value, with the items joined as the program expects them";
            self.findings
                .push(Finding::error("unwritable", message, remedy).at(place));
            return;
        }

        let mut list = present.take_items();
        let index = at.index_in(&list);
        if index == list.len() {
            for new_index in index..index + items.len() {
                self.record(place.join(&new_index.to_string()), None);
            }
        } else if !items.is_empty() {
            // The items behind the new ones get other indexes, so the whole list counts as written.
            self.record(place.clone(), None);
        }

        // An item without a position is written right after the one before it.
        for item in &mut items {
            item.layout.position = None;
        }
        list.splice(index..index, items);
        self.put_items(present, list);
    }

    /// Whether the format knows that the key at this place cannot be repeated.
    fn takes_one_value(&self, place: &Pointer) -> bool {
        match (self.keys, place.split_last()) {
            (Some(keys), Some((_, key))) => self.repeats_keys && !keys.adds_up(&key),
            _ => false,
        }
    }

    /// Puts back what [`NodeMut::take_items`] took. Where a list is a repeated key, a single item becomes a scalar.
    pub(super) fn put_items(&self, mut list: NodeMut<'_>, mut items: Vec<Node>) {
        if self.repeats_keys
            && items.len() == 1
            && let Some(only) = items.pop()
        {
            list.layout.position = only.layout.position.or(list.layout.position);
            list.replace(only);
            return;
        }
        list.set_items(items);
    }
}

/// For each given item, the index of the present one that agrees with it in these fields, if there is one.
fn find_partners(
    fields: &[String],
    present: &[Value],
    given: &[Value],
) -> Result<Vec<Option<usize>>, Finding> {
    let present_indexes = indexes_by_identity(fields, present)?;
    // The given items must have identities of their own too.
    indexes_by_identity(fields, given)?;

    let mut partners = Vec::new();
    for item in given {
        let identity = Identity::by(fields, item);
        partners.push(identity.and_then(|identity| present_indexes.get(&identity).copied()));
    }
    Ok(partners)
}

/// Fails if an item lacks one of the fields, or if two items agree in all of them.
fn indexes_by_identity<'a>(
    fields: &'a [String],
    items: &'a [Value],
) -> Result<HashMap<Identity<'a>, usize>, Finding> {
    let mut indexes = HashMap::default();
    for (index, item) in items.iter().enumerate() {
        let Some(identity) = Identity::by(fields, item) else {
            return Err(cannot_be_told_apart(index, fields));
        };
        let earlier = indexes.insert(identity, index);
        if earlier.is_some() {
            return Err(cannot_be_told_apart(index, fields));
        }
    }
    Ok(indexes)
}

fn cannot_be_told_apart(index: usize, fields: &[String]) -> Finding {
    let fields = fields.join("` and `");
    let message = format!(
        "this list's items are told apart by `{fields}`, and the item at index {index} has none or the same as another"
    );
    let remedy = format!("give each item its own `{fields}`");
    Finding::error("list-key", message, remedy)
}
