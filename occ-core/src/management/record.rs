//! What one pass leaves for the next. The doc comments here also become descriptions in CRDs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Version;
use crate::model::Digest;

/// What the operator remembers about one configuration from one reconcile to the next. It holds no
/// values and no secrets. If it is stale or lost, an event or a write may be repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Record {
    /// The operator's last write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) applied: Option<Applied>,
    /// The digest of the live configuration as it was read back after that write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(super) served: Option<Digest>,
    /// The number of the last write before the policy Enforce was left. When Enforce returns, the
    /// operator writes again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) released_at: Option<i64>,
    /// The configuration has existed under Enforce or Seed, so Seed does not create it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) seeded: bool,
    /// Short digests of the warnings that still apply, so that each is sent once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) announced: Vec<String>,
    /// The secrets that the operator has put in the program's own secret store, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, PushedSecret>,
    /// The switches that the operator manages, as it left them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub switches: BTreeMap<String, bool>,
}

impl Record {
    /// Whether we have ever written the target.
    pub fn has_written(&self) -> bool {
        self.applied.is_some()
    }

    /// Whether Enforce has taken the target over, and has not been left since.
    pub fn is_enforcing(&self) -> bool {
        self.released_at.is_none()
            && self
                .applied
                .as_ref()
                .is_some_and(|applied| applied.cause != Cause::Seed)
    }
}

// The stamp holds this too, which is why the record can be lost.
/// One write by the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) struct Applied {
    /// The number of the write, counted from 1.
    pub(super) revision: i64,
    /// The digest of the configuration that the spec asked for, before live values were carried into it.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub(super) desired: Digest,
    /// Why it was written.
    pub(super) cause: Cause,
    /// How often in quick succession the same configuration had to be written again.
    pub(super) repeats: i32,
    /// When it was written.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub(super) at: Timestamp,
}

/// Why the operator wrote: the spec changed, someone else edited the configuration, or Seed created it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(super) enum Cause {
    Change,
    Drift,
    Seed,
}

/// A secret that the operator has stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct PushedSecret {
    /// The keyed digest of its name and value.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub fingerprint: Digest,
    /// The version that the store gave it.
    pub version: Version,
}
