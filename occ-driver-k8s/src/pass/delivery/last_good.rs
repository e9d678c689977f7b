//! What still reaches the pods while the spec's own files cannot: new secrets, and the way back from a bad change.

use occ_core::{
    delivery::{Duty, Source},
    files::Rendered,
    management::ManagementPolicy,
    model::{DigestKey, FileName, FileSet},
    parameters::Effect,
};
use occ_driver::Error;

use super::{
    ChosenFiles,
    choice::Restored,
    lineage::{differ_by_pod, listed_in_templates},
};
use crate::{
    Pass,
    status::{SecretChange, SecretSources},
};

impl Pass {
    /// Gives the pods the last good values with today's secrets, and says whether it could.
    ///
    /// Of `today`, only the secrets, the formats and the catalogues are used, so it may be a rendering that was refused.
    pub(in crate::pass) async fn give_last_good_to_pods(
        &mut self,
        name: &str,
        today: &Rendered,
    ) -> Result<bool, Error> {
        if self.policy == ManagementPolicy::Observe {
            return Ok(false);
        }
        let Some(delivery) = self.records.delivery(name).cloned() else {
            return Ok(false);
        };
        // Files that the author's code has not yet applied may still wait for a Job.
        let awaits_author = delivery.duty == Some(Duty::Author) && delivery.rejected.is_none();
        let reloads_as_before = delivery.live_copy.is_some() == self.uses_live_copy(name, today);
        if awaits_author || !reloads_as_before || delivery.former_snapshot.is_some() {
            return Ok(false);
        }
        let Some(active) = self.files_as_last_set(name).await? else {
            return Ok(false);
        };
        let key = self.key_for_files(&active).await?;
        let mut rendered = today.clone().with_files(active.clone());
        // With other formats or catalogues than the files were made with, their digest would restart the pods.
        let digest = rendered.settings_digest(Effect::Reload, key.as_ref())?;
        if digest.short(16) != delivery.digest && !differ_by_pod(&active) {
            return Ok(false);
        }

        let mut rotated_sources = self.rotated_sources(name, key.as_ref());
        if rotated_sources.is_some() {
            match today.with_earlier_values(&active, &delivery.secret_places) {
                Ok(with_new_secrets) => rendered = with_new_secrets,
                Err(_a_secret_is_gone) => rotated_sources = None,
            }
        }
        if delivery.rejected.is_some()
            && let Some(healthy) = &delivery.last_healthy
            && healthy.digest != delivery.digest
        {
            match self.restore(healthy, &rendered).await? {
                // Only the author's code can say where a pod mounts a file that it did not have.
                Restored::Files(files) if have_same_names(files.files(), &active) => {
                    rendered = *files;
                }
                _ => return Ok(false),
            }
        }

        let series = self.series(name, Some(today))?;
        let mut log = self.records.target_mut(name).snapshots.clone();
        self.publisher(series.clone(), key.clone())
            .publish(rendered.files(), &mut log)
            .await?;
        let chosen = ChosenFiles {
            request: self.request_for(&rendered, None),
            source: Source::LastGood,
            rendered,
        };
        self.give_to_pods(name, series, chosen, log).await?;
        if rotated_sources.is_some() {
            self.records.target_mut(name).secret_sources = rotated_sources;
        }
        Ok(true)
    }

    /// What the secret files come from once they have the new values. It is `None` unless a Secret has been rotated.
    fn rotated_sources(&self, name: &str, key: Option<&DigestKey>) -> Option<SecretSources> {
        let recorded = self.records.targets.get(name)?.secret_sources.as_ref()?;
        let today = self.todays_secret_sources(Some(key?));
        let is_held_by_seed = self.policy == ManagementPolicy::Seed
            && recorded.change_to(&today) != SecretChange::Rotation;
        if is_held_by_seed || !recorded.are_rotated_in(&today) {
            return None;
        }
        Some(SecretSources {
            generation: recorded.generation,
            ..today
        })
    }
}

/// The files of further pods do not count, since no pod template lists them.
pub(super) fn have_same_names(left: &FileSet, right: &FileSet) -> bool {
    let names = |files: &FileSet| -> [Vec<FileName>; 2] {
        [
            listed_in_templates(files.public().keys()),
            listed_in_templates(files.secret().keys()),
        ]
    };
    names(left) == names(right)
}
