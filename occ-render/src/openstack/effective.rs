//! All files as the service sees them once it has loaded one over another.

use std::collections::BTreeMap;

use occ_core::{
    Finding,
    format::{Format, FormatExt, without_bom},
    merge::{Layer, Layers, Merged, Origin},
    model::Pointer,
};
use serde_json::{Value, json};

use crate::{
    oslo::OsloConfig,
    sections::{options, values},
};

/// What stands for a secret's value.
pub(super) const HIDDEN: &str = "(hidden)";

/// A layer that a user wrote.
#[derive(Clone, Debug)]
pub(super) struct UserLayer {
    pub(super) layer: Layer,
    pub(super) option_count: usize,
    lines: BTreeMap<Pointer, usize>,
}

impl UserLayer {
    pub(super) fn of_values(name: &str, values: Value) -> Self {
        Self {
            option_count: options(&values).count(),
            layer: Layer::from_value(name, values),
            lines: BTreeMap::new(),
        }
    }

    pub(super) fn of_text(name: &str, text: &str) -> Self {
        let mut layer = Self {
            layer: Layer::text(name, text),
            option_count: 0,
            lines: BTreeMap::new(),
        };
        // The places in a text that is past a limit may be far larger than the text.
        if let Ok(document) = OsloConfig.parse(text) {
            layer.option_count = options(&document).count();
            layer.lines = OsloConfig.lines(without_bom(text));
        }
        layer
    }
}

/// Where some options come from.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) layer: String,
    pub(super) file: String,
    pub(super) is_users: bool,
    lines: BTreeMap<Pointer, usize>,
}

impl Source {
    /// Says in a finding that it is about an option of this source.
    pub(super) fn locate(&self, finding: Finding, place: &Pointer) -> Finding {
        finding
            .in_layer(&self.layer)
            .in_file(&self.file)
            .at(place)
            .on_line(self.lines.get(place).copied())
    }
}

/// The layers of every file, in load order.
#[derive(Debug, Default)]
pub(super) struct LoadOrder {
    layers: Vec<Layer>,
    sources: BTreeMap<String, Source>,
}

impl LoadOrder {
    pub(super) fn add_generated(&mut self, file: &str, layer: &Layer) {
        let source = Source {
            layer: layer.name().into(),
            file: file.into(),
            is_users: false,
            lines: BTreeMap::new(),
        };
        self.add(source, layer);
    }

    pub(super) fn add_users(&mut self, file: &str, users: &UserLayer) {
        let source = Source {
            layer: users.layer.name().into(),
            file: file.into(),
            is_users: true,
            lines: users.lines.clone(),
        };
        self.add(source, &users.layer);
    }

    pub(super) fn add_secret(&mut self, file: &str, section: &str, key: &str) {
        self.add_generated(
            file,
            &Layer::new("a Secret", &json!({section: {key: HIDDEN}})),
        );
    }

    fn add(&mut self, source: Source, layer: &Layer) {
        let name = format!("{} in {}", source.layer, source.file);
        self.layers.push(layer.clone().named(&name));
        self.sources.insert(name, source);
    }

    /// `is_multi_valued` says of a section and key whether its values in several files add up.
    pub(super) fn merge(self, is_multi_valued: impl Fn(&str, &str) -> bool) -> EffectiveOptions {
        let mut layers = Layers::in_format(OsloConfig);
        for layer in self.layers {
            layers = layers.push(layer);
        }
        // Whatever fails here is reported with its file.
        let mut options = EffectiveOptions {
            merged: layers.merge().ok(),
            added_up: None,
            sources: self.sources,
        };

        let mut added_up = Layers::in_format(OsloConfig);
        for origin in options.origins() {
            if let [section, key] = &origin.place().keys().collect::<Vec<_>>()[..]
                && is_multi_valued(section, key)
                && let Some(layer) = options.add_up(&origin, section, key)
            {
                added_up = added_up.push(layer);
            }
        }
        options.added_up = added_up.merge().ok();
        options
    }
}

/// The options that the service reads.
#[derive(Clone, Debug)]
pub(super) struct EffectiveOptions {
    merged: Option<Merged>,
    /// The multi-valued options that are set in several files.
    added_up: Option<Merged>,
    sources: BTreeMap<String, Source>,
}

impl EffectiveOptions {
    pub(super) fn origins(&self) -> Vec<Origin<'_>> {
        let mut origins = Vec::new();
        for origin in self.merged.iter().flat_map(Merged::explain) {
            if !origin.value().is_object() {
                origins.push(self.added_up_origin(origin.place()).unwrap_or(origin));
            }
        }
        origins
    }

    /// The value that the last file gives to an option, with its history.
    pub(super) fn origin(&self, section: &str, key: &str) -> Option<Origin<'_>> {
        self.merged
            .as_ref()?
            .origin(Pointer::from_keys([section, key]).as_str())
    }

    /// Where the value that counts comes from. An option whose values add up has no single source.
    pub(super) fn source_of(&self, origin: &Origin<'_>) -> Option<&Source> {
        self.sources.get(origin.layer())
    }

    /// The sources whose values for an option were replaced by other ones, latest first.
    pub(super) fn outvoted(&self, origin: &Origin<'_>) -> Vec<&Source> {
        let different = origin
            .replaced()
            .iter()
            .filter(|(_, value)| *value != origin.value());
        different
            .filter_map(|(layer, _)| self.sources.get(*layer))
            .collect()
    }

    fn added_up_origin(&self, place: &Pointer) -> Option<Origin<'_>> {
        self.added_up.as_ref()?.origin(place.as_str())
    }

    /// A layer with the option's values from every file, if there is more than one such file.
    fn add_up(&self, origin: &Origin<'_>, section: &str, key: &str) -> Option<Layer> {
        let latest_first = std::iter::once((origin.layer(), origin.value()))
            .chain(origin.replaced().iter().copied());
        let mut counted: Vec<(&str, &Value)> = latest_first.collect();
        // Within one file, a layer replaces those below it.
        counted.dedup_by_key(|(layer, _)| self.sources.get(*layer).map(|source| &source.file));
        if counted.len() < 2 {
            return None;
        }
        let mut layer_names = Vec::new();
        let mut all_values = Vec::new();
        for (layer, value) in counted.into_iter().rev() {
            layer_names.push(layer);
            all_values.extend(values(value).unwrap_or_default());
        }
        Some(Layer::new(
            layer_names.join(", and "),
            &json!({section: {key: all_values}}),
        ))
    }
}
