//! The fields in which users set options and rules that the spec has no typed field for.

use occ_core::{Finding, files::SecretKeyRef};
use serde_json::json;

use crate::{
    blueprint::Blueprint,
    oslo::OsloConfig,
    pod_paths::POLICY_FILE,
    spec::{OptionMap, PolicyOverrides, SecretOptions},
};

impl Blueprint<'_> {
    /// Applies `spec.configOverrides`, by file, section and key, and then the text of `spec.customConfig`.
    pub fn overrides(&mut self, config_overrides: &OptionMap, custom_config: Option<&str>) {
        self.config_overrides = config_overrides.clone();
        self.custom_config = custom_config.map(str::to_owned);
    }

    /// Puts `spec.secretOptions` in the secret file. Call it last, since it refuses what the spec has set by then.
    pub fn secret_options(&mut self, options: &SecretOptions) {
        for (section, keys) in options {
            for (key, reference) in keys {
                self.add_secret_option(section, key, reference);
            }
        }
    }

    fn add_secret_option(&mut self, section: &str, key: &str, reference: &SecretKeyRef) {
        let field = format!("secretOptions.{section}.{key}");
        if let Err(invalid) = OsloConfig::check_name(section).and(OsloConfig::check_name(key)) {
            self.report(&field, invalid);
            return;
        }
        if !self.allows_from_secret(section, key) {
            let message = "this option is protected, even from secretOptions";
            let remedy = self.remedy_for(section, key);
            self.report(&field, Finding::error("protected-key", message, remedy));
            return;
        }
        self.set_option_from_secret(&field, section, key, reference);
        if let Some(warning) = self.catalogues().judge_name(section, key, self.suggest()) {
            self.report(&field, warning);
        }
    }

    /// Renders `spec.policyOverrides` as `policy.yaml`, and points the service to it.
    pub fn policy(&mut self, policy: &PolicyOverrides) {
        let field = "policyOverrides";
        if *policy == PolicyOverrides::default() {
            self.refuse(
                field,
                "the field is empty",
                "give rules or a configMapRef, or remove it",
            );
        }
        self.set(
            field,
            json!({"oslo_policy": {"policy_file": self.path(POLICY_FILE)}}),
        );
        if let Some(config_map) = &policy.config_map_ref {
            self.refer_to_config_map(&config_map.name);
        }
        self.policy = Some(policy.clone());
    }
}
