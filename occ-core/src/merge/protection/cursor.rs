//! Following the protected and the allowed patterns down through a document.

use serde_json::{Map, Value};

use super::Precedence;
use crate::{
    format::{Format, Keys, has_repeated_maps},
    model::pattern::{Cursor, Patterns},
};

/// The protection that holds at one place, against one layer.
#[derive(Clone)]
pub(in crate::merge) struct ProtectionCursor<'a> {
    denied: Cursor<'a, Precedence>,
    /// The allow-list that still has to match. It is `None` if there is none, or if it has matched at or above this place.
    allowed: Option<Cursor<'a, ()>>,
    /// The precedence of the layer.
    precedence: Precedence,
    keys: Option<&'a dyn Keys>,
    /// Whether a pattern that names no item holds for each item of a list.
    sees_through_lists: bool,
    /// Whether any value may be the only item of a list, as an element of XML is.
    pub(super) has_elements: bool,
    /// How many map keys lead to this place.
    depth: usize,
}

impl<'a> ProtectionCursor<'a> {
    pub(super) fn at_root(
        denied: &'a Patterns<Precedence>,
        allowed: Option<&'a Patterns<()>>,
        precedence: Precedence,
        format: &'a dyn Format,
    ) -> Self {
        Self {
            denied: denied.root(),
            allowed: unless_matched(allowed.map(Patterns::root)),
            precedence,
            keys: format.keys(),
            sees_through_lists: has_repeated_maps(format),
            has_elements: format.text_key().is_some(),
            depth: 0,
        }
    }

    /// Steps into a map key. That also enters the protected patterns of each setting that the key may change.
    pub(super) fn key(&self, key: &str) -> Self {
        let setting = match self.keys {
            Some(keys) => keys.setting(self.depth, key),
            None => key.into(),
        };
        let denied = match self.keys {
            Some(keys) if !self.denied.is_dead() => {
                let mut denied = self.denied.key_and_others(&setting, |other| {
                    keys.also_sets(self.depth, &setting, other)
                });
                for other in keys.may_mean(self.depth, &setting) {
                    denied.join(&self.denied.key(&other));
                }
                denied
            }
            _ => self.denied.key(key),
        };
        let allowed = self.allowed.as_ref().map(|allowed| allowed.key(&setting));
        Self {
            denied,
            allowed: unless_matched(allowed),
            depth: self.depth + 1,
            ..*self
        }
    }

    /// Steps into a list item.
    pub(super) fn item(&self, index: usize, item: &Value) -> Self {
        let stays = self.sees_through_lists;
        let allowed = self.allowed.as_ref();
        Self {
            denied: into_item(&self.denied, index, item, stays),
            allowed: unless_matched(allowed.map(|allowed| into_item(allowed, index, item, stays))),
            ..*self
        }
    }

    /// Steps into a map key that has this value.
    pub(super) fn entry(&self, key: &str, value: &Value) -> Self {
        let below = self.key(key);
        if self.has_elements && !value.is_array() {
            return below.item(0, value);
        }
        below
    }

    /// Whether nothing is protected here or below.
    pub(super) fn is_free(&self) -> bool {
        self.denied.is_dead() && self.allowed.is_none()
    }

    /// Whether a protected pattern matches here, and holds against the layer.
    pub(super) fn is_denied(&self) -> bool {
        self.denied.matches().any(|from| self.precedence >= *from)
    }

    /// Whether the layer may change nothing of this value, which stands at the cursor's place.
    pub(super) fn protects_all_of(&self, value: &Value) -> bool {
        if self.is_denied() {
            return true;
        }
        let Some(allowed) = &self.allowed else {
            return false;
        };
        // The allow-list has not matched so far. It can do so only further down.
        let has_children = value.is_object() || value.is_array();
        !has_children || allowed.is_dead()
    }

    /// The entries of a map below which something may be protected. If the patterns name only a few keys, those are
    /// looked up, which saves walking a large map.
    pub(super) fn entries_to_visit<'m>(
        &self,
        map: &'m Map<String, Value>,
    ) -> Vec<(&'m String, &'m Value)> {
        if self.allowed.is_none()
            && self.keys.is_none()
            && let Some(keys) = self.denied.only_keys(map.len())
        {
            return keys
                .into_iter()
                .filter_map(|key| map.get_key_value(key))
                .collect();
        }
        map.iter().collect()
    }
}

/// Steps into a list item. If the cursor also `stays`, the patterns that name no item go on within it.
pub(super) fn into_item<'a, T>(
    cursor: &Cursor<'a, T>,
    index: usize,
    item: &Value,
    stays: bool,
) -> Cursor<'a, T> {
    let mut below = cursor.item(Some(index), item);
    if stays {
        below.join(cursor);
    }
    below
}

/// Once the allow-list matches, all below is allowed and its cursor is no longer needed.
fn unless_matched(allowed: Option<Cursor<'_, ()>>) -> Option<Cursor<'_, ()>> {
    allowed.filter(|allowed| !allowed.is_match())
}
