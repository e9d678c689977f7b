//! File formats: the [`Format`] trait, JSON, and what helps to write another one.
//!
//! ```
//! use occ_core::{Finding, Findings, Limits, format::{Format, FormatExt, scalar_text, sorted_entries}};
//! use serde_json::{Value, json};
//!
//! /// One `NAME value` a line.
//! #[derive(Debug)]
//! struct Words;
//!
//! impl Format for Words {
//!     fn name(&self) -> &str {
//!         "words"
//!     }
//!
//!     fn read(&self, text: &str, _: &Limits) -> Result<Value, Findings> {
//!         let no_value = |line| Finding::error("syntax", "no value", "add one").on_line(line).into();
//!         text.lines().zip(1..).map(|(text, line)| text.split_once(' ').ok_or_else(|| no_value(line))).collect()
//!     }
//!
//!     fn write(&self, document: &Value) -> Result<String, Findings> {
//!         let entries = document.as_object().map(sorted_entries).unwrap_or_default();
//!         let line = |(name, value): (&String, &Value)| match scalar_text(value) {
//!             Some(text) if !text.contains('\n') && !name.contains([' ', '\n']) => Ok(format!("{name} {text}\n")),
//!             _ => Err(Finding::error("unwritable", "not one line of text", "shorten it").at(name).into()),
//!         };
//!         entries.into_iter().map(line).collect()
//!     }
//! }
//!
//! assert_eq!(Words.parse("port 80")?, json!({"port": "80"}));
//! assert_eq!(Words.write(&json!({"port": 80}))?, "port 80\n");
//! # Ok::<(), Findings>(())
//! ```

mod decode;
mod guard;
mod json;
mod pointers;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use decode::decode;
pub use guard::Guard;
pub use json::Json;
use serde_json::Value;

pub use crate::model::value::{number_text, scalar_text, sorted_entries};
use crate::{Finding, Findings, Limits, model::Pointer};

/// How a kind of file is read into a document and written from one.
///
/// Callers read through [`FormatExt::parse`]. Findings must never quote a value.
pub trait Format: fmt::Debug + Send + Sync + 'static {
    /// The name that `embedded` drift rules use, such as `yaml`.
    fn name(&self) -> &str;

    /// Reads text that is within the size limit and has no byte-order mark.
    fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings>;

    /// Writes a document, with the same bytes for equal input. What would not read back unchanged must
    /// be refused.
    fn write(&self, document: &Value) -> Result<String, Findings>;

    /// Brings a typed layer to the form that [`read`](Self::read) gives, so that merging and protection see
    /// one spelling of each key. `None` means that it has that form already. Unset values are gone by now.
    fn normalize(&self, _layer: &Value) -> Result<Option<Value>, Findings> {
        Ok(None)
    }

    /// Escapes text so that the program that loads the file expands nothing in it.
    fn literal(&self, text: &str) -> String {
        text.to_owned()
    }

    /// The line of each key in text that was read without error, for findings.
    fn lines(&self, _text: &str) -> BTreeMap<Pointer, usize> {
        BTreeMap::new()
    }

    /// Whether a list stands for a repeated key, as in INI. Such a list is compared and reported as one value.
    fn repeats_keys(&self) -> bool {
        false
    }
}

/// Conveniences for every [`Format`].
pub trait FormatExt: Format {
    /// Parses text within the default [`Limits`]. A byte-order mark is dropped.
    fn parse(&self, text: &str) -> Result<Value, Findings> {
        self.parse_within(text, &Limits::default())
    }

    /// Parses text within the given limits. A byte-order mark is dropped.
    fn parse_within(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
        limits.check_text(text.len())?;
        let document = self.read(without_bom(text), limits)?;
        limits.check_nesting(&document)?;
        Ok(document)
    }
}

impl<F: Format + ?Sized> FormatExt for F {}

/// Text without its byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A file's bytes as text, or a finding with the line of the first byte that is not UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str, Finding> {
    std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes
            .iter()
            .take(error.valid_up_to())
            .filter(|byte| **byte == b'\n')
            .count();
        Finding::error("not-utf8", "the text is not UTF-8", "save it as UTF-8").on_line(line)
    })
}

/// The formats that drift rules may name. JSON is always among them.
#[derive(Clone, Debug)]
pub struct Formats(BTreeMap<String, Arc<dyn Format>>);

impl Default for Formats {
    fn default() -> Self {
        Self(BTreeMap::new()).with(Json)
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
        self.0.insert(format.name().to_owned(), format);
        self
    }

    /// The format with this name.
    pub fn get(&self, name: &str) -> Option<&Arc<dyn Format>> {
        self.0.get(name)
    }

    /// The names of all formats, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
