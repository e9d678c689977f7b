//! Holding settings that are fixed once set to their values, even if the active snapshot is lost.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{ResourceExt, api::ObjectMeta};
use occ_core::{Findings, files::Rendered, model::FileSet};
use occ_driver::Error;

use super::last_good::have_same_names;
use crate::{Pass, object::marks::marks_of, snapshots::StoredFiles};

impl Pass {
    /// A finding for each setting that is fixed once set, and that these files would change.
    pub(in crate::pass) async fn changes_of_fixed_settings(
        &self,
        name: &str,
        rendered: &Rendered,
    ) -> Result<Findings, Error> {
        if !rendered.has_catalogue() {
            return Ok(Findings::new());
        }
        let versions = match self.files_as_last_set(name).await? {
            // A record that was made again may know only the part of the snapshot that has survived.
            Some(active) if have_same_names(&active, rendered.files()) => vec![active],
            _ => self.surviving_files(name).await?,
        };
        for earlier in versions {
            if let Err(findings) = rendered.change_from(&earlier).check_fixed() {
                return Ok(findings);
            }
        }
        Ok(Findings::new())
    }

    /// The files of the active snapshot, if there is one and it still exists.
    pub(super) async fn files_as_last_set(&self, name: &str) -> Result<Option<FileSet>, Error> {
        match self.active_snapshot(name) {
            Some(active) => self.files_of(active).await,
            None => Ok(None),
        }
    }

    /// Every version of a target's files that is still stored. A fixed setting has the same value in all that have it.
    async fn surviving_files(&self, name: &str) -> Result<Vec<FileSet>, Error> {
        let series = self.series(name, None)?;
        let mut places = Vec::new();
        for metadata in self.objects_of_series::<ConfigMap>(&series).await? {
            places.push(StoredFiles::in_config_map(name_in(metadata)));
        }
        for metadata in self.objects_of_series::<Secret>(&series).await? {
            places.push(StoredFiles::in_secret(name_in(metadata)));
        }
        let history = self.config_map_target(name)?.history_marks();
        let last_applied = self.object_name(name)?.with_suffix("applied")?;
        if let Some(object) = self
            .objects::<ConfigMap>()
            .get(last_applied.as_str())
            .await?
            && history.mismatch(&marks_of(&object.metadata)).is_none()
        {
            places.push(StoredFiles::in_config_map(object.name_any()));
        }

        let mut versions = Vec::new();
        for place in places {
            versions.extend(
                place
                    .read(&self.occ.server, self.namespace.as_str())
                    .await?,
            );
        }
        Ok(versions)
    }
}

fn name_in(metadata: ObjectMeta) -> String {
    metadata.name.unwrap_or_default()
}
