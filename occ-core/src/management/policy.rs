use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Digest, WriterId};

/// Who owns a target's document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum ManagementPolicy {
    /// The spec does. Every change is applied, and other people's edits are undone.
    #[default]
    Enforce,
    /// The target does. Differences are reported, and nothing is written.
    Observe,
    /// The spec does once, to fill an empty target; from then on the target does.
    Seed,
}

impl ManagementPolicy {
    /// A digest for the pod template of a program that learns at start-up whether `writer` alone may change
    /// its document. It changes exactly when Enforce is entered or left.
    pub fn bootstrap_digest(self, writer: &WriterId) -> Digest {
        Digest::of(&serde_json::json!({"soleWriter": (self == Self::Enforce).then_some(writer)}))
    }
}

impl fmt::Display for ManagementPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}
