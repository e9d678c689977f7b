//! Hadoop's XML configuration, such as core-site.xml.

mod read;

use std::{borrow::Cow, collections::BTreeSet};

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Entry, Format, KeyOrder, Keys, Line, Parsed, TextLayout, sorted_entries},
    model::Pointer,
};
use serde_json::{Map, Value};

use self::read::{INCLUDE, referenced_names};
use crate::{
    dialect::position::OverriddenKeys,
    sections::{as_map, option, values},
    text::unwritable,
    xml::events::{escaped, is_forbidden},
};

/// Names that Hadoop still takes for today's. In each pair, the former name comes first.
const FORMER_NAMES: [(&str, &str); 14] = [
    ("fs.default.name", "fs.defaultFS"),
    ("dfs.block.size", "dfs.blocksize"),
    ("dfs.data.dir", "dfs.datanode.data.dir"),
    ("dfs.http.address", "dfs.namenode.http-address"),
    ("dfs.https.address", "dfs.namenode.https-address"),
    ("dfs.name.dir", "dfs.namenode.name.dir"),
    ("dfs.name.edits.dir", "dfs.namenode.edits.dir"),
    ("dfs.permissions", "dfs.permissions.enabled"),
    (
        "dfs.permissions.supergroup",
        "dfs.permissions.superusergroup",
    ),
    ("dfs.replication.min", "dfs.namenode.replication.min"),
    ("dfs.umaskmode", "fs.permissions.umask-mode"),
    ("dfs.federation.nameservices", "dfs.nameservices"),
    ("fs.checkpoint.dir", "dfs.namenode.checkpoint.dir"),
    ("topology.script.file.name", "net.topology.script.file.name"),
];

/// Hadoop's XML configuration. The document is a flat map from names to values, in which dots are literal. `<final>` is
/// kept, and `<xi:include>` is a directive under the key `xi:include`.
///
/// In text, `${name}` keeps its meaning. Hadoop has no escape for it, so a typed value cannot hold it.
///
/// ```
/// use occ::format::{HadoopXml, FormatExt};
/// use serde_json::json;
///
/// let text = "<configuration><property><name>a.b</name><value>1</value></property></configuration>";
/// assert_eq!(HadoopXml.parse(text)?, json!({"a.b": "1"}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct HadoopXml;

impl Format for HadoopXml {
    fn name(&self) -> &str {
        "hadoop-xml"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Ok(read::text(text, limits, detail)?)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let mut normalized = Map::new();
        let mut findings = Findings::new();
        for (name, value) in sorted_entries(as_map(layer, "properties")?) {
            let value = normalize_property(name, value);
            let value = value.map_err(|finding| finding.at(Pointer::root().join(name)));
            if let Some(value) = findings.keep(value) {
                normalized.insert(name.clone(), value);
            }
        }
        findings.into_warnings()?;
        Ok(Some(normalized.into()))
    }

    fn repeats_keys(&self) -> bool {
        true
    }

    fn key_order(&self) -> KeyOrder {
        KeyOrder::AsWritten
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        let properties = as_map(document, "properties")?;
        let mut findings = Findings::new();
        for (name, value) in sorted_entries(properties) {
            let checked = checked_values(name, value);
            findings.keep(checked.map_err(|finding| finding.at(Pointer::root().join(name))));
        }
        findings.into_warnings()?;

        let mut text =
            String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
        for line in layout.lines(properties) {
            if let Line::Entry(entry) = line {
                write_element(&entry, &mut text)?;
            }
        }
        Ok(text + "</configuration>\n")
    }

    fn keys(&self) -> Option<&dyn Keys> {
        Some(self)
    }

    /// Hadoop uses its default in place of any other word.
    fn words_for(&self, meaning: bool) -> Vec<&str> {
        vec![if meaning { "true" } else { "false" }]
    }

    fn map_levels(&self) -> Option<usize> {
        Some(1)
    }

    fn doubts_about_position(
        &self,
        document: &Value,
        layout: &TextLayout,
        overridden: &BTreeSet<Pointer>,
    ) -> Findings {
        let Some(properties) = document.as_object() else {
            return Findings::new();
        };
        OverriddenKeys::new(&layout.lines(properties), overridden).above_an_include(self)
    }
}

impl Keys for HadoopXml {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        match FORMER_NAMES.iter().find(|(former, _)| *former == key) {
            Some((_, name)) => (*name).into(),
            None => key.into(),
        }
    }

    fn adds_up(&self, key: &str) -> bool {
        key == INCLUDE
    }

    fn is_directive(&self, key: &str, _value: &Value) -> bool {
        key == INCLUDE
    }
}

fn normalize_property(name: &str, value: &Value) -> Result<Value, Finding> {
    let texts = checked_values(name, value)?;
    for text in &texts {
        if text.is_empty() {
            let message = "Hadoop takes an empty value for none, and uses its default";
            let remedy = "remove the key, or give a single space if the list should be empty";
            return Err(unwritable(message, remedy));
        }
        if !referenced_names(text).is_empty() {
            let message = "Hadoop would put another value in place of `${name}`";
            return Err(unwritable(message, "write the value out in full"));
        }
    }
    Ok(option(texts))
}

/// The property's values, if XML can hold them and its name.
fn checked_values<'a>(name: &str, value: &'a Value) -> Result<Vec<Cow<'a, str>>, Finding> {
    if name.is_empty() || name.trim() != name || name.contains(char::is_control) {
        let message = "Hadoop cannot read this as a name";
        return Err(Finding::error(
            "invalid-name",
            message,
            "remove the spaces around it, and any line break",
        ));
    }
    let texts = values(value)?;
    if texts.len() > 1 && name != INCLUDE {
        let message = "Hadoop reads only one value for a name";
        return Err(unwritable(message, "join the items with commas"));
    }
    if name.contains(is_forbidden) || texts.iter().any(|text| text.contains(is_forbidden)) {
        let message = "the value holds a control character, which XML cannot hold";
        return Err(unwritable(message, "remove it"));
    }
    Ok(texts)
}

fn write_element(entry: &Entry<'_>, text: &mut String) -> Result<(), Finding> {
    let value = values(entry.value)?.concat();
    if entry.key == INCLUDE {
        let namespace = "xmlns:xi=\"http://www.w3.org/2001/XInclude\"";
        let href = escaped(&value).replace('"', "&quot;");
        *text += &format!("  <xi:include {namespace} href=\"{href}\"/>\n");
        return Ok(());
    }
    *text += "  <property>\n";
    *text += &format!("    <name>{}</name>\n", escaped(entry.key));
    *text += &format!("    <value>{}</value>\n", escaped(&value));
    if entry.key_layout.key_is_marked {
        *text += "    <final>true</final>\n";
    }
    *text += "  </property>\n";
    Ok(())
}
