//! One snapshot: its files, its names, and the test of whether a stored object holds it.

use std::collections::BTreeMap;

#[cfg(any(feature = "storage", feature = "conformance"))]
use occ_core::model::ObjectName;
use occ_core::{
    format::{FormatExt, Json},
    model::{Digest, FileName, FileSet, NamespaceName},
};

use super::reference::{SnapshotPart, SnapshotRef};
use crate::{Error, ErrorKind, Marks};

/// Files that are named and ready to be published. [`Series::snapshot`](super::Series::snapshot) makes one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// Where it belongs.
    pub namespace: NamespaceName,
    /// What its objects are marked with.
    pub marks: Marks,
    /// Its content.
    pub files: FileSet,
    pub(super) reference: SnapshotRef,
    pub(super) naming: Naming,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Naming {
    ByContent,
    /// A product's layout has chosen the name, so another program may have published the snapshot first.
    #[cfg_attr(not(feature = "storage"), allow(dead_code))]
    Prescribed,
}

impl Snapshot {
    /// Public JSON files under a name that a layout prescribes.
    #[cfg(any(feature = "storage", feature = "conformance"))]
    pub(crate) fn prescribed(
        namespace: NamespaceName,
        series: ObjectName,
        name: ObjectName,
        marks: Marks,
        files: FileSet,
    ) -> Self {
        let reference = SnapshotRef {
            series,
            public: SnapshotPart::holding(name, files.public()),
            secret: None,
        };
        Self {
            namespace,
            marks,
            files,
            reference,
            naming: Naming::Prescribed,
        }
    }

    /// Its objects' names, for mounting.
    pub fn reference(&self) -> &SnapshotRef {
        &self.reference
    }

    /// For drivers: checks that an existing object with the name of `part` can be used as that part. `marks` and
    /// `data` are the object's, and the keys of `data` are those of [`FileName::to_key`].
    ///
    /// # Errors
    ///
    /// [`Foreign`](ErrorKind::Foreign) if the object is not ours, or has other content.
    pub fn accepts(
        &self,
        part: &SnapshotPart,
        marks: &Marks,
        data: &BTreeMap<String, Vec<u8>>,
    ) -> Result<(), Error> {
        if let Some(why) = self.marks.mismatch(marks) {
            return Err(self.name_is_taken(part, &format!("{why}; delete it if it is unused")));
        }
        let has_same_files = data.len() == part.files.len()
            && part.files.iter().all(|name| self.is_file_in(name, data));
        if has_same_files {
            return Ok(());
        }
        let problem = match self.naming {
            Naming::ByContent => "it has other content; delete it",
            Naming::Prescribed => {
                "it has other content, as after a change of the installation's values; admit a new revision"
            }
        };
        Err(self.name_is_taken(part, problem))
    }

    fn is_file_in(&self, name: &FileName, data: &BTreeMap<String, Vec<u8>>) -> bool {
        let (Some(wanted), Some(found)) = (self.bytes_of(name), data.get(&name.to_key())) else {
            return false;
        };
        // Another program may have written the same document with other spacing or another order of keys.
        wanted == found || (self.naming == Naming::Prescribed && is_same_json(wanted, found))
    }

    fn bytes_of(&self, name: &FileName) -> Option<&[u8]> {
        match self.files.public().get(name) {
            Some(text) => Some(text.as_bytes()),
            None => Some(self.files.secret().get(name)?.expose()),
        }
    }

    fn name_is_taken(&self, part: &SnapshotPart, problem: &str) -> Error {
        let message = format!(
            "the snapshot {}/{} exists, but {problem}",
            self.namespace, part.name
        );
        Error::new(ErrorKind::Foreign, message)
    }
}

fn is_same_json(one: &[u8], other: &[u8]) -> bool {
    match (json_digest(one), json_digest(other)) {
        (Some(one), Some(other)) => one == other,
        _ => false,
    }
}

fn json_digest(bytes: &[u8]) -> Option<Digest> {
    let text = str::from_utf8(bytes).ok()?;
    let document = Json.parse(text).ok()?;
    Some(Digest::of(&document))
}
