//! Tenants' JSON documents, each with a generation that counts its changes.
//!
//! | To | Use |
//! |---|---|
//! | Say how your product's documents are named and checked | [`Layout`] |
//! | Store and read documents | A [`ConfigurationDriver`], which is enough alone |
//! | List them too, and recover from crashes | [`Configurations`], which adds a [`MetadataStore`] |
//! | Freeze one generation for a pod | [`Admission`] |
//!
//! ```
//! use occ::driver::Error;
//! use occ::storage::{ConfigurationDriver, ConfigurationDriverExt, Key};
//!
//! async fn raise_workers(driver: &dyn ConfigurationDriver, key: &Key) -> Result<(), Error> {
//!     let stored = driver.read(key).await?;
//!     let mut values = stored.configuration.values.clone();
//!     values["workers"] = 8.into();
//!     driver.update(stored.configuration.next(values)?, stored.version()).await?;
//!     Ok(())
//! }
//! ```

// A file imports only from the groups above its own, and from within its group without a cycle.

// The values that are stored and passed around.
mod errors;
mod model;
mod put;
mod revision;
mod row;
mod slug;
mod stored;

// The rules of the stored form, which all drivers share.
mod decode;
mod encode;
mod entry;
mod layout;

// The two traits that backends implement.
mod driver;
mod store;

// The service over both, and admission.
mod admission;
mod backends;
mod changes;
mod repair;
mod service;
mod settling;
mod target;

// One product's layout. Nothing above knows of it.
#[cfg(feature = "openclaw")]
pub mod openclaw;

pub use admission::Admission;
pub use driver::{ConfigurationDriver, ConfigurationDriverExt};
pub use entry::Entry;
pub use layout::Layout;
pub use model::{Configuration, Key, Metadata};
pub use put::{Put, PutMode, Removal};
pub use repair::Recovery;
pub use revision::{AdmittedRevision, SnapshotIdentity};
pub use row::Row;
pub use service::{Configurations, Page};
pub use store::MetadataStore;
pub use stored::{Authorship, Stored};
