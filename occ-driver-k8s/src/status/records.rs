//! What one pass leaves for the next.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    delivery::{CheckRecord, Duty, HoldRecord, Lead, Trial},
    files::SecretPlaces,
    format::decode,
    jiff::Timestamp,
    management::{Reason, Record},
    model::{ObjectName, Pointer},
};
use occ_driver::snapshot::SnapshotRef;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{snapshots::SnapshotLog, status::SecretSources};

const PASS_KEY: &str = "occ.dev/pass";

/// What one pass leaves for the next. It belongs at `status.occ`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Records {
    /// This shares one map with the targets. Its key has a slash, which no ConfigMap target's name can have.
    #[serde(rename = "occ.dev/pass", skip_serializing_if = "PassRecord::is_empty")]
    pub(crate) pass: PassRecord,
    #[serde(flatten)]
    pub(crate) targets: BTreeMap<String, TargetRecord>,
}

/// The part of the records that is not about one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PassRecord {
    /// Where a cluster-scoped owner's objects are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    /// The id of the digest key that was last used. It reveals nothing of the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key_id: Option<String>,
    /// The Secrets that were generated, and must never be generated again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) generated: BTreeSet<String>,
    /// For each Job's name, the digest of the work that it has last done.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) jobs: BTreeMap<String, String>,
    /// The ids of the workloads whose pods are followed, even in a pass that does not apply them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) workloads: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lead: Option<Lead>,
    /// Short digests of the spec and the ConfigMaps that the last whole pass had. With the same ones, any change is
    /// the operator's own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) inputs: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) holds: Option<Box<HoldRecord>>,
    /// By the workload's id, the fingerprint of the last template that has rolled out. Going back to it never waits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) settled_templates: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) checks: Vec<CheckRecord>,
}

/// The records about one target and its snapshots.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TargetRecord {
    /// What the planner remembers.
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
    /// It is boxed, since each node of a map has room for several records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) delivery: Option<Box<DeliveryRecord>>,
}

/// How far the active snapshot has got on its way to the pods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeliveryRecord {
    /// The digest of the settings that the pods should run.
    pub(crate) digest: String,
    /// When they were published.
    pub(crate) since: Timestamp,
    /// The snapshot that has them, for as long as no plan has taken up a newer active one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) former_snapshot: Option<SnapshotRef>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) secret_places: SecretPlaces,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) duty: Option<Duty>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trial: Option<Trial>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) reloaded_keys: BTreeSet<String>,
    /// By the file's name, the settings that have changed in place and that some pod may lack.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unloaded_keys: BTreeMap<String, BTreeSet<Pointer>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) next_start: Option<NextStart>,
    /// Whether the files have ever changed, so that the snapshots alone no longer say which is active.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_backup: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) live_copy: Option<LiveCopy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pods: Option<PodCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_healthy: Option<HealthyFiles>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rejected: Option<RejectedFiles>,
    /// A digest of the last warning about these settings, which is sent only once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) warned: Option<String>,
}

/// The settings that pods get only when they start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NextStart {
    pub(crate) keys: BTreeSet<String>,
    /// When the last of them changed.
    pub(crate) since: Timestamp,
}

/// The mutable objects that pods which reload mount in place of the snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LiveCopy {
    pub(crate) objects: SnapshotRef,
    /// This is `None` as long as the objects hold the settings that they were created with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed_in_place: Option<Timestamp>,
    /// Whether every pod has been seen to run that change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_loaded: bool,
    /// The same of the change before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) follows_a_loaded_change: bool,
}

/// This is for people and their tools. No pass reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodCounts {
    pub(crate) current: usize,
    pub(crate) total: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) awaiting_restart: Vec<String>,
}

/// The last snapshot on which pods have served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HealthyFiles {
    pub(crate) digest: String,
    pub(crate) snapshot: SnapshotRef,
    /// The name of the live copy that the pods had them in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) live_copy: Option<ObjectName>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) secret_places: SecretPlaces,
}

/// Files on which pods have failed. They are not tried again as long as the request is the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RejectedFiles {
    #[serde(flatten)]
    pub(crate) request: Request,
    pub(crate) message: String,
    /// If the program's check has refused them, a digest of the images that it did so with.
    #[serde(default, rename = "byCheckOn", skip_serializing_if = "Option::is_none")]
    pub(crate) by_check_on: Option<String>,
}

impl RejectedFiles {
    pub(crate) fn reason(&self) -> Reason {
        match self.by_check_on {
            Some(_) => Reason::Invalid,
            None => Reason::RolledBack,
        }
    }
}

/// What the user asks for. Secrets are no part of it, since a rotation is no reason for another try.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    /// The digest of the public files.
    pub(crate) digest: String,
    /// The keyed digest of what the spec has put into secret files.
    #[serde(
        default,
        rename = "besideSecrets",
        skip_serializing_if = "Option::is_none"
    )]
    pub(crate) beside_secrets: Option<String>,
    /// A digest of the owner's annotation that asks for another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retry: Option<String>,
}

impl DeliveryRecord {
    pub(crate) fn new(digest: String, since: Timestamp) -> Self {
        Self {
            digest,
            since,
            former_snapshot: None,
            secret_places: SecretPlaces::new(),
            duty: None,
            trial: None,
            reloaded_keys: BTreeSet::new(),
            unloaded_keys: BTreeMap::new(),
            next_start: None,
            needs_backup: false,
            live_copy: None,
            pods: None,
            last_healthy: None,
            rejected: None,
            warned: None,
        }
    }
}

impl LiveCopy {
    pub(crate) fn new(objects: SnapshotRef) -> Self {
        Self {
            objects,
            changed_in_place: None,
            is_loaded: false,
            follows_a_loaded_change: false,
        }
    }
}

impl Request {
    /// Whether rejecting this also rejects `other`. A request may have been stored without knowledge of its secret files.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_same_beside_secrets =
            self.beside_secrets.is_none() || self.beside_secrets == other.beside_secrets;
        self.digest == other.digest && self.retry == other.retry && is_same_beside_secrets
    }
}

impl TargetRecord {
    /// The objects that pods should mount.
    pub(crate) fn mounted(&self) -> Option<&SnapshotRef> {
        match self
            .delivery
            .as_ref()
            .and_then(|delivery| delivery.live_copy.as_ref())
        {
            Some(live_copy) => Some(&live_copy.objects),
            None => self.snapshots.active(),
        }
    }

    /// What pruning must keep besides the snapshots in the log.
    pub(crate) fn pinned_objects(&self) -> Vec<ObjectName> {
        let mut names = Vec::new();
        if let Some(delivery) = &self.delivery {
            if let Some(live_copy) = &delivery.live_copy {
                names.extend(live_copy.objects.names().cloned());
            }
            if let Some(former) = &delivery.former_snapshot {
                names.extend(former.names().cloned());
            }
            if let Some(healthy) = &delivery.last_healthy {
                names.extend(healthy.snapshot.names().cloned());
            }
        }
        names
    }
}

impl PassRecord {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Records {
    /// An entry that cannot be read counts as lost, and the next pass makes it again.
    pub(crate) fn from_json(entries: &Value) -> Self {
        let mut records = Self::default();
        for (name, entry) in entries.as_object().into_iter().flatten() {
            if name == PASS_KEY {
                records.pass = decode(entry).unwrap_or_default();
            } else if let Ok(record) = decode(entry) {
                records.targets.insert(name.clone(), record);
            }
        }
        records
    }

    /// Whether there is nothing to keep.
    pub(crate) fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.pass.is_empty()
    }

    /// The snapshots of one target.
    pub(crate) fn snapshots(&self, target: &str) -> Option<&SnapshotLog> {
        self.targets.get(target).map(|record| &record.snapshots)
    }

    pub(crate) fn delivery(&self, target: &str) -> Option<&DeliveryRecord> {
        self.targets.get(target)?.delivery.as_deref()
    }

    pub(crate) fn delivery_mut(&mut self, target: &str) -> Option<&mut DeliveryRecord> {
        self.targets.get_mut(target)?.delivery.as_deref_mut()
    }

    /// The record of one target, which is added if there is none.
    pub(crate) fn target_mut(&mut self, name: &str) -> &mut TargetRecord {
        self.targets.entry(name.to_owned()).or_default()
    }
}
