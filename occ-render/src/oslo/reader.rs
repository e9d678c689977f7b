//! Reads a file exactly as oslo.config's parser does.

use std::borrow::Cow;

use occ_core::Finding;

use super::OsloConfig;
use crate::text::{is_python_space, numbered_lines, syntax};

pub(super) enum Item<'a> {
    Section(Cow<'a, str>),
    /// A key and its value, with any continuation lines joined to it.
    Option(&'a str, String),
}

/// Calls `visit` with each header and option, and the number of the line on which it starts.
pub(super) fn read<'a>(
    text: &'a str,
    mut visit: impl FnMut(usize, Item<'a>),
) -> Result<(), Finding> {
    let mut lines = numbered_lines(text)
        .map(|(number, line)| (number, line.trim_end_matches(is_python_space)))
        .peekable();
    let mut is_in_section = false;
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if is_indented(line) {
            return Err(syntax(
                number,
                "an indented line continues no option",
                "remove the indentation",
            ));
        }
        if let Some(after_bracket) = line.strip_prefix('[') {
            visit(number, Item::Section(header(number, after_bracket)?));
            is_in_section = true;
            continue;
        }

        let (key, mut value) = assignment(number, line)?;
        if !is_in_section {
            let remedy = "start with one, such as `[DEFAULT]`";
            return Err(syntax(number, "an option comes before any section", remedy));
        }
        while let Some((_, continuation)) = lines.next_if(|(_, line)| is_indented(line)) {
            value.push('\n');
            value.push_str(continuation.trim_start_matches(is_python_space));
        }
        visit(number, Item::Option(key, value));
    }
    Ok(())
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

fn header(number: usize, after_bracket: &str) -> Result<Cow<'_, str>, Finding> {
    match after_bracket.strip_suffix(']') {
        Some(name) if !name.is_empty() => Ok(OsloConfig::section_name(name)),
        _ => Err(syntax(
            number,
            "the section header is malformed",
            "write `[name]` alone on its line",
        )),
    }
}

/// The key and the value of a line. They are split at its first `=` or `:`.
fn assignment(number: usize, line: &str) -> Result<(&str, String), Finding> {
    if let Some(separator) = line.bytes().position(|byte| byte == b'=' || byte == b':') {
        let key = line[..separator].trim_matches(is_python_space);
        let value = line[separator + 1..].trim_start_matches(is_python_space);
        if !key.is_empty() {
            return Ok((key, unquoted(value).to_owned()));
        }
    }
    let remedy = "write `key = value`, or start a comment with `#`";
    Err(syntax(
        number,
        "the line is neither a section nor an option",
        remedy,
    ))
}

/// The value without one matching pair of outer quotes. As in oslo.config, a value that is a single quote
/// character counts as such a pair, and so is empty.
pub(super) fn unquoted(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) if value.ends_with(quote) => {
            value.get(1..value.len() - 1).unwrap_or_default()
        }
        _ => value,
    }
}
