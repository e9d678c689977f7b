use async_trait::async_trait;
use occ_core::{
    Finding,
    format::{FormatExt, Json, decode},
    jiff::Timestamp,
    management::Version,
    model::{ConfigurationId, TenantId},
};
use serde::{Deserialize, Serialize};

use super::{Key, Metadata};
use crate::Error;

/// Holds one [`Row`] for each Configuration, and never its values. Rows are ordered by the bytes of their keys.
#[async_trait]
pub trait MetadataStore: Send + Sync {
    /// The row with this key.
    async fn get(&self, key: &Key) -> Result<Option<Row>, Error>;

    /// Stores `row` if the stored one has the [token](Row::token) of `replaces`, or with `None` if there is
    /// none; otherwise it is a [`Conflict`](crate::ErrorKind::Conflict).
    async fn put(&self, row: &Row, replaces: Option<&Row>) -> Result<(), Error>;

    /// Deletes a row if the stored one has its token; otherwise it is a conflict.
    async fn remove(&self, row: &Row) -> Result<(), Error>;

    /// A tenant's first `limit` [listed](Row::is_listed) rows after an id.
    async fn list(
        &self,
        tenant: &TenantId,
        after: Option<&ConfigurationId>,
        limit: usize,
    ) -> Result<Vec<Row>, Error>;

    /// The first `limit` rows of any tenant after a key that are not [settled](Row::is_settled).
    async fn unsettled(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, Error>;
}

/// A Configuration's metadata, and how far a change of it has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub(super) metadata: Metadata,
    token: String,
    pub(super) progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Starts every operation id of this row, also when its id is used again. It marks an orphan as ours.
    pub(super) lineage: String,
    pub(super) state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum State {
    /// The object may appear.
    Creating {
        operation: String,
        since: Timestamp,
    },
    Live,
    /// Writes conditional on `from` may land. Once the object has another version, none can.
    Changing {
        from: Version,
        may_delete: bool,
        since: Timestamp,
    },
    /// A tombstone: an object that appears now is an orphan.
    Gone {
        since: Timestamp,
    },
}

impl Row {
    pub(crate) fn first(metadata: Metadata) -> Self {
        let progress = Progress {
            lineage: uuid::Uuid::new_v4().simple().to_string(),
            state: State::Live,
        };
        Self {
            metadata,
            token: uuid::Uuid::new_v4().to_string(),
            progress,
        }
    }

    pub(super) fn then(&self, metadata: &Metadata, state: State) -> Self {
        Self {
            progress: Progress {
                lineage: self.progress.lineage.clone(),
                state,
            },
            ..Self::first(metadata.clone())
        }
    }

    #[cfg(feature = "conformance")]
    pub(crate) fn buried(&self) -> Self {
        self.then(
            &self.metadata,
            State::Gone {
                since: Timestamp::UNIX_EPOCH,
            },
        )
    }

    /// For stores: a row from its stored parts.
    pub fn from_parts(
        metadata: Metadata,
        token: impl Into<String>,
        progress: &str,
    ) -> Result<Self, Finding> {
        Ok(Self {
            metadata,
            token: token.into(),
            progress: decode(&Json.parse(progress).unwrap_or_default())?,
        })
    }

    /// The metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Unique to this state of the row.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// How far a change has got, as text to store.
    pub fn progress(&self) -> String {
        Json::compact(&serde_json::json!(self.progress))
    }

    /// Whether the Configuration exists for its tenant. While it does, its kind and creation time never change.
    pub fn is_listed(&self) -> bool {
        matches!(self.progress.state, State::Live | State::Changing { .. })
    }

    /// Whether recovery has nothing to do with it.
    pub fn is_settled(&self) -> bool {
        self.progress.state == State::Live
    }
}
