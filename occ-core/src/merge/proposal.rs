//! What an author's own check is told about a user's change.

use std::{fmt, panic::AssertUnwindSafe};

use serde_json::Value;

use super::protection::Protection;
use crate::model::Pointer;

/// A user's change, as a [check](crate::files::File::check) sees it: an override, or a hand edit of the target.
///
/// ```
/// use occ::{Finding, Findings, files::{File, Files}, format::Json, merge::{Layer, Proposal}};
/// use serde_json::json;
///
/// fn at_most_eight_workers(proposal: &Proposal<'_>) -> Findings {
///     let workers = proposal.values["workers"].as_u64().unwrap_or(0);
///     if workers <= 8 {
///         return Findings::new();
///     }
///     Finding::error("too-many-workers", "a pod has room for 8 workers", "add replicas instead").at("/workers").into()
/// }
///
/// let file = File::new("app.json", Json)
///     .check(at_most_eight_workers)
///     .push(Layer::new("user", &json!({"workers": 9})).overriding());
/// let refused = Files::new().file(file).render().unwrap_err();
/// assert_eq!(refused[0].code(), "too-many-workers");
/// ```
pub struct Proposal<'a> {
    /// What it sets, as the format spells it.
    pub values: &'a Value,
    pub(super) removals: &'a [Pointer],
    pub(super) is_whole: bool,
    /// The wrapper keeps this type unwind safe, which its users rely on. The protection is only read.
    pub(super) protection: AssertUnwindSafe<&'a Protection>,
}

impl Proposal<'_> {
    /// Whether it takes away what lower layers set at this place: by removing it or a parent, by setting a parent
    /// to something else than a map, or by leaving it out of a whole new document.
    pub fn drops(&self, place: &Pointer) -> bool {
        if place.get(self.values).is_some() {
            return false;
        }
        self.is_whole || place.ancestors().any(|above| self.empties(above))
    }

    /// Whether it removes this place, or sets it to something that has no keys.
    fn empties(&self, place: &str) -> bool {
        let is_removed = self
            .removals
            .iter()
            .any(|removal| removal.as_str() == place);
        let value = self.values.pointer(place);
        is_removed || value.is_some_and(|value| !value.is_object())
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
