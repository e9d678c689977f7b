//! The mutable copy of a snapshot that pods mount if they reload, or if some values wait for their next start.
//!
//! A running pod cannot be given another volume, so an immutable snapshot cannot be reloaded. The copy is named after the
//! settings that need a restart alone. A change of any other updates it in place, and a change of one of those gives it a
//! new name, which replaces the pods.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Resource, ResourceExt, api::ObjectMeta, core::PartialObjectMeta};
use occ_core::{
    delivery::{self, Content},
    jiff::Timestamp,
    model::{DigestKey, ObjectName},
    parameters::Effect,
};
use occ_driver::{
    Error, ErrorKind,
    snapshot::{Series, SnapshotRef},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Published, lineage::listed_in_templates};
use crate::{
    Pass, SnapshotObjects, clock,
    object::marks::{annotation, mark, marks_of, with_extras},
    workload::names_of,
};

const DIGEST_ANNOTATION: &str = "occ.dev/settings-digest";
/// It has the names of the snapshot's objects, if some values are no part of that digest.
const SNAPSHOT_ANNOTATION: &str = "occ.dev/copy-of";
/// It is written together with the files, so a crash cannot lose the fact that pods may have loaded other ones.
const CHANGED_ANNOTATION: &str = "occ.dev/changed-in-place";
/// It has the time of the change in place, if that undid an edit or a deletion.
const MENDED_ANNOTATION: &str = "occ.dev/mended";

/// What a live copy is to hold: the files, with their digest in them.
#[derive(Debug)]
pub(super) struct LiveFiles {
    objects: SnapshotObjects,
    /// The names of the files, under the names of a snapshot.
    reference: SnapshotRef,
    digest: String,
    restart_digest: String,
    shared_name: ObjectName,
    own_name: ObjectName,
    has_digest_in_secret_file: bool,
    /// If not, each pod runs what the copy held when it started, and no change in place concerns it.
    pub(super) is_reloaded: bool,
    /// The value for [`SNAPSHOT_ANNOTATION`].
    copy_of: Option<String>,
}

/// What a write of a live copy means to the pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CopyChange {
    /// No pod mounts it.
    Unseen,
    InPlace,
    Mending,
}

impl LiveFiles {
    pub(super) fn new(
        target: &str,
        published: &Published,
        is_reloaded: bool,
        key: Option<&DigestKey>,
    ) -> Result<Self, Error> {
        let Published {
            rendered,
            series,
            digest,
            ..
        } = published;
        if is_reloaded && !rendered.can_be_reloaded() {
            let message = format!(
                "the operator reloads the files of `{target}`, but gives them no place for their digest; \
                 its author must call `File::digest_at`, `Files::digest_in_text` or `Files::digest_file`"
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let snapshot = series.snapshot(rendered.files_with_digest(digest)?, key)?;
        let has_digest_in_secret_file =
            snapshot.files.secret_digest(key)? != rendered.files().secret_digest(key)?;
        let reference = snapshot.reference().clone();
        let restart_digest = rendered
            .settings_digest(Self::least_to_restart(is_reloaded), key)?
            .short(16);
        let copy_of = Vec::from_iter(names_of(&published.snapshot)).join(",");
        let mut live = Self {
            objects: SnapshotObjects::from(&snapshot),
            shared_name: reference.series.clone(),
            own_name: reference.series.clone(),
            has_digest_in_secret_file,
            copy_of: rendered.has_values_for_the_next_start().then_some(copy_of),
            digest: digest.clone(),
            restart_digest: String::new(),
            is_reloaded,
            reference,
        };
        live.name_after(&restart_digest)?;
        Ok(live)
    }

    /// The least effect for which the pods restart.
    pub(super) fn least_to_restart(is_reloaded: bool) -> Effect {
        if is_reloaded {
            Effect::Restart
        } else {
            Effect::Reload
        }
    }

    fn name_after(&mut self, restart_digest: &str) -> Result<(), Error> {
        let suffix = format!("live-{restart_digest}");
        let own_digest = self.digest.get(..8).unwrap_or_default();
        self.shared_name = self.reference.series.with_suffix(&suffix)?;
        self.own_name = self
            .reference
            .series
            .with_suffix(&format!("{suffix}{own_digest}"))?;
        restart_digest.clone_into(&mut self.restart_digest);
        Ok(())
    }

    /// Has the pods of this copy stay, since they have started on the same settings.
    pub(super) fn succeed(&mut self, copy: &ObjectName) -> Result<(), Error> {
        let digests = copy
            .as_str()
            .rsplit_once("-live-")
            .map(|(_, digests)| digests);
        match digests.and_then(|digests| digests.get(..self.restart_digest.len())) {
            Some(restart_digest) => self.name_after(restart_digest),
            None => Ok(()),
        }
    }

    /// Whether a pod template for these files lists the same names as one for that copy.
    pub(super) fn has_the_names_of(&self, copy: &SnapshotRef) -> bool {
        listed_in_templates(self.reference.files()) == listed_in_templates(copy.files())
    }

    pub(super) fn shared_name(&self) -> &ObjectName {
        &self.shared_name
    }

    pub(super) fn own_name(&self) -> &ObjectName {
        &self.own_name
    }

    /// Whether a pod that has started on the copy of this name can take these files by a reload.
    pub(super) fn fits_name(&self, name: &str) -> bool {
        name.rsplit_once("-live-")
            .is_some_and(|(_, digests)| digests.starts_with(&self.restart_digest))
    }

    pub(super) fn fits(&self, copy: &SnapshotRef) -> bool {
        copy.names().all(|name| self.fits_name(name.as_str()))
    }

    /// What a pod mounts to get these files from the copy of this name.
    pub(super) fn named(&self, name: &ObjectName) -> SnapshotRef {
        let mut reference = self.reference.clone();
        for part in reference.public.iter_mut().chain(&mut reference.secret) {
            part.name = name.clone();
        }
        reference
    }
}

/// One object of a copy, as the server has it.
struct StoredPart {
    metadata: ObjectMeta,
    content: Content,
    lacks_values_for_the_next_start: bool,
}

impl Pass {
    /// Makes the copy unless it exists, so that a new workload can mount it. No running pod can see that.
    pub(super) async fn create_live_copy(
        &self,
        series: &Series,
        live: &LiveFiles,
    ) -> Result<SnapshotRef, Error> {
        let name = live.shared_name();
        let parts = self.stored_parts(series, live, name.as_str()).await?;
        if parts.iter().all(Option::is_none) {
            self.write_live_copy(series, live, name.as_str(), CopyChange::Unseen)
                .await?;
        }
        Ok(live.named(name))
    }

    /// The state of a copy that something mounts, and when its newest object was created.
    pub(super) async fn read_live_copy(
        &self,
        series: &Series,
        live: &LiveFiles,
        name: &str,
    ) -> Result<(delivery::LiveCopy, Option<Timestamp>), Error> {
        Ok(state_of(self.stored_parts(series, live, name).await?))
    }

    /// The state of a copy as far as its annotations tell. `digest` is that of the wanted settings.
    pub(super) async fn read_marks_of_copy(
        &self,
        copy: &SnapshotRef,
        digest: &str,
    ) -> Result<delivery::LiveCopy, Error> {
        let mut found = Vec::new();
        if let Some(part) = &copy.public {
            let object = self
                .objects::<PartialObjectMeta<ConfigMap>>()
                .get(part.name.as_str())
                .await?;
            found.push(object.map(|object| object.metadata));
        }
        if let Some(part) = &copy.secret {
            let object = self
                .objects::<PartialObjectMeta<Secret>>()
                .get(part.name.as_str())
                .await?;
            found.push(object.map(|object| object.metadata));
        }
        let as_part = |metadata: ObjectMeta| {
            let is_wanted = annotation(&metadata, DIGEST_ANNOTATION) == Some(digest);
            let content = if is_wanted {
                Content::Wanted
            } else {
                Content::Other
            };
            StoredPart {
                metadata,
                content,
                lacks_values_for_the_next_start: false,
            }
        };
        let parts = found.into_iter().map(|metadata| metadata.map(as_part));
        Ok(state_of(parts.collect()).0)
    }

    /// One entry for each object that the copy should have. It is `None` if that object is missing.
    async fn stored_parts(
        &self,
        series: &Series,
        live: &LiveFiles,
        name: &str,
    ) -> Result<Vec<Option<StoredPart>>, Error> {
        let mut parts = Vec::new();
        if let Some(wanted) = &live.objects.config_map {
            parts.push(
                self.stored_part::<ConfigMap>(series, live, name, wanted)
                    .await?,
            );
        }
        if let Some(wanted) = &live.objects.secret {
            parts.push(
                self.stored_part::<Secret>(series, live, name, wanted)
                    .await?,
            );
        }
        Ok(parts)
    }

    async fn stored_part<K>(
        &self,
        series: &Series,
        live: &LiveFiles,
        name: &str,
        wanted: &K,
    ) -> Result<Option<StoredPart>, Error>
    where
        K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        let objects = self.objects::<K>();
        let Some(found) = objects.get(name).await? else {
            return Ok(None);
        };
        if let Some(why) = series.marks.mismatch(&marks_of(found.meta())) {
            let object = objects.describe(&found.name_any());
            let message = format!("{object} is left alone, since {why}; delete it if it is unused");
            return Err(Error::new(ErrorKind::Foreign, message));
        }
        let is_of_another_snapshot = live.copy_of.is_some()
            && annotation(found.meta(), SNAPSHOT_ANNOTATION) != live.copy_of.as_deref();
        let content = if annotation(found.meta(), DIGEST_ANNOTATION) != Some(&live.digest)
            && live.is_reloaded
        {
            Content::Other
        } else if is_of_another_snapshot || json!(found)["data"] == json!(wanted)["data"] {
            Content::Wanted
        } else {
            Content::Damaged
        };
        Ok(Some(StoredPart {
            metadata: found.meta().clone(),
            lacks_values_for_the_next_start: is_of_another_snapshot && content == Content::Wanted,
            content,
        }))
    }

    pub(super) async fn write_live_copy(
        &self,
        series: &Series,
        live: &LiveFiles,
        name: &str,
        change: CopyChange,
    ) -> Result<(), Error> {
        let SnapshotObjects {
            mut config_map,
            mut secret,
        } = live.objects.clone();
        if let Some(config_map) = &mut config_map {
            config_map.immutable = None;
        }
        if let Some(secret) = &mut secret {
            secret.immutable = None;
        }
        // The object with the digest goes last, so that no pod reports the digest while it lacks a file.
        if live.has_digest_in_secret_file {
            self.put_part(series, live, name, config_map, change)
                .await?;
            self.put_part(series, live, name, secret, change).await
        } else {
            self.put_part(series, live, name, secret, change).await?;
            self.put_part(series, live, name, config_map, change).await
        }
    }

    async fn put_part<K>(
        &self,
        series: &Series,
        live: &LiveFiles,
        name: &str,
        wanted: Option<K>,
        change: CopyChange,
    ) -> Result<(), Error>
    where
        K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        let Some(mut wanted) = wanted else {
            return Ok(());
        };
        let stored = self.stored_part(series, live, name, &wanted).await?;
        let concerns_running_pods = stored
            .as_ref()
            .is_none_or(|stored| stored.content != Content::Wanted);
        match stored {
            Some(stored) if !concerns_running_pods && !stored.lacks_values_for_the_next_start => {
                return Ok(());
            }
            Some(stored) => *wanted.meta_mut() = stored.metadata,
            None => wanted.meta_mut().name = Some(name.to_owned()),
        }
        let mut marks = with_extras(&series.marks, &self.extra_marks)
            .annotation(DIGEST_ANNOTATION, &live.digest);
        if let Some(snapshot) = &live.copy_of {
            marks = marks.annotation(SNAPSHOT_ANNOTATION, snapshot);
        }
        if concerns_running_pods {
            let now = clock::now().to_string();
            wanted.annotations_mut().remove(CHANGED_ANNOTATION);
            wanted.annotations_mut().remove(MENDED_ANNOTATION);
            if live.is_reloaded && change != CopyChange::Unseen {
                marks = marks.annotation(CHANGED_ANNOTATION, &now);
            }
            if live.is_reloaded && change == CopyChange::Mending {
                marks = marks.annotation(MENDED_ANNOTATION, &now);
            }
        }
        mark(wanted.meta_mut(), &marks);
        self.objects::<K>().save(&wanted).await?;
        Ok(())
    }
}

/// The state of a copy with these objects, and when the newest of them was created.
fn state_of(parts: Vec<Option<StoredPart>>) -> (delivery::LiveCopy, Option<Timestamp>) {
    let mut copy = delivery::LiveCopy {
        content: Content::Wanted,
        changed: None,
        was_mended: false,
        lacks_values_for_the_next_start: false,
    };
    let mut created = None;
    for part in parts {
        let content = part.as_ref().map_or(Content::Damaged, |part| part.content);
        // A change is more than a mend, and waits for more.
        if copy.content != Content::Other && content != Content::Wanted {
            copy.content = content;
        }
        let Some(StoredPart {
            metadata,
            lacks_values_for_the_next_start,
            ..
        }) = part
        else {
            continue;
        };
        copy.lacks_values_for_the_next_start |= lacks_values_for_the_next_start;
        let changed = time_in(&metadata, CHANGED_ANNOTATION);
        if changed > copy.changed {
            copy.changed = changed;
            copy.was_mended = time_in(&metadata, MENDED_ANNOTATION) == changed;
        }
        created = created.max(metadata.creation_timestamp.map(|time| time.0));
    }
    (copy, created)
}

fn time_in(metadata: &ObjectMeta, key: &str) -> Option<Timestamp> {
    annotation(metadata, key)?.parse().ok()
}
