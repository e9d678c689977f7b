use std::fmt;

use serde_json::Value;

use super::protection::Protection;
use crate::model::Pointer;

/// A user's change, as a [check](super::Layers::check) sees it: an override, or a hand edit of the target.
pub struct Proposal<'a> {
    pub(super) values: &'a Value,
    pub(super) removals: &'a [Pointer],
    pub(super) is_whole: bool,
    pub(super) protection: &'a Protection,
}

impl Proposal<'_> {
    /// What it sets, as the format spells it.
    pub fn values(&self) -> &Value {
        self.values
    }

    /// Whether it takes away what lower layers set at this place: by removing it or a parent, by setting a parent
    /// to something else than a map, or by leaving it out of a whole new document.
    pub fn drops(&self, place: &Pointer) -> bool {
        let is_cut = |above: &str| {
            self.removals
                .iter()
                .any(|removal| removal.as_str() == above)
                || self
                    .values
                    .pointer(above)
                    .is_some_and(|value| !value.is_object())
        };
        place.get(self.values).is_none() && (self.is_whole || place.ancestors().any(is_cut))
    }

    /// Whether protection already covers a place, and so reports it.
    pub fn is_protected(&self, place: &Pointer) -> bool {
        self.protection.covers(place)
    }
}

/// Shows no values, which may be passwords.
impl fmt::Debug for Proposal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proposal")
            .field("removals", &self.removals)
            .finish_non_exhaustive()
    }
}
