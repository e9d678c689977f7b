//! The stored form of a Configuration, which is the same for every backend.

use std::{collections::BTreeMap, fmt};

use occ_core::model::Digest;
use serde_json::json;

use super::model::Metadata;
use crate::Marks;

/// The annotation with the stamp of the driver's last write.
pub(super) const STAMP: &str = "occ.dev/stamp";
/// The annotation with the stamp of a management policy, when the Configuration is its target.
pub(super) const TARGET_STAMP: &str = "occ.dev/target-stamp";
/// The annotation that a fence sets, only so that the object gets a new version.
pub(super) const FENCE: &str = "occ.dev/fence";

// These annotations are in the layout's domain.
pub(super) const KIND: &str = "configuration-kind";
pub(super) const GENERATION: &str = "configuration-generation";
pub(super) const CREATED_AT: &str = "configuration-created-at";

/// For drivers: a stored object, whatever the backend.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its labels and annotations.
    pub marks: Marks,
    /// Its text, by key. An intact Configuration has exactly one key.
    pub data: BTreeMap<String, String>,
    /// Whether it has binary data too, which an intact Configuration does not.
    pub has_binary_data: bool,
}

impl Entry {
    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.marks.annotations.get(key).map(String::as_str)
    }
}

/// The document is left out, since it may be confidential.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("marks", &self.marks)
            .finish_non_exhaustive()
    }
}

/// The digest in the driver's stamp. It covers the text as it is stored, so checking it needs no parsing.
pub(super) fn stamped_digest(
    metadata: &Metadata,
    text: &str,
    target_stamp: Option<&str>,
) -> Digest {
    Digest::of(&json!([
        metadata.kind,
        metadata.generation,
        metadata.created_at.as_millisecond(),
        target_stamp,
        Digest::of_bytes(text)
    ]))
}
