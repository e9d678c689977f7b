//! OpenStack's oslo.config and oslo.policy.
//!
//! ```
//! use occ_render::{occ_core::{format::{Format, FormatExt}, serde_json::json}, oslo::OsloConfig};
//!
//! let document = OsloConfig.parse("[Quota]\nram: '512'\n")?;
//! assert_eq!(document, json!({"quota": {"ram": "512"}}));
//! assert_eq!(OsloConfig.write(&document)?, "[quota]\nram = 512\n");
//! # Ok::<(), occ_render::occ_core::Findings>(())
//! ```

mod catalogue;
mod config;
pub mod policy;
mod protection;
mod reader;
mod substitution;

pub use catalogue::Catalogue;
pub use config::OsloConfig;
pub use policy::OsloPolicy;
pub use protection::Protection;
#[cfg(feature = "openstack")]
pub(crate) use {
    catalogue::{Kind, Suggest, boolean},
    config::{check_name, surprise},
    protection::folded,
    reader::section_name,
};
