//! Where a service's files are in its pods.

use std::collections::BTreeMap;

/// No key of a ConfigMap can hold a `~`, and it sorts after every character that one can.
const SECRETS_AMONG_OVERLAYS: &str = "~secrets.conf";

/// The paths of one service's files.
#[derive(Clone, Debug)]
pub(super) struct Places {
    service: String,
    main: String,
    /// Further paths, by file.
    copies: BTreeMap<String, Vec<String>>,
}

impl Places {
    pub(super) fn new(service: &str, main: &str) -> Self {
        Self {
            service: service.to_owned(),
            main: main.to_owned(),
            copies: BTreeMap::new(),
        }
    }

    pub(super) fn add_copy(&mut self, file: &str, path: String) {
        self.copies.entry(file.to_owned()).or_default().push(path);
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
        format!("{}.d", self.main)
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

    pub(super) fn paths_of(&self, file: &str) -> Vec<String> {
        let mut paths = vec![self.path_of(file)];
        paths.extend(self.copies.get(file).into_iter().flatten().cloned());

        // Every program of a service reads this folder by itself, after its main files.
        let found_by_all = format!("{}.conf.d", self.service);
        let overlay_folder = self.overlay_folder();
        if file == self.secrets_file() {
            paths.push(self.path_of(&format!("{found_by_all}/{SECRETS_AMONG_OVERLAYS}")));
            if overlay_folder != found_by_all {
                paths.push(self.path_of(&format!("{overlay_folder}/{SECRETS_AMONG_OVERLAYS}")));
            }
        } else if let Some(overlay) = file.strip_prefix(&format!("{overlay_folder}/"))
            && overlay_folder != found_by_all
        {
            paths.push(self.path_of(&format!("{found_by_all}/{overlay}")));
        }
        paths
    }
}
