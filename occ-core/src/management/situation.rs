//! The input of one decision.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use super::{Desired, Failure, ManagementPolicy, Record, Revision};

/// Everything that one decision depends on. [`Planner`](super::Planner) has an example.
#[derive(Clone, Copy)]
#[must_use]
pub struct Situation<'a> {
    /// Who owns the target.
    pub policy: ManagementPolicy,
    /// What the spec asks for.
    pub desired: &'a Desired,
    /// What the last pass left.
    pub record: &'a Record,
    /// The time.
    pub now: Timestamp,
    /// What the target holds.
    pub live: Option<&'a Revision>,
    /// Why the target could not be read, if it could not.
    pub unreadable: Option<&'a Failure>,
    /// The desired document that was last applied. It is used only if the stamp or the record confirms it.
    pub base: Option<&'a Value>,
    /// What messages call the target, such as `the ConfigMap shop/app-config`.
    pub target_name: Option<&'a str>,
}

/// Shows no document, which may hold secrets.
impl fmt::Debug for Situation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Situation")
            .field("policy", &self.policy)
            .field("live", &self.live)
            .finish_non_exhaustive()
    }
}

impl<'a> Situation<'a> {
    /// The target's document, or null if the target is empty.
    pub(super) fn live_document(&self) -> &'a Value {
        self.live
            .map_or(&Value::Null, |revision| &revision.document)
    }
}
