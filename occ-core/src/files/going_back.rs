//! Earlier values with today's secrets. The earlier secrets may have been revoked since.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Rendered, change::is_of_a_later_pod, settings::FileBytes};
use crate::{
    Finding, Findings,
    format::FormatExt,
    model::{Digest, DigestKey, FileName, FileSet, Pointer, SecretValue},
};

/// The layer that the values of a rollback are said to come from.
const LAST_HEALTHY: &str = "the last healthy files";

/// The places that hold a secret, for each secret file that has a format.
pub type SecretPlaces = BTreeMap<FileName, Vec<Pointer>>;

impl Rendered {
    /// What [`with_earlier_values`](Self::with_earlier_values) will need to know about these files.
    pub fn secret_places(&self) -> SecretPlaces {
        let mut places = SecretPlaces::new();
        for (name, parts) in &self.structured {
            if !parts.secret_places.is_empty() {
                places.insert(name.clone(), parts.secret_places.clone());
            }
        }
        places
    }

    /// The earlier files, with each secret in them replaced by the one that these files have at that place.
    ///
    /// # Errors
    ///
    /// Fails if these files have no secret where the earlier ones need one.
    pub fn with_earlier_values(
        &self,
        earlier: &FileSet,
        earlier_places: &SecretPlaces,
    ) -> Result<Self, Findings> {
        let mut rendered = self.clone();
        rendered.files = FileSet::default();
        for (name, text) in earlier.public() {
            rendered.files.add_public(name.clone(), text)?;
            rendered.take_values(name, text, &[]);
        }
        for (name, earlier_content) in earlier.secret() {
            let Some(todays) = self.files.secret().get(name) else {
                if is_of_a_later_pod(name.as_str()) {
                    // That pod is on its way out.
                    rendered
                        .files
                        .add_secret(name.clone(), earlier_content.clone())?;
                    continue;
                }
                return Err(secret_is_gone().in_file(name).into());
            };
            let mut content = todays.clone();
            if let Some(places) = earlier_places.get(name) {
                content = self.with_todays_secrets(name, earlier_content, places)?;
                rendered.take_values(name, content.expose_text().unwrap_or_default(), places);
            }
            rendered.files.add_secret(name.clone(), content)?;
        }
        self.add_files_of_new_pods(&mut rendered)?;
        rendered.forget_absent_files();
        Ok(rendered)
    }

    pub(super) fn forget_absent_files(&mut self) {
        let files = &self.files;
        self.structured
            .retain(|name, _| FileBytes::named(files, name.as_str()).is_some());
    }

    /// A digest of all that the spec has put into the secret files that have a format. The secrets are no part of it.
    pub fn digest_of_values_beside_secrets(&self, key: &DigestKey) -> Digest {
        let mut documents = serde_json::Map::new();
        for (name, parts) in &self.structured {
            if !parts.secret_places.is_empty() {
                documents.insert(name.to_string(), parts.merged.document.clone());
            }
        }
        key.digest(&documents.into())
    }

    /// The same values, formats and catalogues with other bytes, such as an earlier spelling or earlier secret files.
    #[must_use]
    pub fn with_files(mut self, files: FileSet) -> Self {
        self.files = files;
        self
    }

    /// Has [`get`](Self::get) and [`explain`](Self::explain) speak of this text, without its secrets.
    pub(super) fn take_values(&mut self, file: &FileName, text: &str, secret_places: &[Pointer]) {
        let Some(parts) = self.structured.get_mut(file) else {
            return;
        };
        let Ok(mut parsed) = parts.format.parse_with_layout(text, &self.limits) else {
            return;
        };
        blank(&mut parsed.document, secret_places);
        let parts = Arc::make_mut(parts);
        parts.merged.replace_all(LAST_HEALTHY, parsed);
        parts.secret_places = secret_places.to_vec();
    }

    pub(super) fn with_todays_secrets(
        &self,
        file: &FileName,
        earlier: &SecretValue,
        places: &[Pointer],
    ) -> Result<SecretValue, Findings> {
        let (Some(parts), Some(todays)) =
            (self.structured.get(file), self.files.secret().get(file))
        else {
            return Err(secret_is_gone().in_file(file).into());
        };
        let parse = |content: &SecretValue| {
            let text = content.expose_text().unwrap_or_default();
            parts.format.parse_with_layout(text, &self.limits)
        };
        let mut earlier = parse(earlier)?;
        let todays = parse(todays)?;
        let mut earlier_public = earlier.document.clone();
        let mut todays_public = todays.document.clone();
        blank(&mut earlier_public, places);
        blank(&mut todays_public, places);

        for place in places {
            let is_same_setting = parts.secret_places.contains(place)
                && is_in_same_item(place, &earlier_public, &todays_public);
            let slot = earlier.document.pointer_mut(place.as_str());
            match (slot, place.get(&todays.document)) {
                (Some(slot), Some(secret)) if is_same_setting => *slot = secret.clone(),
                _ => return Err(secret_is_gone().in_file(file).at(place).into()),
            }
        }
        let text = parts
            .format
            .write_checked(&earlier.document, &earlier.layout)?;
        Ok(SecretValue::new(text))
    }
}

fn blank(document: &mut Value, places: &[Pointer]) {
    for place in places {
        if let Some(value) = document.pointer_mut(place.as_str()) {
            *value = Value::Null;
        }
    }
}

/// An index may stand for another item today, whose secret must not go to the earlier one's server. So the nearest list
/// item around the place must be unchanged.
fn is_in_same_item(place: &Pointer, earlier: &Value, today: &Value) -> bool {
    let mut item = place.clone();
    while !item.as_str().is_empty() {
        let parent = item.parent();
        if parent.get(earlier).is_some_and(Value::is_array) {
            return item.get(earlier) == item.get(today);
        }
        item = parent;
    }
    true
}

fn secret_is_gone() -> Finding {
    let message = "the last healthy files have a secret here, which the spec no longer provides";
    Finding::error("missing-reference", message, "correct the spec by hand")
}
