//! What all OpenStack services share: oslo.config's options and their protection, and oslo.policy's rules.
//!
//! ```
//! use occ::oslo::{Catalogue, Protection};
//!
//! let nova = Catalogue::bundled("nova").unwrap();
//! let protection = Protection::standard().catalogue(nova.clone());
//! assert!(protection.covers("api_database", "connection"));
//! ```

mod catalogue;
mod document;
mod mistakes;
mod name;
pub mod policy;
mod protection;
mod substitution;
mod suggest;

pub use catalogue::Catalogue;
pub use mistakes::likely_mistakes;
pub use occ_render::oslo::{OsloConfig, OsloPolicy};
pub use protection::Protection;
pub(crate) use {
    catalogue::entry::{Kind, boolean},
    document::{options, values},
    mistakes::likely_mistake,
    name::{OptionName, folded, is_word},
    suggest::Suggest,
};
