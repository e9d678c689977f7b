//! Where a service's files are in its pods.

use std::collections::{BTreeMap, BTreeSet};

pub(super) const LOGGING_FILE: &str = "logging.conf";
pub(super) const POLICY_FILE: &str = "policy.yaml";

/// The name of the secret file in a folder of overlays. No key of a ConfigMap can hold a `~`, and `~` sorts after every
/// character that a key can hold. So no overlay can replace this file or load after it.
const SECRETS_AMONG_OVERLAYS: &str = "~secrets.conf";

/// The paths of one service's files.
#[derive(Clone, Debug)]
pub(super) struct PodPaths {
    service: String,
    main_file: String,
    /// Further paths, by file.
    copies: BTreeMap<String, Vec<String>>,
    /// Whether an overlay or the secret file has an option whose values add up, so that it must be read only once.
    has_values_that_add_up: bool,
}

impl PodPaths {
    pub(super) fn new(service: &str, main_file: &str) -> Self {
        Self {
            service: service.to_owned(),
            main_file: main_file.to_owned(),
            copies: BTreeMap::new(),
            has_values_that_add_up: false,
        }
    }

    pub(super) fn add_copy(&mut self, file: &str, path: String) {
        self.copies.entry(file.to_owned()).or_default().push(path);
    }

    /// Takes note of the files that set a multi-valued option.
    pub(super) fn note_files_that_add_up(&mut self, files: &BTreeSet<String>) {
        let overlay_folder = self.overlay_folder();
        self.has_values_that_add_up = files.contains(&self.secrets_file())
            || files.iter().any(|file| file.starts_with(&overlay_folder));
    }

    pub(super) fn folder(&self) -> String {
        format!("/etc/{}", self.service)
    }

    /// The name of the file with the secret options.
    pub(super) fn secrets_file(&self) -> String {
        format!("{}-secrets.conf", self.service)
    }

    /// The folder among the files that holds the overlays.
    pub(super) fn overlay_folder(&self) -> String {
        format!("{}.d", self.main_file)
    }

    pub(super) fn path_of(&self, file: &str) -> String {
        if file.starts_with("ceph/") {
            format!("/etc/{file}")
        } else {
            format!("{}/{file}", self.folder())
        }
    }

    /// The reverse of [`path_of`](Self::path_of).
    pub(super) fn file_at<'a>(&self, path: &'a str) -> &'a str {
        let in_folder = path.strip_prefix(&format!("{}/", self.folder()));
        in_folder.or(path.strip_prefix("/etc/")).unwrap_or(path)
    }

    /// Every path at which a file is mounted.
    pub(super) fn paths_of(&self, file: &str) -> Vec<String> {
        let mut paths = vec![self.path_of(file)];
        if let Some(copies) = self.copies.get(file) {
            paths.extend_from_slice(copies);
        }

        // Every program of a service reads this folder by itself, after its main files. It is the folder of the
        // overlays too, unless the main file has an unusual name, as Glance's does.
        let common_folder = format!("{}.conf.d", self.service);
        let overlay_folder = self.overlay_folder();
        let has_two_folders = overlay_folder != common_folder;
        if file == self.secrets_file() {
            paths.push(self.path_of(&format!("{common_folder}/{SECRETS_AMONG_OVERLAYS}")));
            if has_two_folders && !self.has_values_that_add_up {
                paths.push(self.path_of(&format!("{overlay_folder}/{SECRETS_AMONG_OVERLAYS}")));
            }
        } else if has_two_folders
            && let Some(overlay) = file.strip_prefix(&format!("{overlay_folder}/"))
        {
            // Glance 33 reads both folders.
            if self.has_values_that_add_up {
                paths.clear();
            }
            paths.push(self.path_of(&format!("{common_folder}/{overlay}")));
        }
        paths
    }
}
