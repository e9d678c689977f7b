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
    /// If this is a map, only its keys are searched.
    pub(super) named: &'a Value,
}

/// Whether merging `given` leaves a scalar wherever `present` has one. A scalar keeps dotted keys elsewhere from being
/// lookalikes, so only then is it enough to search the keys of `given`.
pub(in crate::merge) fn keeps_all_scalars(present: &Value, given: &Value) -> bool {
    match (present, given) {
        (Value::Object(_), Value::Object(given)) => given
            .iter()
            .all(|(key, given)| keeps_all_scalars(&present[key], given)),
        (Value::Object(_), _) => false,
        _ => !is_scalar(present) || is_scalar(given),
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_object() && !value.is_array() && !value.is_null()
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
            for key in at.named.as_object().unwrap_or(map).keys() {
                if let Some(value) = map.get(key)
                    && let Some(mut below) = at.key(key, format)
                {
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
            if position > 0 && is_scalar(present) && !key.contains('[') {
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
            named: &self.named[key],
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
            named: &Value::Null,
        }
    }
}
