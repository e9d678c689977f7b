//! Noting which files the pods are to get, so that the plan at the end of the pass can take them there.

use std::sync::Arc;

use occ_core::{
    delivery::{Duty, Source},
    files::Rendered,
    management::Desired,
    model::{DigestKey, FileSet},
    parameters::Effect,
};
use occ_driver::{
    Error,
    snapshot::{Series, SnapshotRef},
};

use super::{
    ChosenFiles,
    lineage::{alike_below, differ_by_pod},
    live_copy::LiveFiles,
};
use crate::{
    Pass, Reload, clock,
    snapshots::SnapshotLog,
    status::records::{DeliveryRecord, LiveCopy, RejectedFiles, Request},
};

/// The files that this pass has published for one target.
#[derive(Debug)]
pub(in crate::pass) struct Published {
    pub(in crate::pass) rendered: Rendered,
    pub(in crate::pass) series: Series,
    pub(super) source: Source,
    pub(super) request: Request,
    /// The digest of the settings that running pods must have.
    pub(super) digest: String,
    pub(in crate::pass) snapshot: SnapshotRef,
    /// It is `None` if the pods mount the snapshot itself.
    pub(super) live: Option<LiveFiles>,
    /// What the author's workloads are told to mount. The plan may choose another live copy.
    pub(in crate::pass) to_mount: SnapshotRef,
    /// Whether a Job on these files has yet to succeed.
    pub(in crate::pass) awaits_job: bool,
}

impl Pass {
    /// Has the pods reload the files of the target `name` where that is enough, and not restart. Call it before
    /// [`sync`](Self::sync). It needs [`rbac::reload`](crate::rbac::reload).
    ///
    /// The files say which settings reload, and where their digest goes: see `File::parameters`, `Files::reloads` and
    /// `File::digest_at`. Mount them as a folder, since the kubelet never refreshes a single file.
    ///
    /// One pod of each workload is asked first. The others follow once it has proved the digest, and has stayed ready.
    pub fn reload_with(&mut self, name: &str, reload: impl Reload) {
        self.reloads.insert(name.to_owned(), Arc::new(reload));
    }

    /// Makes the snapshot that `log` has as active the one for the pods. If it fails, the earlier one stays.
    pub(in crate::pass) async fn give_to_pods(
        &mut self,
        name: &str,
        series: Series,
        chosen: ChosenFiles,
        log: SnapshotLog,
    ) -> Result<(), Error> {
        let Some(snapshot) = log.active().cloned() else {
            return Ok(());
        };
        let key = self.key_for_files(chosen.rendered.files()).await?;
        let digest = chosen
            .rendered
            .settings_digest(Effect::Reload, key.as_ref())?;
        let mut published = Published {
            rendered: chosen.rendered,
            source: chosen.source,
            request: chosen.request,
            digest: digest.short(16),
            live: None,
            to_mount: snapshot.clone(),
            awaits_job: false,
            snapshot,
            series,
        };
        if self.records.delivery(name).is_none() {
            self.record_the_earlier_files(name, &published).await?;
        }
        if self.uses_live_copy(name, &published.rendered) {
            Box::pin(self.give_a_live_copy(name, &mut published, key.as_ref())).await?;
        }

        let record = self.records.target_mut(name);
        let earlier = record.snapshots.active().cloned();
        if let Some(delivery) = &mut record.delivery
            && delivery.digest != published.digest
            && delivery.former_snapshot.is_none()
        {
            delivery.former_snapshot = earlier;
        }
        record.snapshots = log;
        self.published.insert(name.to_owned(), published);
        Ok(())
    }

    async fn give_a_live_copy(
        &mut self,
        name: &str,
        published: &mut Published,
        key: Option<&DigestKey>,
    ) -> Result<(), Error> {
        let ancestors = self
            .ancestors_of(name, &published.rendered, &published.snapshot)
            .await?;
        if differ_by_pod(published.rendered.files())
            && let Some(ancestor) = alike_below(&ancestors, Effect::Reload)
        {
            published.digest.clone_from(&ancestor.digest);
        }
        let is_reloaded = self.reloads.contains_key(name);
        let mut live = LiveFiles::new(name, published, is_reloaded, key)?;
        let recorded = self
            .records
            .delivery(name)
            .and_then(|delivery| delivery.live_copy.as_ref());
        if recorded.is_some_and(|copy| live.has_the_names_of(&copy.objects))
            && let Some(ancestor) =
                alike_below(&ancestors, LiveFiles::least_to_restart(is_reloaded))
            && let Some(copy) = &ancestor.live_copy
        {
            live.succeed(copy)?;
        }
        published.to_mount = match recorded.filter(|copy| live.fits(&copy.objects)) {
            Some(copy) => copy.objects.clone(),
            None => self.create_live_copy(&published.series, &live).await?,
        };
        published.live = Some(live);
        if let ([Some(recorded), _], Some(delivery)) = (&ancestors, self.records.delivery_mut(name))
        {
            delivery.note_change(&recorded.change);
        }
        Ok(())
    }

    /// Starts a record from the active snapshot, so that the pods which run it can show that it is healthy.
    async fn record_the_earlier_files(
        &mut self,
        name: &str,
        published: &Published,
    ) -> Result<(), Error> {
        let Some(active) = self.active_snapshot(name).cloned() else {
            return Ok(());
        };
        let mut earlier = published.rendered.clone();
        if active != published.snapshot {
            let Some(files) = self.files_of(&active).await? else {
                return Ok(());
            };
            earlier = earlier.with_files(files);
        }
        let key = self.key_for_files(earlier.files()).await?;
        let digest = earlier.settings_digest(Effect::Reload, key.as_ref())?;
        // They may have been running for long, so there is no reason to wait before the pods are looked at.
        let since = clock::now().saturating_sub(self.occ.settings.timing.healthy_after);
        let mut record = DeliveryRecord::new(digest.short(16), since.unwrap_or_default());
        record.duty = Some(Duty::Author);
        record.secret_places = earlier.secret_places();
        if self.uses_live_copy(name, &earlier) {
            let earlier = Published {
                rendered: earlier,
                series: published.series.clone(),
                source: published.source,
                request: published.request.clone(),
                digest: record.digest.clone(),
                snapshot: active.clone(),
                live: None,
                to_mount: active,
                awaits_job: false,
            };
            let live = LiveFiles::new(
                name,
                &earlier,
                self.reloads.contains_key(name),
                key.as_ref(),
            )?;
            record.live_copy = Some(LiveCopy::new(live.named(live.shared_name())));
        }
        self.records.target_mut(name).delivery = Some(Box::new(record));
        Ok(())
    }

    /// The digest key, if there are secret files among these.
    pub(in crate::pass) async fn key_for_files(
        &mut self,
        files: &FileSet,
    ) -> Result<Option<DigestKey>, Error> {
        let nothing = Desired::new(serde_json::Value::Null);
        self.key_for(&nothing, !files.secret().is_empty()).await
    }

    /// Whether this pass gives any target's pods other settings than the last one did.
    pub(in crate::pass) fn has_new_files(&self) -> bool {
        self.published.iter().any(|(name, published)| {
            let delivery = self.records.delivery(name);
            delivery.is_none_or(|delivery| delivery.digest != published.digest)
        })
    }

    /// Why the pods do not get the spec's files, if those were rolled back or refused by the program's check.
    pub(in crate::pass) fn rejection_of(&self, name: &str) -> Option<&RejectedFiles> {
        self.records.delivery(name)?.rejected.as_ref()
    }
}
