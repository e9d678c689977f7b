//! Reading files back from the ConfigMap and the Secret that hold them.

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use occ_core::model::{FileName, FileSet, ObjectName, SecretValue};
use occ_driver::{Error, snapshot::SnapshotRef};

use crate::{api::Server, workload::is_of_series};

/// The names of the objects that hold some files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StoredFiles {
    pub(crate) config_map: Option<String>,
    pub(crate) secret: Option<String>,
}

impl From<&SnapshotRef> for StoredFiles {
    fn from(snapshot: &SnapshotRef) -> Self {
        Self {
            config_map: snapshot.public.as_ref().map(|part| part.name.to_string()),
            secret: snapshot.secret.as_ref().map(|part| part.name.to_string()),
        }
    }
}

impl StoredFiles {
    pub(crate) fn in_config_map(name: String) -> Self {
        Self {
            config_map: Some(name),
            secret: None,
        }
    }

    pub(crate) fn in_secret(name: String) -> Self {
        Self {
            config_map: None,
            secret: Some(name),
        }
    }

    /// The objects of the series that are in the pod's volumes.
    pub(crate) fn mounted_by(pod: &Pod, series: &ObjectName) -> Self {
        let mut config_maps = Vec::new();
        let mut secrets = Vec::new();
        for volume in pod
            .spec
            .iter()
            .flat_map(|spec| spec.volumes.iter().flatten())
        {
            config_maps.extend(volume.config_map.iter().map(|source| &source.name));
            let projected = volume.projected.as_ref();
            for source in projected
                .iter()
                .flat_map(|volume| volume.sources.iter().flatten())
            {
                config_maps.extend(source.config_map.iter().map(|source| &source.name));
                secrets.extend(source.secret.iter().map(|source| &source.name));
            }
        }
        let is_ours = |name: &&String| is_of_series(name, series);
        Self {
            config_map: config_maps.into_iter().find(is_ours).cloned(),
            secret: secrets.into_iter().find(is_ours).cloned(),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.config_map
            .iter()
            .chain(&self.secret)
            .map(String::as_str)
    }

    /// It gives `None` if one of the objects has been deleted.
    pub(crate) async fn read(
        &self,
        server: &Server,
        namespace: &str,
    ) -> Result<Option<FileSet>, Error> {
        let mut files = FileSet::default();
        if let Some(name) = &self.config_map {
            let Some(object) = server.objects::<ConfigMap>(namespace).get(name).await? else {
                return Ok(None);
            };
            for (key, text) in object.data.into_iter().flatten() {
                files.add_public(FileName::from_key(&key)?, text)?;
            }
        }
        if let Some(name) = &self.secret {
            let Some(object) = server.objects::<Secret>(namespace).get(name).await? else {
                return Ok(None);
            };
            for (key, content) in object.data.into_iter().flatten() {
                files.add_secret(FileName::from_key(&key)?, SecretValue::new(content.0))?;
            }
        }
        Ok(Some(files))
    }
}
