use std::fmt;

use occ_core::{
    Finding,
    jiff::Timestamp,
    management::{Stamp, Version},
    model::{ConfigurationId, Generation, Kind, TenantId},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names one Configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Key {
    /// Who owns it.
    pub tenant: TenantId,
    /// Its id.
    pub id: ConfigurationId,
}

impl Key {
    /// The key with these parts.
    pub fn new(tenant: TenantId, id: ConfigurationId) -> Self {
        Self { tenant, id }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.id)
    }
}

/// All that is known of a Configuration but its values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Which one it is.
    pub key: Key,
    /// What it is for.
    pub kind: Kind,
    /// How many states it has had.
    pub generation: Generation,
    /// When it was made, to the millisecond.
    pub created_at: Timestamp,
}

impl Metadata {
    /// Metadata with these parts. The time is cut to the millisecond.
    pub fn new(key: Key, kind: Kind, generation: Generation, created_at: Timestamp) -> Self {
        let created_at =
            Timestamp::from_millisecond(created_at.as_millisecond()).unwrap_or(created_at);
        Self {
            key,
            kind,
            generation,
            created_at,
        }
    }

    /// Whether both describe the same Configuration, in whatever generation.
    pub fn is_same_configuration(&self, other: &Self) -> bool {
        self.key == other.key
            && self.kind == other.kind
            && self.created_at.as_millisecond() == other.created_at.as_millisecond()
    }
}

/// One generation of a tenant's document.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Configuration {
    /// What it is.
    pub metadata: Metadata,
    /// The document: a map.
    pub values: Value,
}

impl Configuration {
    /// A Configuration that is made now, in its first generation.
    pub fn new(key: Key, kind: Kind, values: Value) -> Self {
        Self {
            metadata: Metadata::new(key, kind, Generation::FIRST, Timestamp::now()),
            values,
        }
    }

    /// The next generation, with these values.
    pub fn next(&self, values: Value) -> Result<Self, Finding> {
        Ok(Self {
            metadata: Metadata {
                generation: self.metadata.generation.next()?,
                ..self.metadata.clone()
            },
            values,
        })
    }
}

/// Shows no values.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configuration")
            .field("metadata", &self.metadata)
            .finish_non_exhaustive()
    }
}

/// What the stamp says about a stored document.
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

/// A Configuration as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub(super) configuration: Configuration,
    pub(super) version: Version,
    pub(super) authorship: Authorship,
    pub(super) operation: Option<String>,
    pub(super) target_stamp: Option<Stamp>,
}

impl Stored {
    /// Its metadata and values.
    pub fn configuration(&self) -> &Configuration {
        &self.configuration
    }

    /// Its metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.configuration.metadata
    }

    /// Its values.
    pub fn values(&self) -> &Value {
        &self.configuration.values
    }

    /// The precondition for changing it. A generation would not do, since one can return after a rollback.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Whether it was edited by hand.
    pub fn authorship(&self) -> Authorship {
        self.authorship
    }

    /// Whether this is what `put` left.
    pub fn is_result_of(&self, put: &super::Put) -> bool {
        self.operation.as_ref() == Some(&put.operation)
    }
}
