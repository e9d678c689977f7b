//! occ on Kubernetes. [`Occ`] is the entry point; its [`Pass`] does all of one reconcile's configuration work.
//!
//! ```no_run
//! use occ_driver_k8s::{Error, Occ, k8s_openapi::api::apps::v1::Deployment, kube::runtime::controller::Action};
//! use occ_driver_k8s::occ_core::{files::{File, Files, SecretKeyRef}, format::Json, management::ManagementPolicy};
//! # use occ_driver_k8s::k8s_openapi::api::core::v1::Service as App;
//!
//! async fn reconcile(occ: &Occ, app: &App, token: &SecretKeyRef, deployment: &mut Deployment) -> Result<Action, Error> {
//!     let mut pass = occ.begin(app, ManagementPolicy::Enforce).await?;
//!     let inputs = pass.resolve(token).await?;
//!     let desired = Files::new()
//!         .file(File::new("app.json", Json).layer("spec", &app.spec))
//!         .secret("token", inputs.secret(token))
//!         .render();
//!     if let Some(active) = pass.sync("config", desired).await? {
//!         active.mount_at("/etc/app").apply_to(deployment)?; // Then apply it in your own way.
//!     }
//!     pass.finish().await
//! }
//! ```
//!
//! Each part also works alone. This crate chooses neither a TLS stack nor a Kubernetes version: enable
//! those features of kube and k8s-openapi in your binary.
//!
//! | Feature | Adds |
//! |---|---|
//! | `runtime` | Scoped controllers, namespace discovery and leader election |
//! | `schemars` | JSON schemas for the types that belong in a CRD |

mod api;
pub mod configuration;
mod digest_key;
mod marks;
mod mount;
mod occ;
mod pass;
pub mod rbac;
mod references;
#[cfg(feature = "runtime")]
pub mod runtime;
mod settings;
mod snapshots;
pub mod status;
mod target;
mod workload;

pub use api::kube_error;
pub use futures;
pub use k8s_openapi;
pub use kube;
pub use marks::owner_of;
pub use mount::{Mount, annotate_with_digest};
pub use occ::Occ;
pub use occ_core;
pub use occ_driver;
pub use occ_driver::{Error, ErrorKind};
pub use pass::{Active, Pass};
pub use references::referrers;
pub use settings::Settings;
pub use snapshots::{KubeSnapshots, SnapshotObjects};
pub use target::ConfigMapTarget;
pub use workload::Workload;
