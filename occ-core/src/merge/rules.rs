//! How a layer's value combines with the one below it, where that is not the usual way.

/// How a layer's list combines with the one below it.
///
/// ```
/// use occ::{files::{File, Files}, format::Json, merge::ListMerge};
/// use serde_json::json;
///
/// let file = File::new("app.json", Json)
///     .list("/hosts", ListMerge::Append)
///     .layer("defaults", &json!({"hosts": ["a"]}))
///     .layer("spec", &json!({"hosts": ["b"]}));
/// let rendered = Files::new().file(file).render()?;
/// assert_eq!(rendered.get::<Vec<String>>("app.json", "/hosts")?, ["a", "b"]);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListMerge {
    /// The higher list replaces the lower.
    #[default]
    Replace,
    /// The higher list's items follow the lower's.
    Append,
    /// Items that agree in these fields are merged; the others are appended.
    ByKey(Vec<String>),
    /// The higher list's items go before the lower's.
    Prepend,
    /// The higher list's items go before the last ones. No override or hand edit can move or change the items at
    /// either end. This suits a list in which the first match wins, such as pg_hba.conf.
    Between {
        /// How many items at the start are fixed.
        first: usize,
        /// How many items at the end are fixed.
        last: usize,
    },
}

impl ListMerge {
    /// Merges the items that agree in these fields.
    pub fn by_key(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::ByKey(fields.into_iter().map(Into::into).collect())
    }
}

/// The author's rule for one path.
#[derive(Clone, Debug)]
pub(super) enum MergeRule {
    List(ListMerge),
    /// The higher value replaces the lower, even if both are maps.
    ReplaceWhole,
}
