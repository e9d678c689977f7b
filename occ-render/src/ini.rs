//! Plain INI, as far as its many readers agree.

use std::{borrow::Cow, collections::BTreeSet};

use occ_core::{
    Finding, Findings, Limits,
    format::{
        Detail, Format, KeyOrder, Keys, Line, Lookalikes, Parsed, Placeholders, TextLayout,
        sorted_entries,
    },
    model::Pointer,
};
use serde_json::{Map, Value};

use crate::{
    collector::Collector,
    sections::{as_map, one_line_values, option, values},
    text::{is_python_space, numbered_lines, syntax, unwritable},
};

/// The words with which PgBouncer and MySQL load another file.
const INCLUDES: [&str; 3] = ["%include", "!include", "!includedir"];

/// Plain INI: `[section]` and `key = value`, with no quoting, escapes or continuation lines.
///
/// A document is a map of sections, beside the keys that come before any section. A repeated key is a list. What INI
/// readers disagree on is refused or gets a warning. A line such as `%include FILE` is a directive, under that word
/// as its key. Where you know the reader, prefer its [`Dialect`](crate::Dialect).
///
/// ```
/// use occ::format::{Ini, FormatExt};
/// use serde_json::json;
///
/// let document = Ini.parse("[server]\nport = 80\nhost = a\nhost = b")?;
/// assert_eq!(document, json!({"server": {"port": "80", "host": ["a", "b"]}}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Ini;

enum TextLine<'a> {
    Section(&'a str),
    Option { key: &'a str, value: &'a str },
}

fn classify(number: usize, line: &str) -> Result<TextLine<'_>, Finding> {
    if line.ends_with('\\') {
        let remedy = "put the whole value on one line";
        return Err(syntax(number, "the line ends in a backslash", remedy));
    }
    if let Some((key, file)) = line.split_once([' ', '\t'])
        && INCLUDES.contains(&key)
    {
        return Ok(TextLine::Option {
            key,
            value: file.trim(),
        });
    }
    let is_name = |name: &str| !name.ends_with('\\') && !name.trim().is_empty();
    if let Some(header) = line.strip_prefix('[') {
        if let Some(name) = header.strip_suffix(']')
            && is_name(name)
            && !name.contains(']')
        {
            return Ok(TextLine::Section(name.trim()));
        }
    } else if let Some((key, value)) = line.split_once(['=', ':'])
        && is_name(key)
    {
        let (key, value) = (key.trim(), value.trim());
        return Ok(TextLine::Option { key, value });
    }
    let message = "the line is neither a section nor an option";
    let remedy = "write `[section]` or `key = value` on one line, or start a comment with `#`";
    Err(syntax(number, message, remedy))
}

fn read(text: &str, detail: Detail) -> Result<Parsed, Finding> {
    let mut collector = Collector::new(detail);
    let mut indent_of_last_key = None;
    for (number, indented) in numbered_lines(text) {
        let line = indented.trim();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let indent = indented.len() - indented.trim_start().len();
        if indent_of_last_key.is_some_and(|last| indent > last) {
            let message =
                "the line is indented, so some programs take it for a part of the value above";
            let remedy = "put that value on one line, or remove the indentation";
            collector.warn(Finding::warning("indented-line", message, remedy).on_line(number));
        }
        match classify(number, line)? {
            TextLine::Section(name) => {
                if collector.has_section(name) {
                    let message = "the section is given twice, and a key that is set in it replaces those of both parts";
                    let remedy = "join the parts, unless the program reads each on its own";
                    let warning = Finding::warning("repeated-section", message, remedy);
                    collector.warn(warning.on_line(number));
                }
                collector.open_section(name, number)?;
                indent_of_last_key = None;
            }
            TextLine::Option { key, value } => {
                if value.contains(" #") || value.contains(" ; ") {
                    let message =
                        "some programs take the end of this value for a comment, and others do not";
                    let remedy = "put a comment on a line of its own";
                    let warning = Finding::warning("inline-comment", message, remedy);
                    collector.warn(warning.on_line(number));
                } else if value.contains(['#', ';']) {
                    let place = Pointer::from_iter(collector.section().into_iter().chain([key]));
                    collector.warn(ambiguous_value().at(place).on_line(number));
                }
                let layout = collector.layout_at(number);
                collector.table().append(key, value.into(), layout);
                indent_of_last_key = Some(indent);
            }
        }
    }
    Ok(collector.finish())
}

impl Format for Ini {
    fn name(&self) -> &str {
        "ini"
    }

    fn read(&self, text: &str, _: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Ok(read(text, detail)?)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let mut findings = Findings::new();
        let normalized = normalize_map(as_map(layer, "sections")?, &Pointer::root(), &mut findings);
        findings.into_warnings()?;
        Ok(Some(normalized))
    }

    fn repeats_keys(&self) -> bool {
        true
    }

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        let normalized = self.normalize(document)?.unwrap_or_default();
        let mut text = String::new();
        for line in layout.lines(as_map(&normalized, "sections")?) {
            match line {
                Line::Header(name) if text.is_empty() => text.extend(["[", name, "]\n"]),
                Line::Header(name) => text.extend(["\n[", name, "]\n"]),
                Line::Entry(entry) => match entry.value.as_str().unwrap_or_default() {
                    file if INCLUDES.contains(&entry.key) => {
                        text.extend([entry.key, " ", file, "\n"])
                    }
                    "" => text.extend([entry.key, " =\n"]),
                    value => text.extend([entry.key, " = ", value, "\n"]),
                },
                _ => {}
            }
        }
        Ok(text)
    }

    fn keys(&self) -> Option<&dyn Keys> {
        Some(self)
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::DollarOrPercent
    }

    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::CaseAndDashes
    }

    fn map_levels(&self) -> Option<usize> {
        Some(2)
    }

    fn doubts(&self, values: &Value) -> Findings {
        let mut findings = Findings::new();
        add_doubts(values, &Pointer::root(), &mut findings);
        findings
    }
}

impl Keys for Ini {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        key.into()
    }

    /// To Python, each section inherits the keys of `DEFAULT`.
    fn also_sets(&self, depth: usize, setting: &str, _other: &str) -> bool {
        depth == 0 && setting == "DEFAULT"
    }

    fn adds_up(&self, _key: &str) -> bool {
        true
    }

    fn is_directive(&self, key: &str, _value: &Value) -> bool {
        INCLUDES.contains(&key)
    }
}

fn add_doubts(value: &Value, place: &Pointer, findings: &mut Findings) {
    if let Value::Object(map) = value {
        for (key, value) in sorted_entries(map) {
            add_doubts(value, &place.join(key), findings);
        }
        return;
    }
    if values(value).is_ok_and(|texts| texts.iter().any(|text| is_doubtful(text))) {
        findings.push(ambiguous_value().at(place));
    }
}

fn ambiguous_value() -> Finding {
    let message = "some INI readers cut a value at `#` or `;`, and Python's fails on `%`; this one holds such a character";
    let remedy = "check what the program reads, or use a value without these characters";
    Finding::warning("ambiguous-value", message, remedy)
}

/// `%(` is left alone, since it starts a reference that the author has meant for Python.
fn is_doubtful(value: &str) -> bool {
    value.contains(['#', ';']) || value.replace("%(", "").contains('%')
}

/// Normalizes the document or one of its sections. What is refused is reported and left out.
fn normalize_map(map: &Map<String, Value>, parent: &Pointer, findings: &mut Findings) -> Value {
    let may_hold_sections = parent.as_str().is_empty();
    let mut lowercase_names = BTreeSet::new();
    let mut normalized = Map::new();
    for (name, value) in sorted_entries(map) {
        let place = parent.join(name);
        let is_section = may_hold_sections && value.is_object();
        if let Err(finding) = check_name(name, is_section, &mut lowercase_names) {
            findings.push(finding.at(place));
            continue;
        }
        let value = match value {
            Value::Object(options) if is_section => Ok(normalize_map(options, &place, findings)),
            _ => normalize_option(value).map_err(|finding| finding.at(place)),
        };
        if let Some(value) = findings.keep(value) {
            normalized.insert(name.clone(), value);
        }
    }
    normalized.into()
}

/// Checks a name, and adds it to the `lowercase_names` of those beside it.
fn check_name(
    name: &str,
    is_section: bool,
    lowercase_names: &mut BTreeSet<String>,
) -> Result<(), Finding> {
    let ends_name: &[char] = if is_section { &[']'] } else { &['=', ':'] };
    if name.is_empty()
        || !is_verbatim(name)
        || name.starts_with(['#', ';', '[', '\u{feff}'])
        || name.contains(char::is_control)
        || name.contains(ends_name)
    {
        let remedy = "remove the spaces around it, and its punctuation";
        return Err(unwritable("an INI file cannot hold this name", remedy));
    }
    let is_new = lowercase_names.insert(name.to_lowercase());
    if !is_new {
        let message = "another name differs only in case";
        return Err(Finding::error("duplicate-key", message, "use one spelling"));
    }
    Ok(())
}

fn normalize_option(value: &Value) -> Result<Value, Finding> {
    let values = one_line_values(value)?;
    if !values.iter().all(|text| is_verbatim(text)) {
        let message = "INI cannot hold a value with space at either end, or a backslash at its end";
        return Err(unwritable(message, "remove it"));
    }
    Ok(option(values))
}

/// Whether readers keep the text as it is. They strip space at its ends, and some take a last backslash for a continuation.
fn is_verbatim(text: &str) -> bool {
    text.trim_matches(is_python_space) == text && !text.ends_with('\\')
}
