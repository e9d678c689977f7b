//! Writing a document line by line.

use occ_core::{
    Finding, Findings,
    format::{Entry, Keys, Line, TextLayout},
    model::Pointer,
};
use serde_json::Value;

use super::{
    Dialect, Separator,
    normalize::{accept_key, check_number_of_values, outside_any_section, text_of},
    read,
};
use crate::{
    sections::as_map,
    text::{line_break, unwritable},
};

pub(super) fn document(
    dialect: &Dialect,
    document: &Value,
    layout: &TextLayout,
) -> Result<String, Findings> {
    let map = as_map(document, "keys")?;
    let lines = layout.lines(map);
    let marks_new_keys = all_keys_from_text_are_marked(&lines);
    let mut text = String::new();
    let mut findings = Findings::new();
    for (index, line) in lines.into_iter().enumerate() {
        let written = match line {
            // At the start of the file, the top section needs no header.
            Line::Header(name) if index == 0 && dialect.top_section() == Some(name) => continue,
            Line::Header(name) => {
                if !text.is_empty() {
                    text.push('\n');
                }
                header(dialect, name).map_err(|finding| finding.at(Pointer::root().join(name)))
            }
            Line::Entry(entry) => {
                let all_values = match entry.section {
                    Some(section) => &document[section][entry.key],
                    None => &document[entry.key],
                };
                check_number_of_values(dialect, entry.key, all_values)
                    .and_then(|()| setting(dialect, &entry, marks_new_keys))
                    .map_err(|finding| finding.at(entry.place()))
            }
            _ => continue,
        };
        match written {
            Ok(written) => text.extend([&written, "\n"]),
            // Each item of a list has the same fault.
            Err(finding) if findings.last() == Some(&finding) => {}
            Err(finding) => findings.push(finding),
        }
    }
    findings.into_warnings()?;
    Ok(text)
}

/// Whether the text layers have keys, and all of them have the mark, such as `export`.
fn all_keys_from_text_are_marked(lines: &[Line<'_>]) -> bool {
    let mut some_are_marked = false;
    for line in lines {
        if let Line::Entry(entry) = line
            && entry.key_layout.key_text.is_some()
        {
            if !entry.key_layout.key_is_marked {
                return false;
            }
            some_are_marked = true;
        }
    }
    some_are_marked
}

fn header(dialect: &Dialect, name: &str) -> Result<String, Finding> {
    let Some(names) = &dialect.section_names else {
        let remedy = "give each setting under its whole name";
        return Err(unwritable("this file has no sections", remedy));
    };
    Ok(format!("[{}]", names.accept(name)?))
}

fn setting(dialect: &Dialect, entry: &Entry<'_>, marks_new_keys: bool) -> Result<String, Finding> {
    let key = accept_key(dialect, entry.key)?;
    let value = match entry.value_layout.spelling_of(entry.value) {
        Some(spelling) => spelling.text.to_owned(),
        None => spell(dialect, &key, &text_of(dialect, entry.value)?)?,
    };
    if dialect.is_command(&key) {
        return Ok(format!("{key} {value}"));
    }
    if dialect.list_of_lines.is_some() {
        return Ok(value);
    }
    if dialect.section_names.is_some() && entry.section.is_none() {
        return Err(outside_any_section());
    }

    let key_text = entry.key_layout.key_text.as_deref();
    let is_marked = entry.key_layout.key_is_marked || (marks_new_keys && key_text.is_none());
    let mut line = match dialect.key_mark {
        Some(mark) if is_marked => format!("{mark} "),
        _ => String::new(),
    };
    line += key_text.unwrap_or(&key);
    let separator = dialect.separator.as_written();
    if value.is_empty() && dialect.has_flags {
        return Ok(line);
    }
    if value.is_empty() || value.starts_with('\n') {
        line += separator.trim_end();
    } else {
        line += separator;
    }
    line += &value;

    if line.len() > dialect.longest_line {
        let limit = dialect.longest_line;
        let message = format!("the program reads only {limit} bytes of a line");
        return Err(unwritable(&message, "shorten the value"));
    }
    Ok(line)
}

/// The value as it stands behind its key.
pub(super) fn spell(dialect: &Dialect, key: &str, value: &str) -> Result<String, Finding> {
    if value.contains('\0') {
        let message = "the value holds a NUL character, at which programs stop reading";
        return Err(unwritable(message, "remove it"));
    }
    if dialect.is_command(key) {
        check_argument(value)?;
        return Ok(value.to_owned());
    }
    let spelt = dialect.values.write(key, value)?;
    if dialect.list_of_lines.is_some() {
        check_whole_line(dialect, value, &spelt)?;
    } else if spelt.is_empty() {
        check_key_alone(dialect, key, value)?;
    }
    Ok(spelt)
}

/// The reader skips an empty item, a comment, and a byte-order mark at the start of the file.
fn check_whole_line(dialect: &Dialect, item: &str, line: &str) -> Result<(), Finding> {
    if item.is_empty() || line.starts_with(dialect.comments) || line.starts_with('\u{feff}') {
        let message = "the line is empty, or starts with a comment character or a byte-order mark";
        return Err(unwritable(
            message,
            "remove the item, or its first character",
        ));
    }
    Ok(())
}

/// Checks that a key with nothing written behind it means `value`.
fn check_key_alone(dialect: &Dialect, key: &str, value: &str) -> Result<(), Finding> {
    let is_read_back = if dialect.has_flags {
        read::flag(dialect, key).is_ok_and(|read| read.value == value)
    } else {
        // Otherwise the line ends in its `=`, which shows that the value is empty.
        dialect.separator != Separator::Space
    };
    if !is_read_back {
        let message = "this file has no way to write an empty value";
        return Err(unwritable(message, "give a value, or remove the key"));
    }
    Ok(())
}

/// Checks the argument of a command, which is written as it is.
fn check_argument(value: &str) -> Result<(), Finding> {
    if value.contains(['\n', '\r']) {
        return Err(line_break());
    }
    if value.is_empty() || value.trim() != value {
        let message = "the directive's argument is empty, or has space at one end";
        return Err(unwritable(message, "give a path"));
    }
    Ok(())
}
