//! The result of rendering a spec.

use std::sync::LazyLock;

use occ_core::{Finding, Findings, files::Rendered, merge::Origin, model::FileName};
use serde_json::Value;

use super::{
    effective::{EffectiveOptions, HIDDEN},
    keyring::Keyring,
    pod_paths::PodPaths,
};
use crate::oslo::{Catalogue, Protection};

/// A service's finished files, and how to start it on them. [`Renderer::render`](super::Renderer::render) makes one.
///
/// ```
/// # use occ::{files::Inputs, format::decode, openstack::{KeystoneSpec, Renderer}};
/// # use serde_json::json;
/// # let spec: KeystoneSpec = decode(&json!({
/// #     "image": {"repository": "keystone", "tag": "28.0.0"},
/// #     "database": {"host": "mariadb", "name": "keystone", "secretRef": {"name": "db"}},
/// # }))?;
/// # let inputs = Inputs::new().with_secret("db", [("username", "keystone"), ("password", "s3cr3t")]);
/// let config = Renderer::new().render(&spec, &"openstack".parse()?, &inputs)?;
///
/// // The secret file is mounted twice, so that programs find it with or without arguments.
/// assert_eq!(
///     config.paths_of("keystone-secrets.conf"),
///     ["/etc/keystone/keystone-secrets.conf", "/etc/keystone/keystone.conf.d/~secrets.conf"],
/// );
/// assert!(config.check_environment(["OS_DATABASE__CONNECTION"])[0].is_error());
/// # Ok::<(), occ::Findings>(())
/// ```
#[derive(Clone, Debug)]
pub struct ServiceConfig {
    pub(super) rendered: Rendered,
    pub(super) paths: PodPaths,
    /// The generated files that oslo.config loads, in order.
    pub(super) loaded_files: Vec<String>,
    pub(super) keyrings: Vec<Keyring>,
    pub(super) effective: EffectiveOptions,
    pub(super) protection: Protection,
    /// It is `None` for a service without a bundled catalogue.
    pub(super) catalogue: Option<&'static Catalogue>,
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
        self.paths.folder()
    }

    /// Where [`args`](Self::args) and the options expect a file in the pod.
    pub fn path_of(&self, file: &str) -> String {
        self.paths.path_of(file)
    }

    /// Every path at which to mount a file, starting with [`path_of`](Self::path_of). With all of them, each of the
    /// service's programs loads its files in the right order and needs no arguments.
    ///
    /// Mount each file alone, since the image has files of its own in these folders.
    pub fn paths_of(&self, file: &str) -> Vec<String> {
        self.paths.paths_of(file)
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
        let mut args = Vec::new();
        for file in &self.loaded_files {
            if files.contains(&file.as_str()) {
                args.extend(["--config-file".to_owned(), self.path_of(file)]);
            }
        }

        // oslo.config fails on a missing folder, so this one is named only when it holds something.
        let overlay_folder = self.paths.overlay_folder();
        let overlay_prefix = format!("{overlay_folder}/");
        if files.iter().any(|file| file.starts_with(&overlay_prefix)) {
            args.extend(["--config-dir".to_owned(), self.path_of(&overlay_folder)]);
        }

        let secrets_file = self.paths.secrets_file();
        if files.contains(&secrets_file.as_str()) {
            args.extend(["--config-file".to_owned(), self.path_of(&secrets_file)]);
        }
        args
    }

    /// Every option as the service will read it across all files, with the layer that set it and what it
    /// replaced. The values of secret options are hidden, and so are those of options that the bundled catalogue lacks.
    pub fn explain(&self) -> Vec<Origin<'_>> {
        let mut origins = Vec::new();
        for origin in self.effective.origins() {
            let may_be_secret = self
                .catalogue
                .is_some_and(|catalogue| catalogue.may_be_secret(&origin.place));
            origins.push(if may_be_secret {
                without_values(origin)
            } else {
                origin
            });
        }
        origins
    }

    /// Gives an error for each of a container's environment variables that would set a protected option.
    /// oslo.config lets a variable named `OS_SECTION__KEY` beat every file.
    pub fn check_environment<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Findings {
        let mut findings = Findings::new();
        for name in names {
            if self.sets_protected_option(name) {
                let message = "this variable would replace a protected option";
                findings.push(Finding::error("protected-key", message, "remove it").at(name));
            }
        }
        findings
    }

    /// A section or a key may itself hold underscores, so every `__` is tried as the border between the two.
    fn sets_protected_option(&self, variable: &str) -> bool {
        let option = variable.strip_prefix("OS_").unwrap_or_default();
        for (border, _) in option.match_indices('_') {
            let (section, rest) = option.split_at(border);
            if let Some(key) = rest.strip_prefix("__")
                && self.protection.covers(section, key)
            {
                return true;
            }
        }
        false
    }
}

fn without_values(mut origin: Origin<'_>) -> Origin<'_> {
    static STAND_IN: LazyLock<Value> = LazyLock::new(|| HIDDEN.into());
    origin.value = &STAND_IN;
    for (_, value) in &mut origin.replaced {
        *value = &STAND_IN;
    }
    origin
}
