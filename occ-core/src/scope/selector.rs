use std::{fmt, str::FromStr};

use crate::{
    Finding,
    model::{ObjectName, is_label_value},
};

/// A Kubernetes label selector in its text form, such as `team in (a,b),!retired`. It is never empty, which
/// would select everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSelector(String);

impl LabelSelector {
    /// The selector as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for LabelSelector {
    type Err = Finding;

    fn from_str(text: &str) -> Result<Self, Finding> {
        let mut in_set = false;
        let separates = |c: char| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        };
        let terms: Vec<&str> = text
            .split(separates)
            .map(|term| term.trim_ascii())
            .collect();
        match terms.iter().find(|term| !is_requirement(term)) {
            None => Ok(Self(terms.join(","))),
            Some(term) => {
                let remedy = "write terms such as `key=value`, `key!=value`, `key`, `!key` or `key in (a,b)`, with commas between them";
                Err(Finding::error(
                    "invalid-selector",
                    format!("`{term}` is not a term of a label selector"),
                    remedy,
                ))
            }
        }
    }
}

fn is_requirement(term: &str) -> bool {
    if let Some(key) = term.strip_prefix('!') {
        return is_qualified_name(key.trim_ascii());
    }
    let (key, rest) = term.split_at(
        term.find([' ', '\t', '=', '!', '<', '>'])
            .unwrap_or(term.len()),
    );
    let is_value =
        |value: &str| value.trim_ascii().is_empty() || is_label_value(value.trim_ascii());
    let after = |operators: &[&str]| {
        operators
            .iter()
            .find_map(|operator| rest.trim_ascii().strip_prefix(operator))
            .map(str::trim_ascii)
    };
    let set = after(&["in", "notin"]).and_then(|set| set.strip_prefix('(')?.strip_suffix(')'));
    is_qualified_name(key)
        && (rest.is_empty()
            || after(&["==", "!=", "="]).is_some_and(is_value)
            || after(&["<", ">"])
                .is_some_and(|bound| is_value(bound) && bound.parse::<i64>().is_ok())
            || set.is_some_and(|values| values.split(',').all(is_value)))
}

/// The key of a label or an annotation.
pub(super) fn is_qualified_name(key: &str) -> bool {
    key.split_once('/')
        .map_or(is_label_value(key), |(domain, name)| {
            ObjectName::new(domain).is_ok() && is_label_value(name)
        })
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
