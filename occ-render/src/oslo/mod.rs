//! OpenStack's oslo.config and oslo.policy.
//!
//! ```
//! use occ_render::{occ_core::{format::{Format, FormatExt}, serde_json::json}, oslo::OsloConfig};
//!
//! let document = OsloConfig.parse("[Quota]\nram: '512'\n")?;
//! assert_eq!(document, json!({"quota": {"ram": "512"}}));
//! assert_eq!(OsloConfig.print(&document)?, "[quota]\nram = 512\n");
//! # Ok::<(), occ_render::occ_core::Findings>(())
//! ```

mod catalogue;
mod config;
mod mistakes;
mod name;
pub mod policy;
mod protection;
mod reader;
mod substitution;
mod suggest;
mod writer;

pub use catalogue::Catalogue;
pub use config::OsloConfig;
pub use policy::OsloPolicy;
pub use protection::Protection;
#[cfg(feature = "openstack")]
pub(crate) use {
    catalogue::entry::{Kind, boolean},
    mistakes::likely_mistake,
    name::{OptionName, check_name, folded, is_word, section_name},
    suggest::Suggest,
};
