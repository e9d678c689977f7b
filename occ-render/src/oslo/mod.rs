//! The files of OpenStack's oslo.config and oslo.policy.
//!
//! ```
//! use occ::{format::{Format, FormatExt}, oslo::OsloConfig};
//! use serde_json::json;
//!
//! let document = OsloConfig.parse("[Quota]\nram: '512'\n")?;
//! assert_eq!(document, json!({"quota": {"ram": "512"}}));
//! assert_eq!(OsloConfig.print(&document)?, "[quota]\nram = 512\n");
//! # Ok::<(), occ::Findings>(())
//! ```

mod config;
mod name;
mod policy;
mod reader;
mod writer;

pub use config::OsloConfig;
pub use policy::OsloPolicy;
