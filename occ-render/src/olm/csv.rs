//! The parts of a ClusterServiceVersion (CSV) that decide whether and how OLM v1 installs a bundle.

use base64::{Engine, engine::general_purpose::STANDARD};
use occ_core::{
    Finding, Findings, Limits,
    format::{FormatExt, Json, decode, utf8},
    scope::InstallModes,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::stream;

pub(super) const KIND: &str = "ClusterServiceVersion";

/// A CSV's `spec`, or the value of an `olm.csv.metadata` property, which spells some fields differently.
#[derive(Deserialize)]
pub(super) struct CsvSpec {
    #[serde(rename = "installModes")]
    install_modes: Option<Vec<ModeEntry>>,
    #[serde(rename = "webhookdefinitions")]
    webhooks: Option<Vec<Value>>,
    #[serde(default)]
    install: Value,
    #[serde(rename = "apiservicedefinitions", alias = "apiServiceDefinitions")]
    api_services: Option<Definitions>,
    #[serde(rename = "customresourcedefinitions")]
    custom_resources: Option<Definitions>,
}

#[derive(Deserialize)]
struct ModeEntry {
    #[serde(rename = "type")]
    mode: Value,
    #[serde(default)]
    supported: bool,
}

/// The APIs that a bundle provides, and those that it needs from others.
#[derive(Deserialize)]
struct Definitions {
    owned: Option<Vec<IgnoredAny>>,
    required: Option<Vec<IgnoredAny>>,
}

impl Definitions {
    fn owns_any(&self) -> bool {
        self.owned.as_ref().is_some_and(|apis| !apis.is_empty())
    }

    fn requires_any(&self) -> bool {
        self.required.as_ref().is_some_and(|apis| !apis.is_empty())
    }
}

impl CsvSpec {
    pub(super) fn decode(spec: &Value) -> Result<Self, Finding> {
        decode(spec)
    }

    /// Looks among a catalog entry's properties. A whole CSV says more than its metadata, so it is preferred.
    pub(super) fn find_in(properties: &[Value], limits: &Limits) -> Result<Option<Self>, Findings> {
        for property in properties {
            if property["type"] == "olm.bundle.object"
                && let Some(data) = property["value"]["data"].as_str()
                && let Some(spec) = spec_in_encoded_manifest(data, limits)?
            {
                return Ok(Some(Self::decode(&spec)?));
            }
        }
        for property in properties {
            if property["type"] == "olm.csv.metadata" {
                return Ok(Some(Self::decode(&property["value"])?));
            }
        }
        Ok(None)
    }

    /// A mode that is listed twice is supported if either entry says so. Unknown modes are left out.
    pub(super) fn supported_modes(&self) -> InstallModes {
        let entries = self.install_modes.iter().flatten();
        entries
            .filter(|entry| entry.supported)
            .filter_map(|entry| decode(&entry.mode).ok())
            .collect()
    }

    pub(super) fn has_conversion_webhook(&self) -> bool {
        let mut webhooks = self.webhooks.iter().flatten();
        webhooks.any(|webhook| webhook["type"] == "ConversionWebhook")
    }

    /// Why OLM v1 refuses one of the webhooks.
    pub(super) fn fault_of_a_webhook(&self) -> Option<Finding> {
        let deployments = self.install["spec"]["deployments"].as_array();
        for webhook in self.webhooks.iter().flatten() {
            let refuse = |problem: &str, remedy: &str| {
                let name = webhook["generateName"].as_str().unwrap_or_default();
                Some(Finding::error(
                    "unsupported-bundle",
                    format!("the webhook `{name}` {problem}, which OLM v1 refuses"),
                    remedy,
                ))
            };
            if !deployments
                .into_iter()
                .flatten()
                .any(|deployment| deployment["name"] == webhook["deploymentName"])
            {
                return refuse(
                    "names a deployment that the bundle lacks",
                    "correct its deploymentName",
                );
            }
            let mut rules = webhook["rules"].as_array().into_iter().flatten();
            if webhook["type"] != "ConversionWebhook" && rules.any(could_lock_olm_out) {
                return refuse(
                    "has a rule for all API groups, for OLM's own, or for webhook configurations",
                    "name the operator's own groups and resources",
                );
            }
        }
        None
    }

    pub(super) fn owns_api_services(&self) -> bool {
        self.api_services
            .as_ref()
            .is_some_and(Definitions::owns_any)
    }

    /// The first field that lists APIs which another bundle has to provide.
    pub(super) fn field_with_required_apis(&self) -> Option<&'static str> {
        if self
            .custom_resources
            .as_ref()
            .is_some_and(Definitions::requires_any)
        {
            Some("spec.customresourcedefinitions.required")
        } else if self
            .api_services
            .as_ref()
            .is_some_and(Definitions::requires_any)
        {
            Some("spec.apiservicedefinitions.required")
        } else {
            None
        }
    }
}

fn could_lock_olm_out(rule: &Value) -> bool {
    let texts = |field: &str| -> Vec<String> {
        let items = rule[field].as_array().into_iter().flatten();
        items
            .filter_map(Value::as_str)
            .map(str::to_lowercase)
            .collect()
    };
    let is_for_webhooks = texts("resources").iter().any(|resource| {
        let singular = resource.trim_end_matches('s');
        [
            "*",
            "mutatingwebhookconfiguration",
            "validatingwebhookconfiguration",
        ]
        .contains(&singular)
    });
    texts("apiGroups").iter().any(|group| match group.as_str() {
        "*" | "olm.operatorframework.io" => true,
        "admissionregistration.k8s.io" => is_for_webhooks,
        _ => false,
    })
}

/// The properties in a CSV's annotation `olm.properties`. An annotation that is not a JSON list gives none.
pub(super) fn annotated_properties(csv: &Value) -> Vec<Value> {
    let annotation = &csv["metadata"]["annotations"]["olm.properties"];
    match Json.parse(annotation.as_str().unwrap_or_default()) {
        Ok(Value::Array(properties)) => properties,
        _ => Vec::new(),
    }
}

/// The `spec` of a manifest in base64, if that manifest is a CSV.
fn spec_in_encoded_manifest(data: &str, limits: &Limits) -> Result<Option<Value>, Findings> {
    let Ok(bytes) = STANDARD.decode(data.replace(['\n', '\r'], "")) else {
        let finding = Finding::error(
            "invalid-field",
            "the data of an olm.bundle.object is not base64",
            "render the catalog again with `opm render`",
        );
        return Err(finding.into());
    };
    // Most manifests are large CRDs, which need not be parsed.
    if !utf8(&bytes)?.contains(KIND) {
        return Ok(None);
    }
    let mut spec = None;
    stream::for_each_document(&bytes[..], limits, |manifest| {
        if spec.is_none() && manifest["kind"] == KIND {
            spec = Some(manifest["spec"].clone());
        }
        Ok(())
    })?;
    Ok(spec)
}
