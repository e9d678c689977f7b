//! YAML, read with granit-parser and written by hand.

mod read;
mod scalar;
mod write;

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings, Limits,
    format::{Format, without_bom},
    model::Pointer,
};
use serde_json::Value;
#[cfg(feature = "oslo")]
pub(crate) use write::{key as yaml_key, quoted};

/// YAML. It is read as YAML 1.2 with merge keys, and written so that YAML 1.1 readers see the same values.
/// Duplicate keys and custom tags are refused.
#[derive(Clone, Copy, Debug, Default)]
pub struct Yaml;

impl Yaml {
    /// Reads a stream of documents, such as Kubernetes manifests. Empty documents are left out.
    pub fn parse_stream(text: &str, limits: &Limits) -> Result<Vec<Value>, Findings> {
        limits.check_text(text.len())?;
        let documents = read::documents(without_bom(text), limits)?;
        for document in &documents {
            limits.check_nesting(document)?;
        }
        Ok(documents)
    }
}

impl Format for Yaml {
    fn name(&self) -> &str {
        "yaml"
    }

    fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
        let mut documents = read::documents(text, limits)?;
        if documents.len() > 1 {
            let message = format!("it holds {} documents", documents.len());
            return Err(Finding::error("syntax", message, "keep one").into());
        }
        Ok(documents.pop().unwrap_or_default())
    }

    fn write(&self, document: &Value) -> Result<String, Findings> {
        Ok(write::document(document))
    }

    fn lines(&self, text: &str) -> BTreeMap<Pointer, usize> {
        read::lines(text)
    }
}
