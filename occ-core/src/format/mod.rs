//! File formats: the [`Format`] trait, JSON, and what helps to write another one.
//!
//! A format turns text into a *document*, which is a JSON value, and back. What the text says beyond its values, such
//! as the order of its keys, is its [`TextLayout`].
//!
//! ```
//! use occ::format::{FormatExt, Json};
//! use serde_json::json;
//!
//! let document = Json.parse(r#"{"port": 80}"#)?;
//! assert_eq!(document, json!({"port": 80}));
//! assert_eq!(Json.print(&document)?, "{\n  \"port\": 80\n}\n");
//! # Ok::<(), occ::Findings>(())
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
pub use layout::{Detail, KeyOrder, Parsed, Spelling, TextLayout};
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
/// use occ::{Finding, Findings, Limits};
/// use occ::format::{Detail, Format, FormatExt, TextLayout, Parsed, sorted_entries};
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
///     fn read(&self, text: &str, _: &Limits, _: Detail) -> Result<Parsed, Findings> {
///         let mut document = Map::new();
///         for (index, line) in text.lines().enumerate() {
///             if let Some((name, value)) = line.split_once(' ') {
///                 document.insert(name.to_owned(), value.into());
///             } else if !line.is_empty() {
///                 let finding = Finding::error("syntax", "the line has no value", "add one");
///                 return Err(finding.on_line(index + 1).into());
///             }
///         }
///         Ok(Parsed::new(document.into(), TextLayout::default()))
///     }
///
///     fn write(&self, document: &Value, _: &TextLayout) -> Result<String, Findings> {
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
/// assert_eq!(Words.print(&json!({"port": "80"}))?, "port 80\n");
/// occ::format::conformance::check(&Words, &json!({"name": "a", "zone": "b"}))?;
/// # Ok::<(), Findings>(())
/// ```
pub trait Format: fmt::Debug + Send + Sync + 'static {
    /// The name that `embedded` drift rules use, such as `yaml`.
    fn name(&self) -> &str;

    /// Reads text that is within the size limit and has no byte-order mark. `detail` says how much of its layout is
    /// needed. A format that knows nothing of order or spelling gives an empty one.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings>;

    /// Writes a document in the order and spelling of its layout, with the same bytes for equal input.
    ///
    /// # Errors
    ///
    /// Fails for each key or value that would not read back unchanged.
    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings>;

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

    /// The text of a number without what the program skips in it, such as the underscores of `1_000`.
    fn digits_of(&self, number: &str) -> String {
        number.to_owned()
    }

    /// Whether a list stands for a repeated key, as in INI. Such a list is compared and reported as one value.
    fn repeats_keys(&self) -> bool {
        false
    }

    /// Whether the order of a text's keys is kept. If so, [`write`](Self::write) must follow it.
    fn key_order(&self) -> KeyOrder {
        KeyOrder::Sorted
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

    /// In a format of elements, such as XML, the key under which an element holds its text. There a map can be repeated
    /// as any value can, and a scalar is short for a map with only this key.
    fn text_key(&self) -> Option<&str> {
        None
    }

    /// Whether the document is a list of parts that set the same keys, so that a later part wins over an earlier one.
    fn has_several_documents(&self) -> bool {
        false
    }

    /// Whether programs refuse `2` where they expect `2.0`.
    fn has_float_type(&self) -> bool {
        false
    }

    /// The words that the program takes for true, or for false, where a value has no type. Their case does not count,
    /// and the first is the usual one.
    fn words_for(&self, meaning: bool) -> Vec<&str> {
        if meaning {
            vec!["true", "on", "yes", "1"]
        } else {
            vec!["false", "off", "no", "0"]
        }
    }

    /// What is wrong with a merged file as a whole, although each of its values can be written.
    fn review(&self, _document: &Value) -> Findings {
        Findings::new()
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
        _layout: &TextLayout,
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
        Ok(read_within(self, text, limits, Detail::Values)?.document)
    }

    /// Parses text, and keeps the order and spelling that matter in this format.
    ///
    /// # Errors
    ///
    /// Fails if the text is malformed, or passes one of the limits.
    fn parse_with_layout(&self, text: &str, limits: &Limits) -> Result<Parsed, Findings> {
        let detail = match self.key_order() {
            KeyOrder::Sorted => Detail::Spelling,
            KeyOrder::AsWritten => Detail::Positions,
        };
        read_within(self, text, limits, detail)
    }

    /// The line of each key, for findings. A text that is refused has none.
    fn key_lines(&self, text: &str) -> BTreeMap<Pointer, usize> {
        match read_within(self, text, &Limits::default(), Detail::Positions) {
            Ok(parsed) => parsed.layout.key_lines(),
            Err(_) => BTreeMap::new(),
        }
    }

    /// Writes typed values, with sorted keys.
    ///
    /// # Errors
    ///
    /// Fails for each key or value that the format cannot hold.
    fn print(&self, values: &Value) -> Result<String, Findings> {
        let normalized = self.normalize(values)?;
        self.write(
            normalized.as_ref().unwrap_or(values),
            &TextLayout::default(),
        )
    }

    /// Writes a document, reads the text back, and compares. Every rendered file is written this way.
    ///
    /// # Errors
    ///
    /// Fails if the format refuses the document, or if the text does not say what the document does.
    fn write_checked(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        let text = self.write(document, layout)?;
        read_back::check(self, &text, document, layout)?;
        Ok(text)
    }
}

impl<F: Format + ?Sized> FormatExt for F {}

/// Whether the items of a list are further places for the same settings, so that a path without an index names them all.
pub(crate) fn has_repeated_maps(format: &dyn Format) -> bool {
    format.text_key().is_some() || format.has_several_documents()
}

fn read_within<F: Format + ?Sized>(
    format: &F,
    text: &str,
    limits: &Limits,
    detail: Detail,
) -> Result<Parsed, Findings> {
    limits.check_text(text.len())?;
    let text = without_bom(text);
    let parsed = format
        .read(text, limits, detail)
        .map_err(|findings| pasted::with_likely_remedies(findings, text))?;
    limits.check_nesting(&parsed.document)?;
    Ok(parsed)
}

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
