//! The input of one decision.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use super::{Desired, ManagementPolicy, Record, Revision};

/// Everything that one decision depends on. [`Planner`](super::Planner) has an example.
#[derive(Clone, Copy)]
#[must_use]
#[non_exhaustive]
pub struct Situation<'a> {
    pub(super) policy: ManagementPolicy,
    pub(super) desired: &'a Desired,
    pub(super) record: &'a Record,
    pub(super) now: Timestamp,
    /// What the target holds.
    pub live: Option<&'a Revision>,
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
    /// A situation with an empty target.
    pub fn new(
        policy: ManagementPolicy,
        desired: &'a Desired,
        record: &'a Record,
        now: Timestamp,
    ) -> Self {
        Self {
            policy,
            desired,
            record,
            now,
            live: None,
            base: None,
            target_name: None,
        }
    }

    /// The target's document, or null if the target is empty.
    pub(super) fn live_document(&self) -> &'a Value {
        self.live.map_or(&Value::Null, Revision::document)
    }
}
