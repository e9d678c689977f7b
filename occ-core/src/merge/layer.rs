//! One source of values, and how it is brought into the form that is merged.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    edit::{Action, Edit},
    node::{Node, take_key},
};
use crate::{
    Finding, Findings, Limits,
    format::{Format, FormatExt, TextLayout, order::Positions},
    model::Pointer,
};

/// One named source of values. Mistakes in it are reported when the layers are merged.
///
/// Its removals apply first, and then its values. In the path of a removal, `[name=api]` is the list item whose `name`
/// is `api`, and `[=api]` is the list item `api`.
///
/// ```
/// use occ::{files::File, format::Json, merge::Layer};
/// use serde_json::json;
///
/// let merged = File::new("app.json", Json)
///     .layer("defaults", &json!({"jobs": [{"name": "a"}, {"name": "b"}]}))
///     .push(Layer::empty("spec").remove("/jobs/[name=a]"))
///     .merge()?;
/// assert_eq!(merged.document, json!({"jobs": [{"name": "b"}]}));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone)]
pub struct Layer {
    /// The name that findings and explanations use.
    pub name: String,
    content: Content,
    pub(super) removals: Vec<String>,
    pub(super) edits: Vec<Edit>,
    pub(super) replaces_all: bool,
    pub(super) is_override: bool,
}

#[derive(Clone)]
enum Content {
    Empty,
    Typed(Value),
    /// Serialising the values has failed.
    Invalid(Finding),
    Text(Arc<str>),
}

impl Layer {
    /// A layer from any `Serialize` value. `None` and null mean "not set here".
    pub fn new(name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        let content = match serde_json::to_value(values) {
            Ok(values) => Content::Typed(values),
            Err(error) => {
                let remedy = "use values that JSON can hold";
                Content::Invalid(Finding::error("invalid-layer", error.to_string(), remedy))
            }
        };
        Self {
            content,
            ..Self::empty(name)
        }
    }

    /// A layer from text in the format of the file that it is merged into. Null is a value here.
    pub fn text(name: impl Into<String>, text: &str) -> Self {
        Self {
            content: Content::Text(text.into()),
            ..Self::empty(name)
        }
    }

    /// A layer from a flat map of texts, as `ConfigOverrides::from_flat` takes it.
    pub(crate) fn flat(
        name: impl Into<String>,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let mut layer = Self::empty(name);
        for (key, text) in entries {
            layer = layer.with_edit(key.into(), Action::PutFlat, Value::String(text.into()));
        }
        layer
    }

    /// A layer that sets nothing, for [`remove`](Self::remove).
    pub fn empty(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            content: Content::Empty,
            removals: Vec::new(),
            edits: Vec::new(),
            replaces_all: false,
            is_override: false,
        }
    }

    /// Deletes the map key or list item at a path.
    #[must_use]
    pub fn remove(mut self, pointer: impl Into<String>) -> Self {
        self.removals.push(pointer.into());
        self
    }

    /// Sets the value at a path exactly. A map replaces the one below whole, and null is a value.
    #[must_use]
    pub(crate) fn put(self, path: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with_edit(path.into(), Action::Put, value.into())
    }

    /// Puts items at the start of the list at a path.
    #[must_use]
    pub(crate) fn prepend(
        self,
        path: impl Into<String>,
        items: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Self {
        self.with_edit(path.into(), Action::Prepend, items.into_iter().collect())
    }

    /// Puts items at the end of the list at a path.
    #[must_use]
    pub fn append(
        self,
        path: impl Into<String>,
        items: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Self {
        self.with_edit(path.into(), Action::Append, items.into_iter().collect())
    }

    /// Puts a text that stands in for a secret one until the file is written.
    pub(crate) fn put_secret_text(self, path: &str, stand_in: &str, number: usize) -> Self {
        self.with_edit(path.into(), Action::PutSecretText(number), stand_in.into())
    }

    pub(crate) fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    fn with_edit(mut self, path: String, action: Action, value: Value) -> Self {
        self.edits.push(Edit {
            path,
            action,
            value,
        });
        self
    }

    /// An edit's path must be looked up after the layer's removals and values are applied. So if a layer has both, its
    /// edits become a second layer with the same name.
    pub(super) fn split_off_edits(mut self) -> Vec<Self> {
        let has_only_edits = matches!(self.content, Content::Empty) && self.removals.is_empty();
        if self.edits.is_empty() || has_only_edits {
            return vec![self];
        }
        let edits = Self {
            edits: std::mem::take(&mut self.edits),
            is_override: self.is_override,
            ..Self::empty(&self.name)
        };
        vec![self, edits]
    }

    /// Discards what the layers below set. Protected values must be repeated unchanged.
    #[must_use]
    pub(crate) fn replacing(self) -> Self {
        Self {
            replaces_all: true,
            ..self
        }
    }

    /// Marks this layer as the user's: it merges after all ordinary layers, every protection and check
    /// holds against it, and it gets a warning for each of their values that it changes.
    #[must_use]
    pub fn overriding(self) -> Self {
        Self {
            is_override: true,
            ..self
        }
    }

    /// Takes the values out, in the form that is merged. The result is `None` if there are none, or if they cannot be read.
    pub(super) fn take_values(
        &mut self,
        format: &dyn Format,
        limits: &Limits,
        positions: &mut Positions,
        findings: &mut Findings,
    ) -> Option<Node> {
        match std::mem::replace(&mut self.content, Content::Empty) {
            Content::Empty | Content::Typed(Value::Null) => None,
            Content::Invalid(finding) => {
                findings.push(finding);
                None
            }
            Content::Text(text) => {
                let mut parsed = findings.keep(format.parse_with_layout(&text, limits))?;
                // `lines` reads the text again, so it is put back only once it is known to be within the limits.
                self.content = Content::Text(text);
                findings.extend(parsed.warnings);
                positions.place_last(&mut parsed.layout);
                // Empty text, or text of comments alone, sets nothing.
                if parsed.document.is_null() {
                    parsed.document = Map::new().into();
                }
                Some(Node {
                    value: parsed.document,
                    layout: parsed.layout,
                })
            }
            Content::Typed(mut values) => {
                findings.keep(limits.check_nesting(&values))?;
                drop_nulls(&mut values);
                let values = normalize_what_is_valid(format, values, findings)?;
                if self.is_override {
                    findings.extend(format.doubts(&values));
                }
                Some(Node {
                    layout: positions.for_typed(&values),
                    value: values,
                })
            }
        }
    }

    /// The line of each key, if this layer is text.
    pub(super) fn lines(&self, format: &dyn Format) -> BTreeMap<Pointer, usize> {
        match &self.content {
            Content::Text(text) => format.key_lines(text),
            _ => BTreeMap::new(),
        }
    }
}

/// Shows no values, which may be passwords.
impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layer")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// Removes each map key whose value is null, which in a typed layer means "not set here".
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|_, value| {
            drop_nulls(value);
            !value.is_null()
        }),
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// Goes on without the keys that the format refuses, so that the other keys' findings are reported too.
fn normalize_what_is_valid(
    format: &dyn Format,
    mut values: Value,
    findings: &mut Findings,
) -> Option<Value> {
    let refused = match format.normalize(&values) {
        Ok(normalized) => return Some(normalized.unwrap_or(values)),
        Err(refused) => refused,
    };
    for finding in refused {
        if let Some(place) = finding.place()
            && let Ok(place) = place.parse::<Pointer>()
        {
            take_key(&mut values, &mut TextLayout::default(), &place);
        }
        findings.push(finding);
    }
    let normalized = format.normalize(&values).ok()?;
    Some(normalized.unwrap_or(values))
}
