use occ_core::{Finding, Findings, files::Rendered, merge::Origin, model::FileName};

use super::{effective::EffectiveOptions, places::Places};
use crate::oslo::Protection;

/// A service's finished files, and how to start it on them.
#[derive(Clone, Debug)]
pub struct ServiceConfig {
    pub(super) rendered: Rendered,
    pub(super) places: Places,
    /// The generated files that oslo.config loads, in order.
    pub(super) loaded: Vec<String>,
    pub(super) keyrings: Vec<Keyring>,
    pub(super) effective: EffectiveOptions,
    pub(super) protection: Protection,
}

/// A Ceph keyring among the secret files. Mount it at its [`path`](Self::path), where Ceph looks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyring {
    file: String,
    path: String,
}

impl Keyring {
    pub(super) fn of(user: &str) -> Self {
        let file = format!("ceph/ceph.client.{user}.keyring");
        Self {
            path: format!("/etc/{file}"),
            file,
        }
    }

    /// Its name among the files.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Its path in the pod.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl ServiceConfig {
    /// The files, with their warnings.
    pub fn rendered(&self) -> &Rendered {
        &self.rendered
    }

    /// The files alone.
    pub fn into_rendered(self) -> Rendered {
        self.rendered
    }

    /// The folder to mount the files at: `/etc/SERVICE`.
    pub fn mount_path(&self) -> String {
        self.places.folder()
    }

    /// Where [`args`](Self::args) and the options expect a file in the pod.
    pub fn path_of(&self, file: &str) -> String {
        self.places.path_of(file)
    }

    /// Every path at which to mount a file, starting with [`path_of`](Self::path_of). With all of them, each of the
    /// service's programs loads its files in the right order and needs no arguments.
    ///
    /// Mount each file alone, since the image has files of its own in these folders.
    pub fn paths_of(&self, file: &str) -> Vec<String> {
        self.places.paths_of(file)
    }

    /// The keyrings, which need mounts of their own.
    pub fn keyrings(&self) -> &[Keyring] {
        &self.keyrings
    }

    /// The arguments that make oslo.config load the files in the right order, where each is mounted only at its
    /// [`path_of`](Self::path_of). Placement and Glance ignore arguments under WSGI, so prefer
    /// [`paths_of`](Self::paths_of).
    pub fn args(&self) -> Vec<String> {
        let files = self.rendered.files();
        self.args_for(files.public().keys().chain(files.secret().keys()))
    }

    /// The arguments for a snapshot that may hold other files than today's, as under Seed.
    pub fn args_for<'a>(&self, files: impl IntoIterator<Item = &'a FileName>) -> Vec<String> {
        let files: Vec<&str> = files.into_iter().map(FileName::as_str).collect();
        let file = |name: &String| {
            files
                .contains(&name.as_str())
                .then(|| ["--config-file".to_owned(), self.path_of(name)])
        };
        // A missing folder is fatal, so it is named only when it holds something.
        let folder = self.places.overlay_folder();
        let has_overlays = files
            .iter()
            .any(|name| name.starts_with(&format!("{folder}/")));
        let overlays = has_overlays.then(|| ["--config-dir".to_owned(), self.path_of(&folder)]);
        self.loaded
            .iter()
            .filter_map(file)
            .chain(overlays)
            .chain(file(&self.places.secrets_file()))
            .flatten()
            .collect()
    }

    /// Every option as the service will read it across all files, with the layer that set it and what it
    /// replaced. Secrets are hidden.
    pub fn explain(&self) -> Vec<Origin<'_>> {
        self.effective.origins()
    }

    /// Judges the names of a container's environment variables: `OS_SECTION__KEY` beats every file.
    pub fn check_environment<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Findings {
        let is_protected = |name: &&str| {
            let option = name.strip_prefix("OS_").unwrap_or_default();
            let mut splits = (0..option.len())
                .filter_map(|at| Some((option.get(..at)?, option.get(at..)?.strip_prefix("__")?)));
            splits.any(|(section, key)| self.protection.covers(section, key))
        };
        let refuse = |name| {
            Finding::error(
                "protected-key",
                "this variable would replace a protected option",
                "remove it",
            )
            .at(name)
        };
        names.into_iter().filter(is_protected).map(refuse).collect()
    }
}
