//! What one pass leaves for the next.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::management::{Record, SecretSources};
use occ_driver::snapshot::SnapshotLog;
use serde::{Deserialize, Serialize};

/// What one pass leaves for the next. It belongs at `status.occ`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Records {
    /// Its key has a slash, which no ConfigMap target's name can have.
    #[serde(
        rename = "occ.dev/pass",
        default,
        skip_serializing_if = "PassRecord::is_empty"
    )]
    pub(crate) pass: PassRecord,
    #[serde(flatten)]
    pub(crate) targets: BTreeMap<String, TargetRecord>,
}

/// What is not about one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PassRecord {
    /// Where a cluster-scoped owner's objects are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    /// Tells which digest key was last used, and nothing about the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key_id: Option<String>,
    /// The Secrets that were generated, and must never be generated again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) generated: BTreeSet<String>,
    /// For each Job's name, the digest of the work that it has last done.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) jobs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TargetRecord {
    #[serde(default)]
    pub(crate) target: Record,
    #[serde(default, skip_serializing_if = "SnapshotLog::is_empty")]
    pub(crate) snapshots: SnapshotLog,
    /// The uid of the target's ConfigMap, which shows that it is ours when an edit has dropped all our marks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uid: Option<String>,
    /// The uid that each object of the active snapshot had when its content was found right.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) snapshot_uids: BTreeMap<String, String>,
    /// What the active snapshot's secret files were rendered from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) secret_sources: Option<SecretSources>,
    /// A digest of the owner and the author's marks that the history and the snapshots were last given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) marked: Option<String>,
}

impl PassRecord {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Records {
    /// Whether there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.pass.is_empty()
    }

    /// The snapshots of one target.
    pub fn snapshots(&self, target: &str) -> Option<&SnapshotLog> {
        self.targets.get(target).map(|record| &record.snapshots)
    }

    pub(crate) fn target_mut(&mut self, name: &str) -> &mut TargetRecord {
        self.targets.entry(name.to_owned()).or_default()
    }
}

/// Open, so that a later release can add to it without a change of the CRD.
#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Records {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Records".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
