//! What oslo.config accepts, but reads in a way that the writer hardly meant.

use occ_core::{Finding, Findings, format::FormatExt, model::Pointer};
use serde_json::Value;

use super::{
    OsloConfig,
    name::{DEFAULT, folded},
    options,
};
use crate::oslo::document::values;

/// A warning for each option that oslo.config reads in a way that the author of `text` hardly meant. A text that does
/// not parse gets none.
pub fn likely_mistakes(text: &str) -> Findings {
    let Ok(document) = OsloConfig.parse(text) else {
        return Findings::new();
    };
    let mut warnings = Findings::new();
    for (section, key, value) in options(&document) {
        if let Some(warning) = likely_mistake(section, key, value) {
            warnings.push(warning.at(Pointer::from_iter([section, key])));
        }
    }
    warnings.on_lines(&OsloConfig.key_lines(text))
}

/// A warning about one option. It needs no catalogue.
pub(crate) fn likely_mistake(section: &str, key: &str, value: &Value) -> Option<Finding> {
    if section.eq_ignore_ascii_case(DEFAULT) && section != DEFAULT {
        return Some(Finding::warning(
            "ignored-option",
            "oslo.config never reads the section `[default]`",
            "write `[DEFAULT]`",
        ));
    }
    let usual_key = folded(key);
    if usual_key != key {
        return Some(Finding::warning(
            "ignored-option",
            "oslo.config matches keys exactly, so this one is likely ignored",
            format!("write `{usual_key}`"),
        ));
    }
    let texts = values(value);
    if texts.iter().any(|text| seems_to_hold_comment(text)) {
        return Some(Finding::warning(
            "inline-comment",
            "what looks like a comment is part of the value",
            "put a comment on a line of its own",
        ));
    }
    None
}

fn seems_to_hold_comment(text: &str) -> bool {
    text.contains(" #") || text.contains("\t#") || text.contains(" ;")
}
