//! What drift rules may refer to by name.

use std::{collections::BTreeMap, sync::Arc};

use super::{Format, Json};
use crate::drift::Comparison;

/// The formats and comparisons that drift rules may name. JSON is always among them.
///
/// ```
/// use occ::format::{Formats, Json, Ordered};
///
/// let formats = Formats::new().with(Ordered(Json));
/// assert!(formats.get("json").is_some());
/// assert!(formats.get("xml").is_none());
/// ```
#[derive(Clone, Debug)]
pub struct Formats {
    formats: BTreeMap<String, Arc<dyn Format>>,
    pub(crate) comparisons: BTreeMap<String, Arc<dyn Comparison>>,
}

impl Default for Formats {
    fn default() -> Self {
        let empty = Self {
            formats: BTreeMap::new(),
            comparisons: BTreeMap::new(),
        };
        empty.with(Json)
    }
}

impl Formats {
    /// JSON alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a format, in place of any with the same name.
    #[must_use]
    pub fn with(self, format: impl Format) -> Self {
        self.with_shared(Arc::new(format))
    }

    pub(crate) fn with_shared(mut self, format: Arc<dyn Format>) -> Self {
        self.formats.insert(format.name().to_owned(), format);
        self
    }

    /// Adds a comparison for `custom` drift rules, in place of any with the same name.
    #[must_use]
    pub fn with_comparison(mut self, comparison: impl Comparison) -> Self {
        self.comparisons
            .insert(comparison.name().to_owned(), Arc::new(comparison));
        self
    }

    /// The format with this name.
    pub fn get(&self, name: &str) -> Option<&Arc<dyn Format>> {
        self.formats.get(name)
    }

    /// The names of all formats, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.formats.keys().map(String::as_str)
    }
}
