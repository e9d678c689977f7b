//! Which files the pods get: those that the spec asks for, or the last healthy ones.

use occ_core::{
    delivery::{Caution, Source},
    files::Rendered,
    management::Reason,
    model::{Digest, DigestKey, FileSet},
};
use occ_driver::{Error, snapshot::SnapshotRef};

use crate::{
    Pass,
    pass::sync::Prepared,
    snapshots::StoredFiles,
    status::records::{HealthyFiles, Request},
};

/// A new value of this annotation on the owner asks for another try of rejected files.
pub(in crate::pass) const RETRY_ANNOTATION: &str = "occ.dev/retry";

/// The files for the next snapshot.
#[derive(Debug)]
pub(in crate::pass) struct ChosenFiles {
    pub(in crate::pass) rendered: Rendered,
    pub(super) source: Source,
    /// What would be rejected if pods failed on them.
    pub(super) request: Request,
}

/// What has come of making the last healthy files again.
pub(super) enum Restored {
    Files(Box<Rendered>),
    Impossible { why: String },
}

/// Why the pods keep the files that they have.
pub(in crate::pass) struct Refusal {
    pub(in crate::pass) reason: Reason,
    pub(in crate::pass) message: String,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self {
            reason: error.reason(),
            message: error.to_string(),
        }
    }
}

impl Pass {
    /// Lets rejected files go out again once the user asks for something else. Targets that were rejected together are
    /// tried again together. Each of `wanted` has a target's name and the files that its policy stands behind.
    pub(in crate::pass) fn lift_rejections(
        &mut self,
        wanted: &[(&str, &Rendered)],
        key: Option<&DigestKey>,
    ) {
        let mut asks_for_more = self.occ.settings.caution < Caution::GoBack;
        for (name, rendered) in wanted {
            let delivery = self.records.delivery(name);
            if let Some(rejected) = delivery.and_then(|delivery| delivery.rejected.as_ref()) {
                asks_for_more |= !rejected.request.covers(&self.request_for(rendered, key));
            }
        }
        for (name, _) in wanted {
            if asks_for_more && let Some(delivery) = self.records.delivery_mut(name) {
                delivery.rejected = None;
            }
        }
    }

    /// Takes the files that the policy stands behind, and gives those that the pods should get.
    pub(in crate::pass) async fn choose_files(
        &self,
        prepared: &Prepared,
        mut rendered: Rendered,
    ) -> Result<ChosenFiles, Refusal> {
        let name = &prepared.name;
        let request = self.request_for(&rendered, prepared.key.as_ref());
        let mut source = Source::Spec;
        if let Some(delivery) = self.records.delivery(name)
            && let (Some(rejected), Some(healthy)) = (&delivery.rejected, &delivery.last_healthy)
        {
            source = Source::LastHealthy;
            match self.restore(healthy, &rendered).await? {
                Restored::Files(files) => rendered = *files,
                Restored::Impossible { why } => {
                    let message = format!(
                        "the pods keep the files that they have, since the last healthy ones cannot be restored: \
                         {why}\nBefore that, the operator had decided that {}",
                        rejected.message
                    );
                    return Err(Refusal {
                        reason: Reason::RolledBack,
                        message,
                    });
                }
            }
        } else {
            rendered = Box::pin(self.without_held_values(prepared, rendered)).await?;
        }

        // Without a catalogue, files that differ in a byte differ, and there is nothing to compare.
        if rendered.has_catalogue()
            && let Some(earlier) = self.files_as_last_set(name).await?
        {
            let change = rendered.change_from(&earlier);
            change.check_fixed().map_err(|findings| Refusal {
                reason: Reason::Invalid,
                message: findings.to_string(),
            })?;
            // Other bytes would make another snapshot, and restart the pods for nothing.
            if change.keys.is_empty() {
                rendered = rendered.with_files(earlier);
            }
        }
        Ok(ChosenFiles {
            rendered,
            source,
            request,
        })
    }

    /// Makes the last healthy values into files again, with today's secrets.
    pub(super) async fn restore(
        &self,
        healthy: &HealthyFiles,
        today: &Rendered,
    ) -> Result<Restored, Error> {
        let Some(earlier) = self.files_of(&healthy.snapshot).await? else {
            let names: Vec<&str> = healthy.snapshot.names().map(|name| name.as_str()).collect();
            let why = format!("their copy in {} was deleted", names.join(" or "));
            return Ok(Restored::Impossible { why });
        };
        match today.with_earlier_values(&earlier, &healthy.secret_places) {
            Ok(rendered) => Ok(Restored::Files(Box::new(rendered))),
            Err(findings) => Ok(Restored::Impossible {
                why: findings.to_string(),
            }),
        }
    }

    pub(super) fn request_for(&self, rendered: &Rendered, key: Option<&DigestKey>) -> Request {
        let retry = self.owner.retry.as_ref();
        let key = key.filter(|_| !rendered.secret_places().is_empty());
        Request {
            digest: rendered.files().public_digest().short(16),
            beside_secrets: key.map(|key| rendered.digest_of_values_beside_secrets(key).short(16)),
            retry: retry.map(|text| Digest::of_bytes(text).short(8)),
        }
    }

    pub(super) async fn files_of(&self, snapshot: &SnapshotRef) -> Result<Option<FileSet>, Error> {
        let stored = StoredFiles::from(snapshot);
        stored.read(&self.occ.server, self.namespace.as_str()).await
    }
}
