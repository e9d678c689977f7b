use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    Finding, Findings, Limits,
    format::{Format, FormatExt, without_bom},
    model::Pointer,
};

/// One named source of values. Mistakes in it are reported when the layers are merged.
#[derive(Clone)]
pub struct Layer {
    pub(super) name: String,
    content: Content,
    removals: Vec<String>,
    pub(super) replaces_all: bool,
    pub(super) is_override: bool,
}

#[derive(Clone)]
enum Content {
    Empty,
    Typed(Result<Value, Finding>),
    Text(Arc<str>),
}

/// A layer in the form that is merged.
pub(super) struct Prepared {
    pub(super) values: Option<Value>,
    pub(super) removals: Vec<Pointer>,
}

impl Layer {
    /// A layer from any `Serialize` value. `None` and null mean "not set here".
    pub fn new(name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        let values = serde_json::to_value(values).map_err(|error| {
            Finding::error(
                "invalid-layer",
                error.to_string(),
                "use values that JSON can hold",
            )
        });
        Self {
            content: Content::Typed(values),
            ..Self::empty(name)
        }
    }

    /// The same from a document that you own, which saves serialising it.
    pub fn from_value(name: impl Into<String>, values: Value) -> Self {
        Self {
            content: Content::Typed(Ok(values)),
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

    /// A layer that sets nothing, for [`remove`](Self::remove).
    pub fn empty(name: impl Into<String>) -> Self {
        let (content, removals) = (Content::Empty, Vec::new());
        Self {
            name: name.into(),
            content,
            removals,
            replaces_all: false,
            is_override: false,
        }
    }

    /// The name that findings and explanations use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same layer under another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// Deletes the map key at a JSON Pointer, before this layer's values are merged.
    #[must_use]
    pub fn remove(mut self, pointer: impl Into<String>) -> Self {
        self.removals.push(pointer.into());
        self
    }

    /// Discards what the layers below set. Protected values must be repeated unchanged.
    #[must_use]
    pub fn replacing(self) -> Self {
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

    pub(super) fn prepare(
        &mut self,
        format: &dyn Format,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Prepared {
        let values = match &mut self.content {
            Content::Empty => None,
            Content::Text(text) => {
                let values = findings.keep(format.parse_within(text, limits));
                if values.is_none() {
                    // Text that is past a limit must not be read again for its lines.
                    self.content = Content::Empty;
                }
                values
            }
            Content::Typed(values) => findings
                .keep(std::mem::replace(values, Ok(Value::Null)))
                .filter(|values| {
                    !values.is_null() && findings.keep(limits.check_nesting(values)).is_some()
                })
                .and_then(|mut values| {
                    drop_unset(&mut values);
                    normalize_what_is_valid(format, values, findings)
                }),
        };
        // Empty text, or text of comments alone, sets nothing.
        let values = values.map(|values| {
            if values.is_null() {
                Value::Object(Map::new())
            } else {
                values
            }
        });
        let removals = self
            .removals
            .iter()
            .filter_map(|text| findings.keep(removal(text, format)));
        Prepared {
            values,
            removals: removals.collect(),
        }
    }

    /// The line of each key, if this layer is text.
    pub(super) fn lines(&self, format: &dyn Format) -> BTreeMap<Pointer, usize> {
        match &self.content {
            Content::Text(text) => format.lines(without_bom(text)),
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

fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|_, value| {
            drop_unset(value);
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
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
    for place in refused
        .iter()
        .filter_map(|finding| finding.place()?.parse::<Pointer>().ok())
    {
        super::apply::take(&mut values, &place);
    }
    findings.extend(refused);
    format
        .normalize(&values)
        .ok()
        .map(|normalized| normalized.unwrap_or(values))
}

/// The pointer with its keys spelt as the format spells them.
fn removal(text: &str, format: &dyn Format) -> Result<Pointer, Finding> {
    let pointer: Pointer = text.parse()?;
    let keys: Vec<_> = pointer.keys().collect();
    if keys.is_empty() {
        return Err(Finding::error(
            "invalid-path",
            "an empty path would remove everything",
            "name a key",
        ));
    }
    let respell = |leaf: Value| {
        let nested = keys
            .iter()
            .rev()
            .take(8)
            .fold(leaf, |inner, key| Value::from_iter([(key.as_ref(), inner)]));
        let normalized = format.normalize(&nested).ok().flatten()?;
        let entries = std::iter::successors(normalized.as_object()?.iter().next(), |(_, inner)| {
            inner.as_object()?.iter().next()
        });
        Some(Pointer::from_keys(entries.map(|(key, _)| key)))
            .filter(|found| found.keys().count() == keys.len())
    };
    Ok(respell("".into())
        .or_else(|| respell(Map::new().into()))
        .unwrap_or_else(|| pointer.clone()))
}
