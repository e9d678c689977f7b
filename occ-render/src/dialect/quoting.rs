//! Quotes, escapes and trailing comments, as data.

use std::{iter::Peekable, str::Chars};

use occ_core::Finding;

use super::{
    ReadValue, ValueSyntax, ValueText,
    value::{cut_by_comment, malformed, touches_comment, unclosed_quote},
};
use crate::text::{decoded, line_break, unwritable};

/// How a program quotes a value on one line. A value is written bare if that is safe, and in quotes otherwise.
///
/// ```
/// use occ::format::dialect::{Dialect, Quoting};
/// use occ::format::FormatExt;
/// use serde_json::json;
///
/// let quoting = Quoting::new().quotes(&['"']).escapes(&[('n', '\n')]);
/// let text = Dialect::new("app").values(quoting).print(&json!({"a": "plain", "b": "two\nlines"}))?;
/// assert_eq!(text, "a = plain\nb = \"two\\nlines\"\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Quoting {
    quotes: &'static [char],
    doubles_quotes: bool,
    /// This is `None` if a backslash is an ordinary character.
    escapes: Option<&'static [(char, char)]>,
    has_octal_escapes: bool,
    comments: &'static [char],
    is_required: bool,
}

impl Quoting {
    /// A value is the rest of its line, without the space around it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the characters that may enclose a value. The first one that can hold a value is written.
    pub fn quotes(mut self, quotes: &'static [char]) -> Self {
        self.quotes = quotes;
        self
    }

    /// Says that two quotes within a quoted value stand for one.
    pub(crate) fn doubled_quotes(mut self) -> Self {
        self.doubles_quotes = true;
        self
    }

    /// Says that a backslash within quotes starts an escape. Each pair has the character after the backslash, and the
    /// one that it stands for. Any other character stands for itself there.
    pub fn escapes(mut self, pairs: &'static [(char, char)]) -> Self {
        self.escapes = Some(pairs);
        self
    }

    /// Says that an escape may also be a byte in up to three octal digits.
    pub(crate) fn octal_escapes(mut self) -> Self {
        self.has_octal_escapes = true;
        self
    }

    /// Sets the characters that start a comment behind a value.
    pub fn comments(mut self, starts: &'static [char]) -> Self {
        self.comments = starts;
        self
    }

    /// Writes each value in quotes, and reads a bare value only if it is one word.
    pub fn required(mut self) -> Self {
        self.is_required = true;
        self
    }

    fn read_bare(&self, text: &mut ValueText<'_, '_>) -> Result<String, Finding> {
        let mut value = text.rest_of_line();
        if let Some((before, _)) = value.split_once(self.comments) {
            if touches_comment(before) {
                text.warn(cut_by_comment());
            }
            value = before;
        }
        let value = value.trim();
        let ends_word = |c: char| c.is_whitespace() || "'\"‘’“”".contains(c);
        if self.is_required && (value.is_empty() || value.contains(ends_word)) {
            let quote = self.quotes.first().unwrap_or(&'"');
            let remedy = format!("write it as {quote}value{quote}");
            let message = "the value is missing, has several words, or is in quotes that the program does not know";
            return Err(malformed(message, &remedy));
        }
        Ok(value.to_owned())
    }

    /// `inner` starts behind the opening quote.
    fn read_quoted(&self, quote: char, inner: &str) -> Result<String, Finding> {
        // An octal escape gives one byte of a character, so the value is collected as bytes.
        let mut bytes = Vec::new();
        let mut chars = inner.chars().peekable();
        loop {
            let c = chars.next().ok_or_else(unclosed_quote)?;
            if c == quote {
                let is_doubled = self.doubles_quotes && chars.peek() == Some(&quote);
                if !is_doubled {
                    break;
                }
                chars.next();
            }
            if c == '\\' && self.escapes.is_some() {
                self.read_escape(&mut chars, &mut bytes)?;
            } else {
                push_char(c, &mut bytes);
            }
        }
        match chars.find(|c| !c.is_whitespace()) {
            Some(next) if !self.comments.contains(&next) => Err(malformed(
                "text follows the closing quote",
                "put the whole value within one pair of quotes",
            )),
            _ => decoded(bytes),
        }
    }

    /// Reads what follows a backslash, and adds the bytes that it stands for.
    fn read_escape(
        &self,
        chars: &mut Peekable<Chars<'_>>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Finding> {
        if self.has_octal_escapes && chars.peek().is_some_and(|c| c.is_digit(8)) {
            bytes.push(read_octal_byte(chars));
            return Ok(());
        }
        let escaped = chars.next().ok_or_else(unclosed_quote)?;
        let escapes = self.escapes.unwrap_or_default();
        match escapes.iter().find(|(letter, _)| *letter == escaped) {
            Some((_, meant)) => push_char(*meant, bytes),
            None => push_char(escaped, bytes),
        }
        Ok(())
    }

    fn is_safe_bare(&self, value: &str) -> bool {
        !self.is_required
            && value.trim() == value
            && (!value.is_empty() || self.quotes.is_empty())
            && !value.contains(self.quotes)
            && !value.contains(self.comments)
            && !value.contains(['\n', '\r'])
    }

    /// This is `None` if these quotes cannot hold the value.
    fn in_quotes(&self, quote: char, value: &str) -> Option<String> {
        let escapes = self.escapes.unwrap_or_default();
        let mut quoted = String::from(quote);
        for c in value.chars() {
            if let Some((letter, _)) = escapes.iter().find(|(_, meant)| *meant == c) {
                quoted.extend(['\\', *letter]);
            } else if c == quote && self.doubles_quotes {
                quoted.extend([c, c]);
            } else if (c == quote || c == '\\') && self.escapes.is_some() {
                quoted.extend(['\\', c]);
            } else if c == quote || c == '\n' || c == '\r' {
                return None;
            } else {
                quoted.push(c);
            }
        }
        quoted.push(quote);
        Some(quoted)
    }
}

fn push_char(c: char, bytes: &mut Vec<u8>) {
    bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
}

/// Reads up to three octal digits. As in C, what does not fit into a byte is dropped.
fn read_octal_byte(chars: &mut Peekable<Chars<'_>>) -> u8 {
    let mut code: u32 = 0;
    for _ in 0..3 {
        let Some(digit) = chars.peek().and_then(|c| c.to_digit(8)) else {
            break;
        };
        code = code * 8 + digit;
        chars.next();
    }
    let [lowest_byte, ..] = code.to_le_bytes();
    lowest_byte
}

impl ValueSyntax for Quoting {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        if text.is_flag() {
            return Ok(ReadValue::spelt("true", "", Vec::new()));
        }
        let mut chars = text.rest_of_line().trim_start().chars();
        let value = match chars.next() {
            Some(quote) if self.quotes.contains(&quote) => {
                self.read_quoted(quote, chars.as_str())?
            }
            _ => self.read_bare(text)?,
        };
        Ok(ReadValue::new(value))
    }

    fn write(&self, _key: &str, value: &str) -> Result<String, Finding> {
        if self.is_safe_bare(value) {
            return Ok(value.to_owned());
        }
        for quote in self.quotes {
            if let Some(quoted) = self.in_quotes(*quote, value) {
                return Ok(quoted);
            }
        }
        if value.contains(['\n', '\r']) {
            return Err(line_break());
        }
        // No quotes can hold the value. A quote within it does no harm in a bare value, though.
        let is_cut = value.contains(self.comments) || value.trim() != value;
        if !is_cut && !self.is_required && !value.starts_with(self.quotes) {
            return Ok(value.to_owned());
        }
        Err(unwritable(
            "this format has no quoting that can hold the value",
            "remove its quotes, its comment characters, or the space at its ends",
        ))
    }
}
