//! Taking files from a target that people may have edited.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{Rendered, builder::protected_file, rendered::Structured};
use crate::{
    Finding, Findings, Limits,
    format::{FormatExt, without_bom},
    merge::protection::violation,
    model::{FileName, FileSet, SecretValue, value::same},
};

/// The layer that values edited in the target are said to come from.
const LIVE: &str = "the target";

impl Rendered {
    /// The files that a pod should get from a target that people may have edited: the live public files,
    /// once they pass protection, and today's secret files.
    ///
    /// `applied` is the document that was last written to the target. Under Seed the spec moves on without
    /// it, so what still stands as it was written is no edit, protected or not.
    ///
    /// Each edited file is parsed and written out again, so comments and layout do not reach the pod. A file
    /// that was added by hand is refused if anything is protected, as the program might load it over the others.
    pub fn with_live(&self, live: &Value, applied: Option<&Value>) -> Result<Self, Findings> {
        let (mut files, mut findings) = (FileSet::new(), Findings::new());
        let mut structured = self.structured.clone();
        let not_files = || {
            Finding::error(
                "invalid-layer",
                "the target does not hold files",
                "restore or delete it",
            )
        };
        let live = live.as_object().ok_or_else(not_files)?;
        for (name, content) in live {
            let written = applied.and_then(|applied| applied.get(name)?.as_str());
            let text = self.check_live(name, content, written, structured.get_mut(name.as_str()));
            let added = text.and_then(|text| Ok(files.add_public(FileName::new(name)?, text)?));
            findings.keep(added.map_err(|all| all.map(|finding| finding.in_file(name))));
        }
        for name in self
            .files
            .public()
            .keys()
            .filter(|name| !live.contains_key(name.as_str()))
        {
            let is_needed = structured
                .remove(name)
                .is_some_and(|parts| parts.is_needed())
                || self.protected_texts.contains(name);
            if is_needed && applied.is_none_or(|applied| applied.get(name.as_str()).is_some()) {
                let message = "the file is missing, and the program is not safe without it";
                findings
                    .push(Finding::error("protected-file", message, "restore it").in_file(name));
            }
        }
        for (name, content) in self.files.secret() {
            findings.keep(files.add_secret(name.clone(), content.clone()));
        }
        findings
            .map(|finding| finding.in_layer(LIVE))
            .into_warnings()?;
        Ok(Self {
            files,
            structured,
            ..self.clone()
        })
    }

    /// The same public files with other secret files, as when Seed keeps the earlier ones.
    #[doc(hidden)]
    pub fn with_secret_files(
        &self,
        secret_files: BTreeMap<FileName, SecretValue>,
    ) -> Result<Self, Finding> {
        let mut files = FileSet::new();
        for (name, text) in self.files.public() {
            files.add_public(name.clone(), text)?;
        }
        for (name, content) in secret_files {
            files.add_secret(name, content)?;
        }
        Ok(Self {
            files,
            ..self.clone()
        })
    }

    fn check_live(
        &self,
        name: &str,
        content: &Value,
        written: Option<&str>,
        parts: Option<&mut Arc<Structured>>,
    ) -> Result<String, Findings> {
        let not_text = || {
            Finding::error(
                "not-utf8",
                "the file is not text",
                "store it as text, or remove it",
            )
        };
        let text = content.as_str().ok_or_else(not_text)?;
        match (self.files.public().get(name), parts) {
            (Some(desired), _) if desired == text => Ok(text.to_owned()),
            (Some(desired), Some(parts)) => Ok(Arc::make_mut(parts)
                .take_edit(text, written, &self.limits)?
                .unwrap_or_else(|| desired.clone())),
            _ if written == Some(text) => Ok(text.to_owned()),
            (Some(_), None)
                if self
                    .protected_texts
                    .iter()
                    .any(|file| file.as_str() == name) =>
            {
                Err(protected_file().into())
            }
            (None, _) if self.protects_anything() => Err(Finding::error(
                "unknown-file",
                "the operator does not render this file",
                "remove it",
            )
            .into()),
            _ => Ok(text.to_owned()),
        }
    }

    fn protects_anything(&self) -> bool {
        !self.protected_texts.is_empty()
            || self
                .structured
                .values()
                .any(|parts| !parts.defences.is_empty())
    }
}

impl Structured {
    fn is_needed(&self) -> bool {
        self.is_required
            || !self
                .defences
                .protection
                .values(self.merged.document())
                .is_empty()
    }

    /// Takes an edited file's values and gives its text, written anew. `None` if no value changed.
    fn take_edit(
        &mut self,
        text: &str,
        written: Option<&str>,
        limits: &Limits,
    ) -> Result<Option<String>, Findings> {
        let edited = self.format.parse_within(text, limits)?;
        if same(&edited, self.merged.document()) {
            return Ok(None);
        }
        let mut findings = self.objections_to(&edited);
        if let Some(written) = written.and_then(|text| self.format.parse_within(text, limits).ok())
        {
            findings = self.new_since(&written, &edited, findings);
        }
        if findings.has_errors() {
            return Err(findings.on_lines(&self.format.lines(without_bom(text))));
        }
        let text = self.format.write(&edited)?;
        self.merged.replace_all(LIVE, edited);
        Ok(Some(text))
    }

    fn objections_to(&self, document: &Value) -> Findings {
        let protected = |document| self.defences.protection.values(document);
        let changes = protected(self.merged.document()).changes(&protected(document));
        changes
            .iter()
            .map(violation)
            .chain(self.defences.check(document, &[], true))
            .collect()
    }

    /// Leaves out the findings that the file had already as we wrote it, unless the value at their place has changed.
    fn new_since(&self, written: &Value, edited: &Value, findings: Findings) -> Findings {
        if !findings.has_errors() {
            return findings;
        }
        let known: BTreeSet<String> = self
            .objections_to(written)
            .iter()
            .map(Finding::to_string)
            .collect();
        let is_new = |finding: &Finding| {
            // A finding without a place is about the whole file.
            let place = finding.place().unwrap_or_default();
            !known.contains(&finding.to_string()) || written.pointer(place) != edited.pointer(place)
        };
        findings.into_iter().filter(is_new).collect()
    }
}
