//! Java properties.
//!
//! The java-properties crate writes `\u` escapes without their leading zeros and cannot read surrogate
//! pairs, so this format has its own reader and writer.

mod escapes;

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, Parsed, TextLayout, scalar_text, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use self::escapes::{escape_key, escape_value, unescape};
use crate::{
    sections::as_map,
    text::{numbered_lines, syntax, unwritable},
};

const SPACE: [char; 3] = [' ', '\t', '\u{c}'];

/// Java properties: a flat map of text, in whose keys dots are literal. As in Java, the last of a repeated
/// key wins. Output is ASCII, so it reads the same as Latin-1 and as UTF-8.
///
/// ```
/// use occ::format::{Properties, FormatExt};
/// use serde_json::json;
///
/// assert_eq!(Properties.parse("server.port: 80")?, json!({"server.port": "80"}));
/// assert_eq!(Properties.print(&json!({"city": "Köln"}))?, "city=K\\u00F6ln\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties;

impl Format for Properties {
    fn name(&self) -> &str {
        "properties"
    }

    fn read(&self, text: &str, _: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        refuse_further_documents(text)?;
        let mut document = Map::new();
        let mut layout = TextLayout::default();
        for line in logical_lines(text) {
            let property = line.property()?;
            layout.set_key(&property.key, TextLayout::on_line(line.number, detail));
            document.insert(property.key, property.value.into());
        }
        Ok(Parsed::new(document.into(), layout))
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        let normalized = self.normalize(document)?.unwrap_or_default();
        let mut text = String::new();
        for (key, value) in layout.entries(as_map(&normalized, "keys")?) {
            let value = value.as_str().unwrap_or_default();
            text += &format!("{}={}\n", escape_key(key), escape_value(value));
        }
        Ok(text)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let mut normalized = Map::new();
        let mut findings = Findings::new();
        for (key, value) in sorted_entries(as_map(layer, "keys")?) {
            if let Some(text) = scalar_text(value) {
                normalized.insert(key.clone(), text.into());
            } else {
                let remedy = "write the whole dotted key, and join a list into one text";
                let finding = unwritable("a property cannot hold nested values", remedy);
                findings.push(finding.at(Pointer::root().join(key)));
            }
        }
        findings.into_warnings()?;
        Ok(Some(normalized.into()))
    }

    /// Java takes every other word for false.
    fn words_for(&self, meaning: bool) -> Vec<&str> {
        vec![if meaning { "true" } else { "false" }]
    }

    fn map_levels(&self) -> Option<usize> {
        Some(1)
    }
}

/// Spring Boot cuts a file at `#---` into documents that each have their own conditions. Like Spring, this takes a
/// separator next to another comment for a comment.
fn refuse_further_documents(text: &str) -> Result<(), Finding> {
    let is_comment = |line: &str| line.trim_start_matches(SPACE).starts_with(['#', '!']);
    let mut lines = numbered_lines(text).peekable();
    let mut previous = "";
    let mut has_keys = false;
    while let Some((number, line)) = lines.next() {
        if has_keys
            && matches!(line.trim_end_matches(SPACE), "#---" | "!---")
            && !is_comment(previous)
            && lines.peek().is_some_and(|(_, next)| !is_comment(next))
        {
            let message =
                "Spring Boot starts another document at this line, and the two would be joined";
            let remedy =
                "put each document into a file of its own; if this is a comment, add a dash";
            return Err(syntax(number, message, remedy));
        }
        has_keys |= !is_comment(line) && !line.trim().is_empty();
        previous = line;
    }
    Ok(())
}

/// The text of one property, with its continuation lines joined.
struct LogicalLine {
    /// The number of the line on which it starts.
    number: usize,
    text: String,
}

struct Property {
    key: String,
    value: String,
}

fn logical_lines(text: &str) -> Vec<LogicalLine> {
    let mut logical_lines = Vec::new();
    let mut lines = numbered_lines(text);
    while let Some((number, line)) = lines.next() {
        let mut part = line.trim_start_matches(SPACE);
        // A lone backslash continues an empty line, so the next line starts afresh and may be a comment.
        if part.is_empty() || part == "\\" || part.starts_with(['#', '!']) {
            continue;
        }
        let mut text = String::new();
        while let Some(start) = without_continuation(part) {
            text += start;
            let (_, next_line) = lines.next().unwrap_or_default();
            part = next_line.trim_start_matches(SPACE);
        }
        text += part;
        logical_lines.push(LogicalLine { number, text });
    }
    logical_lines
}

/// The line without its last backslash, if that joins the next line to it. Two backslashes are an escaped one.
fn without_continuation(line: &str) -> Option<&str> {
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    if backslashes % 2 == 1 {
        line.strip_suffix('\\')
    } else {
        None
    }
}

impl LogicalLine {
    fn property(&self) -> Result<Property, Finding> {
        let (key, rest) = self.text.split_at(end_of_key(&self.text));
        let rest = rest.trim_start_matches(SPACE);
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
        let value = value.trim_start_matches(SPACE);

        let (Some(key), Some(value)) = (unescape(key), unescape(value)) else {
            let remedy = "follow `\\u` with the four hex digits of a character, or write `\\\\` for a backslash";
            return Err(syntax(self.number, "a `\\u` escape is malformed", remedy));
        };
        Ok(Property { key, value })
    }
}

/// The offset of the first space, `=` or `:` that is not escaped.
fn end_of_key(line: &str) -> usize {
    let mut chars = line.char_indices();
    while let Some((offset, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if SPACE.contains(&c) || c == '=' || c == ':' {
            return offset;
        }
    }
    line.len()
}
