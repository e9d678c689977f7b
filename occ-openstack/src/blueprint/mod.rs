//! The collection of all that a spec asks for. This file has its data, and the methods that set plain options and
//! report problems. The files beside it, and those in `fields`, add the other methods.

mod protection;
mod secrets;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    Finding, Findings,
    files::{Inputs, References},
    format::Format,
    merge::Layer,
    model::{NamespaceName, SecretValue},
};
use serde_json::{Map, Value, json};

use super::{
    catalogues::Catalogues,
    conditional_warning::ConditionalWarning,
    keyring::Keyring,
    pod_paths::{LOGGING_FILE, PodPaths},
    settings::Settings,
    spec::{Logging, OptionMap, PolicyOverrides},
};
use crate::oslo::{OptionName, OsloConfig, Protection, folded, options};

/// The name of the layers whose options do not depend on the spec.
pub(super) const DEFAULTS_LAYER: &str = "defaults";

/// One field can be read several times in a row, as Nova's `database` is for each cell. A new finding is compared with
/// this many earlier ones, so that it is reported once. Comparing it with all of them would take quadratic time.
const FINDINGS_TO_COMPARE: usize = 16;

/// Collects the options, files and findings of one spec. A [`Service`](super::Service) fills it; see the example there.
///
/// Three conventions hold for all methods:
///
/// - `sections` is a map from section to key to value. A null value sets nothing, and a `$` in a text is literal.
/// - `field` is a path below `spec`, such as `database`. Findings and explanations name it.
/// - No method fails. A problem is [reported](Self::report), so that the user sees all problems at once.
#[derive(Debug)]
pub struct Blueprint<'a> {
    // What the spec is rendered with.
    pub(super) settings: &'a Settings,
    /// This is `None` while only the references are wanted.
    pub(super) namespace: Option<&'a NamespaceName>,
    pub(super) inputs: &'a Inputs,
    pub(super) service: &'a str,
    pub(super) main_file: String,

    // What the spec generates.
    /// The layers of each oslo.config file, by the file's name.
    pub(super) layers: BTreeMap<String, Vec<Layer>>,
    /// The folded `section.key` of each option in those layers.
    generated_options: BTreeSet<String>,
    pub(super) secret_options: BTreeMap<OptionName, SecretValue>,
    pub(super) secret_files: BTreeMap<String, SecretValue>,
    pub(super) text_files: BTreeMap<String, String>,
    pub(super) keyrings: Vec<Keyring>,
    pub(super) paths: PodPaths,

    // The fields that can be applied only once everything else is known.
    pub(super) logging: Logging,
    pub(super) config_overrides: OptionMap,
    pub(super) custom_config: Option<String>,
    pub(super) policy: Option<PolicyOverrides>,

    // What users may not set. The maps' keys are folded `section.key` names.
    pub(super) protection: Protection,
    /// The spec field that controls each option. Either part of an option's name may be `*`.
    controlling_fields: BTreeMap<String, String>,
    /// The remedy for each protected option that no single field controls.
    remedies: BTreeMap<String, String>,

    // What is checked when the files are assembled.
    /// What was read from Secrets, so that a copy in an override gets a warning.
    pub(super) passwords: Vec<SecretValue>,
    pub(super) conditional_warnings: Vec<ConditionalWarning>,
    /// The field that needs each file, by the file's path.
    pub(super) needed_files: BTreeMap<String, String>,
    /// The paths in `extraFiles`, including those whose source is missing.
    pub(super) extra_paths: Vec<String>,

    /// The Secrets and ConfigMaps that the spec reads.
    pub(super) references: References,
    pub(super) findings: Findings,
}

impl<'a> Blueprint<'a> {
    /// A blueprint whose only option points the service to its `logging.conf`.
    pub(super) fn new(
        service: &'a str,
        main_file: String,
        settings: &'a Settings,
        namespace: Option<&'a NamespaceName>,
        inputs: &'a Inputs,
    ) -> Self {
        let paths = PodPaths::new(service, &main_file);
        let mut references = References::new();
        references
            .labels
            .insert((settings.overlay_label.clone(), service.to_owned()));
        let mut blueprint = Self {
            settings,
            namespace,
            inputs,
            service,
            main_file,
            layers: BTreeMap::new(),
            generated_options: BTreeSet::new(),
            secret_options: BTreeMap::new(),
            secret_files: BTreeMap::new(),
            text_files: BTreeMap::new(),
            keyrings: Vec::new(),
            paths,
            logging: Logging::default(),
            config_overrides: OptionMap::default(),
            custom_config: None,
            policy: None,
            protection: settings.protection.clone(),
            controlling_fields: BTreeMap::new(),
            remedies: BTreeMap::new(),
            passwords: Vec::new(),
            conditional_warnings: Vec::new(),
            needed_files: BTreeMap::new(),
            extra_paths: Vec::new(),
            references,
            findings: Findings::new(),
        };
        let logging_path = blueprint.path(LOGGING_FILE);
        blueprint.defaults(json!({"DEFAULT": {"log_config_append": logging_path}}));
        blueprint
    }

    pub(super) fn catalogues(&self) -> Catalogues<'a> {
        Catalogues {
            service: self.service,
            authors: self.settings.catalogue.as_deref(),
        }
    }

    /// Where a file of this service is in the pod.
    pub fn path(&self, file: &str) -> String {
        format!("/etc/{}/{file}", self.service)
    }

    /// Puts a file at a further path as well, where some program looks for it by itself.
    pub fn also_at(&mut self, file: &str, path: String) {
        self.paths.add_copy(file, path);
    }

    /// Sets options of the main file that do not depend on the spec.
    pub fn defaults(&mut self, sections: Value) {
        self.defaults_in(&self.main_file.clone(), sections);
    }

    /// Like [`defaults`](Self::defaults), in another file. That file loads before the main one.
    pub fn defaults_in(&mut self, file: &str, sections: Value) {
        let sections = escape_and_prune(sections);
        for (section, key, _) in options(&sections) {
            self.generated_options
                .insert(folded(&format!("{section}.{key}")));
        }
        // The first layer is the lowest, so a field's value beats a default whichever was set first.
        let layers = self.layers.entry(file.to_owned()).or_default();
        layers.insert(0, Layer::new(DEFAULTS_LAYER, &sections));
    }

    /// Sets options of the main file from a spec field.
    pub fn set(&mut self, field: &str, sections: Value) {
        self.set_in(&self.main_file.clone(), field, sections);
    }

    /// Like [`set`](Self::set), in another file. That file loads before the main one.
    pub fn set_in(&mut self, file: &str, field: &str, sections: Value) {
        let sections = escape_and_prune(sections);
        for (section, key, _) in options(&sections) {
            let option = format!("{section}.{key}");
            self.generated_options.insert(folded(&option));
            self.note_controlling_field(field, &option);
        }
        let layers = self.layers.entry(file.to_owned()).or_default();
        layers.push(Layer::new(format!("spec.{field}"), &sections));
    }

    /// Notes which field a refused override of this `section.key` should point to. The first field that is noted stays.
    pub(super) fn note_controlling_field(&mut self, field: &str, option: &str) {
        self.controlling_fields
            .entry(folded(option))
            .or_insert_with(|| field.to_owned());
    }

    /// Has the operator fetch and watch a Secret.
    pub(super) fn refer_to_secret(&mut self, name: &str) {
        self.references = std::mem::take(&mut self.references).secret(name);
    }

    /// Has the operator fetch and watch a ConfigMap.
    pub(super) fn refer_to_config_map(&mut self, name: &str) {
        self.references = std::mem::take(&mut self.references).config_map(name);
    }

    /// Reports a finding about a spec field.
    pub fn report(&mut self, field: &str, finding: Finding) {
        let finding = finding.at(format!("spec.{field}"));
        let is_repeated = self
            .findings
            .iter()
            .rev()
            .take(FINDINGS_TO_COMPARE)
            .any(|recent| *recent == finding);
        if !is_repeated {
            self.findings.push(finding);
        }
    }

    /// Reports the error `invalid-field` for a spec field.
    pub(super) fn refuse(&mut self, field: &str, problem: impl Into<String>, remedy: &str) {
        self.report(field, Finding::error("invalid-field", problem, remedy));
    }

    /// Reports the error `invalid-field` for a spec field, unless `holds` is true.
    pub fn require(&mut self, holds: bool, field: &str, problem: impl Into<String>, remedy: &str) {
        if !holds {
            self.refuse(field, problem, remedy);
        }
    }

    /// The value of a list option, or `None` for no items. oslo.config cannot quote a comma, so an item with
    /// one is refused.
    pub fn comma_list(&mut self, field: &str, items: &[String]) -> Option<String> {
        if items.is_empty() {
            return None;
        }
        if !items.iter().all(|item| survives_in_list(item)) {
            let problem = "an item is empty, holds a comma, or starts or ends with a space";
            self.refuse(field, problem, "give one name per item");
        }
        Some(items.join(","))
    }
}

fn survives_in_list(item: &str) -> bool {
    !item.is_empty() && !item.contains(',') && item.trim() == item
}

/// Escapes each `$`, and leaves out null options and empty sections.
fn escape_and_prune(value: Value) -> Value {
    match value {
        Value::String(text) => OsloConfig.literal(&text).into(),
        Value::Array(items) => items.into_iter().map(escape_and_prune).collect(),
        Value::Object(entries) => {
            let mut kept = Map::new();
            for (key, value) in entries {
                let value = escape_and_prune(value);
                let is_empty_map = value.as_object().is_some_and(Map::is_empty);
                if !value.is_null() && !is_empty_map {
                    kept.insert(key, value);
                }
            }
            kept.into()
        }
        other => other,
    }
}
