//! Merging named layers into one document, with protected values and a record of where each value came from.
//!
//! An *ordinary layer* is the operator author's, and an *override* is a user's. A *path* is what someone wrote, and may hold
//! wildcards or selectors. A *place* is the one spot in a document that a path leads to.
//!
//! ```
//! use occ::{files::File, format::Json, merge::Layer};
//! use serde_json::json;
//!
//! let layers = File::new("app.json", Json)
//!     .layer("defaults", &json!({"port": 80, "storage": {"path": "/data"}}))
//!     .protect(["/storage/path"]);
//!
//! let merged = layers.clone().layer("spec", &json!({"port": 8080})).merge()?;
//! assert_eq!(merged.document["port"], 8080);
//! assert_eq!(merged.origin("/port").map(|origin| origin.layer), Some("spec"));
//!
//! let refused = layers.push(Layer::empty("user").remove("/storage")).merge().unwrap_err();
//! assert_eq!(refused[0].place(), Some("/storage/path"));
//! # Ok::<(), occ::Findings>(())
//! ```

// To follow a merge, start at `layers`, which collects the layers. `merger` takes them in one by one: `apply` changes the
// document, and `guards` judge the change. `merged` is the result.
mod apply;
mod directives;
mod edit;
mod elements;
mod fixed_ends;
mod flat;
mod guards;
mod last_writers;
mod layer;
mod layers;
mod line_order;
mod lists;
mod locate;
mod log;
mod lone_value;
pub(crate) mod lookalikes;
mod merged;
mod merger;
mod node;
mod origin;
mod proposal;
mod protection;
mod references;
mod remove;
mod rules;
mod secret_items;
mod secrets;
mod spellings;

#[cfg(test)]
mod tests;

pub(crate) use guards::Guards;
pub use layer::Layer;
pub(crate) use layers::Attempt;
pub(crate) use layers::Layers;
pub(crate) use locate::Locator;
pub use merged::Merged;
pub use origin::Origin;
pub use proposal::Proposal;
pub use rules::ListMerge;
pub(crate) use secrets::WithSecrets;
pub(crate) use spellings::setting_at;
