//! INI as Python's configparser reads it.

use std::borrow::Cow;

use occ_core::{
    Finding,
    format::{Keys, Placeholders},
    model::Pointer,
};

use crate::{
    dialect::{Dialect, Names, ReadValue, Separator, ValueSyntax, ValueText},
    text::{is_python_space, unwritable},
};

const DEFAULT: &str = "DEFAULT";
const COMMENTS: &[char] = &['#', ';'];

impl Dialect {
    /// INI as `configparser.ConfigParser()` reads it. The document is a map of sections, with keys in lower case. A value
    /// may have several lines.
    ///
    /// A typed value is literal, so its `%` is doubled. In text, `%(name)s` keeps its meaning.
    pub fn python_ini() -> Self {
        let key_remedy =
            "remove the spaces around it, its `=` and `:`, and any `#`, `;` or `[` at its start";
        Self::new("ini-python")
            .sections(Names::new(|name| !name.contains(']'), "remove the `]`"))
            .key_names(Names::new(is_key, key_remedy).ignoring_case())
            .separator(Separator::EqualsOrColon)
            .comments(COMMENTS)
            .refuse_repeats()
            .placeholders(Placeholders::None)
            .values(ConfigParser)
            .known_keys(ConfigParser)
    }
}

pub(super) fn is_key(key: &str) -> bool {
    trimmed(key) == key && !key.starts_with(['#', ';', '[']) && !key.contains(['=', ':'])
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(is_python_space)
}

struct ConfigParser;

impl ValueSyntax for ConfigParser {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let raw = read_lines(text);
        if raw.contains(" #") || raw.contains(" ; ") {
            let message = "what looks like a comment is part of the value";
            let remedy = "put a comment on a line of its own";
            text.warn(Finding::warning("inline-comment", message, remedy));
        }

        let section = text.section().unwrap_or(DEFAULT);
        let mut references = Vec::new();
        let mut has_lone_percent = false;
        for part in raw.split("%%") {
            for behind_percent in part.split('%').skip(1) {
                let Some(name) = referenced_name(behind_percent) else {
                    has_lone_percent = true;
                    continue;
                };
                let key = name.to_lowercase();
                references.push(Pointer::from_iter([section, &key]));
                references.push(Pointer::from_iter([DEFAULT, &key]));
            }
        }
        if has_lone_percent {
            let message =
                "configparser fails on a single `%`, unless the program reads this value raw";
            let remedy = "write `%%`, unless the value is a format, as in a logging configuration";
            text.warn(Finding::warning("ambiguous-value", message, remedy));
        }
        if has_lone_percent || !references.is_empty() {
            return Ok(ReadValue::spelt(&raw, &indented(&raw), references));
        }
        Ok(ReadValue::new(raw.replace("%%", "%")))
    }

    fn write(&self, _key: &str, value: &str) -> Result<String, Finding> {
        let is_padded = |line: &str| trimmed(line) != line;
        if value.contains('\r') || value.ends_with('\n') || value.split('\n').any(is_padded) {
            let message = "configparser drops space at the ends of a line, and a last line break";
            let remedy = "remove the space or line break; if the value comes from a Secret, create the Secret without one, for example with `echo -n`";
            return Err(unwritable(message, remedy));
        }
        if value.contains("\n#") || value.contains("\n;") {
            let message = "configparser would take a line of the value for a comment";
            return Err(unwritable(message, "start no line with `#` or `;`"));
        }
        Ok(indented(&value.replace('%', "%%")))
    }

    fn doubt(&self, _key: &str, value: &str) -> Option<Finding> {
        let (_, behind_bracket) = value.split_once("%(")?;
        if !behind_bracket.contains(')') {
            return None;
        }
        let message = "each `%` is doubled, so `%(name)s` is not expanded, and a program that reads \
            the value raw, as Python's logging does, gets both";
        let remedy =
            "if the value is a reference or a log format, give the whole file under `replace`";
        Some(Finding::warning("ambiguous-value", message, remedy))
    }
}

/// The value with its continuation lines, which are those that are indented further than its key.
fn read_lines(text: &mut ValueText<'_, '_>) -> String {
    let mut raw = trimmed(text.rest_of_line()).to_owned();
    while let Some(line) = text.peek_line() {
        let indent = line.chars().take_while(|c| is_python_space(*c)).count();
        let line = trimmed(line);
        if !line.starts_with(COMMENTS) {
            if !line.is_empty() && indent <= text.indent() {
                break;
            }
            raw.extend(["\n", line]);
        }
        text.next_line();
    }
    raw.truncate(raw.trim_end_matches('\n').len());
    raw
}

fn indented(value: &str) -> String {
    let mut lines = value.split('\n');
    let mut text = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        text.extend([if line.is_empty() { "\n" } else { "\n    " }, line]);
    }
    text
}

/// The name in `(name)s`, which follows a `%`.
fn referenced_name(behind_percent: &str) -> Option<&str> {
    let (name, behind) = behind_percent.strip_prefix('(')?.split_once(')')?;
    (!name.is_empty() && behind.starts_with('s')).then_some(name)
}

impl Keys for ConfigParser {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        key.into()
    }

    /// Each section inherits the keys of `DEFAULT`.
    fn also_sets(&self, depth: usize, setting: &str, _other: &str) -> bool {
        depth == 0 && setting == DEFAULT
    }
}
