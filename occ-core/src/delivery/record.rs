//! What one plan leaves for the next.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Objects;

/// How far one target's files have got on their way to the pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The digest of the settings that the pods should run.
    pub digest: String,
    /// When they were chosen.
    pub since: Timestamp,
    /// What the pods should mount: the snapshot, or a live copy.
    pub objects: Objects,
    /// When that live copy was last changed in place.
    pub changed_in_place: Option<Timestamp>,
    /// Whether every pod has been seen to run that change.
    pub is_loaded: bool,
    /// Whether every pod had been seen to run the change before it. If not, a pod may have that one on its disk.
    pub follows_a_loaded_change: bool,
    /// Who has yet to give the files to some workload.
    pub duty: Option<Duty>,
    /// The digest of the last settings on which pods have served.
    pub healthy: Option<String>,
    /// The change under way.
    pub trial: Option<Trial>,
    /// The keys that pods have only reloaded, so that no start has been tried with them.
    pub reloaded_keys: BTreeSet<String>,
    /// A digest of the last warning, which is sent only once.
    pub warned: Option<String>,
}

/// Who gives a target's files to the workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    /// The author's code does, when it applies them. It may first run a Job, or wait for something else.
    Author,
    /// occ does, even if the author's code applies nothing. That is for going back, and for new secrets.
    Occ,
}

/// A change on which no pod has served yet, with what was known before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub(super) began: Timestamp,
    /// What the pods mounted before.
    pub(super) from: Objects,
    /// By the workload's id, the pods that were healthy before the change reached them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) witnesses: BTreeMap<String, Witnesses>,
    /// The keys that the change is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) keys: Vec<String>,
    /// The digest of the settings that were rejected, or that the user has taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) given_up: Option<String>,
}

/// The pods of one workload whose failure would say something about a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Witnesses {
    pub(super) seats: BTreeSet<String>,
    /// The seats of the pods that were seen to be down before the change.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) down: BTreeSet<String>,
    /// The seats of the pods that have failed on the files since, and have not recovered.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) harmed: BTreeMap<String, Harm>,
    pub(super) shapes: BTreeSet<String>,
    pub(super) images: BTreeSet<String>,
}

/// What had changed when a pod failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Harm {
    Values,
    OnlySecrets,
}

/// The workload that has taken a change first, and that the owner's others wait for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lead {
    /// The record was lost, so any workload that has not rolled out may be the one.
    Unknown,
    /// No workload is waited for.
    Nobody,
    /// This one is.
    Workload {
        /// The workload's id.
        id: String,
        /// When its template was written.
        since: Timestamp,
    },
}

impl Record {
    /// The record of files about which nothing is known yet.
    pub(super) fn new(digest: String, objects: Objects, since: Timestamp) -> Self {
        Self {
            digest,
            since,
            objects,
            changed_in_place: None,
            is_loaded: false,
            follows_a_loaded_change: false,
            duty: Some(Duty::Author),
            healthy: None,
            trial: None,
            reloaded_keys: BTreeSet::new(),
            warned: None,
        }
    }

    fn given_up(&self) -> Option<&String> {
        self.trial.as_ref()?.given_up.as_ref()
    }

    /// Whether these files have been rejected, and the last healthy ones have yet to take their place.
    pub(super) fn is_rejected(&self) -> bool {
        self.given_up() == Some(&self.digest)
    }

    /// Whether these are the last healthy files, on their way back to the pods.
    pub(super) fn is_going_back(&self) -> bool {
        self.given_up().is_some() && !self.is_rejected()
    }

    /// Whether the files on their way back are the very ones on which pods have served. With newer secrets they are not.
    pub(super) fn is_going_back_exactly(&self) -> bool {
        self.is_going_back() && self.healthy.as_ref() == Some(&self.digest)
    }
}
