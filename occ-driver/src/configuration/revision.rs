//! One generation of a Configuration, frozen for the program that runs on it.

use occ_core::model::{ConsumerId, ObjectName, RevisionId};
use serde::{Deserialize, Serialize};

use super::model::Configuration;
use crate::Marks;

/// One generation, frozen for one consumer. occ does not store it: the caller does. Later edits never change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdmittedRevision {
    /// Its id.
    pub id: RevisionId,
    /// The program that runs on it.
    pub consumer: ConsumerId,
    /// The tenant's document as it was admitted, without the installation's values.
    pub configuration: Configuration,
}

/// The name and marks that a product gives to a revision's snapshot. See
/// [`Layout::identify_snapshots_with`](super::Layout::identify_snapshots_with).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotIdentity {
    /// What all snapshots of the consumer are called together.
    pub series: ObjectName,
    /// The name of this snapshot's object.
    pub name: ObjectName,
    /// Its labels and annotations. An existing object that lacks one of them is not ours.
    pub marks: Marks,
}
