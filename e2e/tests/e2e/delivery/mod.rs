//! Delivery with default settings, on the pods of a cluster in memory. `with_node` has real pods and real programs.

mod approvals;
mod checks;
mod fleet;
mod going_back;
mod holds;
mod jobs;
mod metrics;
mod own_kinds;
mod own_values;
pub(crate) mod pool;
mod reloads;
mod requests;
mod restarts;
mod secrets;
mod status;
