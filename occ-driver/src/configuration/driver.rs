//! The trait for a backend that holds Configurations with their values.

use async_trait::async_trait;
use occ_core::management::Version;

use super::{
    layout::Layout,
    model::{Configuration, Key},
    put::{Put, PutMode, Removal},
    stored::Stored,
};
use crate::Error;
#[cfg(doc)]
use crate::ErrorKind::{
    Conflict, Corrupt, Foreign, Invalid, NotFound, OutcomeUnknown, Unavailable,
};

/// Stores each Configuration as one object. To call a driver, use [`ConfigurationDriverExt`], as in
/// [the module's example](super).
///
/// To write a driver, leave every rule to [`Layout::decode`], [`Layout::encode`], [`Layout::check_removal`] and
/// [`Layout::fenced`]. The backend then only reads objects, and writes them on condition of their version.
///
/// Besides the errors that each method lists, any call may be [`Unavailable`], and any write [`OutcomeUnknown`].
#[async_trait]
pub trait ConfigurationDriver: Send + Sync {
    /// How objects are named and marked.
    fn layout(&self) -> &Layout;

    /// Reads a Configuration.
    ///
    /// # Errors
    ///
    /// [`NotFound`] if there is no object, [`Foreign`] if it lacks the Configuration's marks, and [`Corrupt`] if it
    /// is malformed.
    async fn read(&self, key: &Key) -> Result<Stored, Error>;

    /// Writes a Configuration, on the condition that its mode states.
    ///
    /// # Errors
    ///
    /// Those of [`Layout::encode`], and [`Conflict`] if someone else writes first.
    async fn put(&self, put: &Put) -> Result<Stored, Error>;

    /// Deletes a Configuration, on that condition.
    ///
    /// # Errors
    ///
    /// Those of [`Layout::check_removal`], and [`Conflict`] if someone else writes first.
    async fn remove(&self, key: &Key, condition: &Removal) -> Result<(), Error>;

    /// Changes the object's version and nothing else, so that a delayed write which expects `version` is refused
    /// when it arrives. It succeeds at once if the object has another version, or is gone.
    ///
    /// # Errors
    ///
    /// [`Foreign`] if the object has that version and is not ours.
    async fn fence(&self, key: &Key, version: &Version) -> Result<(), Error>;
}

/// The usual operations, for every [`ConfigurationDriver`].
///
/// Besides the errors that each method lists, any may be [`Unavailable`] or [`OutcomeUnknown`], and [`Foreign`] if
/// it finds an object that is not ours.
#[async_trait]
pub trait ConfigurationDriverExt: ConfigurationDriver {
    /// Stores a new Configuration. An existing object is never adopted.
    ///
    /// # Errors
    ///
    /// [`Invalid`] if it breaks a rule of the layout, and [`Conflict`] if an object has its name.
    async fn create(&self, configuration: Configuration) -> Result<Stored, Error> {
        self.put(&Put::new(configuration, PutMode::Create)).await
    }

    /// Stores the [next](Configuration::next) generation of what was read at `version`.
    ///
    /// # Errors
    ///
    /// [`Invalid`] if `next` breaks a rule of the layout or is not the next generation, and [`Conflict`] if the
    /// object has another version. [`NotFound`] or [`Corrupt`] if it cannot be read.
    async fn update(&self, next: Configuration, version: &Version) -> Result<Stored, Error> {
        let mode = PutMode::Update(version.clone());
        self.put(&Put::new(next, mode)).await
    }

    /// Puts back the generation before the one that was read at `version`.
    ///
    /// # Errors
    ///
    /// Those of [`update`](Self::update), except that `previous` must be the generation before.
    async fn roll_back(&self, previous: Configuration, version: &Version) -> Result<Stored, Error> {
        let mode = PutMode::RollBack(version.clone());
        self.put(&Put::new(previous, mode)).await
    }

    /// Overwrites a corrupt object of ours.
    ///
    /// # Errors
    ///
    /// [`Invalid`] if the Configuration breaks a rule of the layout, [`NotFound`] if there is no object, and
    /// [`Conflict`] if the object needs no repair.
    async fn repair(&self, configuration: Configuration) -> Result<Stored, Error> {
        self.put(&Put::new(configuration, PutMode::Repair)).await
    }

    /// Deletes a Configuration that can be read, whatever its version.
    ///
    /// # Errors
    ///
    /// [`NotFound`] or [`Corrupt`] if it cannot be read, and [`Conflict`] if it changes during the call.
    async fn delete(&self, key: &Key) -> Result<(), Error> {
        self.remove(key, &Removal::IfIntact).await
    }
}

impl<D: ConfigurationDriver + ?Sized> ConfigurationDriverExt for D {}
