//! From a filled blueprint to files.

use occ_core::{
    Finding, Findings,
    diagnostic::suggest,
    files::{File, Files},
    merge::{Layer, Layers},
    model::Pointer,
};
use serde_json::{Map, Value};

use super::{Blueprint, ServiceConfig, effective::Effective, logging};
use crate::oslo::OsloConfig;

const CONFIG_OVERRIDES: &str = "configOverrides";

impl Blueprint<'_> {
    pub(super) fn assemble(mut self) -> Result<ServiceConfig, Findings> {
        let mut files = self.policy_file().into_iter().fold(Files::new(), Files::file);
        let mut effective = Effective::default();

        // The main file loads last, so that `customConfig` beats every generated value.
        let mut loaded: Vec<String> = self.layers.keys().cloned().collect();
        loaded.sort_by_key(|name| *name == self.main);
        self.refuse_unknown_files(&loaded);
        for name in &loaded {
            let generated = std::mem::take(self.layers.entry(name.clone()).or_default());
            let custom = self
                .custom_config
                .as_ref()
                .filter(|_| *name == self.main)
                .map(|text| Layer::text("customConfig", text));
            let users = self.overrides_of(name).into_iter().chain(custom).collect();
            files = files.file(self.oslo_file(name, &generated, users, &mut effective));
        }
        for (name, layer) in self.overlays() {
            files = files.file(self.oslo_file(&name, &[], vec![layer], &mut effective));
        }
        files = files.file(
            self.overrides_of(logging::FILE)
                .into_iter()
                .map(Layer::overriding)
                .fold(self.logging_file(), File::push),
        );

        let secrets_name = format!("{}-secrets.conf", self.service);
        let mut secrets = File::new(&secrets_name, OsloConfig);
        for ((section, key), value) in &self.secret_options {
            secrets = secrets.secret(Pointer::from_keys([section, key]).as_str(), Ok(value.clone()));
            effective.add_secret(&secrets_name, section, key);
        }
        if !self.secret_options.is_empty() {
            files = files.file(secrets);
        }
        let files = self
            .secret_files
            .iter()
            .fold(files, |files, (name, content)| files.secret(name, Ok(content.clone())));

        let effective = effective.merge();
        let rendered = files.findings(self.findings).findings(effective.warnings()).render()?;
        let (service, main, keyrings, protection) = (self.service, self.main, self.keyrings, self.protection);
        Ok(ServiceConfig { rendered, service, main, loaded, secrets_name, keyrings, effective, protection })
    }

    fn oslo_file(
        &self,
        name: &str,
        generated: &[(String, Value)],
        users: Vec<Layer>,
        effective: &mut Effective,
    ) -> File {
        let generated: Vec<Layer> =
            generated.iter().map(|(layer, values)| Layer::new(layer, values)).collect();
        effective.add_file(name, &generated, &users);
        // A generated value that is refused here is reported when the file itself is merged.
        let own = generated.iter().cloned().fold(Layers::in_format(OsloConfig), Layers::push).merge();
        let own = own.map_or_else(|_| Map::new().into(), |merged| merged.into_document());
        let file =
            self.protection.guard(generated.into_iter().fold(File::new(name, OsloConfig), File::push), &own);
        users.into_iter().map(Layer::overriding).fold(file, File::push)
    }

    fn overrides_of(&self, file: &str) -> Option<Layer> {
        self.config_overrides.get(file).map(|values| Layer::new(CONFIG_OVERRIDES, values))
    }

    fn refuse_unknown_files(&mut self, loaded: &[String]) {
        let known: Vec<&str> = loaded.iter().map(String::as_str).chain([logging::FILE]).collect();
        let unknown = self.config_overrides.keys().filter(|file| !known.contains(&file.as_str()));
        self.findings.extend(unknown.map(|file| {
            let finding = Finding::error(
                "unknown-file",
                "this is no file that can be overridden",
                suggest(file, &known),
            );
            finding.in_layer(CONFIG_OVERRIDES).in_file(file)
        }));
    }

    /// Each overlay's file and text, in the order in which oslo.config loads them.
    fn overlays(&mut self) -> Vec<(String, Layer)> {
        let mut overlays = Vec::new();
        for entry in self.inputs.config_maps_labelled(&self.renderer.overlay_label, &self.service) {
            let (layer, key) = (format!("ConfigMap {}", entry.name), &entry.key);
            if key.ends_with(".conf") && !key.starts_with('.') && !key.contains('/') {
                let text = self.findings.keep(self.inputs.config_map(&entry));
                overlays
                    .extend(text.map(|text| (format!("{}.d/{key}", self.main), Layer::text(&layer, text))));
            } else {
                let message = "oslo.config loads only visible files named `*.conf`, so this is left out";
                self.findings.push(
                    Finding::warning("ignored-overlay", message, "rename it").in_layer(&layer).in_file(key),
                );
            }
        }
        overlays.sort_by(|a, b| a.0.cmp(&b.0));
        overlays
    }
}
