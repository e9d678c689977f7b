//! Delivery with default settings, on the pods of a cluster in memory. `with_node` has real pods and real programs.

mod going_back;
mod holds;
mod jobs;
mod own_kinds;
pub(crate) mod pool;
mod reloads;
mod secrets;
mod status;
