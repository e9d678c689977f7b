use std::collections::BTreeMap;

use super::selector::is_qualified_name;
use crate::{Finding, model::OperatorName};

const DEFAULT_ID: &str = "default";

/// One of several instances of an operator. Each object belongs to the one whose id its annotation holds, and
/// without that to the one whose id is `default`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    id: String,
    annotation: String,
}

impl Default for Shard {
    fn default() -> Self {
        Self {
            id: DEFAULT_ID.into(),
            annotation: "occ.dev/operator-id".into(),
        }
    }
}

impl Shard {
    /// The shard with this id, a DNS label. An empty one is `default`.
    pub fn new(id: &str) -> Result<Self, Finding> {
        Ok(Self {
            id: OperatorName::new(or_default(id))?.to_string(),
            ..Self::default()
        })
    }

    /// Reads another annotation than `occ.dev/operator-id`.
    pub fn annotation(self, key: &str) -> Result<Self, Finding> {
        let invalid = || {
            Finding::error(
                "invalid-name",
                format!("{key:?} is not a valid annotation"),
                "write DOMAIN/NAME",
            )
        };
        is_qualified_name(key)
            .then(|| Self {
                annotation: key.into(),
                ..self
            })
            .ok_or_else(invalid)
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether an object with these annotations is this shard's.
    pub fn owns(&self, annotations: &BTreeMap<String, String>) -> bool {
        or_default(annotations.get(&self.annotation).map_or("", String::as_str)) == self.id
    }
}

fn or_default(id: &str) -> &str {
    Some(id.trim())
        .filter(|id| !id.is_empty())
        .unwrap_or(DEFAULT_ID)
}
