//! Which names in XML are one setting, and which have the program read something else.

use std::borrow::Cow;

use occ_core::{format::Keys, model::Pointer};
use serde_json::Value;

use super::is_child;

/// The elements that load a file or run code, in lower case: those of XInclude, ClickHouse, Spring and logback.
const LOADING_ELEMENTS: [&str; 7] = [
    "condition",
    "define",
    "import",
    "include",
    "include_from",
    "insertfromjndi",
    "propertiesconfigurator",
];

/// logback's names for an element that sets variables, and the attributes with which it reads them from elsewhere.
const VARIABLE_ELEMENTS: [&str; 3] = ["property", "substitutionproperty", "variable"];
const VARIABLE_SOURCES: [&str; 3] = ["@file", "@resource", "@url"];

pub(super) struct XmlKeys;

impl Keys for XmlKeys {
    /// Any prefix may stand for a namespace, and many programs go by the name behind it alone.
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        let is_selector = key.starts_with('[');
        match key.split_once(':') {
            None => key.into(),
            Some((prefix, _)) if is_selector || prefix == "@xmlns" => key.into(),
            Some((prefix, name)) if prefix.starts_with('@') => format!("@{name}").into(),
            Some((_, name)) => name.into(),
        }
    }

    /// Log4j and others take a setting from an attribute or from a child element alike.
    fn may_mean(&self, _depth: usize, setting: &str) -> Vec<String> {
        match setting.strip_prefix('@') {
            Some(name) => vec![name.to_owned()],
            None => vec![format!("@{setting}")],
        }
    }

    /// ClickHouse drops an element that is marked so, and any parser takes one in another namespace for another.
    fn conditions_of(&self, place: &Pointer) -> Vec<Pointer> {
        let mut conditions = Vec::new();
        let mut element = Pointer::root();
        for key in place.keys().take_while(|key| is_child(key)) {
            element = element.join(&self.setting(0, &key));
            conditions.extend(["@remove", "@replace", "@xmlns"].map(|name| element.join(name)));
        }
        conditions
    }

    fn adds_up(&self, _key: &str) -> bool {
        true
    }

    fn is_for_authors_only(&self, place: &Pointer, _value: &Value) -> bool {
        let mut parent = String::new();
        for key in place.keys() {
            let name = self.setting(0, &key).to_lowercase();
            // ClickHouse has `from_env`, `from_zk` and more of their kind.
            let reads_a_value = name.starts_with("@from_") || name == "@incl";
            let reads_variables = VARIABLE_ELEMENTS.contains(&parent.as_str())
                && VARIABLE_SOURCES.contains(&name.as_str());
            let runs_code = parent == "if" && name == "@condition";
            if runs_code
                || reads_a_value
                || reads_variables
                || LOADING_ELEMENTS.contains(&name.as_str())
            {
                return true;
            }
            parent = name;
        }
        false
    }
}
