//! rabbitmq.conf.

use occ_core::{Finding, format::Placeholders, model::Pointer};

use crate::{
    dialect::{
        Dialect, KeyTable, Names, ReadValue, ValueSyntax, ValueText,
        value::{cut_by_comment, malformed, touches_comment},
    },
    text::{line_break, unwritable},
};

/// Two names that set the same thing. In each pair, the alias comes before the usual name.
const ALIASES: &[(&str, &str)] = &[
    ("load_definitions", "definitions.local.path"),
    ("management.load_definitions", "definitions.local.path"),
];

impl Dialect {
    /// rabbitmq.conf, as RabbitMQ 4 reads it. The document is flat, so the dots in a key are only dots. `include` is a
    /// directive.
    ///
    /// In text, `$(name)` keeps its meaning. RabbitMQ has no escape for it, so a typed value cannot hold it.
    pub fn rabbitmq() -> Self {
        let remedy =
            "use words of ASCII letters, digits, `_` and `-`, with one dot between two words";
        Self::new("rabbitmq")
            .key_names(Names::new(is_key, remedy))
            .commands(&["include"])
            .boolean_words(&["true", "on"], &["false", "off"])
            .placeholders(Placeholders::Parentheses)
            .values(RabbitMq)
            .known_keys(KeyTable::new().aliases(ALIASES))
    }
}

/// Within a word, `\.` is a dot.
fn is_key(key: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    key.replace("\\.", "_").split('.').all(is_word)
}

struct RabbitMq;

impl ValueSyntax for RabbitMq {
    fn read(&self, text: &mut ValueText<'_, '_>) -> Result<ReadValue, Finding> {
        let line = text.rest_of_line().trim_start_matches(is_space);
        let value = match line.strip_prefix('\'') {
            Some(inner) => read_quoted(inner)?,
            None => read_bare(line, text)?,
        };
        let references: Vec<Pointer> = referenced_names(value)
            .map(|name| Pointer::root().join(name.trim()))
            .collect();
        if references.is_empty() {
            return Ok(ReadValue::new(value));
        }
        Ok(ReadValue::spelt(
            value,
            &quoted_if_needed(value)?,
            references,
        ))
    }

    fn write(&self, _key: &str, value: &str) -> Result<String, Finding> {
        if referenced_names(value).next().is_some() {
            let message = "RabbitMQ would put another value in place of `$(name)`";
            let remedy = "write the value out in full, or give the whole file under `replace`";
            return Err(unwritable(message, remedy));
        }
        quoted_if_needed(value)
    }

    fn doubt(&self, _key: &str, value: &str) -> Option<Finding> {
        if is_safe_bare(value) {
            return None;
        }
        let message = "the value needs quotes, which RabbitMQ 3.10 and others of its age take for a part of it";
        let remedy = "run RabbitMQ 4, or use a value that is not empty, has no `#`, and has no space at its ends";
        Some(Finding::warning("ambiguous-value", message, remedy))
    }
}

/// RabbitMQ would keep a no-break space, which people paste by mistake.
fn is_space(c: char) -> bool {
    c == ' ' || c == '\t' || (c.is_whitespace() && !c.is_ascii())
}

fn referenced_names(value: &str) -> impl Iterator<Item = &str> {
    let (closed, _) = value.rsplit_once(')').unwrap_or_default();
    closed
        .split(')')
        .filter_map(|part| Some(part.split_once("$(")?.1))
}

/// `inner` starts behind the opening quote.
fn read_quoted(inner: &str) -> Result<&str, Finding> {
    let remedy = "put the whole value within one pair of single quotes, on one line";
    let Some((value, behind)) = inner.split_once('\'') else {
        return Err(malformed(
            "a quote in the value is not closed on its line",
            remedy,
        ));
    };
    let behind = behind.trim_start_matches(is_space);
    if !behind.is_empty() && !behind.starts_with('#') {
        return Err(malformed("text follows the closing quote", remedy));
    }
    Ok(value)
}

fn read_bare<'text>(
    line: &'text str,
    text: &mut ValueText<'text, '_>,
) -> Result<&'text str, Finding> {
    let mut value = line;
    if let Some((before, _)) = line.split_once('#') {
        if touches_comment(before) {
            text.warn(cut_by_comment().with_remedy("put the value in single quotes"));
        }
        value = before;
    }
    let value = value.trim_end_matches(is_space);
    if value.is_empty() {
        let remedy = "give one, or put it in single quotes if it starts with `#`";
        return Err(malformed("the key has no value", remedy));
    }
    if value.len() > 1 && value.starts_with('"') && value.ends_with('"') {
        let message = "RabbitMQ takes double quotes for a part of the value";
        let remedy = "remove them, or use single quotes";
        text.warn(Finding::warning("ambiguous-value", message, remedy));
    }
    Ok(value)
}

fn is_safe_bare(value: &str) -> bool {
    !value.is_empty()
        && value.trim_matches(is_space) == value
        && !value.starts_with('\'')
        && !value.contains('#')
}

fn quoted_if_needed(value: &str) -> Result<String, Finding> {
    if value.contains(['\n', '\r']) {
        return Err(line_break());
    }
    if is_safe_bare(value) {
        return Ok(value.to_owned());
    }
    if value.contains('\'') {
        let message =
            "the value needs single quotes, and RabbitMQ has no escape for the one within it";
        let remedy =
            "use a value that starts with no `'`, and has no `'` beside a `#` or space at its ends";
        return Err(unwritable(message, remedy));
    }
    Ok(format!("'{value}'"))
}
