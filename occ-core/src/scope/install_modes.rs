//! What OLM v1 makes of a bundle's install modes and a ClusterExtension's `spec.config`, with its
//! `SingleOwnNamespaceInstallSupport` gate on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Scope;
use crate::{Finding, Findings, format::sorted_entries, model::NamespaceName};

const FIELD: &str = "watchNamespace";
const PLACE: &str = "spec.config.inline.watchNamespace";

/// A way of installing an operator that a bundle may support.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InstallMode {
    /// It watches every namespace.
    AllNamespaces,
    /// It watches the one that it is installed in.
    OwnNamespace,
    /// It watches one other.
    SingleNamespace,
    /// It watches several. OLM v1 ignores this.
    MultiNamespace,
}

/// The modes that a bundle supports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct InstallModes(BTreeSet<InstallMode>);

/// Whether `watchNamespace` must be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// It must not be.
    NotApplicable,
    /// It must be.
    Required,
    /// Without it, all namespaces are watched.
    Optional,
}

/// What a bundle asks of `watchNamespace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirement {
    /// Whether it must be given.
    pub need: Need,
    /// It may be the install namespace.
    pub allows_own: bool,
    /// It may be another namespace.
    pub allows_other: bool,
}

impl FromIterator<InstallMode> for InstallModes {
    fn from_iter<I: IntoIterator<Item = InstallMode>>(modes: I) -> Self {
        Self(modes.into_iter().collect())
    }
}

impl InstallModes {
    /// The modes, in order.
    pub fn iter(&self) -> impl Iterator<Item = InstallMode> {
        self.0.iter().copied()
    }

    /// What the bundle requires, or why OLM v1 cannot install it.
    pub fn requirement(&self) -> Result<Requirement, Finding> {
        let [all, allows_own, allows_other] = [
            InstallMode::AllNamespaces,
            InstallMode::OwnNamespace,
            InstallMode::SingleNamespace,
        ]
        .map(|mode| self.0.contains(&mode));
        let need = match (all, allows_own || allows_other) {
            (true, false) => Need::NotApplicable,
            (true, true) => Need::Optional,
            (false, true) => Need::Required,
            (false, false) => {
                let remedy =
                    "use a bundle that supports AllNamespaces, OwnNamespace or SingleNamespace";
                return Err(Finding::error(
                    "unsupported-install-modes",
                    "OLM v1 supports none of the bundle's install modes",
                    remedy,
                ));
            }
        };
        Ok(Requirement {
            need,
            allows_own,
            allows_other,
        })
    }

    /// The scope that a ClusterExtension's `spec.config` gives, or why OLM refuses it.
    pub fn scope(
        &self,
        install_namespace: &NamespaceName,
        config: Option<&Value>,
    ) -> Result<Scope, Findings> {
        let requirement = self.requirement()?;
        let inline = config
            .filter(|config| !config.is_null())
            .map(inline)
            .transpose()?;
        let is_known = |field: &str| field == FIELD && requirement.need != Need::NotApplicable;
        let unknown = inline
            .into_iter()
            .flat_map(sorted_entries)
            .filter(|(field, _)| !is_known(field));
        let mut findings: Findings = unknown
            .map(|(field, _)| {
                invalid("the bundle takes no such field", "remove it")
                    .at(format!("spec.config.inline.{field}"))
            })
            .collect();

        let value = inline
            .and_then(|inline| inline.get(FIELD))
            .filter(|value| is_known(FIELD) && !value.is_null());
        let scope = findings.keep(
            requirement
                .judge(install_namespace, value)
                .map_err(|finding| finding.at(PLACE)),
        );
        scope.filter(|_| findings.is_empty()).ok_or(findings)
    }

    /// The `spec.config` that gives a scope. `None` means that it is left out.
    pub fn config_for(
        &self,
        install_namespace: &NamespaceName,
        wanted: &Scope,
    ) -> Result<Option<Value>, Findings> {
        let config = match wanted {
            Scope::All => None,
            Scope::Only(names) if names.len() == 1 => {
                Some(json!({"configType": "Inline", "inline": {FIELD: names.first()}}))
            }
            Scope::Only(_) => {
                return Err(invalid(
                    "OLM v1 watches all namespaces or exactly one",
                    "choose one of those",
                )
                .into());
            }
        };
        self.scope(install_namespace, config.as_ref())
            .map(|_| config)
    }
}

impl Requirement {
    fn judge(self, own: &NamespaceName, value: Option<&Value>) -> Result<Scope, Finding> {
        let remedy = match (self.allows_own, self.allows_other) {
            (true, false) => format!("set it to {own}"),
            (false, true) => format!("set it to a namespace other than {own}"),
            _ => "set it to one namespace".to_owned(),
        };
        let name = match value {
            None if self.need != Need::Required => return Ok(Scope::All),
            None => {
                return Err(Finding::error(
                    "watch-namespace-required",
                    "the bundle requires this field",
                    remedy,
                ));
            }
            Some(Value::String(name)) => {
                NamespaceName::new(name).map_err(|bad| invalid(bad.message(), bad.remedy()))?
            }
            Some(_) => return Err(invalid("it is not a string", &remedy)),
        };
        match (name == *own, self) {
            (
                true,
                Self {
                    allows_own: false, ..
                },
            ) => Err(Finding::error(
                "single-namespace-only",
                "the bundle supports SingleNamespace, and not OwnNamespace",
                remedy,
            )),
            (
                false,
                Self {
                    allows_other: false,
                    ..
                },
            ) => Err(Finding::error(
                "own-namespace-only",
                "the bundle supports OwnNamespace, and not SingleNamespace",
                remedy,
            )),
            _ => Ok(Scope::Only([name].into())),
        }
    }
}

fn invalid(message: &str, remedy: &str) -> Finding {
    Finding::error("invalid-configuration", message, remedy)
}

/// The ClusterExtension's own schema refuses any other shape.
fn inline(config: &Value) -> Result<&serde_json::Map<String, Value>, Finding> {
    let is_whole = config["configType"] == "Inline"
        && config.as_object().is_some_and(|fields| fields.len() == 2);
    let remedy = "give `configType: Inline` and an `inline` map with at least one field, or leave spec.config out";
    config["inline"]
        .as_object()
        .filter(|inline| is_whole && !inline.is_empty())
        .ok_or_else(|| invalid("it is malformed", remedy).at("spec.config"))
}
