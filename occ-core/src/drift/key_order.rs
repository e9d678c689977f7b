//! Which keys of an embedded document must keep their order.

use serde_json::Value;

use super::in_force::InForce;
use crate::{
    format::{Parsed, TextLayout},
    model::Pointer,
};

/// The same document, with a layout that records the order of its sections and tables, and not that of their keys.
pub(super) fn sections_of(parsed: &Parsed) -> Parsed {
    let mut sections = Parsed::new(parsed.document.clone(), parsed.layout.clone());
    forget_plain_keys(&sections.document, &mut sections.layout);
    sections
}

/// A section is a map, or a list of maps.
fn is_section(value: &Value) -> bool {
    value.is_object() || value[0].is_object()
}

fn forget_plain_keys(value: &Value, layout: &mut TextLayout) {
    layout.keys.retain(|key, _| is_section(&value[key]));
    for (key, below) in &mut layout.keys {
        forget_plain_keys(&value[key], below);
    }
    for (index, below) in layout.items.iter_mut().enumerate() {
        forget_plain_keys(&value[index], below);
    }
}

/// Whether a rule frees a place from its position: it is ignored, or within a map or list that is `unordered`.
pub(super) fn may_move(place: &Pointer, document: &Value, root: &InForce<'_>) -> bool {
    let mut rules = root.clone();
    let mut value = document;
    for key in place.keys() {
        if rules.is_bare() {
            return false;
        }
        if rules.ignores() || rules.frees_order() {
            return true;
        }
        match key.parse::<usize>() {
            Ok(index) if value.is_array() => {
                value = &value[index];
                rules = rules.item(Some(index), value);
            }
            _ => {
                value = &value[key.as_ref()];
                rules = rules.key(&key);
            }
        }
    }
    rules.ignores()
}
