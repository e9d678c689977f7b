//! YAML, read with granit-parser and written by hand.

mod documents;
mod read;
mod scalar;
mod size;
mod spelling;
mod write;

use occ_core::{
    Finding, Findings, Limits,
    format::{Detail, Format, Lookalikes, Parsed, TextLayout},
};
use serde_json::Value;

pub use self::documents::YamlDocuments;
#[cfg(feature = "oslo")]
pub(crate) use write::{key as yaml_key, quoted};

/// YAML. It is read as YAML 1.2 with merge keys, and written so that YAML 1.1 readers see the same values.
/// Duplicate keys are refused.
///
/// In a text layer, a bare scalar on which readers disagree keeps its spelling, such as `no`, `0644` or `.inf`. A tag
/// such as `!include` is a directive, so it is kept in the author's layers and refused anywhere else.
///
/// ```
/// use occ::format::{Yaml, FormatExt};
/// use serde_json::json;
///
/// let document = Yaml.parse("{port: 80, country: no}")?;
/// assert_eq!(document, json!({"port": 80, "country": "no"}));
/// assert_eq!(Yaml.print(&document)?, "country: \"no\"\nport: 80\n");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Yaml;

impl Format for Yaml {
    fn name(&self) -> &str {
        "yaml"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        let root = only_one(read::documents(text, limits, detail)?)?;
        Ok(Parsed::new(root.value, root.layout))
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        Ok(write::document(document, layout))
    }

    fn lookalikes(&self) -> Lookalikes {
        Lookalikes::DottedPaths
    }
}

fn only_one<T: Default>(mut documents: Vec<T>) -> Result<T, Finding> {
    if documents.len() > 1 {
        let message = format!("the text holds {} documents", documents.len());
        let remedy = "keep one; a file with several needs the format `yaml-documents`";
        return Err(Finding::error("syntax", message, remedy));
    }
    Ok(documents.pop().unwrap_or_default())
}
