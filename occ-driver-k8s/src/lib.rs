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
//! | `metrics` | Prometheus metrics |
//! | `openclaw` | The placement of OpenClaw's tenants |
//! | `storage` | Tenant storage in ConfigMaps |
//! | `runtime` | Scoped controllers, namespace discovery and leader election |
//! | `schemars` | JSON schemas for the types that belong in a CRD |

// Each group of modules imports only from the groups above it.

mod clock;
mod object;

#[cfg_attr(
    not(feature = "runtime"),
    allow(dead_code, unreachable_pub, unused_imports)
)]
mod cache;

mod api;

mod error;
mod workload;

#[cfg(feature = "storage")]
pub mod configuration;
#[cfg(feature = "memory")]
pub mod memory;
mod program;
mod snapshots;
mod target;

pub mod rbac;
pub mod status;

mod operator;

mod pass;

#[cfg(feature = "runtime")]
pub mod runtime;

#[cfg(feature = "admission")]
pub mod admission;
#[cfg(feature = "metrics")]
mod metrics;

pub use api::references::referrers;
pub use error::{Error, retry};
pub use futures;
pub use k8s_openapi;
pub use kube;
#[cfg(feature = "metrics")]
pub use metrics::Metrics;
pub use occ_core;
pub use occ_driver;
pub use occ_driver::ErrorKind;
pub use operator::{Occ, Settings};
pub use pass::{Active, GeneratedSecret, Pass};
pub use program::{Reload, Restart};
pub use snapshots::{KubeSnapshots, SnapshotObjects};
pub use target::ConfigMapTarget;
pub use workload::{
    Mount, Progress, RolloutState, Workload, annotate_with_digest, set_environment,
};
