use async_trait::async_trait;
use occ_core::management::{Stamp, Version};

use super::{Configuration, Key, Layout, Stored};
use crate::Error;

/// Stores each Configuration as one object. [`ConfigurationDriverExt`] has the usual operations.
///
/// Every rule is in [`Layout`]'s methods for drivers, so a backend only reads and writes conditionally.
#[async_trait]
pub trait ConfigurationDriver: Send + Sync {
    /// How objects are named and marked.
    fn layout(&self) -> &Layout;

    /// Reads a Configuration. A malformed object is [`Corrupt`](crate::ErrorKind::Corrupt), and one that
    /// lacks the tenant's marks [`Foreign`](crate::ErrorKind::Foreign).
    async fn read(&self, key: &Key) -> Result<Stored, Error>;

    /// Writes a Configuration, on the condition that its mode states.
    async fn put(&self, put: &Put) -> Result<Stored, Error>;

    /// Deletes a Configuration, on that condition.
    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error>;

    /// Makes sure that no write conditional on `version` can land any more, by changing the object's version
    /// and nothing else. It succeeds at once if the object has another version, or is gone.
    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error>;
}

/// When a [`Put`] may happen.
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

/// When a Configuration may be deleted. It must always be ours.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// It can be read.
    IfIntact,
    /// It has this version.
    AtVersion(Version),
    /// Whatever state it is in.
    EvenIfCorrupt,
}

/// One conditional write.
#[derive(Clone, Debug)]
pub struct Put {
    pub(super) configuration: Configuration,
    pub(super) mode: PutMode,
    pub(super) operation: String,
    pub(super) target_stamp: Option<Stamp>,
}

impl Put {
    /// A write with an operation id of its own, by which a lost reply is settled.
    pub fn new(configuration: Configuration, mode: PutMode) -> Self {
        Self {
            configuration,
            mode,
            operation: uuid::Uuid::new_v4().to_string(),
            target_stamp: None,
        }
    }

    /// What is written.
    pub fn configuration(&self) -> &Configuration {
        &self.configuration
    }

    /// Its condition.
    pub fn mode(&self) -> &PutMode {
        &self.mode
    }
}

/// The usual operations, for every [`ConfigurationDriver`].
#[async_trait]
pub trait ConfigurationDriverExt: ConfigurationDriver {
    /// Stores a new Configuration. An existing object is never adopted.
    async fn create(&self, configuration: Configuration) -> Result<Stored, Error> {
        self.put(&Put::new(configuration, PutMode::Create)).await
    }

    /// Stores the [next](Configuration::next) generation of what was read at `version`.
    async fn update(&self, next: Configuration, version: &Version) -> Result<Stored, Error> {
        self.put(&Put::new(next, PutMode::Update(version.clone())))
            .await
    }

    /// Puts back the generation before the one that was read at `version`.
    async fn roll_back(&self, previous: Configuration, version: &Version) -> Result<Stored, Error> {
        self.put(&Put::new(previous, PutMode::RollBack(version.clone())))
            .await
    }

    /// Overwrites a corrupt object of ours.
    async fn repair(&self, configuration: Configuration) -> Result<Stored, Error> {
        self.put(&Put::new(configuration, PutMode::Repair)).await
    }

    /// Deletes a Configuration that can be read.
    async fn delete(&self, key: &Key) -> Result<(), Error> {
        self.remove(key, &Removal::IfIntact).await
    }
}

impl<D: ConfigurationDriver + ?Sized> ConfigurationDriverExt for D {}
