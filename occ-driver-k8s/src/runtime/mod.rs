//! Controllers whose namespaces come and go without a restart, under namespaced RBAC.
//!
//! ```no_run
//! use std::{sync::Arc, time::Duration};
//! use kube::runtime::controller::Action;
//! use occ::{Error, runtime::Manager};
//! use k8s_openapi::api::{apps::v1::Deployment as App, core::v1::ConfigMap};
//!
//! async fn reconcile(app: Arc<App>, context: Arc<()>) -> Result<Action, Error> {
//!     Ok(Action::await_change())
//! }
//!
//! # async fn run(client: kube::Client) -> Result<(), Error> {
//! let mut manager = Manager::from_env(client)?.elect_leader("my-operator".parse()?);
//! let retry = |_, _: &Error, _| Action::requeue(Duration::from_secs(5));
//! manager.controller::<App>().owns::<ConfigMap>().run(reconcile, retry, Arc::new(()));
//! manager.run_until_signal().await
//! # }
//! ```
//!
//! With a plain kube `Controller`, use [`Discovery`] alone, and restart when the scope changes.

// The way from the cluster to a reconcile:
//
// 1. `discovery` finds the namespaces. `sources` says which are wanted, and `rights_checks` in which
//    of them the operator may work.
// 2. `scope_follower` starts and stops the `watches` of each namespace. They fill the cache.
// 3. Each controller's `object_tracker` gets their events, keeps the controller's store, and works
//    out through each `relation` which objects need a reconcile.
// 4. The controller's `queue` decides which of those goes next.
// 5. A `worker` runs the author's reconcile function for it, on a thread of its own.
//
// `manager` runs all this while `election` says that this replica leads.

mod controller;
mod discovery;
mod election;
mod environment;
mod manager;
mod object_tracker;
mod queue;
mod reading;
mod reference_index;
mod relation;
mod reporter;
mod retried_watch;
mod right_of_way;
mod rights;
mod rights_checks;
mod scope_follower;
mod sources;
mod status;
mod watch_spec;
mod watches;
mod worker;

pub use crate::cache::Cache;
pub use controller::ScopedController;
pub use discovery::{Discovery, ScopeWatch};
pub use environment::{olm_watch_namespace, scope_from_env};
pub use manager::Manager;
pub use reading::Reconciled;
pub use status::{Monitor, NamespaceState, RuntimeStatus};

use occ_core::model::NamespaceName;

/// What one set of watches covers: a namespace, or with `None` the cluster.
type Partition = Option<NamespaceName>;
