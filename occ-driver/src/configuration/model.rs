//! A Configuration, its key and its metadata.

use std::fmt;

use occ_core::{
    Finding,
    jiff::Timestamp,
    model::{ConfigurationId, Generation, Kind, TenantId},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names one Configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// Who owns it.
    pub tenant: TenantId,
    /// Its id.
    pub id: ConfigurationId,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.id)
    }
}

/// Everything about a Configuration except its values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Which one it is.
    pub key: Key,
    /// What it is for.
    pub kind: Kind,
    /// It starts at 1, and each update adds 1.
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

    pub(super) fn next(&self) -> Result<Self, Finding> {
        Ok(Self {
            generation: (self.generation.get() + 1).try_into()?,
            ..self.clone()
        })
    }

    /// Whether both describe the same Configuration, in whatever generation.
    pub fn is_same_configuration(&self, other: &Self) -> bool {
        self.key == other.key
            && self.kind == other.kind
            && self.created_at.as_millisecond() == other.created_at.as_millisecond()
    }
}

/// One generation of a tenant's document.
///
/// ```
/// use occ::storage::{Configuration, Key};
/// use serde_json::json;
///
/// let key = Key { tenant: "acme".parse()?, id: "cfg_main".parse()? };
/// let first = Configuration::new(key, "storefront".parse()?, json!({"theme": "dark"}));
/// let second = first.next(json!({"theme": "light"}))?;
/// assert_eq!(second.metadata.generation.get(), 2);
/// # Ok::<(), occ::Finding>(())
/// ```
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
            metadata: Metadata::new(key, kind, Generation::default(), Timestamp::now()),
            values,
        }
    }

    /// The next generation, with these values.
    ///
    /// # Errors
    ///
    /// Fails if the generation is already the highest that can be stored.
    pub fn next(&self, values: Value) -> Result<Self, Finding> {
        Ok(Self {
            metadata: self.metadata.next()?,
            values,
        })
    }
}

/// The values are left out, since they may be confidential.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configuration")
            .field("metadata", &self.metadata)
            .finish_non_exhaustive()
    }
}
