//! Digests of what files mean to their program, and writing one into the files so that the program can report it.

use serde_json::{Map, Value, json};

use super::{Rendered, settings::FileBytes};
use crate::{
    Finding, Findings,
    format::FormatExt,
    model::{Digest, DigestKey, FileName, FileSet, Pointer, SecretValue},
    parameters::Effect,
};

impl Rendered {
    /// A digest of the settings whose change needs at least this much. With [`Effect::NextStart`] that is all of them.
    /// Equal values in other units have equal digests.
    ///
    /// # Errors
    ///
    /// Fails if there are secret files and no key.
    pub fn settings_digest(
        &self,
        least: Effect,
        key: Option<&DigestKey>,
    ) -> Result<Digest, Finding> {
        let mut files = Map::new();
        for (name, file) in FileBytes::all_in(&self.files) {
            let content = self.content_to_digest(name, file, least);
            files.insert(name.to_owned(), json!([file.is_secret, content]));
        }
        let all = json!([files, self.digest_file]);
        if self.files.secret().is_empty() {
            return Ok(Digest::of(&all));
        }
        let message = "secret files need a keyed digest";
        let key = key.ok_or_else(|| Finding::error("digest-key", message, "give a `DigestKey`"))?;
        Ok(key.digest(&all))
    }

    fn content_to_digest(&self, name: &str, file: FileBytes<'_>, least: Effect) -> Value {
        if self.catalogue_of(name).is_some()
            && let Some(settings) = self.settings_in(name, file.bytes)
        {
            let mut meanings = Map::new();
            for (name, setting) in &settings.by_name {
                if setting.effect >= least {
                    meanings.insert(name.to_string(), setting.meaning.clone());
                }
            }
            return json!([meanings, settings.order_of(least)]);
        }
        if self.effect_of_file(name) >= least {
            return json!(Digest::of_bytes(file.bytes));
        }
        Value::Null
    }

    /// Whether the files have a place for their digest, without which no pod can prove that it has reloaded them.
    pub fn can_be_reloaded(&self) -> bool {
        let mut parts = self.structured.values();
        self.digest_file.is_some()
            || !self.digest_marks.is_empty()
            || parts.any(|parts| parts.digest_place.is_some())
    }

    /// The files, with `digest` at each place for it.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot hold a text at that place.
    pub fn files_with_digest(&self, digest: &str) -> Result<FileSet, Findings> {
        let mut files = FileSet::default();
        for (name, text) in self.files.public() {
            let changed = self.with_digest(name.as_str(), text, digest)?;
            files.add_public(name.clone(), changed.unwrap_or_else(|| text.clone()))?;
        }
        for (name, content) in self.files.secret() {
            let text = content.expose_text().unwrap_or_default();
            let changed = self.with_digest(name.as_str(), text, digest)?;
            files.add_secret(
                name.clone(),
                changed.map_or(content.clone(), SecretValue::new),
            )?;
        }
        if let Some(name) = &self.digest_file {
            files.add_public(name.clone(), digest)?;
        }
        Ok(files)
    }

    fn digest_place_in(&self, file: &str) -> Option<&Pointer> {
        self.structured.get(file)?.digest_place.as_ref()
    }

    /// It gives `None` if this file has no place for the digest.
    fn with_digest(
        &self,
        file: &str,
        text: &str,
        digest: &str,
    ) -> Result<Option<String>, Findings> {
        if let Some(mark) = self.digest_marks.get(FileName::split_off_pod(file).1) {
            if mark.is_empty() || !text.contains(mark) {
                let message = format!(
                    "the text lacks `{mark}`, where the pods get the digest of their files"
                );
                return Err(Finding::error("invalid-value", message, "put it back")
                    .in_file(file)
                    .into());
            }
            return Ok(Some(text.replace(mark, digest)));
        }
        let (Some(parts), Some(place)) = (self.structured.get(file), self.digest_place_in(file))
        else {
            return Ok(None);
        };
        let mut parsed = parts.format.parse_with_layout(text, &self.limits)?;
        let mut value = &mut parsed.document;
        for key in place.keys() {
            let Value::Object(map) = value else {
                let message = "the digest's place is not within a map";
                let finding =
                    Finding::error("invalid-path", message, "give `digest_at` another path");
                return Err(finding.in_file(file).at(place).into());
            };
            value = map.entry(key).or_insert(Map::new().into());
        }
        *value = digest.into();
        Ok(Some(
            parts
                .format
                .write_checked(&parsed.document, &parsed.layout)?,
        ))
    }
}
