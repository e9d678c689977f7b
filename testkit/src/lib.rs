//! Starts the real services that occ's tests run against, on loopback, and always stops them.
//!
//! Programs come from `KUBEBUILDER_ASSETS` or `PATH`; `scripts/test` installs them. The user's own
//! kubeconfig is never read.

pub mod arbitrary;
mod audit;
mod cluster;
mod golden;
pub mod openstack;
mod postgres;
mod process;
mod python;
mod scratch;

pub use audit::Request;
pub use cluster::Cluster;
pub use golden::golden;
pub use postgres::Postgres;
pub use process::{Process, free_port, program};
pub use python::ask_python;
pub use scratch::Scratch;
