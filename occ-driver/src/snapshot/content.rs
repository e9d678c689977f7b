use std::collections::BTreeMap;

use occ_core::{
    Finding, Limits,
    format::{FormatExt, Json},
    model::{Digest, DigestKey, FileName, FileSet, NamespaceName, ObjectName},
};

use super::{SnapshotPart, SnapshotRef};
use crate::{Error, ErrorKind, Marks, Owner, Ownership};

const SERIES_LABEL: &str = "occ.dev/series";
const NAME_DIGITS: usize = 16;

/// The snapshots of one program's files over time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Series {
    namespace: NamespaceName,
    name: ObjectName,
    marks: Marks,
    limits: Limits,
}

impl Series {
    /// A series whose snapshots are named after `name` and their content.
    pub fn new(namespace: NamespaceName, name: ObjectName) -> Self {
        let marks = Marks::new().label(SERIES_LABEL, name.to_label());
        Self {
            namespace,
            name,
            marks,
            limits: Limits::default(),
        }
    }

    /// Labels each snapshot. One that lacks the label is not ours.
    pub fn label(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            marks: self.marks.label(key, value),
            ..self
        }
    }

    /// Has the snapshots deleted with their owner.
    pub fn owned_by(self, owner: impl Into<Option<Owner>>) -> Self {
        Self {
            marks: self.marks.owned_by(owner),
            ..self
        }
    }

    /// Changes the limit on the size of each object.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Where the snapshots are.
    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    /// What each snapshot is marked with.
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// Whether a stored object with these marks is one of the series, and may be pruned with it.
    pub fn includes(&self, found: &Marks) -> bool {
        // The owner alone does not tell a snapshot from the other objects that it owns.
        self.marks.ownership_of(found) == Ownership::Ours && self.marks.are_all_in(found)
    }

    /// Names the files by their content, or refuses them as too large. Secret files need a key.
    pub fn snapshot(&self, files: FileSet, key: Option<&DigestKey>) -> Result<Snapshot, Finding> {
        files.check_size(&self.limits)?;
        let secret = files
            .secret_digest(key)?
            .map(|digest| self.name_for(digest))
            .transpose()?;
        let secret = secret.and_then(|name| part(name, files.secret()));
        let public = part(self.name_for(files.public_digest())?, files.public());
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
            is_named_by_content: true,
        })
    }

    fn name_for(&self, digest: Digest) -> Result<ObjectName, Finding> {
        self.name.with_suffix(&digest.short(NAME_DIGITS))
    }
}

fn part<T>(name: ObjectName, files: &BTreeMap<FileName, T>) -> Option<SnapshotPart> {
    (!files.is_empty()).then(|| SnapshotPart {
        name,
        files: files.keys().cloned().collect(),
    })
}

/// Files that are named and ready to be published.
#[derive(Clone, Debug)]
pub struct Snapshot {
    namespace: NamespaceName,
    marks: Marks,
    files: FileSet,
    reference: SnapshotRef,
    is_named_by_content: bool,
}

impl Snapshot {
    /// One JSON file under a name that a layout prescribes.
    pub(crate) fn prescribed(
        namespace: NamespaceName,
        (series, name): (ObjectName, ObjectName),
        marks: Marks,
        files: FileSet,
    ) -> Self {
        let reference = SnapshotRef {
            series,
            public: part(name, files.public()),
            secret: None,
        };
        Self {
            namespace,
            marks,
            files,
            reference,
            is_named_by_content: false,
        }
    }

    /// Where it belongs.
    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    /// What its objects are marked with.
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// Its content.
    pub fn files(&self) -> &FileSet {
        &self.files
    }

    /// Its objects' names, for mounting.
    pub fn reference(&self) -> &SnapshotRef {
        &self.reference
    }

    /// For drivers: whether an object that has the name of one `part` already may stand for it. `data` is
    /// by [key](FileName::to_key).
    pub fn accepts(
        &self,
        part: &SnapshotPart,
        marks: &Marks,
        data: &BTreeMap<String, Vec<u8>>,
    ) -> Result<(), Error> {
        let is_equal = |name: &FileName| {
            let (public, found) = (self.files.public().get(name), data.get(&name.to_key()));
            let wanted = public
                .map(String::as_bytes)
                .or_else(|| Some(self.files.secret().get(name)?.expose()));
            // Under a prescribed name, another program may have written the same document in its own way.
            let digest = |bytes: Option<&[u8]>| {
                Some(Digest::of(&Json.parse(str::from_utf8(bytes?).ok()?).ok()?))
            };
            let found = found.map(Vec::as_slice);
            wanted == found
                || (!self.is_named_by_content
                    && digest(wanted).is_some_and(|ours| Some(ours) == digest(found)))
        };
        let problem = match self.marks.mismatch(marks) {
            Some(why) => format!("{why}; delete it if it is unused"),
            None if data.len() == part.files.len() && part.files.iter().all(is_equal) => return Ok(()),
            None if self.is_named_by_content => "it has other content; delete it".to_owned(),
            None => {
                "it has other content, as after a change of the installation's values; admit a new revision"
                    .to_owned()
            }
        };
        Err(Error::new(
            ErrorKind::Foreign,
            format!(
                "the snapshot {}/{} exists, but {problem}",
                self.namespace, part.name
            ),
        ))
    }
}
