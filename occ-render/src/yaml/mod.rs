//! The only module that knows serde_yaml, which it uses for reading alone.

mod prescan;
mod write;

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings, Limits,
    format::{Format, Guard, without_bom},
    model::Pointer,
};
use serde_json::Value;
use serde_yaml::Deserializer;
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
        Ok(documents(without_bom(text), limits)?)
    }
}

fn documents(text: &str, limits: &Limits) -> Result<Vec<Value>, Finding> {
    prescan::check(text, limits)?;
    let mut guard = Guard::new(text, limits).with_aliases();
    let read = |document: Deserializer<'_>| {
        guard.read(document, |error| error.location().map(|at| at.line()))
    };
    let documents = Deserializer::from_str(text)
        .map(read)
        .filter(|document| !matches!(document, Ok(Value::Null)));
    documents
        .collect::<Result<_, _>>()
        .map_err(name_alias_limit)
}

/// serde_yaml has a bound of its own, which the worst aliases reach before ours.
fn name_alias_limit(finding: Finding) -> Finding {
    if !finding.message().starts_with("repetition limit") {
        return finding;
    }
    let message =
        "its aliases repeat past the limit of 100 times for each value that is written out";
    Finding::error(
        "too-large",
        message,
        "use fewer aliases within aliased values",
    )
}

impl Format for Yaml {
    fn name(&self) -> &str {
        "yaml"
    }

    fn read(&self, text: &str, limits: &Limits) -> Result<Value, Findings> {
        let mut documents = documents(text, limits)?;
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
        Guard::new(text, &Limits::default())
            .with_aliases()
            .lines(Deserializer::from_str(text))
    }
}
