//! A container's environment variables, layered and protected as a file is.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    Finding, Findings, Limits,
    format::{Detail, Format, Json, Parsed, TextLayout, decode, scalar_text, sorted_entries},
    merge::{Layer, Layers, Merged},
    model::Pointer,
};

/// Environment variables in layers. Give the result to `occ::set_environment`, which puts it into a container.
///
/// ```
/// use std::collections::BTreeMap;
/// use occ::files::Environment;
/// use serde_json::json;
///
/// let users = BTreeMap::from([("LOG_LEVEL", "debug")]);
/// let variables = Environment::new()
///     .layer("defaults", &json!({"LOG_LEVEL": "info", "WORKERS": 2}))
///     .protect(["PGDATA", "LD_*"])
///     .overrides("envOverrides", &users)
///     .merge()?;
/// assert_eq!(variables.values["LOG_LEVEL"], "debug");
/// assert_eq!(variables.values["WORKERS"], "2");
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Environment(Layers);

impl Default for Environment {
    fn default() -> Self {
        Self(Layers::new(NamesAndTexts))
    }
}

impl Environment {
    /// No variables yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a map from names to texts, numbers or booleans, above the layers so far. For
    /// a user's variables, call [`overrides`](Self::overrides).
    pub fn layer(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        Self(self.0.layer(name, values))
    }

    /// Protects these names against later layers and every override. A `*` stands for any part of a name.
    pub fn protect(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(self.0.protect(paths_of(names)))
    }

    /// Adds users' variables, above all ordinary layers.
    pub fn overrides(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        Self(self.0.push(Layer::new(name, values).overriding()))
    }

    /// Merges the layers.
    ///
    /// # Errors
    ///
    /// Fails for each protected or malformed name, and for each value that a variable cannot hold.
    pub fn merge(self) -> Result<MergedEnvironment, Findings> {
        let merged = self.0.merge()?;
        let values = decode(&merged.document)?;
        Ok(MergedEnvironment { values, merged })
    }
}

fn paths_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let path_of = |name| Pointer::from_iter([name]).to_string();
    names.into_iter().map(path_of).collect()
}

/// The result of [merging](Environment::merge) the layers of environment variables.
#[derive(Clone)]
#[non_exhaustive]
pub struct MergedEnvironment {
    /// Each variable's text, by its name.
    pub values: BTreeMap<String, String>,
    /// Where each variable came from, and the warnings about the overrides.
    pub merged: Merged,
}

/// Shows no values, which may be passwords.
impl fmt::Debug for MergedEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MergedEnvironment")
            .field(&self.merged)
            .finish()
    }
}

/// What the kubelet can pass to a process. No file is written in this format.
#[derive(Debug)]
struct NamesAndTexts;

impl Format for NamesAndTexts {
    fn name(&self) -> &str {
        "environment"
    }

    fn read(&self, text: &str, limits: &Limits, detail: Detail) -> Result<Parsed, Findings> {
        Json.read(text, limits, detail)
    }

    fn write(&self, document: &Value, layout: &TextLayout) -> Result<String, Findings> {
        Json.write(document, layout)
    }

    fn normalize(&self, layer: &Value) -> Result<Option<Value>, Findings> {
        let Some(map) = layer.as_object() else {
            let remedy = "write each variable as `NAME: value`";
            let message = "the environment variables are not a map";
            return Err(Finding::error("invalid-layer", message, remedy).into());
        };
        let mut normalized = Map::new();
        let mut findings = Findings::new();
        for (name, value) in sorted_entries(map) {
            match text_of_variable(name, value) {
                Ok(text) => {
                    normalized.insert(name.clone(), text.into());
                }
                Err(finding) => findings.push(finding.at(Pointer::from_iter([name]))),
            }
        }
        findings.into_warnings()?;
        Ok(Some(normalized.into()))
    }
}

fn text_of_variable(name: &str, value: &Value) -> Result<String, Finding> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if !starts_well || !name.chars().all(is_allowed) {
        let message = "this is not a valid name for an environment variable";
        let remedy = "use only letters, digits, `_`, `-` and `.`, and do not start with a digit";
        return Err(Finding::error("invalid-name", message, remedy));
    }
    if let Some(text) = scalar_text(value)
        && !text.contains('\0')
    {
        return Ok(text.into_owned());
    }
    let message = "an environment variable holds one text, without NUL characters";
    let remedy = "give a text, a number or a boolean";
    Err(Finding::error("unwritable", message, remedy))
}
