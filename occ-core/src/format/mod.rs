//! File formats: the [`Format`] trait, JSON, and what helps to write another one.
//!
//! A format turns text into a *document*, which is a JSON value, and back. What the text says beyond its values, such
//! as the order of its keys, is its [`Layout`].
//!
//! ```
//! use occ_core::format::{Format, FormatExt, Json};
//! use serde_json::json;
//!
//! let document = Json.parse(r#"{"port": 80}"#)?;
//! assert_eq!(document, json!({"port": 80}));
//! assert_eq!(Json.write(&document)?, "{\n  \"port\": 80\n}\n");
//! # Ok::<(), occ_core::Findings>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read or write a text | [`FormatExt`] |
//! | Turn a document into a Rust type | [`decode`] |
//! | Keep the order of keys in a format that sorts them | [`Ordered`] |
//! | Add a format | [`Format`], tested with [`conformance::check`] |
//! | Name a format in a drift rule | [`Formats`] |

pub mod conformance;
mod decode;
mod guard;
mod json;
mod keys;
mod layout;
mod lines;
pub(crate) mod order;
mod pasted;
mod read_back;
mod registry;
mod wrappers;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

pub use decode::decode;
pub use guard::Guard;
pub use json::Json;
pub use keys::{Keys, Lookalikes, Placeholders};
pub use layout::{KeyOrder, Layout, Parsed, Spelling};
pub use lines::{Entry, Line};
pub use registry::Formats;
use serde_json::Value;
pub use wrappers::Ordered;

pub use crate::model::value::{number_text, scalar_text, sorted_entries};
use crate::{Finding, Findings, Limits, model::Pointer};

/// How a kind of file is read into a document and written from one.
///
/// A format needs only [`name`](Self::name), [`read`](Self::read) and [`write`](Self::write). If it writes numbers or
/// booleans and reads them back as text, it also needs [`normalize`](Self::normalize). Test it with
/// [`conformance::check`]. Callers read through [`FormatExt::parse`]. Findings must never quote a value, which may be a
/// password.
///
/// ```
/// use occ_core::{Finding, Findings, Limits};
/// use occ_core::format::{Format, FormatExt, sorted_entries};
/// use serde_json::{Map, Value, json};
///
/// /// One `NAME value` on each line.
/// #[derive(Debug)]
/// struct Words;
///
/// impl Format for Words {
///     fn name(&self) -> &str {
///         "words"
///     }
///
///     fn read(&self, text: &str, _: &Limits) -> Result<Value, Findings> {
///         let mut document = Map::new();
///         for (index, line) in text.lines().enumerate() {
///             if let Some((name, value)) = line.split_once(' ') {
///                 document.insert(name.to_owned(), value.into());
///             } else if !line.is_empty() {
///                 let finding = Finding::error("syntax", "the line has no value", "add one");
///                 return Err(finding.on_line(index + 1).into());
///             }
///         }
///         Ok(document.into())
///     }
///
///     fn write(&self, document: &Value) -> Result<String, Findings> {
///         let mut text = String::new();
///         for (name, value) in document.as_object().map(sorted_entries).unwrap_or_default() {
///             if name.chars().all(|c| c.is_ascii_alphanumeric())
///                 && let Some(value) = value.as_str()
///                 && !value.contains(['\n', '\r'])
///             {
///                 text += &format!("{name} {value}\n");
///             } else {
///                 let remedy = "give a name of letters and digits, and one line of text";
///                 return Err(Finding::error("unwritable", "this fits no line", remedy).at(name).into());
///             }
///         }
///         Ok(text)
///     }
/// }
///
/// assert_eq!(Words.parse("port 80")?, json!({"port": "80"}));
/// assert_eq!(Words.write(&json!({"port": "80"}))?, "port 80\n");
/// occ_core::format::conformance::check(&Words, &json!({"name": "a", "zone": "b"}))?;
/// # Ok::<(), Findings>(())
/// ```
pub trait Format: fmt::Debug + Send + Sync + 'static {
    /// The name that `embedded` drift rules use, such as `yaml`.
    fn name(&self) -> &str;

    /// Reads text that is within the size limit and has no byte-order mark.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings>;

    /// Writes a document, with the same bytes for equal input.
    ///
    /// # Errors
    ///
    /// Fails for each key or value that would not read back unchanged.
    fn write(&self, document: &Value) -> Result<String, Findings>;

    /// Brings a typed layer to the form that [`read`](Self::read) gives, so that merging and protection see
    /// one spelling of each key. `None` means that it has that form already. The layer's null values, which set
    /// nothing, have been removed before this is called.
    ///
    /// # Errors
    ///
    /// Fails for each key or value that the format cannot hold.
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

    /// Whether the order of a text's keys is kept. If so, [`write_with_layout`](Self::write_with_layout) must follow it.
    fn key_order(&self) -> KeyOrder {
        KeyOrder::Sorted
    }

    /// Reads text together with the spelling of its scalars, and with the order of its keys if `order` asks for that.
    /// By default the order comes from [`lines`](Self::lines).
    ///
    /// # Errors
    ///
    /// Fails as [`read`](Self::read) does.
    fn read_with_layout(
        &self,
        text: &str,
        limits: &Limits,
        order: KeyOrder,
    ) -> Result<Parsed, Findings> {
        let document = self.read(text, limits)?;
        let layout = match order {
            KeyOrder::Sorted => Layout::new(),
            KeyOrder::AsWritten => order::from_positions(&document, self.lines(text)),
        };
        Ok(Parsed::new(document, layout))
    }

    /// Writes a document in the order and spelling of its layout. By default the layout is ignored.
    ///
    /// # Errors
    ///
    /// Fails as [`write`](Self::write) does.
    fn write_with_layout(&self, document: &Value, _layout: &Layout) -> Result<String, Findings> {
        self.write(document)
    }

    /// Which spellings are one setting, and which keys load other files. By default each key is a setting of its own.
    fn keys(&self) -> Option<&dyn Keys> {
        None
    }

    /// The keys that differ here, but that many of this format's programs take for one.
    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::None
    }

    /// How this format's programs refer from one value to another. So many expand `${name}` that it is the default.
    fn placeholders(&self) -> Placeholders {
        Placeholders::Dollar
    }

    /// The most levels of maps in a document: 1 if it is flat, 2 if it has sections, and `None` if they nest freely.
    fn map_levels(&self) -> Option<usize> {
        None
    }

    /// Warnings about users' values and secrets that can be written, but that some programs would misread.
    fn doubts(&self, _values: &Value) -> Findings {
        Findings::new()
    }

    /// Warnings about keys that an override has set, but that may have no effect where they stand in the merged file.
    /// Only a format that has [`keys`](Self::keys) is asked.
    fn doubts_about_position(
        &self,
        _document: &Value,
        _layout: &Layout,
        _overridden: &BTreeSet<Pointer>,
    ) -> Findings {
        Findings::new()
    }
}

/// Conveniences for every [`Format`].
pub trait FormatExt: Format {
    /// Parses text within the default [`Limits`]. A byte-order mark is dropped.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn parse(&self, text: &str) -> Result<Value, Findings> {
        self.parse_within(text, &Limits::default())
    }

    /// Parses text within the given limits. A byte-order mark is dropped.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn parse_within(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
        limits.check_text(text.len())?;
        let text = without_bom(text);
        let document = self
            .read(text, limits)
            .map_err(|findings| pasted::with_likely_remedies(findings, text))?;
        limits.check_nesting(&document)?;
        Ok(document)
    }

    /// Parses text, and keeps the order and spelling that matter in this format.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn parse_with_layout(&self, text: &str, limits: &Limits) -> Result<Parsed, Findings> {
        limits.check_text(text.len())?;
        let text = without_bom(text);
        let parsed = self
            .read_with_layout(text, limits, self.key_order())
            .map_err(|findings| pasted::with_likely_remedies(findings, text))?;
        limits.check_nesting(&parsed.document)?;
        Ok(parsed)
    }

    /// Writes a document, reads the text back, and compares. Every rendered file is written this way.
    ///
    /// # Errors
    ///
    /// Fails if the format refuses the document, or if the text does not say what the document does.
    fn write_checked(&self, document: &Value, layout: &Layout) -> Result<String, Findings> {
        let text = self.write_with_layout(document, layout)?;
        read_back::check(self, &text, document, layout)?;
        Ok(text)
    }
}

impl<F: Format + ?Sized> FormatExt for F {}

/// Text without its byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A file's bytes as text.
///
/// # Errors
///
/// Fails with the line of the first byte that is not UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str, Finding> {
    std::str::from_utf8(bytes).map_err(|error| {
        let valid_start = &bytes[..error.valid_up_to()];
        let line = valid_start.split(|byte| *byte == b'\n').count();
        Finding::error("not-utf8", "the text is not UTF-8", "save it as UTF-8").on_line(line)
    })
}
