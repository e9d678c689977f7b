//! Warnings about files that the service is told to read, and that nothing brings to its pods.

use std::path::Path;

use occ_core::Finding;

use super::{Blueprint, effective::EffectiveOptions};

/// The name of an option that points to a certificate or a key holds one of these.
const TLS_WORDS: [&str; 5] = ["cafile", "ca_file", "cert", "keyfile", "key_file"];

impl Blueprint<'_> {
    /// Notes that a spec field needs the file at `path`. Of several fields, the first gets the warning.
    pub(super) fn need_file(&mut self, field: &str, path: &str) {
        self.needed_files
            .entry(path.to_owned())
            .or_insert_with(|| field.to_owned());
    }

    /// Whether an option's value is the path of a file that the image is unlikely to have. The service's package has
    /// files of its own in `/etc/SERVICE`, but no certificates, and nothing in `files`.
    pub(super) fn is_path_to_bring(&self, key: &str, value: &str) -> bool {
        let Some(name) = value.strip_prefix(&self.path("")) else {
            return false;
        };
        // With a `$`, the path may depend on another option.
        if name.contains('$') {
            return false;
        }
        name.starts_with("files/") || TLS_WORDS.iter().any(|word| key.contains(word))
    }

    pub(super) fn warn_of_missing_files(&mut self, options: &EffectiveOptions) {
        for (path, field) in std::mem::take(&mut self.needed_files) {
            if !self.is_in_pods(&path) {
                let message = format!("the service needs {path}, and the spec does not bring it");
                self.report(&field, self.missing_file(&path, &message));
            }
        }
        for origin in options.origins() {
            if let Some(source) = options.source_of(&origin)
                && source.is_users
                && let Some(key) = origin.place().keys().last()
                && let Some(path) = origin.value().as_str()
                && self.is_path_to_bring(&key, path)
                && !self.is_in_pods(path)
            {
                let finding = self.missing_file(path, "the spec does not bring this file");
                self.findings.push(source.locate(finding, origin.place()));
            }
        }
    }

    /// Whether the pods get this file, or a file in this folder.
    fn is_in_pods(&self, path: &str) -> bool {
        let mut known: Vec<String> = self.renderer.mounted_paths.clone();
        known.extend(self.extra_paths.iter().cloned());
        for name in self.secret_files.keys().chain(self.text_files.keys()) {
            known.extend(self.places.paths_of(name));
        }
        known
            .iter()
            .any(|known| Path::new(known).starts_with(path) || Path::new(path).starts_with(known))
    }

    fn missing_file(&self, path: &str, message: &str) -> Finding {
        let folders = self.extra_file_folders();
        let remedy = if folders.iter().any(|folder| path.starts_with(folder)) {
            "add it to spec.extraFiles".to_owned()
        } else {
            format!(
                "add it to spec.extraFiles in {}, and give that path here",
                folders.join(" or ")
            )
        };
        Finding::warning("incomplete-spec", message, remedy)
    }
}
