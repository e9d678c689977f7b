//! Every occ driver trait in memory. Use it in unit tests, where [`Faults`] makes chosen calls fail, or in a
//! program that needs no lasting storage.
//!
//! ```
//! use occ::{memory::driver::MemoryTarget, management::*, model::WriterId, driver::Reconciler};
//! use serde_json::json;
//!
//! # tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
//! let target = MemoryTarget::default();
//! target.edit(|document| *document = json!({"workers": 9}))?;
//!
//! let (reconciler, desired) = (Reconciler::new(WriterId::new("my-operator")?), Desired::new(json!({"workers": 4})));
//! let outcome = reconciler.reconcile(&target, ManagementPolicy::Enforce, &desired, &Record::default()).await;
//!
//! assert_eq!(outcome.applied().reason, Reason::DriftCorrected);
//! assert_eq!(target.document(), Some(json!({"workers": 4})));
//! # Ok::<(), occ::driver::Error>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "storage")]
mod configurations;
mod faults;
mod lock;
#[cfg(feature = "storage")]
mod metadata;
mod snapshots;
mod target;

#[cfg(feature = "storage")]
pub use configurations::MemoryConfigurations;
pub use faults::{DriverFault, Faults};
#[cfg(feature = "storage")]
pub use metadata::MemoryMetadata;
pub use occ_core;
pub use occ_driver;
pub use snapshots::MemorySnapshots;
pub use target::MemoryTarget;
