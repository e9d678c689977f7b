use std::collections::BTreeMap;

use super::{ConfigOverrides, File, FileOverride, Rendered, file::Content};
use crate::{
    Finding, Findings, Limits,
    diagnostic::suggest,
    drift::{Differ, Rule},
    format::Formats,
    model::{FileName, FileSet, SecretValue},
};

/// The files of one program, before rendering. Nothing fails until [`render`](Self::render), which
/// reports everything at once.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Files {
    structured: Vec<File>,
    opaque: Vec<Opaque>,
    overrides: Vec<(String, ConfigOverrides)>,
    rules: Vec<Rule>,
    formats: Formats,
    limits: Limits,
    findings: Findings,
}

#[derive(Clone, Debug)]
struct Opaque {
    name: String,
    content: Result<Content, Finding>,
    protected: bool,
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

    /// Adds a file of opaque text. Overrides can replace it whole.
    pub fn text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.add_opaque(name.into(), Ok(Content::Public(text.into())), false)
    }

    /// Adds a file of opaque text that neither overrides nor edits of the target may change, such as a script.
    pub fn protected_text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.add_opaque(name.into(), Ok(Content::Public(text.into())), true)
    }

    /// Adds a secret file, usually from [`Inputs::secret`](super::Inputs::secret). Overrides cannot change it.
    pub fn secret(self, name: impl Into<String>, content: Result<SecretValue, Finding>) -> Self {
        self.add_opaque(name.into(), content.map(Content::Secret), true)
    }

    fn add_opaque(
        mut self,
        name: String,
        content: Result<Content, Finding>,
        protected: bool,
    ) -> Self {
        self.opaque.push(Opaque {
            name,
            content,
            protected,
        });
        self
    }

    /// Applies users' overrides above every file's own layers. Of several, such as a role's and then a
    /// group's, the last wins. `name` is how findings refer to them.
    pub fn overrides(mut self, name: impl Into<String>, overrides: &ConfigOverrides) -> Self {
        self.overrides.push((name.into(), overrides.clone()));
        self
    }

    /// Adds drift rules. Their paths start with the file, as in `/app.yaml/replicas`; within a file's
    /// name, write `/` as `~1`.
    pub fn drift_rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.rules.extend(rules);
        self
    }

    /// The formats that `embedded` drift rules may name, besides those of the files.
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
    pub fn render(mut self) -> Result<Rendered, Findings> {
        let mut findings = std::mem::take(&mut self.findings);
        findings.extend(self.unknown_files());
        let (mut files, mut structured, mut protected_texts) =
            (FileSet::new(), BTreeMap::new(), Vec::new());
        let (mut formats, mut rules) = (std::mem::take(&mut self.formats), Vec::new());

        for mut file in std::mem::take(&mut self.structured) {
            let name = file.name.clone();
            let layers = self
                .overrides_of(&name)
                .flat_map(|(layer, changes)| changes.layers(layer));
            file.layers = layers.fold(file.layers.limits(self.limits), |all, layer| {
                all.push(layer)
            });
            let in_file = |finding: Finding| finding.in_file(&name);
            let Some((parts, content)) =
                findings.keep(file.render().map_err(|all| all.map(in_file)))
            else {
                continue;
            };
            findings.extend(parts.merged.warnings().iter().cloned().map(in_file));
            if let Some(name) = findings.keep(add(&mut files, &name, content)) {
                formats = formats.with_shared(parts.format.clone());
                rules.push(Rule::embedded(name.pointer().as_str(), parts.format.name()));
                structured.insert(name, parts.into());
            }
        }
        for Opaque {
            name,
            content,
            protected,
        } in std::mem::take(&mut self.opaque)
        {
            let mut content = findings.keep(content.map_err(|finding| finding.in_file(&name)));
            for (layer, changes) in self.overrides_of(&name) {
                let text = replacement(changes, protected)
                    .map_err(|finding| finding.in_layer(layer).in_file(&name));
                content = findings
                    .keep(text)
                    .flatten()
                    .map(Content::Public)
                    .or(content);
            }
            let added = content.and_then(|content| findings.keep(add(&mut files, &name, content)));
            protected_texts
                .extend(added.filter(|name| protected && files.public().contains_key(name)));
        }

        // The author's rules come first, so that findings count them as the author does.
        match findings.keep(Differ::new(self.rules.into_iter().chain(rules), &formats)) {
            Some(differ) if !findings.has_errors() => Ok(Rendered {
                files,
                structured,
                protected_texts,
                differ,
                limits: self.limits,
                warnings: findings,
            }),
            _ => Err(findings),
        }
    }

    fn overrides_of<'a>(
        &'a self,
        file: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a FileOverride)> {
        self.overrides.iter().filter_map(move |(layer, overrides)| {
            overrides
                .iter()
                .find(|(name, _)| *name == file)
                .map(|(_, changes)| (layer.as_str(), changes))
        })
    }

    fn unknown_files(&self) -> Vec<Finding> {
        let opaque = self.opaque.iter().map(|file| file.name.as_str());
        let known: Vec<&str> = self
            .structured
            .iter()
            .map(File::name)
            .chain(opaque)
            .collect();
        let named = self
            .overrides
            .iter()
            .flat_map(|(layer, all)| all.iter().map(move |(file, _)| (layer, file)));
        let unknown = named.filter(|(_, file)| !known.contains(file));
        unknown
            .map(|(layer, file)| unknown_file(file, &known).in_layer(layer))
            .collect()
    }
}

pub(super) fn unknown_file(file: &str, known: &[&str]) -> Finding {
    let remedy = suggest(file, known);
    Finding::error("unknown-file", "there is no such file", remedy).in_file(file)
}

pub(super) fn protected_file() -> Finding {
    Finding::error(
        "protected-file",
        "the operator manages this whole file",
        "leave it as generated",
    )
}

fn replacement(changes: &FileOverride, protected: bool) -> Result<Option<String>, Finding> {
    if protected && *changes != FileOverride::new() {
        return Err(protected_file());
    }
    if changes.changes_keys() {
        return Err(Finding::error(
            "opaque-file",
            "this file has no keys to set or remove",
            "use `replace`",
        ));
    }
    Ok(changes.replace.clone())
}

fn add(files: &mut FileSet, name: &str, content: Content) -> Result<FileName, Finding> {
    let name = FileName::new(name)?;
    match content {
        Content::Public(text) => files.add_public(name.clone(), text),
        Content::Secret(value) => files.add_secret(name.clone(), value),
    }?;
    Ok(name)
}
