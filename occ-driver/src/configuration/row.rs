//! What a metadata store holds for one Configuration.

use occ_core::{
    Finding,
    format::{FormatExt, Json, decode},
    jiff::Timestamp,
    management::{Stamp, Version},
};
use serde::{Deserialize, Serialize};

use super::{
    model::{Configuration, Key, Metadata},
    put::{Put, PutMode},
    stored::Stored,
};

/// A Configuration's metadata, and how far a change of it has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The metadata.
    pub metadata: Metadata,
    /// A random text that changes with each write of the row. A store makes its writes conditional on it.
    pub token: String,
    progress: Progress,
}

/// This is stored as JSON, so its names must not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Progress {
    /// A random text that starts the operation id of every write made for this row. It stays when a tombstone's key
    /// is used again, so an object that arrives late is still known to be ours.
    lineage: String,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum State {
    /// The write with this operation id may create the object. The tenant does not see the Configuration yet.
    Creating { operation: String, since: Timestamp },
    /// No change is under way.
    Live,
    /// Writes that expect the version `from` may arrive. Once the object has another version, none can succeed.
    Changing {
        from: Version,
        may_delete: bool,
        since: Timestamp,
    },
    /// The row is a tombstone. If one of its writes still creates an object, that is an orphan, and is deleted.
    Gone { since: Timestamp },
}

impl Row {
    /// A live row with a lineage of its own.
    pub(crate) fn first(metadata: Metadata) -> Self {
        Self {
            metadata,
            token: new_token(),
            progress: Progress {
                lineage: uuid::Uuid::new_v4().simple().to_string(),
                state: State::Live,
            },
        }
    }

    /// The row to store in place of this one.
    pub(super) fn successor(&self, metadata: &Metadata, state: State) -> Self {
        Self {
            metadata: metadata.clone(),
            token: new_token(),
            progress: Progress {
                lineage: self.progress.lineage.clone(),
                state,
            },
        }
    }

    #[cfg(feature = "conformance")]
    pub(crate) fn to_tombstone(&self) -> Self {
        let since = Timestamp::UNIX_EPOCH;
        self.successor(&self.metadata, State::Gone { since })
    }

    /// For stores: a row from its stored [metadata](Self::metadata), [token](Self::token) and
    /// [progress](Self::progress).
    ///
    /// # Errors
    ///
    /// Fails if `progress` is not a text that [`progress`](Self::progress) gives.
    pub fn from_parts(
        metadata: Metadata,
        token: impl Into<String>,
        progress: &str,
    ) -> Result<Self, Finding> {
        // Text that is not JSON becomes null, which `decode` refuses.
        let progress = Json.parse(progress).unwrap_or_default();
        Ok(Self {
            metadata,
            token: token.into(),
            progress: decode(&progress)?,
        })
    }

    /// How far a change has got, as text to store.
    pub fn progress(&self) -> String {
        Json::compact(&serde_json::json!(self.progress))
    }

    /// Whether the Configuration exists for its tenant. While it does, its kind and creation time never change.
    pub fn is_listed(&self) -> bool {
        matches!(self.state(), State::Live | State::Changing { .. })
    }

    /// Whether it is neither in the middle of a change nor a tombstone, so that recovery can pass it over.
    pub fn is_settled(&self) -> bool {
        *self.state() == State::Live
    }

    pub(super) fn key(&self) -> &Key {
        &self.metadata.key
    }

    pub(super) fn state(&self) -> &State {
        &self.progress.state
    }

    pub(super) fn is_tombstone(&self) -> bool {
        matches!(self.state(), State::Gone { .. })
    }

    /// Whether a writer has said that it is about to delete the object.
    pub(super) fn expects_delete(&self) -> bool {
        match self.state() {
            State::Changing { may_delete, .. } => *may_delete,
            _ => false,
        }
    }

    /// A write whose operation id shows that it was made for this row.
    pub(super) fn new_put(
        &self,
        configuration: Configuration,
        mode: PutMode,
        target_stamp: Option<Stamp>,
    ) -> Put {
        let mut put = Put::new(configuration, mode);
        put.operation = format!("{}/{}", self.progress.lineage, put.operation);
        put.target_stamp = target_stamp;
        put
    }

    /// Whether the object's last write came from [`new_put`](Self::new_put) of this row or a predecessor.
    pub(super) fn has_written(&self, object: &Stored) -> bool {
        let operation = object.operation.as_ref();
        operation.is_some_and(|operation| operation.starts_with(&self.progress.lineage))
    }
}

fn new_token() -> String {
    uuid::Uuid::new_v4().to_string()
}
