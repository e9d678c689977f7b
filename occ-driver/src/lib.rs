//! The traits for the places where occ's documents live, and the logic that works on any of them.
//!
//! | To | Use |
//! |---|---|
//! | Keep a document that people may also edit under a management policy | [`Reconciler`], on a [`Target`] |
//! | Publish immutable files for pods | [`snapshot`] |
//! | Store tenants' documents | `configuration`, with the feature `storage` |
//!
//! The backends are in `occ-driver-memory`, `occ-driver-k8s` and `occ-driver-postgres`, which re-export this crate.
//!
//! ```
//! use occ::{driver::{Reconciler, Target}, management::*, model::WriterId};
//! use serde_json::json;
//!
//! async fn keep(target: &dyn Target, record: &Record) -> Result<Record, occ::driver::Error> {
//!     let reconciler = Reconciler::new(WriterId::new("my-operator")?);
//!     let desired = Desired::new(json!({"workers": 4}));
//!     let outcome = reconciler.reconcile(target, ManagementPolicy::Enforce, &desired, record).await;
//!     println!("{}", outcome.applied());
//!     Ok(outcome.record().clone())
//! }
//! ```
//!
//! Calls have deadlines, so they need a Tokio runtime with its timer enabled. The `conformance` feature adds
//! the test suites that a driver must pass.

#[cfg(feature = "storage")]
pub mod configuration;
#[cfg(feature = "conformance")]
pub mod conformance;
mod deadline;
mod error;
mod forwarding;
mod marks;
mod reconciler;
pub mod snapshot;
mod target;

pub use async_trait::async_trait;
pub use deadline::Deadline;
pub use error::{Error, ErrorKind};
pub use marks::{Marks, Owner, Ownership};
pub use occ_core;
pub use reconciler::Reconciler;
pub use target::{History, LockState, SecretStore, Switches, Target, WriterLock};
