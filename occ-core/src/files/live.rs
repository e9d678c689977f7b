//! Taking files from a target that people may have edited.

use std::sync::Arc;

use serde_json::Value;

use super::{
    rendered::Rendered,
    structured::{STORED_LAYER, Structured},
};
use crate::{
    Finding, Findings,
    model::{FileName, FileSet},
};

impl Rendered {
    /// The files that a pod should get from a target that people may have edited: the live public files,
    /// once they pass protection, and today's secret files.
    ///
    /// `applied` is the document that was last written to the target. Under Seed the spec moves on without
    /// it, so what still stands as it was written is no edit, protected or not.
    ///
    /// Each edited file is parsed and written out again, so comments and layout do not reach the pod. A file
    /// that was added by hand is refused if anything is protected, as the program might load it over the others.
    ///
    /// # Errors
    ///
    /// Fails if an edit is malformed or breaks protection, or if a file that the program needs was deleted.
    pub fn with_live(&self, live: &Value, applied: Option<&Value>) -> Result<Self, Findings> {
        let Some(live) = live.as_object() else {
            let message = "this is not a map from file names to texts";
            let remedy = "undo the edit, or switch the management policy to Enforce";
            return Err(Finding::error("invalid-layer", message, remedy).into());
        };
        let mut edited = Self {
            files: FileSet::default(),
            ..self.clone()
        };
        let mut findings = Findings::new();
        for (name, content) in live {
            let last_written = applied.and_then(|applied| applied.get(name)?.as_str());
            if let Err(found) = self.add_live_file(name, content, last_written, &mut edited) {
                findings.extend(found.map(|finding| finding.in_file(name)));
            }
        }
        for name in self.files.public().keys() {
            if live.contains_key(name.as_str()) {
                continue;
            }
            edited.structured.remove(name);
            // Nobody has deleted a file that was never written, as when the spec has added it under Seed.
            let was_deleted = applied.is_none_or(|applied| applied.get(name.as_str()).is_some());
            if was_deleted && self.needs_file(name) {
                let message = "the file was deleted, and the program is not safe without it";
                let remedy = "restore it, or switch the management policy to Enforce";
                findings.push(Finding::error("protected-file", message, remedy).in_file(name));
            }
        }
        for (name, content) in self.files.secret() {
            findings.keep(edited.files.add_secret(name.clone(), content.clone()));
        }
        if findings.has_errors() {
            return Err(findings.map(|finding| finding.in_layer(STORED_LAYER)));
        }
        Ok(edited)
    }

    /// Checks one file of the target, and adds it to `edited`. `last_written` is the text that the operator gave it.
    fn add_live_file(
        &self,
        name: &str,
        content: &Value,
        last_written: Option<&str>,
        edited: &mut Self,
    ) -> Result<(), Findings> {
        let Some(text) = content.as_str() else {
            let message = "the file is not UTF-8 text";
            let remedy = "store it as text, or remove it";
            return Err(Finding::error("not-utf8", message, remedy).into());
        };
        let structured = edited.structured.get_mut(name);
        let text = self.text_for_pods(name, text, last_written, structured)?;
        edited.files.add_public(FileName::new(name)?, text)?;
        Ok(())
    }

    /// What pods get for a file that has this text in the target. If the file has a format, `structured` takes the
    /// edited values.
    fn text_for_pods(
        &self,
        name: &str,
        text: &str,
        last_written: Option<&str>,
        structured: Option<&mut Arc<Structured>>,
    ) -> Result<String, Findings> {
        let desired = self.files.public().get(name).map(String::as_str);
        if desired == Some(text) {
            return Ok(text.to_owned());
        }
        if let (Some(desired), Some(structured)) = (desired, structured) {
            return Arc::make_mut(structured).take_edit(text, desired, last_written, &self.limits);
        }
        if last_written == Some(text) {
            return Ok(text.to_owned());
        }
        if let Some(rule) = self.edit_rules.get(name) {
            rule.check(text)?;
        }
        if desired.is_none() && self.protects_anything() {
            let message = "the operator does not generate this file, and an added file could undo the settings that it manages";
            return Err(Finding::error("unknown-file", message, "remove it").into());
        }
        Ok(text.to_owned())
    }

    /// Whether the program is unsafe without this file.
    fn needs_file(&self, name: &FileName) -> bool {
        match self.structured.get(name) {
            Some(file) => file.is_needed(),
            None => self.edit_rules.contains_key(name),
        }
    }

    fn protects_anything(&self) -> bool {
        let has_guards = self.structured.values().any(|file| !file.guards.is_empty());
        has_guards || !self.edit_rules.is_empty()
    }
}
