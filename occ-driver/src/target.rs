//! The trait for the mutable copy of a document, and its optional abilities.

use std::collections::BTreeMap;

use async_trait::async_trait;
use occ_core::{
    management::{Revision, Version, Write},
    model::SecretValue,
};
use serde_json::Value;

use crate::Error;

/// The one mutable copy of a document, which people may also edit: a ConfigMap, or a service with an API.
///
/// Only [`read`](Self::read) and [`write`](Self::write) are required. The other methods offer optional abilities.
/// A [`Reconciler`](crate::Reconciler) is what calls them.
///
/// ```
/// use occ::management::{Revision, Version, Write};
/// use occ::{driver::{Error, Target, async_trait}, ErrorKind};
///
/// struct InProcess(futures::lock::Mutex<Option<Revision>>);
///
/// #[async_trait]
/// impl Target for InProcess {
///     async fn read(&self) -> Result<Option<Revision>, Error> {
///         Ok(self.0.lock().await.clone())
///     }
///
///     async fn write(&self, write: &Write) -> Result<Revision, Error> {
///         let mut current = self.0.lock().await;
///         if current.as_ref().map(Revision::version) != write.replaces() {
///             return Err(Error::new(ErrorKind::Conflict, "the document has changed"));
///         }
///         let version = Version::new(write.stamp().operation());
///         let revision = Revision::new(write.document().clone(), version).written_with(Some(write.stamp().clone()));
///         *current = Some(revision.clone());
///         Ok(revision)
///     }
/// }
/// ```
#[async_trait]
pub trait Target: Send + Sync {
    /// The current revision, or `None` if the target has no document.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the backend cannot be read.
    async fn read(&self) -> Result<Option<Revision>, Error>;

    /// Stores the document and its stamp in one step, and returns the revision as a read would.
    ///
    /// # Errors
    ///
    /// - [`Conflict`](crate::ErrorKind::Conflict) if the target is not at [`Write::replaces`]. Nothing is stored.
    /// - [`Invalid`](crate::ErrorKind::Invalid) if it does not accept the document.
    /// - [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown) if the write may have happened, and
    ///   [`Unavailable`](crate::ErrorKind::Unavailable) only if it surely has not.
    async fn write(&self, write: &Write) -> Result<Revision, Error>;

    /// Says whether the document would be accepted, and changes nothing. By default every document is.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if it would be rejected. Any other error means that it could not be tried.
    async fn dry_run(&self, _write: &Write) -> Result<(), Error> {
        Ok(())
    }

    /// What messages call the target, such as `the ConfigMap shop/app-config`.
    fn description(&self) -> Option<String> {
        None
    }

    /// The target's history, if it keeps one.
    fn history(&self) -> Option<&dyn History> {
        None
    }

    /// The target's writer lock, if it has one.
    fn writer_lock(&self) -> Option<&dyn WriterLock> {
        None
    }

    /// The target's secret store, if it has one.
    fn secret_store(&self) -> Option<&dyn SecretStore> {
        None
    }

    /// The target's switches, if it has any.
    fn switches(&self) -> Option<&dyn Switches> {
        None
    }
}

/// Keeps what a write would otherwise lose: the document that was last applied, and the edits that were overwritten.
///
/// With it, a report says of each difference whether the spec or someone else caused it. Its failures are reported,
/// and never hold a write back.
#[async_trait]
pub trait History: Send + Sync {
    /// The document that was last given to [`keep_applied`](Self::keep_applied).
    ///
    /// # Errors
    ///
    /// Fails if the backend cannot be read.
    async fn applied(&self) -> Result<Option<Value>, Error>;

    /// Keeps the desired document that was just applied, in place of the previous one.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn keep_applied(&self, document: &Value) -> Result<(), Error>;

    /// The revisions of other writers that were overwritten, latest first. Old ones may have been dropped.
    ///
    /// # Errors
    ///
    /// Fails if the backend cannot be read.
    async fn overwritten(&self) -> Result<Vec<Revision>, Error>;

    /// Keeps a revision that is about to be overwritten. Keeping the latest one again changes nothing.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn keep_overwritten(&self, revision: &Revision) -> Result<(), Error>;
}

/// Whether a target refuses other writers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LockState {
    /// Others may write.
    Open,
    /// Others are refused.
    Active,
    /// The lock is set, but nothing enforces it, as when its admission policy is not installed.
    Inactive,
}

/// Makes a target refuse other writers while Enforce owns it.
#[async_trait]
pub trait WriterLock: Send + Sync {
    /// Engages or releases the lock, and says what is in force. It writes only if that changes something.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn set_locked(&self, locked: bool) -> Result<LockState, Error>;
}

/// Holds the secret values that a document refers to by name. They are never read back.
#[async_trait]
pub trait SecretStore: Send + Sync {
    /// The version of each entry. It must change whenever anyone writes the entry.
    ///
    /// # Errors
    ///
    /// Fails if the backend cannot be read.
    async fn versions(&self) -> Result<BTreeMap<String, Version>, Error>;

    /// Stores a value, and returns the entry's new version.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn put(&self, name: &str, value: &SecretValue) -> Result<Version, Error>;

    /// Deletes an entry. One that is already gone is no error.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn delete(&self, name: &str) -> Result<(), Error>;
}

/// On/off state that lives beside the document, such as pauses.
#[async_trait]
pub trait Switches: Send + Sync {
    /// The state of each switch. One that is not listed is off.
    ///
    /// # Errors
    ///
    /// Fails if the backend cannot be read.
    async fn states(&self) -> Result<BTreeMap<String, bool>, Error>;

    /// Sets one switch.
    ///
    /// # Errors
    ///
    /// Fails if the backend refuses the write, or does not answer.
    async fn set(&self, name: &str, on: bool) -> Result<(), Error>;
}
