//! The public files that oslo.config loads: those that the spec generates, and the overlays.

use occ_core::{
    Finding,
    diagnostic::suggest,
    files::{ConfigMapKeyRef, File, Inputs},
    merge::Layer,
    model::Pointer,
};
use serde_json::{Value, json};

use crate::{
    blueprint::Blueprint,
    effective::{EffectiveOptions, LoadOrder, UserLayer},
    oslo::{OsloConfig, Protection, options},
    pod_paths::LOGGING_FILE,
    spec::CONFIG_OVERRIDES_LAYER,
};

/// The files, in the order in which oslo.config loads them.
pub(super) struct OsloFiles {
    /// The main file is the last of these, so that `customConfig` beats every generated value.
    generated: Vec<OsloFile>,
    overlays: Vec<OsloFile>,
}

/// The layers of one file. Those of users lie above the generated ones.
struct OsloFile {
    name: String,
    generated_layers: Vec<Layer>,
    user_layers: Vec<UserLayer>,
}

impl OsloFiles {
    /// Takes the generated layers out of the blueprint, and adds what users wrote.
    pub(super) fn collect(blueprint: &mut Blueprint<'_>) -> Self {
        let mut names: Vec<String> = blueprint.layers.keys().cloned().collect();
        // The sort is stable and `false` comes first, so this only moves the main file to the end.
        names.sort_by_key(|name| *name == blueprint.main_file);
        refuse_overrides_of_unknown_files(blueprint, &names);

        let mut generated = Vec::new();
        for name in names {
            generated.push(generated_file(blueprint, name));
        }
        let overlays = overlays(blueprint);
        Self {
            generated,
            overlays,
        }
    }

    fn iter(&self) -> impl Iterator<Item = &OsloFile> {
        self.generated.iter().chain(&self.overlays)
    }

    pub(super) fn generated_names(&self) -> Vec<String> {
        self.generated
            .iter()
            .map(|file| file.name.clone())
            .collect()
    }

    /// Refuses the first layer with which users have set more than `limit` options.
    pub(super) fn check_option_limit(&self, limit: usize) -> Result<(), Finding> {
        let mut count = 0;
        for file in self.iter() {
            for user_layer in &file.user_layers {
                count += user_layer.option_count;
                if count > limit {
                    let message = format!(
                        "with these, overrides and overlays set more options than the operator's limit of {limit}"
                    );
                    let remedy = "leave out the options that keep their default";
                    let finding = Finding::error("too-large", message, remedy);
                    return Err(finding.in_layer(&user_layer.layer.name).in_file(&file.name));
                }
            }
        }
        Ok(())
    }

    /// What the service reads once it has loaded these files, and then the secret one.
    pub(super) fn effective_options(&self, blueprint: &Blueprint<'_>) -> EffectiveOptions {
        let mut order = LoadOrder::default();
        for file in self.iter() {
            for layer in &file.generated_layers {
                order.add_generated(&file.name, layer);
            }
            for layer in &file.user_layers {
                order.add_user_layer(&file.name, layer);
            }
        }
        let secrets_file = blueprint.paths.secrets_file();
        for option in blueprint.secret_options.keys() {
            order.add_secret(&secrets_file, &option.section, &option.key);
        }
        order.merge(|section, key| blueprint.catalogues().is_multi_valued(section, key))
    }

    /// The files, protected and ready to be rendered.
    pub(super) fn build(&self, blueprint: &Blueprint<'_>) -> Vec<File> {
        let mut files = Vec::new();
        if let Some((main_file, earlier_files)) = self.generated.split_last() {
            for file in earlier_files {
                let removals = removals_of_repeated_options(blueprint, file, main_file);
                files.push(file.build(&blueprint.protection).push(removals));
            }
            files.push(main_file.build(&blueprint.protection));
        }
        for overlay in &self.overlays {
            files.push(overlay.build(&blueprint.protection));
        }
        let Some(catalogue) = blueprint.catalogues().bundled() else {
            return files;
        };
        // A secret option in an override gets only a warning, so a public file may hold one.
        let hide_secrets =
            |file: File| file.hide_in_previews(|place| catalogue.may_be_secret(place));
        files.into_iter().map(hide_secrets).collect()
    }
}

impl OsloFile {
    fn build(&self, protection: &Protection) -> File {
        let mut file = File::new(&self.name, OsloConfig);
        for layer in &self.generated_layers {
            file = file.push(layer.clone());
        }
        file = protection.guard(file, &merge(&self.generated_layers));
        for user_layer in &self.user_layers {
            file = file.push(user_layer.layer.clone().overriding());
        }
        file
    }

    /// What all its layers set together.
    fn merged(&self) -> Value {
        let user_layers = self.user_layers.iter().map(|user_layer| &user_layer.layer);
        merge(self.generated_layers.iter().chain(user_layers))
    }
}

fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Value {
    let mut all = File::new("all.conf", OsloConfig);
    for layer in layers {
        all = all.push(layer.clone());
    }
    match all.merge() {
        Ok(merged) => merged.document.clone(),
        // The error is reported when the file itself is rendered.
        Err(_) => json!({}),
    }
}

/// A layer that takes out of `file` what the main file sets too. Without arguments Neutron loads its ML2 file
/// after the main one, and this keeps the result the same in either order.
fn removals_of_repeated_options(
    blueprint: &Blueprint<'_>,
    file: &OsloFile,
    main_file: &OsloFile,
) -> Layer {
    let main_options = main_file.merged();
    let mut removals = Layer::empty(&main_file.name);
    for (section, key, _) in options(&file.merged()) {
        let is_repeated = main_options[section].get(key).is_some();
        let adds_up = blueprint.catalogues().is_multi_valued(section, key);
        if is_repeated && !adds_up && !blueprint.protection.covers(section, key) {
            removals = removals.remove(Pointer::from_iter([section, key]).as_str());
        }
    }
    removals
}

fn refuse_overrides_of_unknown_files(blueprint: &mut Blueprint<'_>, generated: &[String]) {
    let mut known: Vec<&str> = generated.iter().map(String::as_str).collect();
    known.push(LOGGING_FILE);
    for file in blueprint.config_overrides.keys() {
        if !known.contains(&file.as_str()) {
            let message = "the service has no file of this name that can be overridden";
            let finding = Finding::error("unknown-file", message, suggest(file, &known));
            blueprint
                .findings
                .push(finding.in_layer(CONFIG_OVERRIDES_LAYER).in_file(file));
        }
    }
}

fn generated_file(blueprint: &mut Blueprint<'_>, name: String) -> OsloFile {
    let generated_layers = blueprint.layers.remove(&name).unwrap_or_default();
    let mut user_layers = Vec::new();
    if let Some(mut overrides) = blueprint.config_overrides.get(&name).cloned() {
        join_lists(blueprint, &name, &mut overrides);
        user_layers.push(UserLayer::of_values(CONFIG_OVERRIDES_LAYER, overrides));
    }
    if name == blueprint.main_file
        && let Some(text) = &blueprint.custom_config
    {
        user_layers.push(UserLayer::of_text("customConfig", text));
    }
    OsloFile {
        name,
        generated_layers,
        user_layers,
    }
}

/// Gives each list in one file's overrides the form that its option is read in.
fn join_lists(blueprint: &mut Blueprint<'_>, file: &str, overrides: &mut Value) {
    let Some(sections) = overrides.as_object_mut() else {
        return;
    };
    for (section, options) in sections {
        let Some(options) = options.as_object_mut() else {
            continue;
        };
        for (key, value) in options {
            if let Err(finding) = blueprint.catalogues().join_list(section, key, value) {
                let finding = finding.in_layer(CONFIG_OVERRIDES_LAYER).in_file(file);
                blueprint
                    .findings
                    .push(finding.at(Pointer::from_iter([section, key])));
            }
        }
    }
}

/// One file for each key of the labelled ConfigMaps, in the order in which oslo.config loads them.
fn overlays(blueprint: &mut Blueprint<'_>) -> Vec<OsloFile> {
    let inputs = blueprint.inputs;
    let mut overlays = Vec::new();
    for entry in entries_labelled(inputs, &blueprint.settings.overlay_label, blueprint.service) {
        let layer = format!("ConfigMap {}", entry.name);
        let key = &entry.key;
        if !key.ends_with(".conf") || key.starts_with('.') || key.contains('/') {
            let message =
                "oslo.config loads only visible files named `*.conf`, so this is left out";
            let remedy = "rename the key so that it ends in `.conf` and does not start with a dot";
            let finding = Finding::warning("ignored-overlay", message, remedy);
            blueprint
                .findings
                .push(finding.in_layer(&layer).in_file(key));
        } else if let Some(text) = blueprint.findings.keep(inputs.config_map(&entry)) {
            overlays.push(OsloFile {
                name: format!("{}/{key}", blueprint.paths.overlay_folder()),
                generated_layers: Vec::new(),
                user_layers: vec![UserLayer::of_text(&layer, text)],
            });
        }
    }
    overlays.sort_by(|first, second| first.name.cmp(&second.name));
    overlays
}

/// Each key of each ConfigMap that has this label, in the order of their names.
fn entries_labelled(inputs: &Inputs, label: &str, value: &str) -> Vec<ConfigMapKeyRef> {
    let mut entries = Vec::new();
    for (name, data) in &inputs.config_maps {
        let found = inputs.labels.get(name).and_then(|labels| labels.get(label));
        if found.is_some_and(|found| found == value) {
            entries.extend(data.keys().map(|key| ConfigMapKeyRef {
                name: name.clone(),
                key: key.clone(),
            }));
        }
    }
    entries
}
