//! One file in a known format: its layers, its secrets, and writing it.

use std::{mem, sync::Arc};

use serde::Serialize;
use serde_json::Map;

use super::{
    content::Content,
    inputs::Inputs,
    overrides::FileOverride,
    secret_text::{SecretText, as_text},
    structured::{HiddenSettings, Structured},
};
use crate::{
    Finding, Findings, Limits,
    format::{Format, FormatExt},
    merge::{Attempt, Layer, Layers, ListMerge, Merged, Proposal, WithSecrets, lookalikes},
    model::{FileName, Pointer, SecretValue},
    parameters::Parameters,
};

/// One file in a known format, made from layers. A later layer wins over an earlier one. Add the file to
/// [`Files`](super::Files), which puts the user's overrides on top and renders it.
///
/// ```
/// use occ::{files::{File, Files}, format::Json, merge::Layer};
/// use serde_json::json;
///
/// let file = File::new("app.json", Json)
///     .push(Layer::text("defaults", r#"{"port": 80, "data": "/data"}"#))
///     .protect(["/data"])
///     .layer("spec", &json!({"port": 8080}));
/// assert_eq!(Files::new().file(file).render()?.get::<u16>("app.json", "/port")?, 8080);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct File {
    name: String,
    layers: Layers,
    secrets: Vec<AuthorsSecret>,
    /// The texts of `setSecret`. The merged document holds a stand-in with the index of each.
    secret_texts: Vec<SecretText>,
    is_required: bool,
    parameters: Option<Parameters>,
    digest_path: Option<String>,
    hidden: Option<HiddenSettings>,
    pod_layers: Vec<PodLayers>,
}

/// One layer that has other values for each pod.
#[derive(Clone, Debug)]
struct PodLayers {
    /// Where an empty layer keeps their place.
    position: usize,
    by_ordinal: Vec<Layer>,
}

#[derive(Clone, Debug)]
struct AuthorsSecret {
    path: String,
    value: Result<SecretValue, Finding>,
}

/// The literal text of a secret, and where it goes in the file.
struct PlacedSecret {
    path: Pointer,
    text: String,
}

/// The text of a file, and the places in it that hold a secret.
struct Output {
    content: Content,
    secret_places: Vec<Pointer>,
}

/// A file that has been written.
pub(super) struct Written {
    pub(super) structured: Structured,
    /// It is `None` if the file is refused and cannot even be written as it stands.
    pub(super) content: Option<Content>,
    /// With an error among them, the file must reach no pod.
    pub(super) findings: Findings,
}

impl File {
    /// A file with no layers yet. `name` is its path below the mount point.
    pub fn new(name: impl Into<String>, format: impl Format) -> Self {
        Self {
            name: name.into(),
            layers: Layers::new(format),
            secrets: Vec::new(),
            secret_texts: Vec::new(),
            is_required: false,
            parameters: None,
            digest_path: None,
            hidden: None,
            pod_layers: Vec::new(),
        }
    }

    /// The file's path below the mount point.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Adds a layer from any `Serialize` value, above those added so far. It counts as your own, as with
    /// [`push`](Self::push).
    pub fn layer(self, name: impl Into<String>, values: &(impl Serialize + ?Sized)) -> Self {
        self.push(Layer::new(name, values))
    }

    /// As [`layer`](Self::layer), with other values for each pod of a StatefulSet, in the order of their ordinals.
    ///
    /// Each pod then gets a version of the file of its own, whose path `Mount::path_variable` gives it. A change of
    /// the number of pods restarts none.
    ///
    /// ```
    /// use occ::{files::{File, Files}, format::Json};
    /// use serde_json::json;
    ///
    /// let file = File::new("app.json", Json).layer_for_each_pod("member", (0..3).map(|ordinal| json!({"id": ordinal})));
    /// let rendered = Files::new().file(file).render()?;
    /// assert_eq!(rendered.files().public()["occ-pod-2.app.json"], "{\n  \"id\": 2\n}\n");
    /// # Ok::<(), occ::Findings>(())
    /// ```
    pub fn layer_for_each_pod(
        mut self,
        name: &str,
        values: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        let mut by_ordinal = Vec::new();
        for values in values {
            by_ordinal.push(Layer::new(name, &values));
        }
        self.pod_layers.push(PodLayers {
            position: self.layers.next_position(),
            by_ordinal,
        });
        self.layer(name, &Map::new())
    }

    /// How many pods have a version of their own. There is one for the first pod even while no pod runs, so that the
    /// pod template stays as it is.
    pub(super) fn number_of_pods(&self) -> Option<usize> {
        let counts = self
            .pod_layers
            .iter()
            .map(|layers| layers.by_ordinal.len().max(1));
        counts.max()
    }

    /// Takes the layers for each pod out, and gives the version of each pod in turn.
    pub(super) fn into_versions_for_pods(mut self) -> impl Iterator<Item = Self> {
        let count = self.number_of_pods().unwrap_or(0);
        let pod_layers = mem::take(&mut self.pod_layers);
        (0..count).map(move |ordinal| {
            let mut file = self.clone();
            file.name = FileName::of_pod(ordinal, &self.name);
            for layers in &pod_layers {
                if let Some(layer) = layers.by_ordinal.get(ordinal) {
                    file.layers.exchange(layers.position, layer.clone());
                }
            }
            file
        })
    }

    /// Adds any kind of layer, such as text in the file's format.
    ///
    /// The layer is trusted as your own: it may load other files, and only the paths that were
    /// [protected](Self::protect) before it are closed to it. Text or free-form values that a user wrote belong in
    /// [`Files::overrides`](super::Files::overrides).
    pub fn push(self, layer: Layer) -> Self {
        Self {
            layers: self.layers.push(layer),
            ..self
        }
    }

    /// Adds a layer that a user wrote. It merges above all of your own layers, and every protection and check holds
    /// against it.
    pub(crate) fn push_override(self, layer: Layer) -> Self {
        self.push(layer.overriding())
    }

    /// Protects these paths and all below them against layers added later, every override, and edits of the target.
    /// They can be neither set nor lost by replacing or removing a parent. A protected list item also keeps its index.
    ///
    /// Paths are JSON Pointers in which `*` is any one key or index or a part of a key, `**` any depth, and `[name=api]`
    /// the list item whose `name` is `api`.
    pub fn protect(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            layers: self.layers.protect(paths),
            ..self
        }
    }

    /// Lets overrides and edits of the target touch only these paths and what is below them. Calls add up, and
    /// [`protect`](Self::protect) still holds within them.
    pub fn allow_only(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            layers: self.layers.allow_only(paths),
            ..self
        }
    }

    /// Runs a check of your own on each override, and on an edited target. [`Proposal`] has an example.
    pub fn check(self, check: impl Fn(&Proposal<'_>) -> Findings + Send + Sync + 'static) -> Self {
        Self {
            layers: self.layers.check(check),
            ..self
        }
    }

    /// Refuses a target from which this file was deleted by hand. That holds anyway if it has a protected value.
    pub fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    /// Judges every value by a catalogue, which also says whether its change needs a reload or a restart.
    pub fn parameters(mut self, parameters: Parameters) -> Self {
        self.parameters = Some(parameters);
        self
    }

    /// Has previews leave out the values of the settings that pass the test, such as those into which users may type a
    /// password. With a catalogue, use [`Parameter::secret`](crate::parameters::Parameter::secret).
    pub fn hide_in_previews(
        mut self,
        test: impl Fn(&Pointer) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.hidden = Some(HiddenSettings(Arc::new(test)));
        self
    }

    /// Names a setting that the program can report, such as `/occ.digest`. Pods that reload get the digest of their
    /// files there, and prove a reload by reporting it. The setting is protected.
    pub fn digest_at(mut self, path: impl Into<String>) -> Self {
        self.digest_path = Some(path.into());
        self
    }

    /// Chooses how the lists at a path are merged.
    pub fn list(self, path: &str, merge: ListMerge) -> Self {
        Self {
            layers: self.layers.list(path, merge),
            ..self
        }
    }

    /// Has a higher layer's map at these paths replace the lower one whole. An enum needs that, since its variants
    /// would otherwise be merged into one map.
    pub fn replace_whole(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            layers: self.layers.replace_whole(paths),
            ..self
        }
    }

    /// Puts a secret at a path, as literal text, which makes this a secret file. The path may hold selectors such as
    /// `[name=api]`. The place is protected, and the value is written last, so nothing that is read back or explained
    /// holds it.
    pub fn secret(
        mut self,
        pointer: impl Into<String>,
        value: Result<SecretValue, Finding>,
    ) -> Self {
        let path = pointer.into();
        self.secrets.push(AuthorsSecret { path, value });
        self
    }

    pub(super) fn secret_values(&self) -> impl Iterator<Item = &SecretValue> {
        self.secrets.iter().flat_map(|secret| &secret.value)
    }

    /// Adds the layers of one override. Findings about the override as such go to `findings`.
    pub(super) fn with_override(
        mut self,
        name: &str,
        changes: &FileOverride,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Self {
        let mut layers = changes.layers(name, limits, findings);
        if !changes.slots.is_empty() {
            let message = "this file has no slots";
            let remedy = "use `set`, `remove` or `replace` in place of `slots`";
            findings.push(Finding::error("unknown-slot", message, remedy));
        }
        let mut stand_ins = Layer::empty(name);
        for (path, text) in &changes.set_secret {
            match SecretText::parse(text) {
                Ok(parsed) => {
                    stand_ins = stand_ins.put_secret_text(path, text, self.secret_texts.len());
                    self.secret_texts.push(parsed);
                }
                Err(finding) => findings.push(finding.at(path)),
            }
        }
        if stand_ins.has_edits() {
            layers.push(stand_ins);
        }
        for layer in layers {
            self = self.push_override(layer);
        }
        self
    }

    /// Merges the layers alone, to see the values and where each came from. The file is not written, gets no secret and
    /// is not held to its catalogue. [`merge`](crate::merge) has an example.
    ///
    /// # Errors
    ///
    /// Fails if a layer cannot be read or passes a limit, if the format cannot hold one of its values, if a path is
    /// malformed or leads nowhere, or if a layer breaks protection or a check. All findings of all layers come at once.
    pub fn merge(self) -> Result<Merged, Findings> {
        self.layers.merge()
    }

    /// Merges, checks and writes the file. `readable_secrets` are the Secrets that `setSecret` may name.
    pub(super) fn render(self, limits: Limits, readable_secrets: Option<&Inputs>) -> Written {
        let mut findings = Findings::new();
        let mut layers = self.layers.limits(limits);
        let format = Arc::clone(&layers.format);

        // Overrides may touch neither the place of the digest nor those of the author's secrets.
        let mut digest_place = None;
        if let Some(path) = &self.digest_path
            && let Some(place) = findings.keep(path.parse::<Pointer>())
        {
            layers = layers.protect([place.as_str()]);
            digest_place = Some(place);
        }
        let mut secrets = Vec::new();
        for secret in self.secrets {
            let Some(path) = findings.keep(secret.path.parse::<Pointer>()) else {
                continue;
            };
            layers = layers.protect_secret(&path);
            match secret.into_literal(&*format) {
                Ok(text) => secrets.push(PlacedSecret { path, text }),
                Err(finding) => findings.push(with_default_place(finding, &path)),
            }
        }

        if let Some(parameters) = &self.parameters {
            for names in parameters.names_of_settings_with_aliases() {
                layers = layers.protect_together(&names);
            }
        }

        let Attempt {
            merged,
            guards,
            refusal,
        } = layers.attempt();

        // These findings are about the merged document, so they do not yet name a layer.
        let mut after_merge = Findings::new();
        if let Some(parameters) = &self.parameters {
            after_merge.extend(parameters.check(&merged.document, merged.layout(), &*format));
        }
        let is_refused = refusal.is_some();
        if let Some(refusal) = refusal {
            findings.extend(refusal);
        } else {
            findings.extend(merged.warnings.iter().cloned());
            findings.extend(lookalikes::warnings(&merged, format.lookalikes()));
        }

        for secret in &mut secrets {
            secret.path = guards.path_of_secret(&secret.path);
        }
        let mut of_writing = Findings::new();
        for (index, path) in merged.stand_ins() {
            let filled = match readable_secrets {
                Some(inputs) => self.secret_texts[index].fill(inputs, &*format, &path),
                None => Err(secrets_not_allowed()),
            };
            match filled {
                Ok(text) => secrets.push(PlacedSecret { path, text }),
                Err(finding) => of_writing.push(with_default_place(finding, &path)),
            }
        }
        // A refused file is written too, for its secrets. What goes wrong then may only follow from the refusal.
        let output = write(&merged, &*format, secrets, &mut of_writing);
        if !is_refused {
            after_merge.extend(of_writing);
        }
        findings.extend(after_merge.map(|finding| merged.with_layer_of_value(finding)));

        let (content, secret_places) = match output {
            Some(output) => (Some(output.content), output.secret_places),
            None => (None, Vec::new()),
        };
        let structured = Structured {
            format,
            merged,
            guards,
            secret_places,
            is_required: self.is_required,
            parameters: self.parameters,
            digest_place,
            hidden: self.hidden,
        };
        Written {
            structured,
            content,
            findings,
        }
    }
}

impl AuthorsSecret {
    /// The text from which the program reads exactly this secret.
    fn into_literal(self, format: &dyn Format) -> Result<String, Finding> {
        let value = self.value?;
        Ok(format.literal(as_text(&value)?))
    }
}

/// Writes the document with the secrets in it. If that fails, `findings` says why.
fn write(
    merged: &Merged,
    format: &dyn Format,
    secrets: Vec<PlacedSecret>,
    findings: &mut Findings,
) -> Option<Output> {
    if secrets.is_empty() {
        let text = findings.keep(format.write_checked(&merged.document, merged.layout()))?;
        return Some(Output {
            content: Content::Public(text),
            secret_places: Vec::new(),
        });
    }
    let mut document = WithSecrets::new(merged, format);
    for secret in secrets {
        findings.keep(document.put(&secret.path, secret.text));
    }
    findings.extend(document.doubts().iter().cloned());
    let secret_places = document.places().to_vec();
    let text = findings.keep(document.write())?;
    Some(Output {
        content: Content::Secret(text),
        secret_places,
    })
}

/// Gives the finding this place, unless it has one.
fn with_default_place(finding: Finding, place: &Pointer) -> Finding {
    if finding.place().is_some() {
        return finding;
    }
    finding.at(place)
}

fn secrets_not_allowed() -> Finding {
    let message = "this operator does not let overrides read Secrets";
    let remedy = "remove `setSecret`, and use a field of the spec that refers to a Secret";
    Finding::error("secrets-not-allowed", message, remedy)
}
