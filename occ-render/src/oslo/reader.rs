//! Reads a file exactly as oslo.config's parser does.

use std::borrow::Cow;

use occ_core::Finding;

use crate::text::{is_python_space, numbered_lines, syntax};

pub(super) const DEFAULT: &str = "DEFAULT";

pub(super) enum Item<'a> {
    Section(Cow<'a, str>),
    Option(&'a str, String),
}

/// Gives each header and option to `visit`, after its line.
pub(super) fn read<'a>(
    text: &'a str,
    mut visit: impl FnMut(usize, Item<'a>),
) -> Result<(), Finding> {
    let mut lines = numbered_lines(text)
        .map(|(number, line)| (number, line.trim_end_matches(is_python_space)))
        .peekable();
    let mut in_section = false;
    while let Some((number, line)) = lines.next() {
        match line.as_bytes().first() {
            None | Some(b'#' | b';') => {}
            Some(b' ' | b'\t') => {
                return Err(syntax(
                    number,
                    "an indented line continues no option",
                    "remove the indentation",
                ));
            }
            Some(b'[') => {
                let name = line[1..].strip_suffix(']').filter(|name| !name.is_empty());
                let malformed = || {
                    syntax(
                        number,
                        "the section header is malformed",
                        "write `[name]` alone on its line",
                    )
                };
                visit(
                    number,
                    Item::Section(section_name(name.ok_or_else(malformed)?)),
                );
                in_section = true;
            }
            Some(_) => {
                let (key, mut value) = assignment(number, line)?;
                if !in_section {
                    return Err(syntax(
                        number,
                        "an option comes before any section",
                        "start with one, such as `[DEFAULT]`",
                    ));
                }
                while let Some((_, more)) = lines.next_if(|(_, line)| line.starts_with([' ', '\t']))
                {
                    value.extend(["\n", more.trim_start_matches(is_python_space)]);
                }
                visit(number, Item::Option(key, value));
            }
        }
    }
    Ok(())
}

fn assignment(number: usize, line: &str) -> Result<(&str, String), Finding> {
    let separator = line.bytes().position(|byte| byte == b'=' || byte == b':');
    let key = separator
        .map(|at| line[..at].trim_matches(is_python_space))
        .filter(|key| !key.is_empty());
    let (Some(at), Some(key)) = (separator, key) else {
        let remedy = "write `key = value`, or start a comment with `#`";
        return Err(syntax(
            number,
            "the line is neither a section nor an option",
            remedy,
        ));
    };
    Ok((
        key,
        unquoted(line[at + 1..].trim_start_matches(is_python_space)).to_owned(),
    ))
}

/// The value without one matching pair of outer quotes. A lone quote is its own partner.
pub(super) fn unquoted(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) if value.ends_with(quote) => {
            value.get(1..value.len() - 1).unwrap_or_default()
        }
        _ => value,
    }
}

pub(crate) fn section_name(name: &str) -> Cow<'_, str> {
    if name == DEFAULT {
        name.into()
    } else {
        name.to_lowercase().into()
    }
}
