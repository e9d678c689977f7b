//! What users may add to a typed spec.

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings,
    authorization::{PolicyLayers, PolicyRules},
    files::{ConfigMapKeyRef, File, SecretKeyRef},
    format::{Format, decode, without_bom},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Blueprint, LocalRef, blueprint::Lines};
use crate::oslo::{OsloPolicy, check_name};

const POLICY_FILE: &str = "policy.yaml";
const INLINE: &str = "policyOverrides.rules";

/// Where the values of options are, by section and key.
pub type SecretOptions = BTreeMap<String, BTreeMap<String, SecretKeyRef>>;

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

impl Blueprint<'_> {
    /// Applies `spec.configOverrides`, by file, section and key, and then the text of `spec.customConfig`.
    pub fn overrides(&mut self, config_overrides: &OptionMap, custom_config: Option<&str>) {
        (self.config_overrides, self.custom_config) =
            (config_overrides.clone(), custom_config.map(str::to_owned));
    }

    /// Puts `spec.secretOptions` in the secret file. Call it last, since it refuses what the spec has set by then.
    pub fn secret_options(&mut self, options: &SecretOptions) {
        for (section, keys) in options {
            for (key, reference) in keys {
                let field = format!("secretOptions.{section}.{key}");
                if let Err(invalid) = check_name(section).and(check_name(key)) {
                    self.report(&field, invalid);
                } else if self.admits_secret(section, key) {
                    self.set_option_from_secret(&field, section, key, reference);
                    if let Some(finding) = self.judge_name(section, key) {
                        self.report(&field, finding);
                    }
                } else {
                    let message = "this option is protected, even from secretOptions";
                    let remedy = self.remedy_for(section, key);
                    self.report(&field, Finding::error("protected-key", message, remedy));
                }
            }
        }
    }

    pub(super) fn set_option_from_secret(
        &mut self,
        field: &str,
        section: &str,
        key: &str,
        reference: &SecretKeyRef,
    ) {
        let lines = if self.is_multi_valued(section, key) {
            Lines::Many
        } else {
            Lines::One
        };
        let value = self.read_secret_text(field, reference, lines);
        self.set_secret(section, key, value);
        self.spec_fields.add(field, &format!("{section}.{key}"));
    }

    /// Renders `spec.policyOverrides` as `policy.yaml`, and points the service to it.
    pub fn policy(&mut self, policy: &PolicyOverrides) {
        self.require(
            *policy != PolicyOverrides::default(),
            "policyOverrides",
            "it is empty",
            "give rules or a configMapRef, or remove it",
        );
        self.set(
            "policyOverrides",
            json!({"oslo_policy": {"policy_file": self.path(POLICY_FILE)}}),
        );
        if let Some(reference) = &policy.config_map_ref {
            self.references = std::mem::take(&mut self.references).config_map(&reference.name);
        }
        self.policy = Some(policy.clone());
    }

    pub(super) fn policy_file(&mut self) -> Option<File> {
        let PolicyOverrides {
            rules,
            config_map_ref,
        } = self.policy.take()?;
        let (inline, name) = (
            rules.unwrap_or_default(),
            config_map_ref.map(|reference| reference.name),
        );
        let layer = format!("ConfigMap {}", name.as_deref().unwrap_or_default());
        let text = name.as_ref().and_then(|name| {
            let text = self
                .inputs
                .config_map(&ConfigMapKeyRef::new(name, POLICY_FILE));
            text.map_err(|missing| self.report("policyOverrides.configMapRef", missing))
                .ok()
        });
        let text = without_bom(text.unwrap_or_default());
        let locate = |findings: Findings| {
            findings.map(|finding| finding.in_layer(&layer).in_file(POLICY_FILE))
        };
        let stored = self
            .findings
            .keep(OsloPolicy::parse_rules(text).map_err(locate))
            .unwrap_or_default();

        let layers = PolicyLayers::new()
            .config_map(&layer, stored.clone())
            .inline(inline.clone());
        let checker = self.renderer.policy_checker.clone();
        let advice = self.bundled_catalogue();
        let (of_inline, of_stored): (Vec<_>, Vec<_>) = checker
            .check_with_advice(&self.findings.keep(layers.merge())?.overrides(), advice)
            .into_iter()
            .partition(|finding| {
                let place = finding
                    .place()
                    .and_then(|place| place.parse::<occ_core::model::Pointer>().ok());
                place.is_some_and(|place| place.keys().any(|rule| inline.contains_key(&*rule)))
            });
        if !of_stored.is_empty() {
            self.findings.extend(locate(
                Findings::from_iter(of_stored).on_lines(&OsloPolicy.lines(text)),
            ));
        }
        self.findings.extend(
            of_inline
                .into_iter()
                .map(|finding| finding.in_layer(INLINE)),
        );

        let check_edit = move |edit: &occ_core::merge::Proposal<'_>| {
            decode(edit.values()).map_or_else(Findings::from, |rules| {
                checker.check_with_advice(&rules, advice)
            })
        };
        Some(
            File::new(POLICY_FILE, OsloPolicy)
                .layer(layer, &stored)
                .layer(INLINE, &inline)
                .check(check_edit)
                .required(),
        )
    }
}
