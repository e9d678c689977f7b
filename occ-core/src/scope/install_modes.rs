//! What OLM v1 makes of a bundle's install modes and a ClusterExtension's `spec.config`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Scope, deployment_config};
use crate::{Finding, Findings, format::sorted_entries, model::NamespaceName};

const WATCH_NAMESPACE: &str = "watchNamespace";
const DEPLOYMENT_CONFIG: &str = "deploymentConfig";

/// A way of installing an operator that a bundle may support.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InstallMode {
    /// The operator watches every namespace.
    AllNamespaces,
    /// The operator watches the namespace that it is installed in.
    OwnNamespace,
    /// The operator watches one other namespace.
    SingleNamespace,
    /// The operator watches several namespaces. OLM v1 ignores this mode.
    MultiNamespace,
}

/// Which of its two sets of manifests OLM v1 was installed from. This is not a channel of a package in a catalog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OlmChannel {
    /// A ClusterExtension has `spec.config`, which takes `watchNamespace` and `deploymentConfig`.
    #[default]
    Experimental,
    /// A ClusterExtension has no `spec.config`, and every operator watches all namespaces.
    Standard,
}

/// The modes that a bundle supports.
///
/// ```
/// use occ::scope::{InstallMode, InstallModes, OlmChannel};
/// use serde_json::json;
///
/// let modes = InstallModes::from_iter([InstallMode::SingleNamespace]);
/// let install_namespace = "operators".parse()?;
/// let config = json!({"configType": "Inline", "inline": {"watchNamespace": "shop"}});
///
/// assert_eq!(modes.scope_on(OlmChannel::Experimental, &install_namespace, Some(&config))?.to_string(), "shop");
/// assert!(modes.scope_on(OlmChannel::Standard, &install_namespace, Some(&config)).is_err());
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct InstallModes(pub BTreeSet<InstallMode>);

/// Whether a ClusterExtension must give `watchNamespace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub(crate) enum Need {
    /// It must be left out.
    NotApplicable,
    /// It must be given.
    Required,
    /// It may be given. Without it, all namespaces are watched.
    Optional,
}

/// What a bundle asks of `watchNamespace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub(crate) struct Requirement {
    /// Whether it must be given.
    pub need: Need,
    /// Whether it may be the install namespace.
    pub allows_own: bool,
    /// Whether it may be another namespace.
    pub allows_other: bool,
}

impl FromIterator<InstallMode> for InstallModes {
    fn from_iter<I: IntoIterator<Item = InstallMode>>(modes: I) -> Self {
        Self(modes.into_iter().collect())
    }
}

impl InstallModes {
    /// What the bundle asks of `watchNamespace` on OLM's experimental channel.
    ///
    /// # Errors
    ///
    /// Gives `unsupported-install-modes` if the bundle supports no mode, or only `MultiNamespace`.
    pub(crate) fn requirement(&self) -> Result<Requirement, Finding> {
        let allows_all = self.0.contains(&InstallMode::AllNamespaces);
        let allows_own = self.0.contains(&InstallMode::OwnNamespace);
        let allows_other = self.0.contains(&InstallMode::SingleNamespace);
        let allows_one = allows_own || allows_other;

        let need = if allows_all && allows_one {
            Need::Optional
        } else if allows_all {
            Need::NotApplicable
        } else if allows_one {
            Need::Required
        } else {
            return Err(Finding::error(
                "unsupported-install-modes",
                "OLM v1 supports none of the bundle's install modes",
                "use a bundle that supports AllNamespaces, OwnNamespace or SingleNamespace",
            ));
        };
        Ok(Requirement {
            need,
            allows_own,
            allows_other,
        })
    }

    /// The scope that a ClusterExtension with this `spec.config` gets on one of OLM's channels.
    ///
    /// # Errors
    ///
    /// Gives `unsupported-install-modes` if the bundle supports no mode, or only `MultiNamespace`. The standard channel
    /// also refuses a bundle without `AllNamespaces`, and any config.
    ///
    /// The experimental channel gives a finding for each field of the config that is unknown, missing or malformed, and
    /// for a `watchNamespace` that the modes do not allow. Of `deploymentConfig` it checks the fields, their types, and
    /// the required fields of their list items.
    pub fn scope_on(
        &self,
        channel: OlmChannel,
        install_namespace: &NamespaceName,
        config: Option<&Value>,
    ) -> Result<Scope, Findings> {
        let requirement = self.requirement()?;
        let config = config.filter(|config| !config.is_null());
        match channel {
            OlmChannel::Experimental => requirement.experimental_scope(install_namespace, config),
            OlmChannel::Standard => Ok(requirement.standard_scope(config)?),
        }
    }
}

impl Requirement {
    fn standard_scope(self, config: Option<&Value>) -> Result<Scope, Finding> {
        if self.need == Need::Required {
            return Err(Finding::error(
                "unsupported-install-modes",
                "the bundle does not support AllNamespaces, the only mode of OLM's standard channel",
                "use a bundle that supports it, or install OLM from its experimental manifests",
            ));
        }
        if config.is_some() {
            let message = "a ClusterExtension has no such field on OLM's standard channel";
            let remedy = "remove it, or install OLM from its experimental manifests";
            return Err(invalid(message, remedy).at("spec.config"));
        }
        Ok(Scope::All)
    }

    fn experimental_scope(
        self,
        install_namespace: &NamespaceName,
        config: Option<&Value>,
    ) -> Result<Scope, Findings> {
        let mut findings = Findings::new();
        let mut watch_namespace = &Value::Null;
        if let Some(config) = config {
            for (field, value) in sorted_entries(inline_fields(config)?) {
                let place = format!("spec.config.inline.{field}");
                if field == DEPLOYMENT_CONFIG {
                    findings.extend(deployment_config::check(value, &place));
                } else if field != WATCH_NAMESPACE {
                    findings.push(invalid("the bundle takes no such field", "remove it").at(place));
                } else if self.need == Need::NotApplicable {
                    let message = "the bundle can only watch all namespaces";
                    findings.push(invalid(message, "remove this field").at(place));
                } else {
                    watch_namespace = value;
                }
            }
        }

        match self.scope_of(watch_namespace, install_namespace) {
            Ok(scope) if findings.is_empty() => {
                let variables = config.map_or(&Value::Null, |config| {
                    &config["inline"][DEPLOYMENT_CONFIG]["env"]
                });
                return Ok(scope_from_variables(variables, install_namespace)?.unwrap_or(scope));
            }
            Ok(_) => {}
            Err(finding) => findings.push(finding.at("spec.config.inline.watchNamespace")),
        }
        Err(findings)
    }

    /// The scope that a value of `watchNamespace` gives. Null stands for a field that is left out, too.
    fn scope_of(self, watch_namespace: &Value, own: &NamespaceName) -> Result<Scope, Finding> {
        let remedy = self.remedy(own);
        let name = match watch_namespace {
            Value::Null if self.need == Need::Required => {
                let message = "the bundle cannot watch all namespaces, so it requires this field";
                return Err(Finding::error("watch-namespace-required", message, remedy));
            }
            Value::Null => return Ok(Scope::All),
            Value::String(name) => {
                NamespaceName::new(name).map_err(|bad| invalid(bad.message(), bad.remedy()))?
            }
            _ => return Err(invalid("the value is not a string", &remedy)),
        };
        if name == *own && !self.allows_own {
            let message = "the bundle supports SingleNamespace, and not OwnNamespace";
            return Err(Finding::error("single-namespace-only", message, remedy));
        }
        if name != *own && !self.allows_other {
            let message = "the bundle supports OwnNamespace, and not SingleNamespace";
            return Err(Finding::error("own-namespace-only", message, remedy));
        }
        Ok(Scope::Only([name].into()))
    }

    /// Says which values of `watchNamespace` the bundle accepts.
    fn remedy(self, own: &NamespaceName) -> String {
        if self.allows_own && self.allows_other {
            "set it to one namespace".to_owned()
        } else if self.allows_own {
            format!("set it to {own}")
        } else {
            format!("set it to a namespace other than {own}")
        }
    }
}

/// OLM replaces the Deployment's own `WATCH_NAMESPACE` with one of these. It gives `None` if none does.
fn scope_from_variables(
    variables: &Value,
    install_namespace: &NamespaceName,
) -> Result<Option<Scope>, Findings> {
    let place = "spec.config.inline.deploymentConfig.env";
    let mut variables = variables.as_array().into_iter().flatten();
    let Some(variable) = variables.rfind(|variable| variable["name"] == "WATCH_NAMESPACE") else {
        return Ok(None);
    };
    if variable["valueFrom"].is_null() {
        let names = Scope::parse_list(variable["value"].as_str().unwrap_or_default());
        let names = names.map_err(|findings| findings.map(|finding| finding.at(place)))?;
        return Ok(Some(if names.is_empty() {
            Scope::All
        } else {
            Scope::Only(names)
        }));
    }
    match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
        Some("metadata.namespace") => Ok(Some(Scope::Only([install_namespace.clone()].into()))),
        Some("metadata.annotations['olm.targetNamespaces']") => Ok(None),
        _ => {
            let message =
                "WATCH_NAMESPACE comes from elsewhere, so the scope cannot be told from the config";
            Err(
                invalid(message, "give it a `value`, or set watchNamespace instead")
                    .at(place)
                    .into(),
            )
        }
    }
}

fn invalid(message: &str, remedy: &str) -> Finding {
    Finding::error("invalid-configuration", message, remedy)
}

/// The fields of `spec.config.inline`. The ClusterExtension's own schema refuses a config of any other shape.
fn inline_fields(config: &Value) -> Result<&Map<String, Value>, Finding> {
    let has_two_fields = config.as_object().is_some_and(|fields| fields.len() == 2);
    if has_two_fields
        && config["configType"] == "Inline"
        && let Some(inline) = config["inline"].as_object()
        && !inline.is_empty()
    {
        return Ok(inline);
    }
    let remedy = "give `configType: Inline` and an `inline` map with at least one field, or leave spec.config out";
    Err(invalid("the config is malformed", remedy).at("spec.config"))
}
