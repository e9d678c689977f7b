//! Which places a layer, or a person editing the target, may not change.
//!
//! A layer is judged twice: by the places that it names, and by comparing the protected values before and after it.

mod cursor;
mod loose;
mod values;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use self::{cursor::ProtectionCursor, values::ProtectedValues};
pub(super) use self::{loose::keeps_all_scalars, values::AffectedParts};
use super::{lookalikes, spellings::setting_at};
use crate::{
    Finding,
    format::{Format, TextLayout},
    model::{Pointer, pattern::Patterns},
};

/// How high a layer stands. A protected pattern holds against the layers from some precedence on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    /// The author's layer with this number, counted from 0.
    Ordinary(usize),
    /// Any override or hand edit.
    Override,
}

/// The protected and the allowed patterns. They name each setting by the one name that its format has for all spellings.
#[derive(Clone, Debug)]
pub(super) struct Protection {
    format: Arc<dyn Format>,
    /// Each pattern carries the lowest precedence that it holds against.
    denied: Patterns<Precedence>,
    /// The same patterns as programs that confuse lookalikes see them.
    denied_lookalikes: Patterns<()>,
    /// If present, overrides may touch nothing else.
    allowed: Option<Patterns<()>>,
}

impl Protection {
    pub(super) fn new(format: Arc<dyn Format>) -> Self {
        Self {
            format,
            denied: Patterns::default(),
            denied_lookalikes: Patterns::default(),
            allowed: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.denied.is_empty() && self.allowed.is_none()
    }

    /// Protects a pattern against the layers of this precedence and above.
    pub(super) fn deny(&mut self, pattern: &str, from: Precedence) -> Result<(), Finding> {
        for pattern in self.in_every_document(&pattern.parse()?) {
            self.denied.insert(pattern.as_str(), from)?;
            let folded = lookalikes::folded(&pattern, loose::lookalikes_of(&*self.format));
            self.denied_lookalikes.insert(folded.as_str(), ())?;
        }
        Ok(())
    }

    /// Protects one place against overrides. Its keys may hold `*`, which is no wildcard here.
    pub(super) fn deny_one(&mut self, place: &Pointer) {
        for place in self.in_every_document(place) {
            self.deny_in_its_document(&place);
        }
    }

    /// The same for a place whose keys are the format's names already, and for no other document of the file.
    pub(super) fn deny_in_its_document(&mut self, place: &Pointer) {
        self.denied.insert_exact(place, Precedence::Override);
        let folded = lookalikes::folded(place, loose::lookalikes_of(&*self.format));
        self.denied_lookalikes.insert_exact(&folded, ());
    }

    /// Closes every place to overrides that [`allow`](Self::allow) does not open.
    pub(super) fn allow_nothing_else(&mut self) {
        self.allowed.get_or_insert_default();
    }

    pub(super) fn allow(&mut self, pattern: &str) -> Result<(), Finding> {
        for pattern in self.settings_meant_by(&pattern.parse()?) {
            let allowed = self.allowed.get_or_insert_default();
            allowed.insert(pattern.as_str(), ())?;
        }
        Ok(())
    }

    /// A later document could set a key again. So a pattern that names one of several documents also holds without that.
    fn in_every_document(&self, pattern: &Pointer) -> Vec<Pointer> {
        let mut patterns = self.settings_meant_by(pattern);
        let keys: Vec<_> = pattern.keys().collect();
        if let [document, within @ ..] = keys.as_slice()
            && self.format.has_several_documents()
            && !within.is_empty()
            && (document.starts_with('[') || document.parse::<usize>().is_ok())
        {
            patterns.push(Pointer::from_iter(within));
        }
        patterns
    }

    /// A pattern with the format's names for its keys. A single key may also be one of the top section.
    fn settings_meant_by(&self, pattern: &Pointer) -> Vec<Pointer> {
        let Some(keys) = self.format.keys() else {
            return vec![pattern.clone()];
        };
        let mut settings = vec![setting_at(pattern, keys)];
        if let Some(section) = keys.top_section()
            && let Some(("", key)) = pattern.split_last()
        {
            settings.push(setting_at(&Pointer::from_iter([section, &key]), keys));
        }
        settings
    }

    /// The protection at the document's root, against a layer of this precedence.
    pub(super) fn cursor_against(&self, precedence: Precedence) -> ProtectionCursor<'_> {
        let allowed = match precedence {
            Precedence::Override => self.allowed.as_ref(),
            Precedence::Ordinary(_) => None,
        };
        ProtectionCursor::at_root(&self.denied, allowed, precedence, &*self.format)
    }

    /// What no override or hand edit may change in `document`.
    pub(super) fn values(&self, document: &Value, layout: &TextLayout) -> ProtectedValues {
        let root = self.cursor_against(Precedence::Override);
        AffectedParts::whole_document(root).protected_values(document, layout)
    }

    /// The protected places outside lists that a layer of this precedence sets.
    pub(super) fn places_named_by(&self, precedence: Precedence, values: &Value) -> Vec<Pointer> {
        values::protected_places_outside_lists(&self.cursor_against(precedence), values)
    }

    /// The values in `document` that are not protected themselves, but whose places look like one that is. If `named`
    /// is a map, only its keys are searched.
    pub(super) fn lookalikes_in(
        &self,
        document: &Value,
        named: &Value,
    ) -> BTreeMap<Pointer, Value> {
        let root = loose::Position {
            place: Pointer::root(),
            exact: self.cursor_against(Precedence::Override),
            loose: self.denied_lookalikes.root(),
            present: document,
            named,
        };
        let mut places = Vec::new();
        loose::search(document, &root, &*self.format, &mut places);

        let mut values = BTreeMap::new();
        for place in places {
            let value = place.get(document).cloned().unwrap_or_default();
            values.insert(place, value);
        }
        values
    }

    /// Whether a protected pattern matches this place, or one above it.
    pub(super) fn covers(&self, place: &Pointer) -> bool {
        let mut cursor = self.cursor_against(Precedence::Override);
        for key in place.keys() {
            if cursor.is_denied() {
                return true;
            }
            cursor = cursor.key(&key);
        }
        cursor.is_denied()
    }
}

pub(super) fn violation(place: &Pointer) -> Finding {
    let message = "the operator manages this key, or one that it affects or that refers to it, so it cannot be set, changed, moved or removed here";
    let remedy = "leave it as generated; if a field of the spec controls it, use that";
    Finding::error("protected-key", message, remedy).at(place)
}
