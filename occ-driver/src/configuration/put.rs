//! The writes that a driver is asked for, and their conditions.

use occ_core::management::{Stamp, Version};

use super::model::Configuration;

/// The condition under which a [`Put`] may happen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PutMode {
    /// There is no object yet.
    Create,
    /// The object has this version, and the generation before the new one.
    Update(Version),
    /// The object has this version, and the generation after the new one.
    RollBack(Version),
    /// The object is ours, but it is corrupt, or is not this Configuration, or has an earlier generation.
    Repair,
}

/// The condition under which a Configuration may be deleted. An object that is not ours is never deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// It can be read.
    IfIntact,
    /// It has this version.
    AtVersion(Version),
    /// It may be in any state.
    EvenIfCorrupt,
}

/// One conditional write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Put {
    /// What is written.
    pub configuration: Configuration,
    /// Its condition.
    pub mode: PutMode,
    /// It is stored in the object's stamp, so a read tells whether this write happened.
    pub operation: String,
    /// The stamp of a management policy, if one makes this write.
    pub(super) target_stamp: Option<Stamp>,
}

impl Put {
    /// A write with a random operation id. If its answer is lost,
    /// [`Stored::operation`](super::Stored::operation) tells whether it happened.
    pub fn new(configuration: Configuration, mode: PutMode) -> Self {
        Self {
            configuration,
            mode,
            operation: uuid::Uuid::new_v4().to_string(),
            target_stamp: None,
        }
    }
}
