//! What a catalogue knows of one option.

use std::borrow::Cow;

use occ_core::format::scalar_text;
use serde::Deserialize;
use serde_json::Value;

use crate::oslo::name::OptionName;

/// An option as `oslo-config-generator --format json` lists it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    pub(super) name: String,
    /// The key in a file, if it differs from the name.
    pub(super) dest: Option<String>,
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    pub(super) default: Value,
    /// Each is a value, or a value and its description.
    pub(super) choices: Vec<Value>,
    pub(super) min: Option<f64>,
    pub(super) max: Option<f64>,
    pub(super) secret: bool,
    pub(super) mutable: bool,
    pub(super) deprecated_for_removal: bool,
    pub(super) deprecated_opts: Vec<FormerName>,
}

/// A part that is missing has not changed.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct FormerName {
    pub(super) group: Option<String>,
    pub(super) name: Option<String>,
}

/// How oslo.config reads an option's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Kind {
    #[serde(rename = "boolean value")]
    Boolean,
    #[serde(rename = "integer value", alias = "port", alias = "port value")]
    Integer,
    #[serde(rename = "floating point value")]
    Float,
    /// Items with commas between them.
    #[serde(rename = "list value")]
    List,
    /// The same in square brackets.
    BoundedList,
    /// Pairs such as `a:1`, with commas between them.
    #[serde(rename = "dict value")]
    Dict,
    #[serde(rename = "uri value")]
    Uri,
    /// Each line with this key adds a value, in whichever file it is.
    #[serde(rename = "multi valued")]
    MultiValued,
    #[default]
    #[serde(other)]
    Text,
}

/// The value of a boolean option, or `None` for text that oslo.config does not accept.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

impl Entry {
    /// The option's former names. `section` is where it is today.
    pub(super) fn former_names(&self, section: &str) -> Vec<OptionName> {
        let mut names = Vec::new();
        for former in &self.deprecated_opts {
            let former_section = former.group.as_deref().unwrap_or(section);
            let former_key = former.name.as_ref().unwrap_or(&self.name);
            names.push(OptionName::new(
                former_section,
                former_key.replace('-', "_"),
            ));
        }
        names
    }

    /// The values to choose from, without their descriptions. Most options have none.
    pub(super) fn choice_texts(&self) -> Vec<Cow<'_, str>> {
        let mut texts = Vec::new();
        for choice in &self.choices {
            let value = choice.get(0).unwrap_or(choice);
            texts.extend(scalar_text(value));
        }
        texts
    }
}
