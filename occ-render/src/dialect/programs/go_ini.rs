//! INI as go-ini reads it, which Grafana and Gitea use.

use std::borrow::Cow;

use occ_core::{
    Finding,
    format::{Keys, Placeholders},
    model::Pointer,
};
use serde_json::Value;

use super::python_ini;
use crate::{
    dialect::{
        Dialect, Names, ReadValue, Separator, ValueSyntax, ValueText,
        value::{cut_by_comment, touches_comment, unclosed_quote},
    },
    text::unwritable,
};

const DEFAULT: &str = "DEFAULT";
const COMMENTS: &[char] = &['#', ';'];
const RAW_QUOTES: [&str; 2] = ["\"\"\"", "`"];

impl Dialect {
    /// INI as go-ini reads it with its default options. The document is a map of sections, and the keys before the first
    /// header are in `DEFAULT`.
    ///
    /// In text, `%(name)s` keeps its meaning. go-ini has no escape for it, so a typed value cannot hold it.
    pub fn go_ini() -> Self {
        let key_remedy =
            "remove the spaces around it, its `=` and `:`, and any punctuation at its start";
        Self::new("ini-go")
            .sections(Names::new(|name| !name.contains(']'), "remove the `]`"))
            .key_names(Names::new(is_key, key_remedy))
            .separator(Separator::EqualsOrColon)
            .comments(COMMENTS)
            .placeholders(Placeholders::Percent)
            .boolean_words(
                &["true", "on", "yes", "1", "t", "y"],
                &["false", "off", "no", "0", "f", "n"],
            )
            .values(GoIni)
            .known_keys(GoIni)
    }
}

/// go-ini takes quotes off a key, and numbers the keys that are `-`.
fn is_key(key: &str) -> bool {
    python_ini::is_key(key) && !key.starts_with(['"', '`']) && key != "-"
}

struct GoIni;

impl ValueSyntax for GoIni {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let value = read_value(text)?;
        let section = text.section().unwrap_or(DEFAULT);
        let mut references = Vec::new();
        for name in referenced_names(&value) {
            references.push(Pointer::from_iter([section, name]));
            references.push(Pointer::from_iter([DEFAULT, name]));
            if let Some((parent, _)) = section.rsplit_once('.') {
                references.push(Pointer::from_iter([parent, name]));
            }
        }
        if references.is_empty() {
            return Ok(ReadValue::new(value));
        }
        Ok(ReadValue::spelt(
            &value,
            &quoted_if_needed(&value)?,
            references,
        ))
    }

    fn write(&self, _key: &str, value: &str) -> Result<String, Finding> {
        if !referenced_names(value).is_empty() {
            let message = "go-ini would put another key's value in place of `%(name)s`";
            return Err(unwritable(
                message,
                "write the value out in full, or give the whole file under `replace`",
            ));
        }
        quoted_if_needed(value)
    }
}

/// The name in each `%(name)s`.
fn referenced_names(value: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut parts = value.split(')').peekable();
    while let Some(part) = parts.next() {
        if let Some((_, name)) = part.split_once("%(")
            && !name.is_empty()
            && parts.peek().is_some_and(|next| next.starts_with('s'))
        {
            names.push(name);
        }
    }
    names
}

fn read_value(text: &mut ValueText<'_, '_>) -> Result<String, Finding> {
    let line = text.rest_of_line();
    for quote in RAW_QUOTES {
        if let Some(inner) = line.trim_start().strip_prefix(quote) {
            return read_raw(inner, quote, text);
        }
    }
    if line.trim_end().ends_with('\\') {
        return Ok(read_continued(line.trim(), text));
    }

    let mut value = line;
    if let Some((before, _)) = line.split_once(COMMENTS) {
        if touches_comment(before) {
            text.warn(cut_by_comment().with_remedy("put the value between `\"\"\"`"));
        }
        value = before;
    }
    let value = value.trim();
    for quote in ['"', '\''] {
        if let Some(inner) = value
            .strip_prefix(quote)
            .and_then(|rest| rest.strip_suffix(quote))
            && !inner.contains(quote)
        {
            return Ok(inner.to_owned());
        }
    }
    Ok(value.to_owned())
}

/// The value ends at the last quote on the first line that has one.
fn read_raw<'text>(
    mut line: &'text str,
    quote: &str,
    text: &mut ValueText<'text, '_>,
) -> Result<String, Finding> {
    let mut value = String::new();
    loop {
        if let Some(end) = line.rfind(quote) {
            return Ok(value + &line[..end]);
        }
        value.extend([line, "\n"]);
        line = text.next_line().ok_or_else(unclosed_quote)?;
    }
}

fn read_continued<'text>(mut line: &'text str, text: &mut ValueText<'text, '_>) -> String {
    let mut value = String::new();
    while let Some(start) = line.strip_suffix('\\') {
        value += start;
        line = text.next_line().unwrap_or_default().trim();
    }
    value + line
}

fn quoted_if_needed(value: &str) -> Result<String, Finding> {
    if value.contains('\r') {
        let message = "the value holds a carriage return, which looks like a Windows line end";
        return Err(unwritable(message, "remove it"));
    }
    let is_safe_bare = value.trim() == value
        && !value.starts_with(['"', '\'', '`'])
        && !value.ends_with('\\')
        && !value.contains(['#', ';', '\n']);
    if is_safe_bare {
        return Ok(value.to_owned());
    }
    let (all_but_last_line, _) = value.rsplit_once('\n').unwrap_or_default();
    match RAW_QUOTES
        .iter()
        .find(|quote| !all_but_last_line.contains(**quote))
    {
        Some(quote) => Ok(format!("{quote}{value}{quote}")),
        None => Err(unwritable(
            "go-ini has no quoting for several lines with both `\"\"\"` and a backtick",
            "remove one of them",
        )),
    }
}

impl Keys for GoIni {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        key.into()
    }

    /// The section `a.b` inherits the keys of `a`.
    fn also_sets(&self, depth: usize, setting: &str, other: &str) -> bool {
        let child = other.strip_prefix(setting);
        depth == 0 && child.is_some_and(|child| child.starts_with('.'))
    }

    /// Grafana puts the content of a file, or a secret from its vault, in place of these.
    fn is_for_authors_only(&self, _place: &Pointer, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        text.contains("$__file{") || text.contains("$__vault{")
    }

    fn top_section(&self) -> Option<&str> {
        Some(DEFAULT)
    }
}
