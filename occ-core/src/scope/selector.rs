//! Label selectors, checked against Kubernetes' grammar.

use std::{fmt, str::FromStr};

use crate::{
    Finding,
    model::{ObjectName, is_label_value},
};

/// A Kubernetes label selector in its text form, such as `team in (a,b),!retired`. It is never empty, which
/// would select everything.
///
/// ```
/// use occ::scope::LabelSelector;
///
/// assert!("team in (a,b),!retired".parse::<LabelSelector>().is_ok());
/// assert!("".parse::<LabelSelector>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSelector(String);

impl FromStr for LabelSelector {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        let terms = split_terms(text);
        for term in &terms {
            if !is_term(term) {
                return Err(Finding::error(
                    "invalid-selector",
                    format!("`{term}` is not a term of a label selector"),
                    "write terms such as `key=value`, `key!=value`, `key`, `!key` or `key in (a,b)`, with commas between them",
                ));
            }
        }
        Ok(Self(terms.join(",")))
    }
}

/// Splits a selector at the commas that are not within parentheses.
fn split_terms(selector: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    let mut start = 0;
    let mut in_parentheses = false;
    for (at, character) in selector.char_indices() {
        match character {
            '(' => in_parentheses = true,
            ')' => in_parentheses = false,
            ',' if !in_parentheses => {
                terms.push(selector[start..at].trim_ascii());
                start = at + 1;
            }
            _ => {}
        }
    }
    terms.push(selector[start..].trim_ascii());
    terms
}

fn is_term(term: &str) -> bool {
    if let Some(key) = term.strip_prefix('!') {
        return is_qualified_name(key.trim_ascii());
    }
    let key_end = term.find([' ', '\t', '=', '!', '<', '>']);
    let (key, condition) = term.split_at(key_end.unwrap_or(term.len()));
    is_qualified_name(key) && (condition.is_empty() || is_condition(condition))
}

/// Whether the text is an operator and its operand, such as `= a` or `in (a,b)`.
fn is_condition(text: &str) -> bool {
    if let Some(value) = operand_after(&["==", "!=", "="], text) {
        return is_value(value);
    }
    if let Some(bound) = operand_after(&["<", ">"], text) {
        return is_value(bound) && bound.parse::<i64>().is_ok();
    }
    if let Some(set) = operand_after(&["in", "notin"], text)
        && let Some(opened) = set.strip_prefix('(')
        && let Some(values) = opened.strip_suffix(')')
    {
        return values.split(',').all(is_value);
    }
    false
}

fn operand_after<'a>(operators: &[&str], condition: &'a str) -> Option<&'a str> {
    operators
        .iter()
        .find_map(|operator| condition.trim_ascii().strip_prefix(operator))
        .map(str::trim_ascii)
}

/// A label's value may be empty.
fn is_value(text: &str) -> bool {
    let text = text.trim_ascii();
    text.is_empty() || is_label_value(text)
}

/// Whether this is a valid key of a label or an annotation.
pub(super) fn is_qualified_name(key: &str) -> bool {
    match key.split_once('/') {
        Some((domain, name)) => ObjectName::new(domain).is_ok() && is_label_value(name),
        None => is_label_value(key),
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
