use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Version;
use crate::model::Digest;

/// What one pass leaves for the next, made for a resource's status. It holds no values and no secrets.
/// A stale or lost record costs at most a repeated event or a repeated write of the same document.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Our last write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) applied: Option<Applied>,
    /// The digest of the document that the target has been seen to serve for that write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(super) served: Option<Digest>,
    /// Enforce was left at this revision of ours, and must apply a later one when it returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) released_at: Option<i64>,
    /// The target has held a document under Enforce or Seed, so Seed does not fill it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) seeded: bool,
    /// Short digests of the warnings that stand, so that each is sent once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) announced: Vec<String>,
    /// What we put in the target's secret store.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) secrets: BTreeMap<String, PushedSecret>,
    /// The switches that we own, as we left them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) switches: BTreeMap<String, bool>,
}

impl Record {
    /// Whether we have ever written the target.
    #[doc(hidden)]
    pub fn has_written(&self) -> bool {
        self.applied.is_some()
    }

    /// Whether Enforce has taken the target over, and has not been left since.
    #[doc(hidden)]
    pub fn is_enforcing(&self) -> bool {
        self.released_at.is_none()
            && self
                .applied
                .as_ref()
                .is_some_and(|applied| applied.cause != Cause::Seed)
    }
}

/// One write of ours. The stamp holds it too, which is why the record can be lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Applied {
    /// Counts our writes, from 1.
    pub(super) revision: i64,
    /// The digest of the desired document, before live values were carried into it.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub(super) desired: Digest,
    /// Why it was written.
    pub(super) cause: Cause,
    /// How often in quick succession the same document had to be written again.
    pub(super) repeats: i32,
    /// When it was written.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub(super) at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) enum Cause {
    Change,
    Drift,
    Seed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct PushedSecret {
    /// The keyed digest of its name and value.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub(super) fingerprint: Digest,
    /// The version that the store gave it.
    pub(super) version: Version,
}
