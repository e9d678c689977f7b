//! Putting a snapshot into a pod template.

// Newer Kubernetes versions add fields, so every literal ends in a default.
#![allow(clippy::needless_update)]

use k8s_openapi::api::core::v1::{
    ConfigMapProjection, ConfigMapVolumeSource, Container, EnvVar, KeyToPath, PodSpec,
    ProjectedVolumeSource, SecretProjection, Volume, VolumeMount, VolumeProjection,
};
use occ_core::{
    Finding,
    diagnostic::suggest,
    model::{Digest, DigestKey, FileName, FileSet},
};
use occ_driver::{
    configuration::Layout,
    snapshot::{SnapshotPart, SnapshotRef},
};

use crate::Workload;

const DIGEST_ANNOTATION: &str = "occ.dev/config-digest";

/// How a pod mounts a snapshot, always read-only. The same snapshot gives the same template, byte for byte.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mount {
    snapshot: SnapshotRef,
    path: String,
    only_file: Option<String>,
    volume_name: String,
    containers: Option<Vec<String>>,
    variables: Vec<(String, String)>,
    mode: Option<i32>,
}

impl Mount {
    /// Mounts all files as a folder, in every container but the init containers.
    pub fn folder(snapshot: &SnapshotRef, path: impl Into<String>) -> Self {
        let (only_file, containers, variables, mode) = Default::default();
        let volume_name = snapshot.series.to_label();
        Self {
            snapshot: snapshot.clone(),
            path: path.into(),
            volume_name,
            only_file,
            containers,
            variables,
            mode,
        }
    }

    /// Mounts one file through `subPath`, which leaves the rest of its folder as the image has it.
    pub fn file(snapshot: &SnapshotRef, file: impl Into<String>, path: impl Into<String>) -> Self {
        Self {
            only_file: Some(file.into()),
            ..Self::folder(snapshot, path)
        }
    }

    /// Mounts an admitted revision's snapshot where its layout says.
    pub fn revision(snapshot: &SnapshotRef, layout: &Layout) -> Self {
        let place = layout.mount();
        let mount = Self::folder(snapshot, &place.folder).volume_name(&place.volume);
        place.path_variable.iter().fold(mount, |mount, variable| {
            mount.path_variable(variable, layout.file().as_str())
        })
    }

    /// Mounts in these containers and init containers only.
    pub fn containers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            containers: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Puts a file's path, never its content, in an environment variable.
    pub fn path_variable(mut self, variable: impl Into<String>, file: impl Into<String>) -> Self {
        self.variables.push((variable.into(), file.into()));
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
        let items = |part: &SnapshotPart| {
            Some(
                part.files
                    .iter()
                    .map(|file| KeyToPath {
                        key: file.to_key(),
                        path: file.to_string(),
                        ..Default::default()
                    })
                    .collect(),
            )
        };
        let (volume, default_mode, optional) = (
            Volume {
                name: self.volume_name.clone(),
                ..Volume::default()
            },
            self.mode,
            Some(false),
        );
        if let SnapshotRef {
            public: Some(part),
            secret: None,
            ..
        } = &self.snapshot
        {
            let source = ConfigMapVolumeSource {
                name: part.name.to_string(),
                items: items(part),
                optional,
                default_mode,
                ..Default::default()
            };
            return Volume {
                config_map: Some(source),
                ..volume
            };
        }
        let public = self.snapshot.public.iter().map(|part| VolumeProjection {
            config_map: Some(ConfigMapProjection {
                name: part.name.to_string(),
                items: items(part),
                optional,
                ..Default::default()
            }),
            ..VolumeProjection::default()
        });
        let secret = self.snapshot.secret.iter().map(|part| VolumeProjection {
            secret: Some(SecretProjection {
                name: part.name.to_string(),
                items: items(part),
                optional,
                ..Default::default()
            }),
            ..VolumeProjection::default()
        });
        Volume {
            projected: Some(ProjectedVolumeSource {
                sources: Some(public.chain(secret).collect()),
                default_mode,
                ..Default::default()
            }),
            ..volume
        }
    }

    /// A container's mount, as a plain value.
    pub fn volume_mount(&self) -> VolumeMount {
        let (name, mount_path, sub_path) = (
            self.volume_name.clone(),
            self.path.clone(),
            self.only_file.clone(),
        );
        VolumeMount {
            name,
            mount_path,
            sub_path,
            read_only: Some(true),
            ..VolumeMount::default()
        }
    }

    /// A container's variables, as plain values.
    pub fn env(&self) -> Vec<EnvVar> {
        let variable = |(name, file): &(String, String)| {
            let path = if self.only_file.is_some() {
                self.path.clone()
            } else {
                format!("{}/{file}", self.path.trim_end_matches('/'))
            };
            // Kubernetes expands `$(NAME)` in a value.
            EnvVar {
                name: name.clone(),
                value: Some(path.replace('$', "$$")),
                value_from: None,
            }
        };
        self.variables.iter().map(variable).collect()
    }

    /// Adds the volume, the mounts and the variables, in place of those of an earlier snapshot. On an error
    /// nothing is changed.
    pub fn apply_to(&self, workload: &mut (impl Workload + ?Sized)) -> Result<(), Finding> {
        let pod = workload.pod_mut().1;
        self.check(pod)?;
        let shared = pod
            .volumes
            .iter()
            .flatten()
            .find(|volume| volume.name == self.volume_name);
        let mode = self.mode.or_else(|| mode_of(shared?));
        upsert(
            &mut pod.volumes,
            Self {
                mode,
                ..self.clone()
            }
            .volume(),
            |volume| &volume.name,
        );
        for container in self.chosen(pod) {
            upsert(&mut container.volume_mounts, self.volume_mount(), |mount| {
                &mount.mount_path
            });
            self.env().into_iter().for_each(|variable| {
                upsert(&mut container.env, variable, |variable| &variable.name)
            });
        }
        Ok(())
    }

    fn chosen<'p>(&self, pod: &'p mut PodSpec) -> Vec<&'p mut Container> {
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
        let refuse = |message: String, remedy: String| {
            Err(Finding::error("invalid-mount", message, remedy).at(&self.path))
        };
        if !self.path.starts_with('/') {
            return refuse(
                "the path is not absolute".into(),
                "start it with `/`".into(),
            );
        }
        let files: Vec<&str> = self.snapshot.files().map(FileName::as_str).collect();
        let is_mounted = |file: &str| {
            files.contains(&file) && self.only_file.as_ref().is_none_or(|only| only == file)
        };
        if let Some(file) = self
            .only_file
            .iter()
            .chain(self.variables.iter().map(|(_, file)| file))
            .find(|file| !is_mounted(file))
        {
            return refuse(
                format!("the mount has no file `{file}`"),
                suggest(file, &files),
            );
        }
        let known: Vec<&str> = pod
            .init_containers
            .iter()
            .flatten()
            .chain(&pod.containers)
            .map(|container| container.name.as_str())
            .collect();
        if let Some(name) = self
            .containers
            .iter()
            .flatten()
            .find(|name| !known.contains(&name.as_str()))
        {
            return refuse(
                format!("the pod has no container `{name}`"),
                suggest(name, &known),
            );
        }
        let namesake = pod
            .volumes
            .iter()
            .flatten()
            .find(|volume| volume.name == self.volume_name);
        if namesake.is_some_and(|volume| volume.config_map.is_none() && volume.projected.is_none())
        {
            return refuse(
                format!("the pod has another volume named `{}`", self.volume_name),
                "set `volume_name`".into(),
            );
        }
        let chosen = self.chosen(pod);
        let mut mounts = chosen
            .iter()
            .flat_map(|container| container.volume_mounts.iter().flatten());
        match mounts.find(|mount| mount.mount_path == self.path && mount.name != self.volume_name) {
            Some(other) => refuse(
                format!("the volume `{}` is mounted there", other.name),
                "choose another path".into(),
            ),
            None if chosen.is_empty() => refuse(
                "there is no container to mount in".into(),
                "add the containers first".into(),
            ),
            None => Ok(()),
        }
    }
}

fn mode_of(volume: &Volume) -> Option<i32> {
    volume.projected.as_ref().map_or_else(
        || volume.config_map.as_ref()?.default_mode,
        |source| source.default_mode,
    )
}

fn upsert<T>(list: &mut Option<Vec<T>>, item: T, key: fn(&T) -> &String) {
    let list = list.get_or_insert_default();
    match list.iter_mut().find(|present| key(present) == key(&item)) {
        Some(present) => *present = item,
        None => list.push(item),
    }
}

/// Annotates a pod template with a digest of the files, so that new content rolls pods that mount a ConfigMap
/// of a stable name. Secret files need a key.
pub fn annotate_with_digest(
    workload: &mut (impl Workload + ?Sized),
    files: &FileSet,
    key: Option<&DigestKey>,
) -> Result<(), Finding> {
    let digest = match files.secret_digest(key)? {
        Some(secret) => Digest::of_bytes(format!("{}{secret}", files.public_digest())),
        None => files.public_digest(),
    };
    workload
        .pod_mut()
        .0
        .annotations
        .get_or_insert_default()
        .insert(DIGEST_ANNOTATION.into(), digest.to_string());
    Ok(())
}
