//! Block-style YAML in which a string is bare only if every reader takes it for a string.

use std::borrow::Cow;

use occ_core::format::{TextLayout, number_text};
use serde_json::{Map, Number, Value};

/// Readers look at most 1,024 characters ahead for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// The words that some reader takes for a boolean or for null, in some mix of cases.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(super) fn document(value: &Value, layout: &TextLayout) -> String {
    // A literal block at the root would need other indentation, so a text there stays on one line.
    if let Value::String(text) = value
        && layout.spelling_of(value).is_none()
    {
        return format!("{}\n", string(text));
    }
    let mut writer = Writer::default();
    writer.value(value, layout, 0);
    writer.text
}

/// Each method starts where the text ends, indents its further lines by `indent`, and ends its last line.
#[derive(Default)]
struct Writer {
    text: String,
}

impl Writer {
    fn value(&mut self, value: &Value, layout: &TextLayout, indent: usize) {
        if let Some(spelling) = layout.spelling_of(value) {
            if !value.is_object() && !value.is_array() {
                self.end_line_with(&spelling.text);
                return;
            }
            // The spelling of a map or a list is its tag, which stands before it.
            self.text += &spelling.text;
            if is_block(value) {
                self.start_line(indent);
            } else {
                self.text.push(' ');
            }
        }
        match value {
            Value::Object(map) if !map.is_empty() => self.map(map, layout, indent),
            Value::Array(items) if !items.is_empty() => self.list(items, layout, indent),
            Value::String(text) if fits_literal_block(text) => self.literal_block(text, indent),
            Value::String(text) => self.end_line_with(&string(text)),
            Value::Number(value) => self.end_line_with(&number(value)),
            // YAML spells `{}`, `[]`, null and the booleans as JSON does.
            _ => self.end_line_with(&value.to_string()),
        }
    }

    fn map(&mut self, map: &Map<String, Value>, layout: &TextLayout, indent: usize) {
        for (index, (name, value)) in layout.entries(map).into_iter().enumerate() {
            if index > 0 {
                self.indent(indent);
            }
            let layout = layout.key(name);
            // The reader marks a bare key such as `80`, which would lose its type in quotes.
            let spelt_name = if layout.key_is_marked {
                name.into()
            } else {
                string(name)
            };
            self.text += &key(&spelt_name, indent);
            if is_block(value) && layout.spelling_of(value).is_none() {
                self.start_line(indent + 2);
            } else {
                self.text.push(' ');
            }
            self.value(value, layout, indent + 2);
        }
    }

    fn list(&mut self, items: &[Value], layout: &TextLayout, indent: usize) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.indent(indent);
            }
            self.text += "- ";
            self.value(item, layout.item(index), indent + 2);
        }
    }

    fn literal_block(&mut self, text: &str, indent: usize) {
        self.end_line_with(if text.ends_with('\n') { "|" } else { "|-" });
        for line in text.lines() {
            if !line.is_empty() {
                self.indent(indent);
            }
            self.end_line_with(line);
        }
    }

    fn indent(&mut self, spaces: usize) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
    }

    fn start_line(&mut self, indent: usize) {
        self.text.push('\n');
        self.indent(indent);
    }

    fn end_line_with(&mut self, text: &str) {
        self.text += text;
        self.text.push('\n');
    }
}

/// A key that is spelt already, up to its colon.
pub(crate) fn key(spelt: &str, indent: usize) -> String {
    if spelt.len() > LONGEST_SIMPLE_KEY {
        format!("? {spelt}\n{}:", " ".repeat(indent))
    } else {
        format!("{spelt}:")
    }
}

/// Whether the value is a map or a list that takes lines of its own.
fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// YAML 1.1 takes a number for a float only with a dot, and a sign on its exponent.
pub(super) fn number(number: &Number) -> String {
    let text = number_text(number);
    let Some((digits, exponent)) = text.split_once('e') else {
        return text;
    };
    let fraction = if digits.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with('-') { "" } else { "+" };
    format!("{digits}{fraction}e{sign}{exponent}")
}

/// The text on one line, in quotes unless every reader takes it for text without them.
fn string(text: &str) -> Cow<'_, str> {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./:@ ".contains(&byte))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !KEYWORDS
            .iter()
            .any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_bare {
        text.into()
    } else {
        quoted(text).into()
    }
}

/// Whether the text has several lines that `|` holds without any further indicator.
fn fits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text
            .split('\n')
            .all(|line| !line.ends_with(char::is_whitespace) && !line.contains(needs_escape))
}

fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if needs_escape(c) => out += &format!("\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out + "\""
}
