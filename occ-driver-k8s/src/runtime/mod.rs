//! Controllers whose namespaces come and go without a restart, under namespaced RBAC.
//!
//! ```no_run
//! use std::{sync::Arc, time::Duration};
//! use occ_driver_k8s::{Error, kube::runtime::controller::Action, runtime::Manager};
//! use occ_driver_k8s::k8s_openapi::api::{apps::v1::Deployment as App, core::v1::ConfigMap};
//!
//! async fn reconcile(app: Arc<App>, context: Arc<()>) -> Result<Action, Error> {
//!     Ok(Action::await_change())
//! }
//!
//! # async fn run(client: occ_driver_k8s::kube::Client) -> Result<(), Error> {
//! let mut manager = Manager::from_env(client)?.elect_leader("my-operator".parse()?);
//! let retry = |_, _: &Error, _| Action::requeue(Duration::from_secs(5));
//! manager.controller::<App>().owns::<ConfigMap>().run(reconcile, retry, Arc::new(()));
//! manager.run_until_signal().await
//! # }
//! ```
//!
//! With a plain kube `Controller`, use [`Discovery`] alone, and restart when the scope changes.

mod access;
mod checks;
mod controller;
mod discovery;
mod election;
mod environment;
mod feed;
mod lineup;
mod manager;
mod reading;
mod reference_index;
mod relation;
mod reporter;
mod right_of_way;
mod router;
mod sources;
mod status;
mod supervisor;
mod watches;
mod worker;

pub use crate::cache::Cache;
pub use controller::ScopedController;
pub use discovery::{Discovery, ScopeWatch};
pub use election::LeaseTiming;
pub use environment::{olm_watch_namespace, scope_from_env};
pub use manager::Manager;
pub use reading::Reconciled;
pub use status::{Monitor, NamespaceState, RuntimeStatus};

use occ_core::model::NamespaceName;

/// What one set of watches covers: a namespace, or with `None` the cluster.
type Partition = Option<NamespaceName>;
