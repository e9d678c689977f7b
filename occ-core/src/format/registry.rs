//! What drift rules may refer to by name.

use std::{collections::BTreeMap, sync::Arc};

use super::{Format, Json};
use crate::drift::Comparison;

/// The formats and comparisons that drift rules may name. JSON is always among them.
///
/// ```
/// use occ::format::{Formats, Json, Ordered};
///
/// let formats = Formats::default().with(Ordered(Json));
/// assert!(formats.by_name.contains_key("json"));
/// assert!(!formats.by_name.contains_key("xml"));
/// ```
#[derive(Clone, Debug)]
pub struct Formats {
    /// The formats, by their names.
    pub by_name: BTreeMap<String, Arc<dyn Format>>,
    pub(crate) comparisons: BTreeMap<String, Arc<dyn Comparison>>,
}

impl Default for Formats {
    fn default() -> Self {
        let empty = Self {
            by_name: BTreeMap::new(),
            comparisons: BTreeMap::new(),
        };
        empty.with(Json)
    }
}

impl Formats {
    /// Adds a format, in place of any with the same name.
    #[must_use]
    pub fn with(self, format: impl Format) -> Self {
        self.with_shared(Arc::new(format))
    }

    pub(crate) fn with_shared(mut self, format: Arc<dyn Format>) -> Self {
        self.by_name.insert(format.name().to_owned(), format);
        self
    }

    /// Adds a comparison for `custom` drift rules, in place of any with the same name.
    #[must_use]
    pub fn with_comparison(mut self, comparison: impl Comparison) -> Self {
        self.comparisons
            .insert(comparison.name().to_owned(), Arc::new(comparison));
        self
    }
}
