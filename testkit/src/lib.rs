//! Starts the real services that occ's tests run against, and always stops them. They listen on loopback,
//! or in a network namespace of their own.
//!
//! Programs come from `KUBEBUILDER_ASSETS` or `PATH`; `scripts/test` installs them. The user's own
//! kubeconfig is never read.

pub mod arbitrary;
mod audit;
mod cluster;
mod etcd_writer;
mod golden;
mod memory_limit;
mod node;
pub mod openstack;
mod operated;
mod postgres;
mod postgres_servers;
mod process;
mod python;
mod scratch;

pub use audit::Request;
pub use cluster::Cluster;
pub use etcd_writer::{EtcdWriter, Writes};
pub use golden::golden;
pub use memory_limit::within_a_gibibyte;
pub use node::{Node, in_private_namespaces};
pub use operated::Operated;
pub use postgres::Postgres;
pub use postgres_servers::PostgresServers;
pub use process::{Process, free_port, installation_of, output_of, program};
pub use python::ask_python;
pub use scratch::Scratch;
