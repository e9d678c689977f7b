//! Naming and marking the snapshots of one program.

use occ_core::{
    Finding, Limits,
    model::{Digest, DigestKey, FileSet, NamespaceName, ObjectName},
};

use super::{
    content::{Naming, Snapshot},
    reference::{SnapshotPart, SnapshotRef},
};
use crate::{Marks, Ownership};

const SERIES_LABEL: &str = "occ.dev/series";
const NAME_DIGITS: usize = 16;

/// The snapshots of one program's files over time. [The module](super) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Series {
    /// Where the snapshots are.
    pub namespace: NamespaceName,
    name: ObjectName,
    /// What each snapshot is marked with. One that lacks a mark is not ours, and an owner's deletion also deletes them.
    pub marks: Marks,
    /// The limit on the size of each object.
    pub limits: Limits,
}

impl Series {
    /// A series whose snapshots are named after `name` and their content.
    pub fn new(namespace: NamespaceName, name: ObjectName) -> Self {
        let marks = Marks::default().label(SERIES_LABEL, name.to_label());
        Self {
            namespace,
            name,
            marks,
            limits: Limits::default(),
        }
    }

    /// Whether a stored object with these marks is one of the series, and may be pruned with it.
    pub fn includes(&self, found: &Marks) -> bool {
        // The owner alone does not tell a snapshot from the other objects that it owns.
        self.marks.ownership_of(found) == Ownership::Ours && self.marks.are_all_in(found)
    }

    /// Names the files by their content. Secret files are named by a digest under `key`, so that the name reveals
    /// nothing of them.
    ///
    /// # Errors
    ///
    /// Fails if the files are too large, or if there are secret files and no key.
    pub fn snapshot(&self, files: FileSet, key: Option<&DigestKey>) -> Result<Snapshot, Finding> {
        files.check_size(&self.limits)?;
        let secret = match files.secret_digest(key)? {
            Some(digest) => SnapshotPart::holding(self.name_for(digest)?, files.secret()),
            None => None,
        };
        let public = SnapshotPart::holding(self.name_for(files.public_digest())?, files.public());
        let reference = SnapshotRef {
            series: self.name.clone(),
            public,
            secret,
        };
        Ok(Snapshot {
            namespace: self.namespace.clone(),
            marks: self.marks.clone(),
            files,
            reference,
            naming: Naming::ByContent,
        })
    }

    fn name_for(&self, digest: Digest) -> Result<ObjectName, Finding> {
        self.name.with_suffix(&digest.short(NAME_DIGITS))
    }
}
