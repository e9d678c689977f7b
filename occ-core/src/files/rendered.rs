//! The result of a rendering.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::de::DeserializeOwned;

use super::{opaque::EditRule, refusals::unknown_file, structured::Structured};
use crate::{
    Finding, Findings, Limits,
    drift::Differ,
    merge::{Locator, Merged},
    model::{FileName, FileSet},
    parameters::Parameters,
};

/// Finished files, which know where each value came from and what is protected in them.
///
/// [`Files::render`](super::Files::render) makes them, and `Pass::sync` takes them to the pods.
///
/// ```
/// use occ::{files::{File, Files}, format::Json};
/// use serde_json::json;
///
/// let file = File::new("app.json", Json)
///     .layer("defaults", &json!({"port": 80}))
///     .layer("spec", &json!({"port": 8080}));
/// let rendered = Files::new().file(file).render()?;
///
/// assert_eq!(rendered.files().public()["app.json"], "{\n  \"port\": 8080\n}\n");
/// assert_eq!(rendered.get::<u16>("app.json", "/port")?, 8080);
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    pub(super) files: FileSet,
    pub(super) structured: BTreeMap<FileName, Arc<Structured>>,
    /// Only the opaque public files that a hand edit may not change freely have a rule.
    pub(super) edit_rules: BTreeMap<FileName, EditRule>,
    pub(super) differ: Differ,
    /// The limits that they were rendered under.
    pub limits: Limits,
    /// The findings that did not stop the rendering.
    pub warnings: Findings,
    pub(super) reloadable_files: BTreeSet<String>,
    pub(super) digest_file: Option<FileName>,
    /// By the file's name, the text in whose place pods that reload get the digest.
    pub(super) digest_marks: BTreeMap<String, String>,
}

impl Rendered {
    /// The files.
    pub fn files(&self) -> &FileSet {
        &self.files
    }

    /// A differ for two [sets of files](FileSet::to_document), which compares the keys inside each file that has a format.
    pub fn differ(&self) -> &Differ {
        &self.differ
    }

    /// A file's merged values, without its secrets. `None` for opaque text.
    pub fn merged(&self, file: &str) -> Option<&Merged> {
        self.shared_or_first(file).map(|file| &file.merged)
    }

    /// Reads a merged value back, such as a port for the Service. Formats without types hold numbers and booleans as
    /// text, so `"8080"` also reads as a `u16`. If `T` is an `Option`, a missing value is `None`.
    ///
    /// # Errors
    ///
    /// Fails if there is no such file or key, or if the value is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, file: &str, pointer: &str) -> Result<T, Finding> {
        let Some(structured) = self.shared_or_first(file) else {
            let known: Vec<&str> = self.structured.keys().map(FileName::as_str).collect();
            return Err(unknown_file(file, &known));
        };
        let in_file = |finding: Finding| finding.in_file(file);
        let pointer = pointer.parse().map_err(in_file)?;
        // The format may know other spellings of a key than the one in the document.
        let locator = Locator::new(&structured.merged.document, &*structured.format);
        let place = locator.respell(&pointer);
        structured.merged.get(place.as_str()).map_err(in_file)
    }

    /// Of a file that differs by pod, the name that the author gave it stands for the first pod's version.
    fn shared_or_first(&self, file: &str) -> Option<&Arc<Structured>> {
        let first = || self.structured.get(FileName::of_pod(0, file).as_str());
        self.structured.get(file).or_else(first)
    }

    /// Whether some changes of these files reach the pods' disks with no restart and no reload. That is so if a file
    /// differs by pod, or has a setting for the [next start](crate::parameters::Effect::NextStart).
    pub fn has_values_for_the_next_start(&self) -> bool {
        self.structured.iter().any(|(name, file)| {
            let parameters = file.parameters.as_ref();
            FileName::split_off_pod(name.as_str()).0.is_some()
                || parameters.is_some_and(Parameters::has_setting_for_the_next_start)
        })
    }

    /// Whether any file has a catalogue.
    pub fn has_catalogue(&self) -> bool {
        self.structured
            .values()
            .any(|file| file.parameters.is_some())
    }

    pub(super) fn catalogue_of(&self, file: &str) -> Option<&Parameters> {
        self.structured.get(file)?.parameters.as_ref()
    }
}
