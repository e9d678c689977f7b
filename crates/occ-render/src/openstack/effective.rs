//! All files as the service sees them once it has loaded one over another.

use std::collections::BTreeMap;

use occ_core::{
    Finding, Findings,
    merge::{Layer, Layers, Merged, Origin},
};
use serde_json::json;

use crate::oslo::OsloConfig;

#[derive(Clone, Debug)]
struct Source {
    layer: String,
    file: String,
    is_users: bool,
}

/// The layers of every file, in load order.
#[derive(Debug, Default)]
pub(super) struct Effective(Vec<(Source, Layer)>);

impl Effective {
    pub(super) fn add_file(&mut self, file: &str, generated: &[Layer], users: &[Layer]) {
        let all = generated.iter().map(|layer| (layer, false)).chain(users.iter().map(|layer| (layer, true)));
        self.0.extend(all.map(|(layer, is_users)| {
            (Source { layer: layer.name().into(), file: file.into(), is_users }, layer.clone())
        }));
    }

    pub(super) fn add_secret(&mut self, file: &str, section: &str, key: &str) {
        self.add_file(file, &[Layer::new("a Secret", &json!({section: {key: "(hidden)"}}))], &[]);
    }

    pub(super) fn merge(self) -> EffectiveOptions {
        let (mut layers, mut sources) = (Layers::in_format(OsloConfig), BTreeMap::new());
        for (source, layer) in self.0 {
            let name = format!("{} in {}", source.layer, source.file);
            layers = layers.push(layer.named(&name));
            sources.insert(name, source);
        }
        // Whatever fails here is reported with its file.
        EffectiveOptions { merged: layers.merge().ok(), sources }
    }
}

#[derive(Clone, Debug)]
pub(super) struct EffectiveOptions {
    merged: Option<Merged>,
    sources: BTreeMap<String, Source>,
}

impl EffectiveOptions {
    pub(super) fn origins(&self) -> Vec<Origin<'_>> {
        self.merged.iter().flat_map(Merged::explain).filter(|origin| !origin.value().is_object()).collect()
    }

    /// What no single file shows.
    pub(super) fn warnings(&self) -> Findings {
        let mut warnings = Findings::new();
        for origin in self.origins() {
            let Some(winner) = self.sources.get(origin.layer()) else { continue };
            let mut warn = |source: &Source, code, message: String, remedy: &str| {
                warnings.push(
                    Finding::warning(code, message, remedy)
                        .in_layer(&source.layer)
                        .in_file(&source.file)
                        .at(origin.place()),
                );
            };
            if winner.is_users && origin.place().as_str() == "/DEFAULT/debug" {
                let message = "logging.conf sets the log levels, so this does not change them";
                warn(winner, "ignored-option", message.into(), "set spec.logging.level");
            }
            let losers = origin.replaced().iter().filter(|(_, value)| *value != origin.value());
            let mut losers = losers.filter_map(|(layer, _)| self.sources.get(*layer));
            match losers.find(|loser| loser.file != winner.file && loser.is_users != winner.is_users) {
                Some(loser) if winner.is_users => {
                    let message = format!(
                        "this replaces a value that the layer `{}` set in {}",
                        loser.layer, loser.file
                    );
                    warn(winner, "replaces-generated", message, "remove it if that is not intended");
                }
                Some(loser) if origin.value() != "(hidden)" => {
                    warn(
                        loser,
                        "ignored-option",
                        format!("{} loads later and sets this too", winner.file),
                        "set it there",
                    );
                }
                _ => {}
            }
        }
        warnings
    }
}
