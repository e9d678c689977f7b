//! Putting a snapshot into a pod template.

// Newer Kubernetes versions add fields, so every literal ends in a default.
#![allow(clippy::needless_update)]

use k8s_openapi::api::core::v1::{
    ConfigMapProjection, ConfigMapVolumeSource, Container, EnvVar, EnvVarSource, KeyToPath,
    ObjectFieldSelector, PodSpec, ProjectedVolumeSource, SecretProjection, Volume, VolumeMount,
    VolumeProjection,
};
use occ_core::{
    Finding,
    diagnostic::suggest,
    model::{Digest, DigestKey, FileName, FileSet},
};
use occ_driver::snapshot::{SnapshotPart, SnapshotRef};

use crate::Workload;

const DIGEST_ANNOTATION: &str = "occ.dev/config-digest";
/// A StatefulSet gives each of its pods this label, with the pod's ordinal.
pub(super) const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
pub(crate) const POD_INDEX_VARIABLE: &str = "OCC_POD_INDEX";

/// How a pod mounts a snapshot, always read-only. The same snapshot gives the same template, byte for byte.
///
/// Within a pass, start from [`Active::mount_at`](crate::Active::mount_at) or
/// [`Active::mount_file`](crate::Active::mount_file).
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use occ::Mount;
/// use occ::format::decode;
/// use serde_json::json;
/// # use occ::{files::Files, driver::snapshot::Series};
/// # let rendered = Files::new().protected_text("app.conf", "workers = 2\n").render()?;
/// # let snapshot = Series::new("shop".parse()?, "app-config".parse()?).snapshot(rendered.files().clone(), None)?;
/// # let snapshot = snapshot.reference();
///
/// let mut pod: Pod = decode(&json!({"spec": {"containers": [{"name": "app"}]}}))?;
/// Mount::folder(snapshot, "/etc/app")
///     .path_variable("APP_CONFIG", "app.conf")
///     .mode(0o440)
///     .apply_to(&mut pod)?;
///
/// let container = &pod.spec.unwrap().containers[0];
/// assert_eq!(container.env.as_ref().unwrap()[0].value.as_deref(), Some("/etc/app/app.conf"));
/// # Ok::<(), occ::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mount {
    snapshot: SnapshotRef,
    path: String,
    only_file: Option<String>,
    volume_name: String,
    /// `None` means every container but the init containers.
    containers: Option<Vec<String>>,
    variables: Vec<PathVariable>,
    mode: Option<i32>,
}

/// An environment variable that holds the path of a file.
#[derive(Clone, Debug)]
struct PathVariable {
    name: String,
    file: String,
}

impl Mount {
    /// Mounts all files as a folder, in every container but the init containers.
    pub fn folder(snapshot: &SnapshotRef, path: impl Into<String>) -> Self {
        Self {
            snapshot: snapshot.clone(),
            path: path.into(),
            only_file: None,
            volume_name: snapshot.series.to_label(),
            containers: None,
            variables: Vec::new(),
            mode: None,
        }
    }

    /// Mounts one file through `subPath`, which leaves the rest of its folder as the image has it.
    pub fn file(snapshot: &SnapshotRef, file: impl Into<String>, path: impl Into<String>) -> Self {
        Self {
            only_file: Some(file.into()),
            ..Self::folder(snapshot, path)
        }
    }

    /// Mounts in these containers and init containers only.
    pub fn containers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            containers: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Puts a file's path, never its content, in an environment variable. If the file differs by pod, each pod gets the
    /// path of its own version. A container's arguments can refer to the variable as `$(NAME)`.
    pub fn path_variable(mut self, variable: impl Into<String>, file: impl Into<String>) -> Self {
        self.variables.push(PathVariable {
            name: variable.into(),
            file: file.into(),
        });
        self
    }

    /// Names the volume, which is otherwise named after the series. Mounts of one snapshot share it.
    pub fn volume_name(self, name: impl Into<String>) -> Self {
        Self {
            volume_name: name.into(),
            ..self
        }
    }

    /// The permissions of the volume's files, such as `0o440`. They hold for every mount of that volume.
    pub fn mode(self, mode: u16) -> Self {
        Self {
            mode: Some(mode.into()),
            ..self
        }
    }

    /// The volume, as a plain value.
    pub fn volume(&self) -> Volume {
        self.volume_with_mode(self.mode)
    }

    /// A snapshot with secret files needs a projected volume, which puts both objects in one folder.
    fn volume_with_mode(&self, default_mode: Option<i32>) -> Volume {
        let mut volume = Volume {
            name: self.volume_name.clone(),
            ..Volume::default()
        };
        if let Some(part) = &self.snapshot.public
            && self.snapshot.secret.is_none()
            && !differs_by_pod(part)
        {
            volume.config_map = Some(ConfigMapVolumeSource {
                name: part.name.to_string(),
                items: Some(items_of(part)),
                optional: Some(false),
                default_mode,
                ..Default::default()
            });
        } else {
            volume.projected = Some(ProjectedVolumeSource {
                sources: Some(projections_of(&self.snapshot)),
                default_mode,
                ..Default::default()
            });
        }
        volume
    }

    /// A container's mount, as a plain value.
    pub fn volume_mount(&self) -> VolumeMount {
        VolumeMount {
            name: self.volume_name.clone(),
            mount_path: self.path.clone(),
            sub_path: self.only_file.clone(),
            read_only: Some(true),
            ..VolumeMount::default()
        }
    }

    /// A container's variables, as plain values.
    pub fn env(&self) -> Vec<EnvVar> {
        let mut env = Vec::new();
        if self
            .variables
            .iter()
            .any(|variable| self.has_versions_of(&variable.file))
        {
            let field_ref = ObjectFieldSelector {
                api_version: Some("v1".to_owned()),
                field_path: format!("metadata.labels['{POD_INDEX_LABEL}']"),
            };
            env.push(EnvVar {
                name: POD_INDEX_VARIABLE.to_owned(),
                value: None,
                value_from: Some(EnvVarSource {
                    field_ref: Some(field_ref),
                    ..Default::default()
                }),
            });
        }
        for variable in &self.variables {
            env.push(EnvVar {
                name: variable.name.clone(),
                value: Some(self.path_of(&variable.file)),
                value_from: None,
            });
        }
        env
    }

    fn has_versions_of(&self, file: &str) -> bool {
        let mut files = self.snapshot.files();
        self.only_file.is_none()
            && files.any(|name| FileName::split_off_pod(name.as_str()) == (Some(0), file))
    }

    fn path_of(&self, file: &str) -> String {
        // Kubernetes expands `$(NAME)` in a value, and turns `$$` back into `$`.
        let path = self.path.replace('$', "$$");
        if self.only_file.is_some() {
            return path;
        }
        let folder = path.trim_end_matches('/');
        if self.has_versions_of(file) {
            return format!(
                "{folder}/{}$({POD_INDEX_VARIABLE}).{file}",
                FileName::POD_PREFIX
            );
        }
        format!("{folder}/{file}")
    }

    /// Adds the volume, the mounts and the variables, in place of those of an earlier snapshot.
    ///
    /// # Errors
    ///
    /// Gives the finding `invalid-mount`, and adds nothing, if:
    ///
    /// - the path is not absolute, or another volume is mounted there;
    /// - a named file is not among the mounted ones;
    /// - a named container does not exist, or there is no container at all;
    /// - the pod has a volume of this name that is neither a ConfigMap nor projected.
    pub fn apply_to(&self, workload: &mut (impl Workload + ?Sized)) -> Result<(), Finding> {
        let (_, pod) = workload.pod_mut();
        self.check(pod).map_err(|finding| finding.at(&self.path))?;

        // Another mount of the same snapshot may have set the mode of the volume that both share.
        let mode = self.mode.or_else(|| self.volume_in(pod).and_then(mode_of));
        upsert(&mut pod.volumes, self.volume_with_mode(mode), |volume| {
            &volume.name
        });
        for container in self.chosen_containers(pod) {
            upsert(&mut container.volume_mounts, self.volume_mount(), |mount| {
                &mount.mount_path
            });
            for variable in self.env() {
                upsert(&mut container.env, variable, |variable| &variable.name);
            }
        }
        Ok(())
    }

    /// The pod's volume that has this mount's volume name.
    fn volume_in<'p>(&self, pod: &'p PodSpec) -> Option<&'p Volume> {
        let volumes = pod.volumes.as_ref()?;
        volumes
            .iter()
            .find(|volume| volume.name == self.volume_name)
    }

    fn chosen_containers<'p>(&self, pod: &'p mut PodSpec) -> Vec<&'p mut Container> {
        let Some(names) = &self.containers else {
            return pod.containers.iter_mut().collect();
        };
        pod.init_containers
            .iter_mut()
            .flatten()
            .chain(&mut pod.containers)
            .filter(|container| names.contains(&container.name))
            .collect()
    }

    fn check(&self, pod: &mut PodSpec) -> Result<(), Finding> {
        if !self.path.starts_with('/') {
            return Err(invalid_mount(
                "the path is not absolute",
                "start it with `/`",
            ));
        }
        self.check_file_names()?;
        self.check_container_names(pod)?;
        self.check_volume_name(pod)?;
        self.check_path_is_free(pod)
    }

    fn check_file_names(&self) -> Result<(), Finding> {
        let files: Vec<&str> = self.snapshot.files().map(FileName::as_str).collect();
        let in_variables = self.variables.iter().map(|variable| &variable.file);
        for file in self.only_file.iter().chain(in_variables) {
            let is_left_out = self.only_file.as_ref().is_some_and(|only| only != file);
            if is_left_out || !(files.contains(&file.as_str()) || self.has_versions_of(file)) {
                let message = format!("the mount has no file `{file}`");
                return Err(invalid_mount(message, suggest(file, &files)));
            }
        }
        Ok(())
    }

    fn check_container_names(&self, pod: &PodSpec) -> Result<(), Finding> {
        let containers = pod.init_containers.iter().flatten().chain(&pod.containers);
        let known: Vec<&str> = containers
            .map(|container| container.name.as_str())
            .collect();
        for name in self.containers.iter().flatten() {
            if !known.contains(&name.as_str()) {
                let message = format!("the pod has no container `{name}`");
                return Err(invalid_mount(message, suggest(name, &known)));
            }
        }
        Ok(())
    }

    /// A ConfigMap or projected volume of the same name is taken for that of an earlier snapshot.
    fn check_volume_name(&self, pod: &PodSpec) -> Result<(), Finding> {
        if let Some(volume) = self.volume_in(pod)
            && volume.config_map.is_none()
            && volume.projected.is_none()
        {
            let message = format!("the pod has another volume named `{}`", self.volume_name);
            let remedy =
                "rename that volume, or have the operator's author set `Mount::volume_name`";
            return Err(invalid_mount(message, remedy));
        }
        Ok(())
    }

    fn check_path_is_free(&self, pod: &mut PodSpec) -> Result<(), Finding> {
        let containers = self.chosen_containers(pod);
        if containers.is_empty() {
            return Err(invalid_mount(
                "there is no container to mount in",
                "add the containers first",
            ));
        }
        for container in containers {
            for mount in container.volume_mounts.iter().flatten() {
                if mount.mount_path == self.path && mount.name != self.volume_name {
                    let message = format!("the volume `{}` is mounted there", mount.name);
                    return Err(invalid_mount(message, "choose another path"));
                }
            }
        }
        Ok(())
    }
}

fn invalid_mount(message: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding::error("invalid-mount", message, remedy)
}

fn items_of(part: &SnapshotPart) -> Vec<KeyToPath> {
    let mut items = Vec::new();
    for file in &part.files {
        items.push(KeyToPath {
            key: file.to_key(),
            path: file.to_string(),
            ..Default::default()
        });
    }
    items
}

fn differs_by_pod(part: &SnapshotPart) -> bool {
    part.files
        .iter()
        .any(|file| FileName::split_off_pod(file.as_str()).0.is_some())
}

/// The lists of items with which one object is projected, where `None` stands for all of its keys.
///
/// A list of each pod's files would change with the number of pods, and restart them all. Without a list a file in a
/// folder would only appear under its key, so those get a list of their own.
fn item_lists_of(part: &SnapshotPart) -> Vec<Option<Vec<KeyToPath>>> {
    let mut items = items_of(part);
    if !differs_by_pod(part) {
        return vec![Some(items)];
    }
    items.retain(|item| item.key != item.path);
    if items.is_empty() {
        return vec![None];
    }
    vec![None, Some(items)]
}

fn projections_of(snapshot: &SnapshotRef) -> Vec<VolumeProjection> {
    let mut projections = Vec::new();
    if let Some(part) = &snapshot.public {
        for items in item_lists_of(part) {
            let config_map = ConfigMapProjection {
                name: part.name.to_string(),
                items,
                optional: Some(false),
                ..Default::default()
            };
            projections.push(VolumeProjection {
                config_map: Some(config_map),
                ..VolumeProjection::default()
            });
        }
    }
    if let Some(part) = &snapshot.secret {
        for items in item_lists_of(part) {
            let secret = SecretProjection {
                name: part.name.to_string(),
                items,
                optional: Some(false),
                ..Default::default()
            };
            projections.push(VolumeProjection {
                secret: Some(secret),
                ..VolumeProjection::default()
            });
        }
    }
    projections
}

fn mode_of(volume: &Volume) -> Option<i32> {
    match &volume.projected {
        Some(projected) => projected.default_mode,
        None => volume.config_map.as_ref()?.default_mode,
    }
}

/// Replaces the list's item that has the same key, or else appends.
fn upsert<T>(list: &mut Option<Vec<T>>, item: T, key: fn(&T) -> &String) {
    let list = list.get_or_insert_default();
    match list.iter_mut().find(|present| key(present) == key(&item)) {
        Some(present) => *present = item,
        None => list.push(item),
    }
}

/// Annotates a pod template with a digest of the files, so that new content rolls pods that mount a ConfigMap
/// of a stable name.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use occ::{annotate_with_digest, files::Files};
///
/// let rendered = Files::new().protected_text("app.conf", "workers = 2\n").render()?;
/// let mut deployment = Deployment::default();
/// annotate_with_digest(&mut deployment, rendered.files(), None)?;
/// # Ok::<(), occ::Error>(())
/// ```
///
/// # Errors
///
/// Fails if there are secret files and no `key`. A plain digest of a secret would let anyone test guesses.
pub fn annotate_with_digest(
    workload: &mut (impl Workload + ?Sized),
    files: &FileSet,
    key: Option<&DigestKey>,
) -> Result<(), Finding> {
    let digest = match files.secret_digest(key)? {
        Some(secret) => Digest::of_bytes(format!("{}{secret}", files.public_digest())),
        None => files.public_digest(),
    };
    let (metadata, _) = workload.pod_mut();
    metadata
        .annotations
        .get_or_insert_default()
        .insert(DIGEST_ANNOTATION.into(), digest.to_string());
    Ok(())
}
