//! A value together with its layout. The two must always move together, or a spelling would end up on another value.

use serde_json::{Map, Value};

use super::elements;
use crate::{
    Finding,
    format::{TextLayout, order::Positions},
    model::Pointer,
};

/// A value that a layer brings, with its layout.
pub(super) struct Node {
    pub(super) value: Value,
    pub(super) layout: TextLayout,
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self {
            value,
            layout: TextLayout::default(),
        }
    }
}

/// A value of the merged document that is being changed, with its layout.
pub(super) struct NodeMut<'a> {
    pub(super) value: &'a mut Value,
    pub(super) layout: &'a mut TextLayout,
}

impl<'a> NodeMut<'a> {
    pub(super) fn new(value: &'a mut Value, layout: &'a mut TextLayout) -> Self {
        Self { value, layout }
    }

    /// Lends this node out, so that it can be used again afterwards.
    pub(super) fn reborrow(&mut self) -> NodeMut<'_> {
        NodeMut::new(self.value, self.layout)
    }

    /// Puts another value here, and gives the old one. The key keeps its position and its spelling.
    pub(super) fn replace(&mut self, given: Node) -> Value {
        self.layout.replace_value(given.layout);
        std::mem::replace(self.value, given.value)
    }

    /// The node at a place below this one. Missing maps on the way are made, and a missing value is made null.
    pub(super) fn open(
        self,
        place: &Pointer,
        positions: &mut Positions,
        text_key: Option<&str>,
    ) -> Result<Self, Finding> {
        let mut node = self;
        for key in place.keys() {
            if node.value.is_null() {
                *node.value = Map::new().into();
            }
            if let Some(text_key) = text_key {
                elements::make_map(node.reborrow(), text_key);
            }
            node = match (node.value, key.parse::<usize>()) {
                (Value::Object(map), _) => {
                    let layout = node.layout.key_mut(&key);
                    if !map.contains_key(key.as_ref()) {
                        layout.position = positions.next();
                    }
                    Self::new(map.entry(key).or_insert(Value::Null), layout)
                }
                (Value::Array(items), Ok(index)) if index < items.len() => {
                    Self::new(&mut items[index], node.layout.item_mut(index))
                }
                _ => {
                    let message = "the path leads through a value that has no keys below it";
                    let remedy = "correct the path, or set that value to a map";
                    return Err(Finding::error("invalid-path", message, remedy).at(place));
                }
            };
        }
        Ok(node)
    }

    /// Takes the items out of this list. Any other value counts as a list of one item.
    pub(super) fn take_items(&mut self) -> Vec<Node> {
        let mut layouts = std::mem::take(&mut self.layout.items).into_iter();
        let values = match self.value.take() {
            Value::Array(values) => values,
            only => {
                let layout = TextLayout {
                    spelling: self.layout.spelling.take(),
                    secret_text: self.layout.secret_text.take(),
                    keys: std::mem::take(&mut self.layout.keys),
                    ..TextLayout::default()
                };
                return vec![Node {
                    value: only,
                    layout,
                }];
            }
        };
        let mut items = Vec::new();
        for value in values {
            let layout = layouts.next().unwrap_or_default();
            items.push(Node { value, layout });
        }
        items
    }

    /// Makes this a list of these items.
    pub(super) fn set_items(&mut self, items: Vec<Node>) {
        let mut values = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            self.layout.set_item(index, item.layout);
            values.push(item.value);
        }
        *self.value = values.into();
    }
}

/// Removes a map key with its layout, and gives its value.
pub(super) fn take_key(
    document: &mut Value,
    layout: &mut TextLayout,
    place: &Pointer,
) -> Option<Value> {
    let (parent, key) = place.split_last()?;
    let map = document.pointer_mut(parent)?.as_object_mut()?;
    let removed = map.remove(key.as_ref())?;
    if !layout.is_empty() {
        layout.at_mut(&place.parent(), document).take_key(&key);
    }
    Some(removed)
}
