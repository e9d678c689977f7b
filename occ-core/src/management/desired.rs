use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use crate::{
    Findings,
    drift::{Differ, Owners},
    files::Rendered,
    model::{Pointer, SecretValue},
};

/// What a target should hold: a document and how to compare it, and for targets that have them, secrets
/// and switches. The result of [`Files::render`](crate::files::Files::render) converts into one.
///
/// ```
/// use occ::{management::Desired, model::SecretValue};
/// use serde_json::json;
///
/// let mut desired = Desired::new(json!({"workers": 2, "token": "${TOKEN}"}));
/// desired.secrets.insert("TOKEN".into(), SecretValue::new("example"));
/// desired.switches.insert("paused".into(), Some(false));
/// assert!(desired.needs_digest_key());
/// ```
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct Desired {
    /// The document, or the findings that say why none could be made.
    pub document: Result<Value, Findings>,
    /// The rules under which the document is compared. By default there are none.
    pub differ: Differ,
    pub(super) owners: Owners,
    pub(super) warnings: Findings,
    /// The values for the target's secret store, by name. The document refers to them by name only.
    pub secrets: BTreeMap<String, SecretValue>,
    /// The state that each switch beside the document, such as a pause, should have. One with `None` is only reported.
    pub switches: BTreeMap<String, Option<bool>>,
}

impl Desired {
    /// A document that is compared strictly.
    pub fn new(document: Value) -> Self {
        Self::from_document(Ok(document))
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

    /// Says which object rendered which part, so that each gets an `Applied` condition of its own. A part takes in all
    /// below it that no longer path claims.
    pub fn attributed_to(
        self,
        owners: impl IntoIterator<Item = (Pointer, impl Into<String>)>,
    ) -> Self {
        let owners = owners
            .into_iter()
            .map(|(part, object)| (part, object.into()));
        Self {
            owners: Owners(owners.collect()),
            ..self
        }
    }

    /// Whether the planner needs a [`DigestKey`](crate::model::DigestKey) for this.
    pub fn needs_digest_key(&self) -> bool {
        self.differ.has_secrets() || !self.secrets.is_empty()
    }
}

impl From<&Rendered> for Desired {
    /// The public files, compared inside each file. Secret files never enter a target.
    fn from(rendered: &Rendered) -> Self {
        Self {
            differ: rendered.differ().clone(),
            warnings: rendered.warnings.clone(),
            ..Self::new(rendered.files().to_document())
        }
    }
}

impl From<Findings> for Desired {
    /// No document could be made. The target is left alone, but still watched.
    fn from(findings: Findings) -> Self {
        Self::from_document(Err(findings))
    }
}

impl From<&Result<Rendered, Findings>> for Desired {
    fn from(rendered: &Result<Rendered, Findings>) -> Self {
        match rendered {
            Ok(rendered) => Self::from(rendered),
            Err(findings) => Self::from(findings.clone()),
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
