//! Comparisons that authors add.

use std::fmt;

use serde_json::Value;

/// A way to tell that two values which differ mean the same. Register it with
/// [`Formats::with_comparison`](crate::format::Formats::with_comparison), and use it with [`Rule::custom`](super::Rule::custom).
///
/// ```
/// use occ::{drift::{Comparison, Differ, Rule}, format::Formats};
/// use serde_json::{Value, json};
///
/// #[derive(Debug)]
/// struct HostName;
///
/// impl Comparison for HostName {
///     fn name(&self) -> &str {
///         "hostName"
///     }
///
///     fn agree(&self, desired: &Value, live: &Value) -> bool {
///         match (desired.as_str(), live.as_str()) {
///             (Some(desired), Some(live)) => desired.eq_ignore_ascii_case(live),
///             _ => false,
///         }
///     }
/// }
///
/// let formats = Formats::default().with_comparison(HostName);
/// let differ = Differ::new([Rule::custom("/host", "hostName")], &formats)?;
/// assert!(differ.diff(&json!({"host": "DB"}), &json!({"host": "db"})).report.is_in_sync());
/// # Ok::<(), occ::Findings>(())
/// ```
pub trait Comparison: fmt::Debug + Send + Sync + 'static {
    /// The name that rules use.
    fn name(&self) -> &str;

    /// Whether the live value is as good as the desired one. Equal values agree whatever this says. If it says no, the
    /// values are compared in the usual way.
    fn agree(&self, desired: &Value, live: &Value) -> bool;
}
