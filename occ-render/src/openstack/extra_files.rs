//! Files that a spec takes whole from Secrets and ConfigMaps.

use std::collections::BTreeMap;

use occ_core::{
    Finding,
    files::{ConfigMapKeyRef, SecretKeyRef},
    model::FileName,
};

use super::Blueprint;

/// Where the content of each file is, by its path in the pod.
pub type ExtraFiles = BTreeMap<String, FileSource>;

spec! {
    /// Where a file's content is.
    #[cfg_attr(feature = "schemars", schemars(extend("minProperties" = 1, "maxProperties" = 1)))]
    pub struct FileSource {
        /// A key of a Secret. The file is then kept secret.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub secret_key_ref: Option<SecretKeyRef>,
        /// A key of a ConfigMap.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub config_map_key_ref: Option<ConfigMapKeyRef>,
    }
}

impl Blueprint<'_> {
    /// Adds `spec.extraFiles`. Call it after all else that adds files.
    ///
    /// They may go only to folders from which the service loads no code, and no options past the protection.
    pub fn extra_files(&mut self, files: &ExtraFiles) {
        let folders = self.extra_file_folders();
        self.extra_paths.extend(files.keys().cloned());
        for (path, source) in files {
            let field = format!("extraFiles[{path}]");
            if !folders.iter().any(|folder| path.starts_with(folder)) {
                let message = "a file there could replace the service's code or get past the protected options";
                let remedy = format!("put it in {}", folders.join(" or "));
                self.report(&field, Finding::error("invalid-field", message, remedy));
                continue;
            }
            let name = self.places.file_at(path);
            if let Err(invalid) = FileName::new(name) {
                self.report(&field, invalid);
            } else if self.has_file(name) {
                let message = "another field of the spec makes this file";
                self.report(
                    &field,
                    Finding::error("invalid-field", message, "remove it here"),
                );
            } else {
                self.add_file_from(&field, name, source);
            }
        }
    }

    /// The folders that `extraFiles` may add to, each with its final `/`.
    pub(super) fn extra_file_folders(&self) -> Vec<String> {
        let mut folders = vec!["/etc/ceph/".to_owned(), self.path("files/")];
        if self.service == "keystone" {
            folders.push(self.path("domains/"));
        }
        folders
    }

    /// Adds a file that oslo.config does not load. If its source is missing, that is reported.
    pub fn add_file_from(&mut self, field: &str, name: &str, source: &FileSource) {
        match (&source.secret_key_ref, &source.config_map_key_ref) {
            (Some(reference), None) => {
                let content = self.read_secret_bytes(field, reference);
                self.add_secret_file(name, content);
            }
            (None, Some(reference)) => {
                self.references = std::mem::take(&mut self.references).config_map(&reference.name);
                match self.inputs.config_map(reference) {
                    Ok(text) => _ = self.text_files.insert(name.to_owned(), text.to_owned()),
                    Err(missing) => self.report(field, missing),
                }
            }
            _ => {
                let message = "it needs exactly one of secretKeyRef and configMapKeyRef";
                self.report(
                    field,
                    Finding::error("invalid-field", message, "give one of them"),
                );
            }
        }
    }

    fn has_file(&self, name: &str) -> bool {
        self.secret_files.contains_key(name) || self.text_files.contains_key(name)
    }
}
