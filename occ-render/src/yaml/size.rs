//! Counting what a document holds, since a few aliases can expand to gigabytes.

use occ_core::{Finding, Limits};

/// About the memory that one key or value takes apart from its text.
const BYTES_PER_VALUE: usize = 32;

/// How much a part of a document holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) values: usize,
    text_bytes: usize,
}

impl Size {
    /// The size of one key or value with this text.
    pub(super) fn of_one(text: &str) -> Self {
        Self {
            values: 1,
            text_bytes: text.len(),
        }
    }

    /// What has been added since the size was `earlier`.
    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            values: self.values - earlier.values,
            text_bytes: self.text_bytes - earlier.text_bytes,
        }
    }

    /// Adds to the size, and fails if it then passes the limit.
    pub(super) fn grow(&mut self, more: Self, limits: &Limits) -> Result<(), Finding> {
        self.values += more.values;
        self.text_bytes += more.text_bytes;
        let bytes = self
            .values
            .saturating_mul(BYTES_PER_VALUE)
            .saturating_add(self.text_bytes);
        if bytes <= limits.expanded_bytes {
            return Ok(());
        }
        let message = format!(
            "it expands to more than the limit of {} bytes",
            limits.expanded_bytes
        );
        let remedy = "use fewer values or aliases, or have the operator's author raise `Limits::expanded_bytes`";
        Err(Finding::error("too-large", message, remedy))
    }
}
