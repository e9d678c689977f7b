//! The changes that a user asks for in the spec, and the layers that they become.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    references::{References, SecretKeyRef},
    secret_text::SecretText,
};
use crate::{Finding, Findings, Limits, format::sorted_entries, merge::Layer, model::Pointer};

/// Users' changes to the generated files, by file name.
///
/// Make this a field of your spec, and give it to [`Files::overrides`](super::Files::overrides).
///
/// ```
/// use occ::{files::{ConfigOverrides, File, Files}, format::Json};
/// use serde_json::json;
///
/// let in_the_spec = json!({"app.json": {"set": {"workers": 8}, "remove": ["/debug"]}});
/// let overrides: ConfigOverrides = serde_json::from_value(in_the_spec)?;
///
/// let file = File::new("app.json", Json).layer("defaults", &json!({"workers": 2, "debug": true}));
/// let rendered = Files::new().file(file).overrides("configOverrides", &overrides).render()?;
/// assert_eq!(rendered.files().public()["app.json"], "{\n  \"workers\": 8\n}\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
// Without a description of its own, the CRD would show the Rust example to users.
#[cfg_attr(
    feature = "schemars",
    derive(schemars::JsonSchema),
    schemars(description = "Users' changes to the generated files, by file name.")
)]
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

    /// Takes overrides from a CRD that has a flat map of texts for each file.
    ///
    /// In a flat format, a key stands for itself. In any other, dots separate the keys of a path, unless a lower layer has
    /// a key with that dot in it. A key that starts with `/` is a JSON Pointer. A value that replaces a number or a
    /// boolean must be one too, and every other value is text.
    pub fn from_flat(files: &BTreeMap<String, BTreeMap<String, String>>) -> Self {
        let mut overrides = Self::new();
        for (file, entries) in files {
            let changes = FileOverride {
                set_flat: entries.clone(),
                ..FileOverride::new()
            };
            overrides = overrides.with(file, changes);
        }
        overrides
    }

    /// Each key of a Secret that `setSecret` names.
    pub(crate) fn secret_references(&self) -> Vec<SecretKeyRef> {
        let mut references = Vec::new();
        for changes in self.0.values() {
            for text in changes.set_secret.values() {
                // A malformed text is reported when the files are rendered.
                if let Ok(text) = SecretText::parse(text) {
                    references.extend(text.references().cloned());
                }
            }
        }
        references
    }

    pub(super) fn of_file(&self, file: &str) -> Option<&FileOverride> {
        self.0.get(file)
    }

    /// Each file's name and changes.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &FileOverride)> {
        self.0
            .iter()
            .map(|(file, changes)| (file.as_str(), changes))
    }
}

/// The Secrets that `setSecret` names.
impl From<&ConfigOverrides> for References {
    fn from(overrides: &ConfigOverrides) -> Self {
        let mut references = Self::new();
        for reference in overrides.secret_references() {
            references = references.and(&reference);
        }
        references
    }
}

/// The changes to one file, and the name by which findings refer to them.
pub(super) struct NamedOverride<'a> {
    pub(super) layer: &'a str,
    pub(super) changes: &'a FileOverride,
}

/// Changes to one file. They apply in this order: replace, remove, set, and then the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FileOverride {
    /// Text that takes the place of the whole file. It must repeat the protected values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replace: Option<String>,
    /// Keys and list items to delete, by paths such as /server/timeout, `/jobs/[name=a]` or `/hosts/[=a]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
    /// Keys to set, nested as in the file. Maps merge, other values replace, and null sets nothing.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::schema::any_map"))]
    set: Map<String, Value>,
    /// Texts to set, by dotted keys such as server.port.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    set_flat: BTreeMap<String, String>,
    /// Values to set exactly, by path. A map replaces the generated one whole.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::schema::any_map"))]
    put: Map<String, Value>,
    /// Paths to set to null.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    set_null: Vec<String>,
    /// Texts to set, by path, in which {{SECRET/KEY}} stands for a value of a Secret. They make the file secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) set_secret: BTreeMap<String, String>,
    /// Lists of items to put at the start of a list, by its path.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::schema::any_map"))]
    prepend: Map<String, Value>,
    /// Lists of items to put at the end of a list, by its path.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(schema_with = "crate::schema::any_map"))]
    append: Map<String, Value>,
    /// Raw text for the named slots of a file that has some.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub slots: BTreeMap<String, String>,
}

impl FileOverride {
    /// No changes. An operator gets its overrides from the spec, so these methods are mostly for tests.
    ///
    /// ```
    /// use occ::files::FileOverride;
    /// use serde_json::json;
    ///
    /// let changes = FileOverride::new().set("workers", 8).remove("/debug");
    /// assert_eq!(json!(changes), json!({"set": {"workers": 8}, "remove": ["/debug"]}));
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a top-level key. A map merges with the one that the file has there.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.set.insert(key.into(), value.into());
        self
    }

    /// Deletes the key or list item at a path.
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

    /// Whether this holds anything but `replace` and `slots`.
    pub(super) fn changes_keys(&self) -> bool {
        let whole_file_changes = Self {
            replace: self.replace.clone(),
            slots: self.slots.clone(),
            ..Self::new()
        };
        *self != whole_file_changes
    }

    /// The layers for all but `setSecret` and `slots`, in the order in which they apply.
    pub(super) fn layers(
        &self,
        name: &str,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Vec<Layer> {
        let mut layers = Vec::new();
        if let Some(text) = &self.replace {
            layers.push(Layer::text(name, text).replacing());
        }
        if !self.set.is_empty() || !self.remove.is_empty() {
            let mut layer = Layer::new(name, &self.set);
            for path in &self.remove {
                layer = layer.remove(path);
            }
            layers.push(layer);
        }
        // A map that is nested past the limits is refused with its layer, and is not searched here.
        if limits.check_nesting(&self.set.clone().into()).is_ok() {
            warn_of_nulls(&self.set, &Pointer::root(), findings);
        }

        let mut edits = Layer::flat(name, &self.set_flat);
        for (path, value) in sorted_entries(&self.put) {
            edits = edits.put(path, value.clone());
        }
        for path in &self.set_null {
            edits = edits.put(path, Value::Null);
        }
        for (path, items) in sorted_entries(&self.prepend) {
            let items = findings.keep(as_items(path, items)).unwrap_or_default();
            edits = edits.prepend(path, items);
        }
        for (path, items) in sorted_entries(&self.append) {
            let items = findings.keep(as_items(path, items)).unwrap_or_default();
            edits = edits.append(path, items);
        }
        if edits.has_edits() {
            layers.push(edits);
        }
        layers
    }
}

fn as_items(path: &str, items: &Value) -> Result<Vec<Value>, Finding> {
    items.as_array().cloned().ok_or_else(|| {
        let message = "`prepend` and `append` take a list of items";
        Finding::error("invalid-field", message, "put the item in a list").at(path)
    })
}

fn warn_of_nulls(map: &Map<String, Value>, place: &Pointer, findings: &mut Findings) {
    for (key, value) in sorted_entries(map) {
        match value {
            Value::Null => {
                let message = "null under `set` sets nothing";
                let remedy = "name the path under `setNull` to write null, or under `remove` to delete the key";
                findings.push(
                    Finding::warning("null-sets-nothing", message, remedy).at(place.join(key)),
                );
            }
            Value::Object(map) => warn_of_nulls(map, &place.join(key), findings),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if let Value::Object(map) = item {
                        warn_of_nulls(map, &place.join(key).join(&index.to_string()), findings);
                    }
                }
            }
            _ => {}
        }
    }
}
