use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::Applied;
use crate::model::{Digest, WriterId, value::same};

/// A target's own name for one revision, such as a resourceVersion or an ETag. It is only ever a
/// precondition: it says nothing about who wrote.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(
    feature = "schemars",
    schemars(description = "A version, as its store names it.")
)]
#[serde(transparent)]
pub struct Version(pub String);

impl Version {
    /// Wraps the target's text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Who wrote a document, in which operation, and the digest of what they wrote. A target stores it
/// atomically with the document, through serde or as [text](Self::encode).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Who wrote.
    pub writer: WriterId,
    operation: String,
    /// The digest of what was written.
    pub digest: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) applied: Option<Applied>,
}

impl Stamp {
    /// A stamp for one write. `operation` must be unique to it, so that a lost reply can be settled.
    pub fn new(writer: WriterId, operation: impl Into<String>, digest: Digest) -> Self {
        Self {
            writer,
            operation: operation.into(),
            digest,
            applied: None,
        }
    }

    /// The write's unique id.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// The stamp as one line of ASCII, for an annotation or a header.
    pub fn encode(&self) -> String {
        // Strings and integers always serialise.
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Reads [`encode`](Self::encode)'s text. Damaged text gives `None`, as if there were no stamp.
    pub fn decode(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

/// What a target holds at one moment. A target's `read` gives one.
///
/// ```
/// use occ::management::{Revision, Stamp, Version};
/// use serde_json::json;
///
/// // This target keeps the stamp in an annotation, which survives other people's edits.
/// let annotation = "not a stamp";
/// let live = Revision::new(json!({"workers": 2}), Version::new("41"))
///     .last_stamped(Stamp::decode(annotation));
/// assert!(live.stamp.is_none());
/// ```
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Revision {
    /// The document.
    pub document: Value,
    version: Version,
    /// The stamp that is stored with the document.
    pub stamp: Option<Stamp>,
    /// Whether the target drops the stamp on an edit, so that a stamp proves who wrote the document.
    pub(super) stamp_is_proof: bool,
    /// Why the target is not ours to write or use, if it is not. It can still be observed.
    pub why_not_ours: Option<String>,
}

impl Revision {
    /// A revision without a stamp.
    pub fn new(document: Value, version: Version) -> Self {
        Self {
            document,
            version,
            stamp: None,
            stamp_is_proof: false,
            why_not_ours: None,
        }
    }

    /// Adds the stamp that this very revision was written with. Use it where an edit drops the stamp; the
    /// document may then be served redacted.
    #[must_use]
    pub fn written_with(self, stamp: Option<Stamp>) -> Self {
        Self {
            stamp,
            stamp_is_proof: true,
            ..self
        }
    }

    /// Adds a stamp that survives edits, as an annotation does. It counts only while its digest matches
    /// the document.
    #[must_use]
    pub fn last_stamped(self, stamp: Option<Stamp>) -> Self {
        Self {
            stamp,
            stamp_is_proof: false,
            ..self
        }
    }

    /// The precondition for replacing this revision.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Whether this is what `write` left, unedited since.
    pub fn is_result_of(&self, write: &Write) -> bool {
        self.stamp.as_ref() == Some(write.stamp())
            && (self.stamp_is_proof || same(&self.document, write.document()))
    }
}

/// Shows no document, which may hold secrets.
impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Revision")
            .field("version", &self.version)
            .field("stamp", &self.stamp)
            .finish_non_exhaustive()
    }
}

/// One conditional write of a whole document.
#[derive(Clone)]
pub struct Write {
    document: Value,
    replaces: Option<Version>,
    stamp: Stamp,
}

impl Write {
    /// A write that succeeds only if the target is at the version `replaces`, or with `None` is empty.
    pub fn new(document: Value, replaces: Option<Version>, stamp: Stamp) -> Self {
        Self {
            document,
            replaces,
            stamp,
        }
    }

    /// The document to store.
    pub fn document(&self) -> &Value {
        &self.document
    }

    /// The version that the target must be at. `None` means that it must be empty.
    pub fn replaces(&self) -> Option<&Version> {
        self.replaces.as_ref()
    }

    /// The stamp to store with the document.
    pub fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

/// Shows no document, which may hold secrets.
impl fmt::Debug for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Write")
            .field("replaces", &self.replaces)
            .field("stamp", &self.stamp)
            .finish_non_exhaustive()
    }
}
