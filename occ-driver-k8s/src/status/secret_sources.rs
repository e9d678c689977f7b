//! What secret files were rendered from, which tells a rotated Secret from a changed spec.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use occ_core::model::{Digest, DigestKey, SecretValue};

/// What some secret files were rendered from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SecretSources {
    /// The generation of the spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) generation: Option<i64>,
    /// The keyed digest of the Secrets that were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) secrets: Option<Digest>,
    /// A short digest of which Secrets and keys those were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) names: Option<String>,
}

/// Why today's secret files differ from those that the pods have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SecretChange {
    /// A Secret has changed, and the spec has not. This reaches the pods under Seed too.
    Rotation,
    /// The spec has changed, and no Secret has.
    Spec,
    /// Both have changed, and a rendered file does not show which did what.
    Both,
}

impl SecretSources {
    /// The sources of files from this generation of the spec, and from these values of Secrets.
    pub(crate) fn new(
        generation: Option<i64>,
        values: &BTreeMap<String, SecretValue>,
        key: &DigestKey,
    ) -> Self {
        let named_values = values.iter().map(|(name, value)| (name.as_str(), value));
        Self {
            generation,
            secrets: Some(key.digest_secrets(named_values)),
            names: Some(Digest::of(&values.keys().map(String::as_str).collect()).short(8)),
        }
    }

    /// Whether the very same Secrets have other values today. If the spec has come to name another Secret, its value
    /// may be meant for another server.
    pub(crate) fn are_rotated_in(&self, today: &Self) -> bool {
        self.names.is_some() && self.names == today.names && self.secrets != today.secrets
    }

    /// Explains a difference between files from these sources and files from `today`'s.
    pub(crate) fn change_to(&self, today: &Self) -> SecretChange {
        if self.generation.is_none() || self.generation == today.generation {
            SecretChange::Rotation
        } else if self.secrets.is_none() || self.secrets == today.secrets {
            SecretChange::Spec
        } else {
            SecretChange::Both
        }
    }
}
