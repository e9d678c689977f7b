//! Writing a document whose names and values have been checked.

use std::collections::BTreeMap;

use occ_core::{
    Finding,
    format::{TextLayout, scalar_text},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{TEXT, events::escaped, is_child, items_of, normalize::says_nothing};
use crate::text::unwritable;

const INDENT: &str = "  ";

pub(super) fn document(document: &Value, layout: &TextLayout) -> Result<String, Finding> {
    let no_keys = Map::new();
    let keys = document.as_object().unwrap_or(&no_keys);
    let root = match content_in_order(keys, layout).as_slice() {
        [root] if keys.len() == 1 && is_child(root.key) => *root,
        [] => {
            let remedy = "give its text, or a layer with that element as its one key";
            return Err(unwritable("the file has no root element", remedy));
        }
        _ => {
            let names: Vec<&str> = keys.keys().take(3).map(String::as_str).collect();
            let message = format!(
                "an XML file has exactly one root element, and this one would have [{}] at its top",
                names.join(", ")
            );
            return Err(unwritable(
                &message,
                "nest every key under the name of the root element",
            ));
        }
    };
    let mut writer = Writer {
        text: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned(),
        path: Vec::new(),
        declarations: BTreeMap::from([("xml", 1), ("xmlns", 1)]),
    };
    writer.write_element(root, true)?;
    Ok(writer.text + "\n")
}

/// One child element, or one run of text.
#[derive(Clone, Copy)]
struct Part<'a> {
    key: &'a str,
    value: &'a Value,
    layout: &'a TextLayout,
    position: Option<usize>,
}

/// The children and texts of an element. An item that has no position follows the item before it.
fn content_in_order<'a>(element: &'a Map<String, Value>, layout: &'a TextLayout) -> Vec<Part<'a>> {
    let has_children = element.keys().any(|key| is_child(key));
    let mut parts = Vec::new();
    for (key, value) in layout.entries(element) {
        let is_idle_text = key == TEXT
            && value
                .as_str()
                .is_some_and(|text| says_nothing(text, has_children));
        if key.starts_with('@') || is_idle_text {
            continue;
        }
        let key_layout = layout.key(key);
        let items = items_of(value);
        let first_known = (0..items.len()).find_map(|index| key_layout.item(index).position);
        let mut position = first_known.or(key_layout.position);
        for (index, item) in items.iter().enumerate() {
            let layout = if value.is_array() {
                key_layout.item(index)
            } else {
                key_layout
            };
            position = position.max(layout.position);
            parts.push(Part {
                key,
                value: item,
                layout,
                position,
            });
        }
    }
    parts.sort_by_key(|part| part.position);
    parts
}

struct Writer<'a> {
    text: String,
    /// The names of the open elements.
    path: Vec<&'a str>,
    /// For each prefix of a namespace, how many of the open elements declare it.
    declarations: BTreeMap<&'a str, usize>,
}

impl<'a> Writer<'a> {
    /// Among words, `may_indent` is false, since each space counts there.
    fn write_element(&mut self, element: Part<'a>, may_indent: bool) -> Result<(), Finding> {
        self.path.push(element.key);
        let mut attributes = Vec::new();
        let mut parts = Vec::new();
        if let Value::Object(map) = element.value {
            for (key, value) in element.layout.entries(map) {
                attributes.extend(key.strip_prefix('@').map(|name| (name, value)));
            }
            parts = content_in_order(map, element.layout);
        } else if element.value != "" {
            parts.push(Part {
                key: TEXT,
                ..element
            });
        }

        let declared = attributes
            .iter()
            .filter_map(|(name, _)| name.strip_prefix("xmlns:"));
        for prefix in declared.clone() {
            *self.declarations.entry(prefix).or_default() += 1;
        }
        self.check_prefix(element.key)?;
        self.text.extend(["<", element.key]);
        for (name, value) in &attributes {
            self.check_prefix(name)?;
            self.text
                .extend([" ", name, "=\"", &attribute_text(value), "\""]);
        }
        if parts.is_empty() {
            self.text += "/>";
        } else {
            self.text.push('>');
            self.write_content(&parts, may_indent)?;
            self.text.extend(["</", element.key, ">"]);
        }
        for prefix in declared {
            *self.declarations.entry(prefix).or_default() -= 1;
        }
        self.path.pop();
        Ok(())
    }

    fn write_content(&mut self, parts: &[Part<'a>], may_indent: bool) -> Result<(), Finding> {
        let indents = may_indent && parts.iter().all(|part| part.key != TEXT);
        for part in parts {
            if part.key == TEXT {
                self.text += &escaped(&scalar_text(part.value).unwrap_or_default());
                continue;
            }
            if indents {
                self.start_line(self.path.len());
            }
            self.write_element(*part, indents)?;
        }
        if indents {
            self.start_line(self.path.len() - 1);
        }
        Ok(())
    }

    fn start_line(&mut self, level: usize) {
        self.text.extend(["\n", &INDENT.repeat(level)]);
    }

    fn check_prefix(&self, name: &str) -> Result<(), Finding> {
        let Some((prefix, _)) = name.split_once(':') else {
            return Ok(());
        };
        if self
            .declarations
            .get(prefix)
            .is_some_and(|count| *count > 0)
        {
            return Ok(());
        }
        let message = format!("no namespace has the prefix `{prefix}`");
        let remedy = format!("set `@xmlns:{prefix}` on this element or one above it");
        Err(unwritable(&message, &remedy).at(Pointer::from_iter(&self.path)))
    }
}

/// A parser would turn a bare tab or line break into a space.
fn attribute_text(value: &Value) -> String {
    escaped(&scalar_text(value).unwrap_or_default())
        .replace('"', "&quot;")
        .replace('\t', "&#9;")
        .replace('\n', "&#10;")
}
