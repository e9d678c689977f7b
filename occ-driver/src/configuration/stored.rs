//! A Configuration as a driver has read it.

use occ_core::management::{Stamp, Version};

use super::model::{Configuration, Metadata};

/// Who last wrote a stored document. Each write by a driver leaves a stamp, which holds a digest of what it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Authorship {
    /// It is as a driver wrote it.
    Ours,
    /// It has no stamp, as when another program wrote it.
    Unstamped,
    /// It was edited by hand since a driver wrote it.
    Foreign,
}

/// A Configuration as it was read, with the version that is needed to change it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stored {
    /// Its metadata and values.
    pub configuration: Configuration,
    pub(super) version: Version,
    pub(super) authorship: Authorship,
    /// The operation id of the last [`Put`](super::Put), if the object has a stamp.
    pub operation: Option<String>,
    /// The stamp of a management policy, if one wrote the document and nobody has edited it since.
    pub(super) target_stamp: Option<Stamp>,
}

impl Stored {
    /// Its metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.configuration.metadata
    }

    /// The version to give to an update or a delete. Unlike a generation, which comes back after a rollback, a
    /// version never repeats.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Whether it was edited by hand.
    pub fn authorship(&self) -> Authorship {
        self.authorship
    }
}
