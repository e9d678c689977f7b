//! The behaviour that every implementation of a trait must have, as tests that you can run on yours.
//!
//! Each suite takes a function that makes a fresh, empty backend. It runs every case on a backend of its own, and
//! reports all failures together. A case that takes more than two minutes fails, so the suites need a Tokio runtime
//! with its timer enabled. They may gain cases in any release.
//!
//! ```no_run
//! use occ::driver::conformance::{self, Ability};
//!
//! # async fn test(fresh_target: impl AsyncFn() -> Box<dyn occ::driver::Target>) {
//! let verdict = conformance::target_with(fresh_target, &[Ability::History]).await;
//! assert!(verdict.is_ok(), "{verdict:?}");
//! # }
//! ```

#[macro_use]
mod harness;

mod abilities;
#[cfg(feature = "storage")]
mod configurations;
mod documents;
#[cfg(feature = "storage")]
mod metadata;
mod snapshots;
mod target;

pub use abilities::{Ability, writer_lock};
#[cfg(feature = "storage")]
pub use configurations::configurations;
#[cfg(feature = "storage")]
pub use metadata::metadata_store;
pub use snapshots::snapshots;
pub use target::target_with;
