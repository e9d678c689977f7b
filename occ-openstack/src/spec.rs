//! The parts of a spec that a blueprint keeps until its files are assembled.

use std::collections::BTreeMap;

use occ_core::files::SecretKeyRef;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::oslo::policy::PolicyRules;

spec! {
    /// An object in the same namespace.
    pub struct LocalRef {
        /// Its name.
        pub name: String,
    }
}

impl LocalRef {
    /// Refers to the object with this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    pub(super) fn is_unset(&self) -> bool {
        self.name.is_empty()
    }

    /// Refers to one key of the Secret with this name.
    pub(super) fn key(&self, key: &str) -> SecretKeyRef {
        SecretKeyRef::new(&self.name, key)
    }
}

/// How much is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum LogLevel {
    /// Everything.
    Debug,
    /// Normal work.
    Info,
    /// What deserves a look.
    Warning,
    /// Failures.
    Error,
    /// Failures that end the process.
    Critical,
}

spec! {
    /// What is logged to standard error, and how.
    pub struct Logging {
        /// The level of the service's own code, INFO by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub level: Option<LogLevel>,
        /// The levels of other Python modules, which are otherwise WARNING.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub modules: BTreeMap<String, LogLevel>,
        /// Whether each record is a line of JSON, and not text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub json: Option<bool>,
    }
}

/// Where the values of options are, by section and key.
pub type SecretOptions = BTreeMap<String, BTreeMap<String, SecretKeyRef>>;

/// The name of the layers that come from `spec.configOverrides`.
pub(super) const CONFIG_OVERRIDES_LAYER: &str = "configOverrides";

/// Free-form values by name, which an API server stores unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(transform = free_form))]
#[serde(transparent)]
pub struct OptionMap(Map<String, Value>);

#[cfg(feature = "schemars")]
fn free_form(schema: &mut schemars::Schema) {
    *schema =
        schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
}

impl OptionMap {
    /// Whether nothing is set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Map<String, Value>> for OptionMap {
    fn from(values: Map<String, Value>) -> Self {
        Self(values)
    }
}

impl std::ops::Deref for OptionMap {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

spec! {
    /// Rules that replace those in the service's code.
    #[cfg_attr(feature = "schemars", schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.rules) || has(self.configMapRef)", "message": "give rules or a configMapRef"},
    ])))]
    pub struct PolicyOverrides {
        /// Rules by name. They beat the ConfigMap's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rules: Option<PolicyRules>,
        /// A ConfigMap with the key policy.yaml.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub config_map_ref: Option<LocalRef>,
    }
}
