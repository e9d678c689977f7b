use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::merge::Layer;

/// Users' changes to the generated files, by file name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct ConfigOverrides(BTreeMap<String, FileOverride>);

impl ConfigOverrides {
    /// No changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the changes to one file.
    #[must_use]
    pub fn with(mut self, file: impl Into<String>, changes: FileOverride) -> Self {
        self.0.insert(file.into(), changes);
        self
    }

    /// Whether no file is changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each file's name and changes.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &FileOverride)> {
        self.0
            .iter()
            .map(|(file, changes)| (file.as_str(), changes))
    }
}

/// Changes to one file. They apply in this order: replace, remove, set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FileOverride {
    /// Text that takes the place of the whole file. It must repeat the protected values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replace: Option<String>,
    /// Keys to delete, as JSON Pointers such as /server/timeout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
    /// Keys to set, nested as in the file. Maps merge, other values replace, and null sets nothing.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::schema::any_map"))]
    set: Map<String, Value>,
}

impl FileOverride {
    /// No changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a top-level key. A map merges with the one that the file has there.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.set.insert(key.into(), value.into());
        self
    }

    /// Deletes the key at a JSON Pointer.
    #[must_use]
    pub fn remove(mut self, pointer: impl Into<String>) -> Self {
        self.remove.push(pointer.into());
        self
    }

    /// Replaces the whole file.
    #[must_use]
    pub fn replace(self, text: impl Into<String>) -> Self {
        Self {
            replace: Some(text.into()),
            ..self
        }
    }

    pub(super) fn changes_keys(&self) -> bool {
        !self.set.is_empty() || !self.remove.is_empty()
    }

    pub(super) fn layers(&self, name: &str) -> impl Iterator<Item = Layer> {
        let whole = self
            .replace
            .as_deref()
            .map(|text| Layer::text(name, text).replacing());
        let keys = self.changes_keys().then(|| {
            self.remove
                .iter()
                .fold(Layer::new(name, &self.set), Layer::remove)
        });
        whole.into_iter().chain(keys).map(Layer::overriding)
    }
}
