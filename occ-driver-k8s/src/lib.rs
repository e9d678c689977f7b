//! occ on Kubernetes. [`Occ`] is the entry point, and [`Occ::reconcile`] makes the [`Pass`] that does one reconcile's
//! work. Operators use all this through the `occ` crate.
//!
//! Each part also works alone. This crate chooses neither a TLS stack nor a Kubernetes version: enable
//! those features of kube and k8s-openapi in your binary.
//!
//! | Feature | Adds |
//! |---|---|
//! | `admission` | A validating webhook that refuses and previews at `kubectl apply` |
//! | `memory` | A cluster in memory, for unit tests of a reconcile function |
//! | `runtime` | Scoped controllers, namespace discovery and leader election |
//! | `schemars` | JSON schemas for the types that belong in a CRD |

#[cfg(feature = "admission")]
pub mod admission;
mod api;
#[cfg_attr(
    not(feature = "runtime"),
    allow(dead_code, unreachable_pub, unused_imports)
)]
mod cache;
mod clock;
pub mod configuration;
mod digest_key;
mod environment;
mod error;
mod marks;
#[cfg(feature = "memory")]
pub mod memory;
mod mount;
mod occ;
mod pass;
pub mod rbac;
mod records;
mod references;
mod reload;
#[cfg(feature = "runtime")]
pub mod runtime;
mod settings;
mod snapshots;
pub mod status;
mod stored_files;
mod target;
mod workload;

pub use api::kube_error;
pub use environment::set_environment;
pub use error::{ReconcileError, retry};
pub use futures;
pub use k8s_openapi;
pub use kube;
pub use marks::owner_of;
pub use mount::{Mount, annotate_with_digest};
pub use occ::Occ;
pub use occ_core;
pub use occ_driver;
pub use occ_driver::{Error, ErrorKind};
pub use pass::{Active, GeneratedSecret, Pass, random_password};
pub use references::referrers;
pub use reload::Reload;
pub use settings::Settings;
pub use snapshots::{KubeSnapshots, SnapshotObjects};
pub use target::ConfigMapTarget;
pub use workload::{Progress, RolloutState, Workload};
