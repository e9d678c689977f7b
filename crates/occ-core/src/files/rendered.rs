use std::{collections::BTreeMap, fmt::Write as _, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::builder::{protected_file, unknown_file};
use crate::{
    Finding, Findings, Limits,
    drift::Differ,
    format::{Format, FormatExt, without_bom},
    merge::{Defences, Merged, protection::violation},
    model::{FileName, FileSet, Pointer, value::same},
};

/// What is known about a file in a format, beyond its bytes.
#[derive(Clone, Debug)]
pub(super) struct Structured {
    pub(super) format: Arc<dyn Format>,
    pub(super) merged: Merged,
    pub(super) defences: Defences,
    pub(super) secret_places: Vec<Pointer>,
}

/// Finished files, which know where each value came from and what is protected in them.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub(super) files: FileSet,
    pub(super) structured: BTreeMap<FileName, Structured>,
    pub(super) protected_texts: Vec<FileName>,
    pub(super) differ: Differ,
    pub(super) limits: Limits,
    pub(super) warnings: Findings,
}

impl Rendered {
    /// The files.
    pub fn files(&self) -> &FileSet {
        &self.files
    }

    /// What was accepted but deserves a look.
    pub fn warnings(&self) -> &Findings {
        &self.warnings
    }

    /// Compares [documents of files](FileSet::to_document) inside each file.
    pub fn differ(&self) -> &Differ {
        &self.differ
    }

    /// A file's merged values, without its secrets. `None` for opaque text.
    pub fn merged(&self, file: &str) -> Option<&Merged> {
        self.structured.get(file).map(|parts| &parts.merged)
    }

    /// Reads a merged value back, such as a port for the Service. See [`Merged::get`].
    pub fn get<T: DeserializeOwned>(&self, file: &str, pointer: &str) -> Result<T, Finding> {
        let known = || self.structured.keys().map(FileName::as_str).collect::<Vec<_>>();
        let merged = self.merged(file).ok_or_else(|| unknown_file(file, &known()))?;
        merged.get(pointer).map_err(|finding| finding.in_file(file))
    }

    /// For people: each file's values, the layer that set each, and what it replaced. It holds no secret.
    pub fn explain(&self) -> String {
        let mut text = String::new();
        for (name, parts) in &self.structured {
            let origins = parts.merged.explain().into_iter().filter(|origin| {
                !origin.place().as_str().is_empty() && !parts.secret_places.contains(origin.place())
            });
            let secrets =
                parts.secret_places.iter().map(|place| format!("{place} = (hidden)  (from a secret)"));
            let _ = writeln!(text, "{name}");
            origins
                .map(|origin| origin.to_string())
                .chain(secrets)
                .for_each(|line| _ = writeln!(text, "  {line}"));
        }
        text
    }

    /// The files that a pod should get from a target that people may have edited: the live public files,
    /// once they pass protection, and today's secret files.
    ///
    /// Each edited file is parsed and written out again, so comments and layout do not reach the pod. A file
    /// that was added by hand is refused if anything is protected, as the program might load it over the others.
    pub fn with_live(&self, live: &Value) -> Result<Self, Findings> {
        let (mut files, mut findings) = (FileSet::new(), Findings::new());
        let mut structured = self.structured.clone();
        let not_files =
            || Finding::error("invalid-layer", "the target does not hold files", "restore or delete it");
        let live = live.as_object().ok_or_else(not_files)?;
        for (name, content) in live {
            let text = self.check_live(name, content, structured.get_mut(name.as_str()));
            let added = text.and_then(|text| Ok(files.add_public(FileName::new(name)?, text)?));
            findings.keep(added.map_err(|all| all.map(|finding| finding.in_file(name))));
        }
        for name in self.files.public().keys().filter(|name| !live.contains_key(name.as_str())) {
            let parts = structured.remove(name);
            let holds_protected = parts
                .is_some_and(|parts| !parts.defences.protection.values(parts.merged.document()).is_empty());
            if holds_protected || self.protected_texts.contains(name) {
                let message = "the file is missing, and the operator manages some of its content";
                findings.push(Finding::error("protected-file", message, "restore it").in_file(name));
            }
        }
        for (name, content) in self.files.secret() {
            findings.keep(files.add_secret(name.clone(), content.clone()));
        }
        findings.map(|finding| finding.in_layer(LIVE)).into_warnings()?;
        Ok(Self { files, structured, ..self.clone() })
    }

    fn check_live(
        &self,
        name: &str,
        content: &Value,
        parts: Option<&mut Structured>,
    ) -> Result<String, Findings> {
        let not_text =
            || Finding::error("not-utf8", "the file is not text", "store it as text, or remove it");
        let text = content.as_str().ok_or_else(not_text)?;
        match (self.files.public().get(name), parts) {
            (Some(desired), _) if desired == text => Ok(text.to_owned()),
            (Some(desired), Some(parts)) => {
                Ok(parts.take_edit(text, &self.limits)?.unwrap_or_else(|| desired.clone()))
            }
            (Some(_), None) if self.protected_texts.iter().any(|file| file.as_str() == name) => {
                Err(protected_file().into())
            }
            (None, _) if self.protects_anything() => {
                Err(Finding::error("unknown-file", "the operator does not render this file", "remove it")
                    .into())
            }
            _ => Ok(text.to_owned()),
        }
    }

    fn protects_anything(&self) -> bool {
        !self.protected_texts.is_empty()
            || self.structured.values().any(|parts| !parts.defences.protection.is_empty())
    }
}

/// The layer that values edited in the target are said to come from.
const LIVE: &str = "the target";

impl Structured {
    /// Takes an edited file's values and gives its text, written anew. `None` if no value changed.
    fn take_edit(&mut self, text: &str, limits: &Limits) -> Result<Option<String>, Findings> {
        let edited = self.format.parse_within(text, limits)?;
        if same(&edited, self.merged.document()) {
            return Ok(None);
        }
        let protected = |document| self.defences.protection.values(document);
        let changes = protected(self.merged.document()).changes(&protected(&edited));
        let findings: Findings = changes.iter().map(violation).chain(self.defences.check(&edited)).collect();
        if findings.has_errors() {
            return Err(findings.on_lines(&self.format.lines(without_bom(text))));
        }
        let text = self.format.write(&edited)?;
        self.merged.replace_all(LIVE, edited);
        Ok(Some(text))
    }
}
