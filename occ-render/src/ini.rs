use std::collections::{BTreeMap, BTreeSet};

use ini::{EscapePolicy, LineSeparator, ParseOption, WriteOption};
use occ_core::{
    Finding, Findings, Limits,
    format::{Format, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use crate::{
    sections::{append, as_map, one_line_values, option},
    text::{is_python_space, numbered_lines, syntax, unwritable},
};

/// Plain INI: `[section]` and `key = value`, with no quoting, escapes or continuation lines.
///
/// A document is a map of sections, beside the keys that come before any section. A repeated key is a
/// list. What INI readers disagree on is refused, such as names that differ only in case.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ini;

enum Line<'a> {
    Section(&'a str),
    Option(&'a str),
}

fn meaningful_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let trimmed = numbered_lines(text).map(|(number, line)| (number, line.trim()));
    trimmed.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

/// rust-ini reads a malformed line together with the next, so each is judged first.
fn classify(number: usize, line: &str) -> Result<Line<'_>, Finding> {
    if line.ends_with('\\') {
        return Err(syntax(
            number,
            "the line ends in a backslash",
            "put the whole value on one line",
        ));
    }
    let (name, kind): (_, fn(_) -> _) = match line.strip_prefix('[') {
        Some(header) => (
            header.strip_suffix(']').filter(|name| !name.contains(']')),
            Line::Section,
        ),
        None => (
            line.split_once(['=', ':']).map(|(key, _)| key),
            Line::Option,
        ),
    };
    let name = name
        .filter(|name| !name.ends_with('\\'))
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let remedy = "write `[section]` or `key = value`, or start a comment with `#`";
    name.map(kind).ok_or_else(|| {
        syntax(
            number,
            "the line is neither a section nor an option",
            remedy,
        )
    })
}

impl Format for Ini {
    fn name(&self) -> &str {
        "ini"
    }

    fn read(&self, text: &str, _: &Limits) -> Result<Value, Findings> {
        let mut judged = String::new();
        for (number, line) in meaningful_lines(text) {
            classify(number, line)?;
            judged.extend([line, "\n"]);
        }
        let verbatim = ParseOption {
            enabled_quote: false,
            enabled_escape: false,
            ..ParseOption::default()
        };
        let parsed = ini::Ini::load_from_str_opt(&judged, verbatim)
            .map_err(|error| Finding::error("syntax", error.msg, "correct the syntax"))?;
        let mut document = Map::new();
        for (name, options) in &parsed {
            let section = match name {
                None => &mut document,
                Some(name) => document
                    .entry(name)
                    .or_insert(Map::new().into())
                    .as_object_mut()
                    .ok_or_else(|| {
                        Finding::error(
                            "duplicate-key",
                            "both a key and a section have this name",
                            "rename one",
                        )
                        .at(Pointer::root().join(name))
                    })?,
            };
            options
                .iter()
                .for_each(|(key, value)| append(section, key, value.to_owned()));
        }
        Ok(document.into())
    }

    fn write(&self, document: &Value) -> Result<String, Findings> {
        let normalized = self.normalize(document)?.unwrap_or_default();
        let (sections, keys): (Vec<_>, Vec<_>) = sorted_entries(as_map(&normalized, "sections")?)
            .into_iter()
            .partition(|(_, value)| value.is_object());
        let mut file = ini::Ini::new();
        *file.general_section_mut() = properties(keys)?;
        for (name, section) in sections {
            file.entry(Some(name.clone()))
                .or_insert(properties(sorted_entries(as_map(section, "options")?))?);
        }
        let layout = WriteOption {
            escape_policy: EscapePolicy::Nothing,
            line_separator: LineSeparator::CR,
            kv_separator: " = ",
        };
        let mut bytes = Vec::new();
        file.write_to_opt(&mut bytes, layout)
            .map_err(|error| unwritable(&error.to_string(), "try again"))?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text
            .trim_start()
            .lines()
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect())
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let mut findings = Findings::new();
        let normalized = normalize_map(as_map(layer, "sections")?, None, &mut findings);
        findings.into_warnings().map(|_| Some(normalized))
    }

    fn lines(&self, text: &str) -> BTreeMap<Pointer, usize> {
        let mut section = Pointer::root();
        let locate = |(number, line)| match classify(number, line).ok()? {
            Line::Section(name) => {
                section = Pointer::root().join(name);
                Some((section.clone(), number))
            }
            Line::Option(key) => Some((section.join(key), number)),
        };
        meaningful_lines(text).filter_map(locate).collect()
    }

    fn repeats_keys(&self) -> bool {
        true
    }
}

fn properties(options: Vec<(&String, &Value)>) -> Result<ini::Properties, Finding> {
    let mut properties = ini::Properties::new();
    for (key, option) in options {
        one_line_values(option)?
            .into_iter()
            .for_each(|value| properties.append(key, value));
    }
    Ok(properties)
}

fn normalize_map(
    map: &Map<String, Value>,
    section: Option<&Pointer>,
    findings: &mut Findings,
) -> Value {
    let mut folded_names = BTreeSet::new();
    let mut normalize_entry = |(name, value): (&String, &Value)| {
        let place = section.cloned().unwrap_or_default().join(name);
        let options = value.as_object().filter(|_| section.is_none());
        let normalized =
            check_name(name, options.is_some(), &mut folded_names).and_then(|()| match options {
                Some(options) => Ok(normalize_map(options, Some(&place), findings)),
                None => normalize_option(value),
            });
        Some((
            name.clone(),
            findings.keep(normalized.map_err(|finding| finding.at(place)))?,
        ))
    };
    sorted_entries(map)
        .into_iter()
        .filter_map(&mut normalize_entry)
        .collect()
}

fn check_name(
    name: &str,
    is_section: bool,
    folded_names: &mut BTreeSet<String>,
) -> Result<(), Finding> {
    let reserved = if is_section { [']', ']'] } else { ['=', ':'] };
    if name.is_empty()
        || !is_verbatim(name)
        || name.starts_with(['#', ';', '[', '\u{feff}'])
        || name.contains(|c: char| c.is_control() || reserved.contains(&c))
    {
        return Err(unwritable(
            "an INI file cannot hold this name",
            "remove its padding and punctuation",
        ));
    }
    match folded_names.insert(name.to_lowercase()) {
        true => Ok(()),
        false => Err(Finding::error(
            "duplicate-key",
            "another name differs only in case",
            "use one spelling",
        )),
    }
}

fn normalize_option(value: &Value) -> Result<Value, Finding> {
    let values = one_line_values(value)?;
    if !values.iter().all(|text| is_verbatim(text)) {
        let message = "INI cannot hold a value with space at either end, or a backslash at its end";
        return Err(unwritable(message, "remove it"));
    }
    Ok(option(values))
}

fn is_verbatim(text: &str) -> bool {
    text.trim_matches(is_python_space) == text && !text.ends_with('\\')
}
