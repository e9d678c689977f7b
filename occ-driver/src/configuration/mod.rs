//! Tenants' JSON documents with generations.
//!
//! A [`ConfigurationDriver`] stores them, and is enough alone. [`Configurations`] adds a [`MetadataStore`] for
//! listing, and keeps both in step through crashes. [`Admission`] turns one generation into an immutable revision.
//!
//! ```
//! use occ_driver::{Error, configuration::{ConfigurationDriver, ConfigurationDriverExt, Key}};
//!
//! async fn raise_workers(driver: &dyn ConfigurationDriver, key: &Key) -> Result<(), Error> {
//!     let stored = driver.read(key).await?;
//!     let mut values = stored.values().clone();
//!     values["workers"] = 8.into();
//!     driver.update(stored.configuration().next(values)?, stored.version()).await?;
//!     Ok(())
//! }
//! ```

mod admission;
mod driver;
mod entry;
mod layout;
mod model;
pub mod openclaw;
mod row;
mod service;
mod settling;
mod target;

pub use admission::{Admission, AdmittedRevision};
pub use driver::{ConfigurationDriver, ConfigurationDriverExt, Put, PutMode, Removal};
pub use entry::Entry;
pub use layout::{Layout, MountPlace};
pub use model::{Authorship, Configuration, Key, Metadata, Stored};
pub use row::{MetadataStore, Row};
pub use service::{Configurations, Page};
pub use settling::Recovery;
pub use target::ConfigurationTarget;
