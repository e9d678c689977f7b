//! The options and policy rules that one release of a service has.
//!
//! `index` holds them and looks them up. `generated` and `bundled` fill it, and `judge` and `parameters` use it.

mod bundled;
pub(super) mod entry;
mod generated;
mod index;
mod judge;
mod parameters;

pub use index::Catalogue;
