//! Files that a spec takes whole from Secrets and ConfigMaps.

use std::collections::BTreeMap;

use occ_core::{
    files::{ConfigMapKeyRef, SecretKeyRef},
    model::FileName,
};

use crate::blueprint::Blueprint;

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

/// The folders that `extraFiles` may add to, each with its final `/`.
pub(crate) fn allowed_folders(blueprint: &Blueprint<'_>) -> Vec<String> {
    let mut folders = vec!["/etc/ceph/".to_owned(), blueprint.path("files/")];
    if blueprint.service == "keystone" {
        folders.push(blueprint.path("domains/"));
    }
    folders
}

impl Blueprint<'_> {
    /// Adds `spec.extraFiles`. Call it after all else that adds files.
    ///
    /// The files may go only to `/etc/ceph`, `/etc/SERVICE/files` and `/etc/keystone/domains`. Elsewhere one could
    /// replace the service's code, or set a protected option.
    pub fn extra_files(&mut self, files: &ExtraFiles) {
        let folders = allowed_folders(self);
        self.extra_paths.extend(files.keys().cloned());
        for (path, source) in files {
            let field = format!("extraFiles[{path}]");
            if !folders.iter().any(|folder| path.starts_with(folder)) {
                let problem = "a file there could replace the service's code or get past the protected options";
                self.refuse(
                    &field,
                    problem,
                    &format!("put it in {}", folders.join(" or ")),
                );
                continue;
            }
            let name = self.paths.file_at(path);
            if let Err(invalid) = FileName::new(name) {
                self.report(&field, invalid);
            } else if self.secret_files.contains_key(name) || self.text_files.contains_key(name) {
                self.refuse(
                    &field,
                    "another field of the spec makes this file",
                    "remove it here",
                );
            } else {
                self.add_file_from(&field, name, source);
            }
        }
    }

    /// Adds a file that oslo.config does not load. If its source is missing, that is reported.
    pub fn add_file_from(&mut self, field: &str, name: &str, source: &FileSource) {
        match (&source.secret_key_ref, &source.config_map_key_ref) {
            (Some(reference), None) => {
                let content = self.read_secret_bytes(field, reference);
                self.add_secret_file(name, content);
            }
            (None, Some(reference)) => {
                self.refer_to_config_map(&reference.name);
                match self.inputs.config_map(reference) {
                    Ok(text) => {
                        self.text_files.insert(name.to_owned(), text.to_owned());
                    }
                    Err(missing) => self.report(field, missing),
                }
            }
            _ => {
                let problem = "it needs exactly one of secretKeyRef and configMapKeyRef";
                self.refuse(field, problem, "give one of them");
            }
        }
    }
}
