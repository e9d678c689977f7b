//! Merging named layers into one document, with protection and provenance.
//!
//! ```
//! use occ_core::merge::{Layer, Layers};
//! use serde_json::json;
//!
//! let layers = Layers::new()
//!     .layer("defaults", &json!({"port": 80, "storage": {"path": "/data"}}))
//!     .protect(["/storage/path"]);
//!
//! let merged = layers.clone().layer("spec", &json!({"port": 8080})).merge()?;
//! assert_eq!(merged.get::<u16>("/port")?, 8080);
//! assert_eq!(merged.origin("/port").map(|origin| origin.layer()), Some("spec"));
//!
//! let refused = layers.push(Layer::empty("user").remove("/storage")).merge().unwrap_err();
//! assert_eq!(refused[0].place(), Some("/storage/path"));
//! # Ok::<(), occ_core::Findings>(())
//! ```

mod apply;
mod last_writers;
mod layer;
mod layers;
mod merged;
mod proposal;
pub(crate) mod protection;

pub use layer::Layer;
pub(crate) use layers::Defences;
pub use layers::{Layers, ListMerge};
pub use merged::{Merged, Origin};
pub use proposal::Proposal;
