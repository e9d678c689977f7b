//! The pure core of occ: it merges layered configuration, protects the dangerous keys, renders files,
//! finds drift and decides what a management policy does about it. It has no I/O, no clock and no async.
//!
//! ```
//! use occ::{files::{File, Files}, format::Json};
//! use serde_json::json;
//!
//! let file = File::new("app.json", Json).layer("defaults", &json!({"workers": 2})).layer("spec", &json!({"debug": true}));
//! let rendered = Files::new().file(file).render()?;
//!
//! let live = json!({"app.json": r#"{"workers": 8, "debug": true}"#});
//! let report = rendered.differ().diff(&rendered.files().to_document(), &live).into_report();
//! assert_eq!(report.to_string(), "/app.json/workers: desired 2, live 8");
//! # Ok::<(), occ::Findings>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Render a program's files | [`files`] |
//! | Merge layers into one document | [`merge`] |
//! | Add a file format | [`mod@format`] |
//! | Say which settings exist, and whether a change needs a restart | [`parameters`] |
//! | Compare a desired document with a live one | [`drift`] |
//! | Decide what to do about a difference | [`management`] |
//! | Choose the namespaces to watch | [`scope`] |
//!
//! A problem with the input is a [`Finding`]. The `schemars` feature adds JSON schemas to the types that belong in a CRD.

pub mod delivery;
pub mod diagnostic;
pub mod drift;
pub mod files;
pub mod format;
mod limits;
pub mod management;
pub mod merge;
pub mod model;
pub mod parameters;
#[cfg(feature = "schemars")]
mod schema;
pub mod scope;

pub use diagnostic::{Finding, Findings};
pub use jiff;
pub use json_patch;
pub use limits::Limits;
#[cfg(feature = "schemars")]
pub use schemars;
pub use serde;
pub use serde_json;
