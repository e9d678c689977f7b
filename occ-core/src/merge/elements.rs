//! Formats of elements, such as XML, where `<a>text</a>` is a scalar, and becomes a map once it has an attribute.

use serde_json::{Map, Value};

use super::node::{Node, NodeMut};
use crate::model::Pointer;

/// Gives a scalar the form of a map that holds only its text.
pub(super) fn make_map(node: NodeMut<'_>, text_key: &str) {
    if node.value.is_object() || node.value.is_array() || node.value.is_null() {
        return;
    }
    let text = std::mem::replace(node.value, Map::new().into());
    node.value[text_key] = text;
    if let Some(number) = node.layout.secret_text.take() {
        node.layout.key_mut(text_key).secret_text = Some(number);
    }
}

/// Lets a new text keep an element's attributes, and a new attribute its text. A text and child elements replace each
/// other, as other values do.
pub(super) fn make_both_maps(present: &mut NodeMut<'_>, given: &mut Node, text_key: &str) {
    if go_together(present.value, &given.value, text_key) {
        make_map(present.reborrow(), text_key);
    } else if go_together(&given.value, present.value, text_key) {
        make_map(NodeMut::new(&mut given.value, &mut given.layout), text_key);
    }
}

/// Whether this is a text and an element that can have one.
fn go_together(text: &Value, element: &Value, text_key: &str) -> bool {
    let (Some(text), Some(element)) = (text.as_str(), element.as_object()) else {
        return false;
    };
    text.trim().is_empty() || has_no_children(element, text_key)
}

fn has_no_children(element: &Map<String, Value>, text_key: &str) -> bool {
    element
        .keys()
        .all(|key| key == text_key || key.starts_with('@'))
}

/// The place of the text, if the one at `place` is an element with attributes, which setting a text must keep.
pub(super) fn place_of_text(place: Pointer, document: &Value, text_key: Option<&str>) -> Pointer {
    match (place.get(document), text_key) {
        (Some(Value::Object(element)), Some(key)) if has_no_children(element, key) => {
            place.join(key)
        }
        _ => place,
    }
}
