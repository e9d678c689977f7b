use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::rendered::Structured;
use crate::{
    Finding, Findings,
    format::Format,
    merge::{Layer, Layers, ListMerge, Proposal},
    model::{Pointer, SecretValue},
};

/// One file in a known format, made from layers. Its methods are those of [`Layers`], and
/// [`secret`](Self::secret).
#[derive(Clone, Debug)]
#[must_use]
pub struct File {
    pub(super) name: String,
    pub(super) layers: Layers,
    secrets: Vec<(String, Result<SecretValue, Finding>)>,
    is_required: bool,
}

/// A file's bytes.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Public(String),
    Secret(SecretValue),
}

impl File {
    /// A file with no layers yet. `name` is its path below the mount point.
    pub fn new(name: impl Into<String>, format: impl Format) -> Self {
        Self {
            name: name.into(),
            layers: Layers::in_format(format),
            secrets: Vec::new(),
            is_required: false,
        }
    }

    /// The file's path below the mount point.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a layer from any `Serialize` value, above those added so far.
    pub fn layer(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        self.push(Layer::new(name, values))
    }

    /// Adds any kind of layer, such as text in the file's format.
    pub fn push(self, layer: Layer) -> Self {
        Self {
            layers: self.layers.push(layer),
            ..self
        }
    }

    /// Protects these paths against layers added later, every override, and edits of the target.
    /// See [`Layers::protect`].
    pub fn protect(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            layers: self.layers.protect(paths),
            ..self
        }
    }

    /// Lets overrides and edits of the target touch only these paths. See [`Layers::allow_only`].
    pub fn allow_only(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            layers: self.layers.allow_only(paths),
            ..self
        }
    }

    /// Runs a check of your own on each override, and on an edited target. See [`Layers::check`].
    pub fn check(self, check: impl Fn(&Proposal<'_>) -> Findings + Send + Sync + 'static) -> Self {
        Self {
            layers: self.layers.check(check),
            ..self
        }
    }

    /// Refuses a target from which this file was deleted by hand. That holds anyway if it has a protected value.
    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    /// Chooses how the lists at a path are merged.
    pub fn list(self, path: &str, merge: ListMerge) -> Self {
        Self {
            layers: self.layers.list(path, merge),
            ..self
        }
    }

    /// Puts a secret at a JSON Pointer, as literal text, which makes this a secret file. The place is
    /// protected, and the value is written last, so nothing that is read back or explained holds it.
    pub fn secret(
        mut self,
        pointer: impl Into<String>,
        value: Result<SecretValue, Finding>,
    ) -> Self {
        self.secrets.push((pointer.into(), value));
        self
    }

    pub(super) fn render(self) -> Result<(Structured, Content), Findings> {
        let (mut layers, mut findings) = (self.layers, Findings::new());
        let format = Arc::clone(&layers.format);
        let mut secrets = Vec::new();
        for (pointer, value) in self.secrets {
            let Some(place) = findings.keep(pointer.parse::<Pointer>()) else {
                continue;
            };
            layers = layers.protect_exact(&place);
            secrets.extend(
                findings
                    .keep(secret_text(&place, value, &*format))
                    .map(|text| (place, text)),
            );
        }
        let defences = layers.defences.clone();
        let Some(merged) = findings.keep(layers.merge()) else {
            return Err(findings);
        };
        findings.extend(merged.warnings().iter().cloned());

        let secret_places = secrets.iter().map(|(place, _)| place.clone()).collect();
        let content = if secrets.is_empty() {
            format.write(merged.document()).map(Content::Public)
        } else {
            let mut document = merged.document().clone();
            secrets
                .into_iter()
                .for_each(|(place, text)| _ = findings.keep(insert(&mut document, &place, text)));
            format
                .write(&document)
                .map(|text| Content::Secret(SecretValue::new(text)))
        };
        let blame = |finding: Finding| match finding.place().and_then(|place| merged.origin(place))
        {
            Some(origin) => finding.in_layer(origin.layer()),
            None => finding,
        };
        match findings.keep(content.map_err(|unwritable| unwritable.map(blame))) {
            Some(content) if !findings.has_errors() => Ok((
                Structured {
                    format,
                    merged,
                    defences,
                    secret_places,
                    is_required: self.is_required,
                },
                content,
            )),
            _ => Err(findings),
        }
    }
}

fn secret_text(
    place: &Pointer,
    value: Result<SecretValue, Finding>,
    format: &dyn Format,
) -> Result<String, Findings> {
    let locate = |finding: Finding| {
        if finding.place().is_none() {
            finding.at(place)
        } else {
            finding
        }
    };
    let value = value.map_err(locate)?;
    let not_text = || {
        Finding::error(
            "not-utf8",
            "the secret is not UTF-8 text",
            "mount it as a file of its own",
        )
    };
    let text = format.literal(value.expose_text().ok_or_else(|| locate(not_text()))?);
    // The format judges the secret as it judges typed values, which may be stricter than its writer.
    let mut alone = Value::Object(Map::new());
    insert(&mut alone, place, text.clone())?;
    format.normalize(&alone)?;
    Ok(text)
}

fn insert(document: &mut Value, place: &Pointer, text: String) -> Result<(), Finding> {
    let slot = place.keys().try_fold(document, |value, key| match value {
        Value::Object(map) => Some(map.entry(key).or_insert_with(|| Map::new().into())),
        Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
        _ => None,
    });
    let message = "the secret has no place, since what should hold it is not a map";
    *slot.ok_or_else(|| {
        Finding::error("invalid-path", message, "leave its parent a map").at(place)
    })? = text.into();
    Ok(())
}
