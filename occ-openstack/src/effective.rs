//! All files as the service sees them once it has loaded one over another.

use std::collections::{BTreeMap, BTreeSet};

use occ_core::{
    Finding,
    files::File,
    format::FormatExt,
    merge::{Layer, Merged, Origin},
    model::Pointer,
};
use serde_json::{Value, json};

use crate::oslo::{OsloConfig, options, values};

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
            layer: Layer::new(name, &values),
            lines: BTreeMap::new(),
        }
    }

    pub(super) fn of_text(name: &str, text: &str) -> Self {
        let mut layer = Self {
            layer: Layer::text(name, text),
            option_count: 0,
            lines: BTreeMap::new(),
        };
        // Lines are looked up only in a text that is within the limits. In any other, the pointers to its options
        // could take far more memory than the text itself.
        if let Ok(document) = OsloConfig.parse(text) {
            layer.option_count = options(&document).count();
            layer.lines = OsloConfig.key_lines(text);
        }
        layer
    }
}

/// One layer of one file, which some options come from.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) layer: String,
    pub(super) file: String,
    pub(super) is_from_user: bool,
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
    /// The source of each of those layers, by the layer's name.
    sources: BTreeMap<String, Source>,
}

impl LoadOrder {
    pub(super) fn add_generated(&mut self, file: &str, layer: &Layer) {
        let source = Source {
            layer: layer.name.clone(),
            file: file.into(),
            is_from_user: false,
            lines: BTreeMap::new(),
        };
        self.add(source, layer);
    }

    pub(super) fn add_user_layer(&mut self, file: &str, user_layer: &UserLayer) {
        let source = Source {
            layer: user_layer.layer.name.clone(),
            file: file.into(),
            is_from_user: true,
            lines: user_layer.lines.clone(),
        };
        self.add(source, &user_layer.layer);
    }

    pub(super) fn add_secret(&mut self, file: &str, section: &str, key: &str) {
        self.add_generated(
            file,
            &Layer::new("a Secret", &json!({section: {key: HIDDEN}})),
        );
    }

    fn add(&mut self, source: Source, layer: &Layer) {
        let name = format!("{} in {}", source.layer, source.file);
        let mut layer = layer.clone();
        layer.name.clone_from(&name);
        self.layers.push(layer);
        self.sources.insert(name, source);
    }

    /// `is_multi_valued` says of a section and key whether its values in several files add up.
    pub(super) fn merge(self, is_multi_valued: impl Fn(&str, &str) -> bool) -> EffectiveOptions {
        let mut layers = File::new("all.conf", OsloConfig);
        for layer in self.layers {
            layers = layers.push(layer);
        }
        // An error is dropped here, because it is reported when its own file is rendered.
        let mut options = EffectiveOptions {
            merged: layers.merge().ok(),
            added_up: None,
            sources: self.sources,
            files_that_add_up: BTreeSet::new(),
        };
        let mut files_that_add_up = BTreeSet::new();

        let mut added_up = File::new("all.conf", OsloConfig);
        for origin in options.origins() {
            if let [section, key] = &origin.place.keys().collect::<Vec<_>>()[..]
                && is_multi_valued(section, key)
            {
                let earlier_layers = origin.replaced.iter().map(|(layer, _)| *layer);
                for layer in earlier_layers.chain([origin.layer]) {
                    files_that_add_up
                        .extend(options.sources.get(layer).map(|source| source.file.clone()));
                }
                if let Some(layer) = options.add_up(&origin, section, key) {
                    added_up = added_up.push(layer);
                }
            }
        }
        options.files_that_add_up = files_that_add_up;
        options.added_up = added_up.merge().ok();
        options
    }
}

/// The options that the service reads.
#[derive(Clone, Debug)]
pub(super) struct EffectiveOptions {
    /// Every option with its last value. It is `None` if some layer is malformed.
    merged: Option<Merged>,
    /// The multi-valued options that are set in several files.
    added_up: Option<Merged>,
    /// The files that set a multi-valued option.
    pub(super) files_that_add_up: BTreeSet<String>,
    sources: BTreeMap<String, Source>,
}

impl EffectiveOptions {
    /// Every option, with its value and its history.
    pub(super) fn origins(&self) -> Vec<Origin<'_>> {
        let mut origins = Vec::new();
        for origin in self.merged.iter().flat_map(Merged::explain) {
            if !origin.value.is_object() {
                origins.push(self.added_up_origin(&origin.place).unwrap_or(origin));
            }
        }
        origins
    }

    /// The value that the last file gives to an option, with its history.
    pub(super) fn origin(&self, section: &str, key: &str) -> Option<Origin<'_>> {
        self.merged
            .as_ref()?
            .origin(Pointer::from_iter([section, key]).as_str())
    }

    /// Where the value that counts comes from. An option whose values add up has no single source.
    pub(super) fn source_of(&self, origin: &Origin<'_>) -> Option<&Source> {
        self.sources.get(origin.layer)
    }

    /// The sources whose values for an option were replaced by other ones, latest first.
    pub(super) fn replaced_sources(&self, origin: &Origin<'_>) -> Vec<&Source> {
        let mut sources = Vec::new();
        for (layer, value) in &origin.replaced {
            if *value != origin.value
                && let Some(source) = self.sources.get(*layer)
            {
                sources.push(source);
            }
        }
        sources
    }

    fn added_up_origin(&self, place: &Pointer) -> Option<Origin<'_>> {
        self.added_up.as_ref()?.origin(place.as_str())
    }

    /// A layer with the option's values from every file, if there is more than one such file.
    fn add_up(&self, origin: &Origin<'_>, section: &str, key: &str) -> Option<Layer> {
        let mut latest_first = vec![(origin.layer, origin.value)];
        latest_first.extend_from_slice(&origin.replaced);
        // Within one file, a layer replaces those below it.
        latest_first.dedup_by_key(|(layer, _)| self.sources.get(*layer).map(|source| &source.file));
        if latest_first.len() < 2 {
            return None;
        }
        let mut layer_names = Vec::new();
        let mut all_values = Vec::new();
        for (layer, value) in latest_first.into_iter().rev() {
            layer_names.push(layer);
            all_values.extend(values(value));
        }
        Some(Layer::new(
            layer_names.join(", and "),
            &json!({section: {key: all_values}}),
        ))
    }
}
