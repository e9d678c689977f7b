//! How a dialect reads and writes one value.

use std::iter::Peekable;

use occ_core::{Finding, Findings, format::Spelling, model::Pointer};
use serde_json::Value;

/// How one program spells values. Implement it where [`Quoting`](super::Quoting) is not enough.
///
/// Keys come as documents hold them. No finding may quote a value, which may be a password.
pub trait ValueSyntax: Send + Sync + 'static {
    /// Reads a value, and what else is on its line. The engine adds the line's number to an error.
    ///
    /// # Errors
    ///
    /// Fails if the program would refuse the value, or if its meaning is unclear.
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding>;

    /// Spells a value so that the program reads exactly that. Where a key may stand alone, an empty result has it do so.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot hold the value.
    fn write(&self, key: &str, value: &str) -> Result<String, Finding>;

    /// Brings a typed value to the form that [`read`](Self::read) gives.
    ///
    /// # Errors
    ///
    /// Fails if the program would not do what the value asks for.
    fn normalize(&self, _key: &str, value: &str) -> Result<String, Finding> {
        Ok(value.to_owned())
    }

    /// A warning about an override's value that can be written, but that the program takes otherwise than it looks.
    fn doubt(&self, _key: &str, _value: &str) -> Option<Finding> {
        None
    }

    /// What is wrong with the lines of a merged file together, although each of them is right.
    fn review(&self, _document: &Value) -> Findings {
        Findings::new()
    }
}

/// A value that has been read.
#[derive(Clone)]
#[non_exhaustive]
pub struct ReadValue {
    /// What the program gets.
    pub value: String,
    /// What must be written in place of the value, since the program would read something else from that alone.
    pub spelling: Option<Spelling>,
}

impl ReadValue {
    /// A value that the writer may spell as it likes.
    pub fn new(value: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            spelling: None,
        }
    }

    /// A value that must be written as `source`. The program puts the values at `references` into it.
    pub(crate) fn spelt(value: impl Into<String>, source: &str, references: Vec<Pointer>) -> Self {
        let value = value.into();
        let mut spelling = Spelling::new(source, &value.as_str().into());
        spelling.references = references;
        Self {
            value,
            spelling: Some(spelling),
        }
    }
}

/// Shows no value, which may be a password.
impl std::fmt::Debug for ReadValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ReadValue(..)")
    }
}

/// The lines that have not been read yet, each with its number.
pub(super) type Lines<'a> = Peekable<Box<dyn Iterator<Item = (usize, &'a str)> + 'a>>;

/// The text from the start of a value on.
pub struct ValueText<'text, 'reader> {
    pub(super) section: Option<&'reader str>,
    pub(super) key: &'reader str,
    pub(super) rest_of_line: Option<&'text str>,
    pub(super) indent: usize,
    pub(super) lines: &'reader mut Lines<'text>,
    pub(super) warning: Option<Finding>,
}

impl<'text> ValueText<'text, '_> {
    /// The section that the value is in.
    pub(crate) fn section(&self) -> Option<&str> {
        self.section
    }

    /// The value's key.
    pub(crate) fn key(&self) -> &str {
        self.key
    }

    /// All that follows the separator on the key's line, with any space and comment.
    pub fn rest_of_line(&self) -> &'text str {
        self.rest_of_line.unwrap_or_default()
    }

    /// Whether the key stands alone, in a dialect with [flags](super::Dialect::flags).
    pub(crate) fn is_flag(&self) -> bool {
        self.rest_of_line.is_none()
    }

    /// The number of space characters before the key.
    pub(crate) fn indent(&self) -> usize {
        self.indent
    }

    /// The next line, which stays unread.
    pub(crate) fn peek_line(&mut self) -> Option<&'text str> {
        self.lines.peek().map(|(_, line)| *line)
    }

    /// Takes the next line as a part of this value.
    pub fn next_line(&mut self) -> Option<&'text str> {
        self.lines.next().map(|(_, line)| line)
    }

    /// Says that the value is read as the program reads it, but perhaps not as its author meant.
    pub(crate) fn warn(&mut self, warning: Finding) {
        self.warning = Some(warning);
    }
}

/// Shows no text, which may be a password.
impl std::fmt::Debug for ValueText<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ValueText(..)")
    }
}

pub(super) fn malformed(message: &str, remedy: &str) -> Finding {
    Finding::error("syntax", message, remedy)
}

pub(super) fn unclosed_quote() -> Finding {
    malformed("a quote in the value is not closed", "close it")
}

/// The warning for a comment that starts within a word, as in `ab#cd`.
pub(super) fn cut_by_comment() -> Finding {
    let message =
        "a comment starts within the value, so the program reads only what comes before it";
    let remedy = "quote the value, or put a space before the comment";
    Finding::warning("inline-comment", message, remedy)
}

/// Whether the comment that follows this text touches its last word.
pub(super) fn touches_comment(before_comment: &str) -> bool {
    !before_comment.ends_with(char::is_whitespace)
}
