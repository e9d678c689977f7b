//! Collecting a program's files and the user's overrides, and rendering them together.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use super::{
    copies::KnownSecrets,
    file::File,
    inputs::Inputs,
    opaque::{Opaque, Slotted},
    overrides::{ConfigOverrides, NamedOverride},
    refusals::unknown_file,
    rendered::Rendered,
    settings::FileBytes,
};
use crate::{
    Finding, Findings, Limits,
    drift::{Differ, Rule},
    format::Formats,
    model::{FileName, FileSet, Pointer, SecretValue},
};

/// The files of one program, before rendering. Nothing fails until [`render`](Self::render), which
/// reports everything at once.
///
/// ```
/// use occ::{files::{ConfigOverrides, File, FileOverride, Files}, format::Json, model::SecretValue};
/// use serde_json::json;
///
/// let overrides = ConfigOverrides::new().with("app.json", FileOverride::new().set("workers", 8));
/// let rendered = Files::new()
///     .file(File::new("app.json", Json).layer("defaults", &json!({"workers": 2})))
///     .protected_text("start.sh", "exec app --config app.json\n")
///     .secret("token", Ok(SecretValue::new("s3cr3t")))
///     .overrides("configOverrides", &overrides)
///     .render()?;
///
/// assert_eq!(rendered.get::<u32>("app.json", "/workers")?, 8);
/// assert!(rendered.files().secret().contains_key("token"));
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Files {
    structured: Vec<File>,
    opaque: Vec<OpaqueFile>,
    overrides: Vec<OverrideLayer>,
    /// The Secrets that `setSecret` may read. If this is `None`, `setSecret` is refused.
    readable_secrets: Option<Inputs>,
    /// An override that holds one of these gets a warning.
    known_secrets: Vec<SecretValue>,
    rules: Vec<Rule>,
    formats: Formats,
    limits: Limits,
    findings: Findings,
    reloadable_files: BTreeSet<String>,
    digest_file: Option<String>,
    digest_marks: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct OpaqueFile {
    name: String,
    content: Opaque,
}

/// What one call of [`Files::overrides`] has added.
#[derive(Clone, Debug)]
struct OverrideLayer {
    name: String,
    overrides: ConfigOverrides,
}

impl Files {
    /// No files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file in a known format.
    pub fn file(mut self, file: File) -> Self {
        self.structured.push(file);
        self
    }

    /// Adds a file of text that occ does not parse. An override or a hand edit can replace it with any text, unchecked.
    /// For a file that users must not change, use [`protected_text`](Self::protected_text).
    pub fn text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.add_opaque(name.into(), Opaque::Text(text.into()))
    }

    /// Adds a file of text that neither overrides nor hand edits may change, such as a script.
    pub fn protected_text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.add_opaque(name.into(), Opaque::ProtectedText(text.into()))
    }

    /// Adds a file of text in which users may fill the named slots, and change nothing else. Each `{{NAME}}` in
    /// the text is a slot, which is empty unless an override fills it.
    ///
    /// A snippet is pasted in unchecked, so it can do whatever the program's syntax allows at that place.
    ///
    /// ```
    /// use occ::files::{ConfigOverrides, FileOverride, Files};
    ///
    /// let mut changes = FileOverride::new();
    /// changes.slots.insert("http".into(), "gzip on;".into());
    /// let overrides = ConfigOverrides::new().with("nginx.conf", changes);
    /// let rendered = Files::new()
    ///     .text_with_slots("nginx.conf", "http {\n{{http}}\n}\n", ["http"])
    ///     .overrides("configOverrides", &overrides)
    ///     .render()?;
    /// assert_eq!(rendered.files().public()["nginx.conf"], "http {\ngzip on;\n}\n");
    /// # Ok::<(), occ::Findings>(())
    /// ```
    pub fn text_with_slots(
        self,
        name: impl Into<String>,
        text: &str,
        slots: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let slots: Vec<String> = slots.into_iter().map(Into::into).collect();
        self.add_opaque(name.into(), Opaque::Slotted(Slotted::new(text, &slots)))
    }

    /// Adds a secret file, usually from [`Inputs::secret`]. Overrides cannot change it.
    pub fn secret(
        mut self,
        name: impl Into<String>,
        content: Result<SecretValue, Finding>,
    ) -> Self {
        if let Ok(value) = &content {
            self.known_secrets.push(value.clone());
        }
        self.add_opaque(name.into(), Opaque::Secret(content))
    }

    fn add_opaque(mut self, name: String, content: Opaque) -> Self {
        self.opaque.push(OpaqueFile { name, content });
        self
    }

    /// Lets overrides use the Secrets among `inputs`, with `setSecret`. Without this call, `setSecret` is refused.
    ///
    /// Whoever may write the spec can then have the program reveal any of those Secrets. Fetch the ones that the overrides
    /// name with `pass.resolve(&overrides)`, or only the ones that you choose.
    ///
    /// ```
    /// use occ::{files::{ConfigOverrides, File, FileOverride, Files, Inputs}, format::Json};
    /// use serde_json::json;
    ///
    /// let inputs = Inputs::new().with_secret("db", [("password", "s3cr3t")]);
    /// let changes: FileOverride = serde_json::from_value(json!({"setSecret": {"/password": "{{db/password}}"}})).unwrap();
    /// let files = Files::new()
    ///     .file(File::new("app.json", Json).layer("defaults", &json!({"user": "app"})))
    ///     .overrides("configOverrides", &ConfigOverrides::new().with("app.json", changes));
    ///
    /// assert_eq!(files.clone().render().unwrap_err()[0].code(), "secrets-not-allowed");
    /// let rendered = files.allow_secrets(&inputs).render()?;
    /// assert!(rendered.files().secret().contains_key("app.json"));
    /// # Ok::<(), occ::Findings>(())
    /// ```
    pub fn allow_secrets(mut self, inputs: &Inputs) -> Self {
        self.readable_secrets = Some(inputs.clone());
        self
    }

    /// Warns where an override holds the value of one of these secrets. Those of [`secret`](Self::secret),
    /// [`File::secret`] and `setSecret` are looked for anyway.
    pub fn warn_of_copies(mut self, secrets: impl IntoIterator<Item = SecretValue>) -> Self {
        self.known_secrets.extend(secrets);
        self
    }

    /// Applies users' overrides above every file's own layers. Of several, such as a role's and then a
    /// group's, the last wins. `name` is how findings refer to them.
    pub fn overrides(mut self, name: impl Into<String>, overrides: &ConfigOverrides) -> Self {
        self.overrides.push(OverrideLayer {
            name: name.into(),
            overrides: overrides.clone(),
        });
        self
    }

    /// Says that the program takes any change within these files when it reloads. Where a file has a
    /// [catalogue](File::parameters), that decides for the settings that it lists.
    pub fn reloads(mut self, files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.reloadable_files
            .extend(files.into_iter().map(Into::into));
        self
    }

    /// Gives pods that reload one more file, which holds only the digest of the others. Use it where the program has no
    /// setting for [`File::digest_at`].
    pub fn digest_file(mut self, name: impl Into<String>) -> Self {
        self.digest_file = Some(name.into());
        self
    }

    /// Has pods that reload get the digest in place of `mark` in a file of text, for a program that can report a part of
    /// that text. Everyone else sees the mark, the program's check too.
    pub fn digest_in_text(mut self, file: impl Into<String>, mark: impl Into<String>) -> Self {
        self.digest_marks.insert(file.into(), mark.into());
        self
    }

    /// Adds drift rules. Their paths start with the file, as in `/app.yaml/replicas`; within a file's
    /// name, write `/` as `~1`.
    pub fn drift_rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Sets the formats and comparisons that drift rules may name, besides the formats of the files.
    pub fn formats(self, formats: Formats) -> Self {
        Self { formats, ..self }
    }

    /// Adds findings of your own validation, to be reported with the others. An error fails the rendering.
    pub fn findings(mut self, findings: impl Into<Findings>) -> Self {
        self.findings.extend(findings.into());
        self
    }

    /// Changes the limits on every layer, and on the files when they are stored.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Merges, checks and writes every file.
    ///
    /// # Errors
    ///
    /// Gives all findings about all files if one of them is an error.
    pub fn render(mut self) -> Result<Rendered, Findings> {
        let mut findings = mem::take(&mut self.findings);
        // After an error of the author's own, a secret file may lack what that error is about.
        let has_whole_secrets = !findings.has_errors();
        let mut rendered = Rendered {
            files: FileSet::default(),
            structured: BTreeMap::new(),
            edit_rules: BTreeMap::new(),
            differ: Differ::default(),
            limits: self.limits,
            warnings: Findings::new(),
            reloadable_files: self.reloadable_files.clone(),
            digest_file: None,
            digest_marks: self.digest_marks.clone(),
        };
        if let Some(name) = &self.digest_file {
            rendered.digest_file = findings.keep(FileName::new(name));
        }
        findings.extend(self.unknown_files());
        let secrets = self.known_secrets();

        for file in mem::take(&mut self.structured) {
            let name = file.name().to_owned();
            let found = if file.number_of_pods().is_some() {
                self.render_for_each_pod(file, &secrets, &mut rendered)
            } else {
                self.render_structured(file, &secrets, &mut rendered)
            };
            findings.extend(found.map(|finding| finding.in_file(&name)));
        }
        for OpaqueFile { name, content } in mem::take(&mut self.opaque) {
            let found = self.render_opaque(&name, content, &secrets, &mut rendered);
            findings.extend(found.map(|finding| finding.in_file(&name)));
        }
        if let Some(differ) = findings.keep(self.into_differ(&rendered)) {
            rendered.differ = differ;
        }
        findings.cap();
        if findings.has_errors() {
            if has_whole_secrets {
                findings.unfinished = Some(Arc::new(rendered));
            }
            return Err(findings);
        }
        rendered.warnings = findings;
        Ok(rendered)
    }

    /// As [`render_structured`](Self::render_structured), for each pod's version. A finding that they share is given once.
    fn render_for_each_pod(
        &mut self,
        file: File,
        secrets: &KnownSecrets,
        rendered: &mut Rendered,
    ) -> Findings {
        if file.name().contains('/') {
            let message = "a file with values for each pod cannot be in a folder";
            let remedy = "give it a name without `/`";
            return Finding::error("invalid-name", message, remedy).into();
        }
        let shared_place = Pointer::root().join(file.name());
        let shared_rules = self.rules.clone();
        let mut findings = Findings::new();
        let mut said = BTreeSet::new();
        let mut bytes = 0;
        for version in file.into_versions_for_pods() {
            let name = version.name().to_owned();
            for rule in &shared_rules {
                self.rules
                    .extend(rule.moved(&shared_place, &Pointer::root().join(&name)));
            }
            for finding in self.render_structured(version, secrets, rendered) {
                if said.insert(finding.to_string()) {
                    findings.push(finding);
                }
            }
            // A user may ask for any number of pods, so the work stops once the files cannot be stored.
            bytes += FileBytes::named(&rendered.files, &name).map_or(0, |file| file.bytes.len());
            if bytes > self.limits.stored_bytes {
                findings.keep(rendered.files.check_size(&self.limits));
                break;
            }
        }
        findings
    }

    /// Adds one file to `rendered` unless it has errors, and gives the findings about it.
    fn render_structured(
        &self,
        mut file: File,
        secrets: &KnownSecrets,
        rendered: &mut Rendered,
    ) -> Findings {
        let name = file.name().to_owned();
        let mut findings = Findings::new();
        for NamedOverride { layer, changes } in self.overrides_of(FileName::split_off_pod(&name).1)
        {
            let mut found = Findings::new();
            file = file.with_override(layer, changes, &self.limits, &mut found);
            findings.extend(found.map(|finding| finding.in_layer(layer)));
        }
        let written = file.render(self.limits, self.readable_secrets.as_ref());
        let is_refused = written.findings.has_errors();
        findings.extend(written.findings);
        if !is_refused {
            findings.extend(secrets.copies_in(&written.structured.merged));
        }
        let added = match written.content {
            Some(content) => content.add_to(&mut rendered.files, &name),
            None => FileName::new(&name),
        };
        if let Some(name) = findings.keep(added) {
            rendered.structured.insert(name, written.structured.into());
        }
        findings
    }

    /// As [`render_structured`](Self::render_structured), for a file without keys.
    fn render_opaque(
        &self,
        name: &str,
        file: Opaque,
        secrets: &KnownSecrets,
        rendered: &mut Rendered,
    ) -> Findings {
        let mut findings = Findings::new();
        let overrides = self.overrides_of(name);
        for NamedOverride { layer, changes } in &overrides {
            for text in changes.replace.iter().chain(changes.slots.values()) {
                if let Some(warning) = secrets.copy_in(text) {
                    findings.push(warning.in_layer(layer));
                }
            }
        }
        let edit_rule = file.edit_rule();
        let Some(content) = findings.keep(file.render(&overrides)) else {
            return findings;
        };
        let Some(name) = findings.keep(content.add_to(&mut rendered.files, name)) else {
            return findings;
        };
        if let Some(rule) = edit_rule {
            rendered.edit_rules.insert(name, rule);
        }
        findings
    }

    /// A differ that looks inside each structured file, by that file's format.
    fn into_differ(self, rendered: &Rendered) -> Result<Differ, Findings> {
        let mut formats = self.formats;
        let mut embedded = Vec::new();
        for (name, file) in &rendered.structured {
            formats = formats.with_shared(file.format.clone());
            embedded.push((name.pointer(), file.format.clone()));
        }
        Differ::with_embedded(self.rules, &formats, embedded)
    }

    fn known_secrets(&self) -> KnownSecrets {
        let mut secrets = self.known_secrets.clone();
        for file in &self.structured {
            secrets.extend(file.secret_values().cloned());
        }
        if let Some(inputs) = &self.readable_secrets {
            for layer in &self.overrides {
                for reference in layer.overrides.secret_references() {
                    // A missing one is reported by the file that needs it.
                    secrets.extend(inputs.secret(&reference).ok());
                }
            }
        }
        KnownSecrets::new(secrets)
    }

    /// The overrides of one file, lowest first.
    fn overrides_of(&self, file: &str) -> Vec<NamedOverride<'_>> {
        let mut found = Vec::new();
        for layer in &self.overrides {
            if let Some(changes) = layer.overrides.of_file(file) {
                found.push(NamedOverride {
                    layer: &layer.name,
                    changes,
                });
            }
        }
        found
    }

    /// A finding for each file that an override or a call of the author's names, but that was never added.
    fn unknown_files(&self) -> Findings {
        let mut known: Vec<&str> = self.structured.iter().map(File::name).collect();
        known.extend(self.opaque.iter().map(|file| file.name.as_str()));
        let mut findings = Findings::new();
        for file in self.reloadable_files.iter().chain(self.digest_marks.keys()) {
            if !known.contains(&file.as_str()) {
                findings.push(unknown_file(file, &known));
            }
        }
        for layer in &self.overrides {
            for (file, _) in layer.overrides.iter() {
                if !known.contains(&file) {
                    findings.push(unknown_file(file, &known).in_layer(&layer.name));
                }
            }
        }
        findings
    }
}
