//! Finding drift: where a live document differs from the desired one, without false alarms.
//!
//! ```
//! use occ::{drift::{Differ, Rule}, format::Formats};
//! use serde_json::json;
//!
//! let differ = Differ::new([Rule::quantity("/cpu"), Rule::ignore("/replicas")], &Formats::default())?;
//! let desired = json!({"cpu": 0.5, "replicas": 2, "image": "app:2"});
//! let live = json!({"cpu": "500m", "replicas": 7, "image": "app:1"});
//!
//! let diff = differ.diff(&desired, &live);
//! assert_eq!(diff.report.to_string(), r#"/image: desired "app:2", live "app:1""#);
//! assert_eq!(json!(diff.patch()?), json!([{"op": "replace", "path": "/image", "value": "app:2"}]));
//! # Ok::<(), occ::Findings>(())
//! ```

// To read the code, start at `differ`. It runs `walk`, the only recursive part, which uses all the other files.

mod alignment;
mod comparison;
mod conceal;
mod correction;
mod differ;
mod in_force;
mod index_set;
mod key_order;
mod list_edits;
mod matching;
mod pairing;
mod place;
mod report;
mod rule;
mod units;
mod walk;

#[cfg(test)]
mod tests;

#[cfg(test)]
mod property_tests;

pub use comparison::Comparison;
pub use differ::{Diff, Differ};
pub(crate) use report::Owners;
pub(crate) use report::describe;
pub use report::{ChangedBy, Difference, DifferenceKind, Report};
pub use rule::Rule;
