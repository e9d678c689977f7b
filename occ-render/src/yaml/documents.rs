//! YAML files that hold several documents.

use std::borrow::Cow;

use occ_core::{
    Findings, Limits,
    format::{Detail, Format, Keys, Lookalikes, Parsed, TextLayout},
    model::Pointer,
};
use serde_json::Value;

use super::{read, write};
use crate::text::unwritable;

/// A YAML file with several documents, such as Spring's with one for each profile. It is read as a list of them, without
/// the empty ones, and otherwise as [`Yaml`](super::Yaml) is.
///
/// A later document wins over an earlier one, so a key that is protected in one is protected in all.
///
/// ```
/// use occ::format::{YamlDocuments, FormatExt};
/// use serde_json::json;
///
/// let documents = YamlDocuments.parse("port: 80\n---\n---\nport: 81")?;
/// assert_eq!(documents, json!([{"port": 80}, {"port": 81}]));
/// assert_eq!(YamlDocuments.print(&documents)?, "port: 80\n---\nport: 81\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct YamlDocuments;

impl Format for YamlDocuments {
    fn name(&self) -> &str {
        "yaml-documents"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        let mut documents = Vec::new();
        let mut layout = TextLayout::default();
        for node in read::documents(text, limits, detail)? {
            layout.set_item(documents.len(), node.layout);
            documents.push(node.value);
        }
        Ok(Parsed::new(documents.into(), layout))
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        let documents = match document {
            Value::Array(documents) => documents.as_slice(),
            // This is what a file without any layer has.
            Value::Object(keys) if keys.is_empty() => &[],
            _ => {
                let remedy = "give a list with one item for each document";
                return Err(unwritable("this file is a list of documents", remedy).into());
            }
        };
        let mut texts = Vec::new();
        for (index, document) in documents.iter().enumerate() {
            if document.is_null() {
                let finding = unwritable("programs skip a document that is null", "remove it");
                return Err(finding.at(format!("/{index}")).into());
            }
            texts.push(write::document(document, layout.item(index)));
        }
        Ok(texts.join("---\n"))
    }

    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::DottedPaths
    }

    fn keys(&self) -> Option<&dyn Keys> {
        Some(&SpringKeys)
    }

    fn has_several_documents(&self) -> bool {
        true
    }
}

/// The keys with which Spring, the usual reader of such files, loads a file or skips a document.
struct SpringKeys;

impl Keys for SpringKeys {
    fn setting<'a>(&self, _depth: usize, key: &'a str) -> Cow<'a, str> {
        key.into()
    }

    fn conditions_of(&self, place: &Pointer) -> Vec<Pointer> {
        let document = place.keys().next().unwrap_or_default();
        vec![Pointer::from_iter([
            &document, "spring", "config", "activate",
        ])]
    }

    fn adds_up(&self, _key: &str) -> bool {
        true
    }

    fn is_for_authors_only(&self, place: &Pointer, _value: &Value) -> bool {
        let letters = place.as_str().replace(|c: char| !c.is_alphabetic(), "");
        letters.eq_ignore_ascii_case("springconfigimport")
    }
}
