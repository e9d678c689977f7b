//! Finding the keys that are not protected as they are written, but that a program may take for protected ones.

use serde_json::Value;

use super::cursor::{ProtectionCursor, into_item};
use crate::{
    format::{Format, Lookalikes, has_repeated_maps},
    merge::lookalikes::collect_leaves,
    model::{Pointer, pattern::Cursor},
};

/// Wherever maps nest freely, some program reads `path.data` as `data` below `path`.
pub(super) fn lookalikes_of(format: &dyn Format) -> Lookalikes {
    match format.map_levels() {
        None => Lookalikes::DottedPaths,
        Some(_) => format.lookalikes(),
    }
}

/// One place in a user's values.
pub(super) struct Position<'a> {
    pub(super) place: Pointer,
    pub(super) exact: ProtectionCursor<'a>,
    pub(super) loose: Cursor<'a, ()>,
    /// What the document has at the place that the program would read.
    pub(super) present: &'a Value,
}

pub(super) fn search(
    value: &Value,
    at: &Position<'_>,
    format: &dyn Format,
    found: &mut Vec<Pointer>,
) {
    if at.loose.is_dead() || at.exact.is_denied() {
        return;
    }
    if at.loose.is_match() {
        collect_leaves(value, at.place.clone(), found);
        return;
    }
    match value {
        Value::Object(map) => {
            for (key, value) in map {
                if let Some(mut below) = at.key(key, format) {
                    if format.text_key().is_some() && !value.is_array() {
                        below = below.as_item(0, value, format);
                    }
                    search(value, &below, format, found);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                search(item, &at.item(index, item, format), format, found);
            }
        }
        _ => {}
    }
}

impl Position<'_> {
    /// It is `None` if no program would find anything protected there.
    fn key(&self, key: &str, format: &dyn Format) -> Option<Self> {
        let setting = match format.keys() {
            Some(keys) => keys.setting(self.place.keys().count(), key),
            None => key.into(),
        };
        let mut loose = self.loose.clone();
        let mut present = self.present;
        for (position, part) in lookalikes_of(format).fold(&setting).iter().enumerate() {
            // Nothing is below a scalar, so `app.tier` beside `app: web` is a key of its own.
            let is_scalar = !present.is_object() && !present.is_array() && !present.is_null();
            if position > 0 && is_scalar && !key.contains('[') {
                return None;
            }
            if !loose.is_match() {
                loose = loose.key_loosely(part);
            }
            present = &present[part.as_ref()];
        }
        if loose.is_dead() {
            return None;
        }
        Some(Self {
            place: self.place.join(key),
            exact: self.exact.key(key),
            loose,
            present,
        })
    }

    fn item(&self, index: usize, item: &Value, format: &dyn Format) -> Self {
        Self {
            place: self.place.join(&index.to_string()),
            present: &Value::Null,
            ..self.as_item(index, item, format)
        }
    }

    /// The same place, with the patterns that hold for such an item.
    fn as_item(&self, index: usize, item: &Value, format: &dyn Format) -> Self {
        let mut loose = into_item(&self.loose, index, item, has_repeated_maps(format));
        loose.join(&self.loose.item_loosely(item));
        Self {
            place: self.place.clone(),
            exact: self.exact.item(index, item),
            loose,
            present: self.present,
        }
    }
}
