use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use crate::{
    Findings,
    drift::{Differ, Owners},
    files::Rendered,
    model::SecretValue,
};

/// What a target should hold: a document and how to compare it, and for targets that have them, secrets
/// and switches. The result of [`Files::render`](crate::files::Files::render) converts into one.
///
/// ```
/// use occ::{management::Desired, model::SecretValue};
/// use serde_json::json;
///
/// let desired = Desired::new(json!({"workers": 2, "token": "${TOKEN}"}))
///     .secret("TOKEN", SecretValue::new("example"))
///     .switch("paused", Some(false));
/// assert!(desired.needs_digest_key());
/// ```
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct Desired {
    /// The document, or the findings that say why none could be made.
    pub document: Result<Value, Findings>,
    pub(super) differ: Differ,
    pub(super) owners: Owners,
    pub(super) warnings: Findings,
    /// The values for the target's secret store, by name.
    pub secrets: BTreeMap<String, SecretValue>,
    /// The state that each switch should have. One with `None` is only reported.
    pub switches: BTreeMap<String, Option<bool>>,
}

impl Desired {
    /// A document that is compared strictly.
    pub fn new(document: Value) -> Self {
        Self::from_document(Ok(document))
    }

    /// No document could be made. The target is left alone, but still watched.
    pub fn invalid(findings: impl Into<Findings>) -> Self {
        Self::from_document(Err(findings.into()))
    }

    fn from_document(document: Result<Value, Findings>) -> Self {
        Self {
            document,
            differ: Differ::default(),
            owners: Owners::default(),
            warnings: Findings::new(),
            secrets: BTreeMap::new(),
            switches: BTreeMap::new(),
        }
    }

    /// Compares the document under these rules.
    pub fn compared_by(self, differ: Differ) -> Self {
        Self { differ, ..self }
    }

    /// Says which object rendered which part, so that each gets an `Applied` condition of its own.
    pub fn attributed_to(self, owners: Owners) -> Self {
        Self { owners, ..self }
    }

    /// A value for the target's secret store. The document refers to it by name only.
    pub fn secret(mut self, name: impl Into<String>, value: SecretValue) -> Self {
        self.secrets.insert(name.into(), value);
        self
    }

    /// A switch beside the document, such as a pause. With `None` it is only reported.
    pub fn switch(mut self, name: impl Into<String>, wanted: Option<bool>) -> Self {
        self.switches.insert(name.into(), wanted);
        self
    }

    /// Whether the planner needs a [`DigestKey`](crate::model::DigestKey) for this.
    pub fn needs_digest_key(&self) -> bool {
        self.differ.has_secrets() || !self.secrets.is_empty()
    }
}

impl From<&Rendered> for Desired {
    /// The public files, compared inside each file. Secret files never enter a target.
    fn from(rendered: &Rendered) -> Self {
        let desired =
            Self::new(rendered.files().to_document()).compared_by(rendered.differ().clone());
        Self {
            warnings: rendered.warnings.clone(),
            ..desired
        }
    }
}

impl From<&Result<Rendered, Findings>> for Desired {
    fn from(rendered: &Result<Rendered, Findings>) -> Self {
        match rendered {
            Ok(rendered) => Self::from(rendered),
            Err(findings) => Self::invalid(findings.clone()),
        }
    }
}

/// Shows no document, which may hold secrets.
impl fmt::Debug for Desired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Desired")
            .field("invalid", &self.document.as_ref().err())
            .finish_non_exhaustive()
    }
}
