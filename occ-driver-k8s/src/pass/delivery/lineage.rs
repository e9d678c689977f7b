//! What new files take over from those that the pods have.
//!
//! Pods restart when the name of their live copy changes, and reload when its digest does. Both are digests of the
//! settings, which also change for reasons that no pod need notice: a further pod gets its file, or a new operator's
//! catalogue says that a setting reloads. So both are kept for as long as the settings behind them stay the same.

use std::collections::BTreeMap;

use occ_core::{
    files::{Change, Rendered},
    model::{FileName, FileSet, ObjectName, Pointer},
    parameters::Effect,
};
use occ_driver::{Error, snapshot::SnapshotRef};

use crate::{
    Pass, clock,
    status::records::{DeliveryRecord, NextStart},
};

/// Beyond this many, the status notes only that all settings of a file may have changed.
const MOST_UNLOADED_KEYS: usize = 500;
/// The status names no more settings for the next start than this.
const MOST_NAMED_KEYS: usize = 8;

/// Earlier files that some pods may run.
pub(super) struct Ancestor {
    /// How the new files differ from them.
    pub(super) change: Change,
    pub(super) digest: String,
    pub(super) live_copy: Option<ObjectName>,
}

impl Pass {
    /// Whether the pods mount a mutable copy of the snapshot.
    pub(super) fn uses_live_copy(&self, name: &str, rendered: &Rendered) -> bool {
        self.reloads.contains_key(name) || rendered.has_values_for_the_next_start()
    }

    /// As [`uses_live_copy`](Self::uses_live_copy), for a target that has been synced.
    pub(in crate::pass) fn has_live_copy(&self, name: &str) -> bool {
        self.reloads.contains_key(name)
            || self
                .published
                .get(name)
                .is_some_and(|published| published.live.is_some())
    }

    /// The files that the record is about, and then the last healthy ones if those are others.
    pub(super) async fn ancestors_of(
        &self,
        name: &str,
        rendered: &Rendered,
        snapshot: &SnapshotRef,
    ) -> Result<[Option<Ancestor>; 2], Error> {
        let (Some(delivery), Some(active)) =
            (self.records.delivery(name), self.active_snapshot(name))
        else {
            return Ok([None, None]);
        };
        let change_from = async |earlier: &SnapshotRef| -> Result<Option<Change>, Error> {
            if earlier == snapshot {
                return Ok(Some(Change::default()));
            }
            Ok(self
                .files_of(earlier)
                .await?
                .map(|files| rendered.change_from(&files)))
        };

        let copy = delivery
            .live_copy
            .as_ref()
            .and_then(|copy| copy.objects.names().next());
        let recorded = change_from(delivery.former_snapshot.as_ref().unwrap_or(active)).await?;
        let recorded = recorded.map(|change| Ancestor {
            change,
            digest: delivery.digest.clone(),
            live_copy: copy.cloned(),
        });
        let is_unchanged = recorded
            .as_ref()
            .is_some_and(|recorded| recorded.change.keys.is_empty());
        let mut healthy = None;
        if let Some(files) = &delivery.last_healthy
            && files.digest != delivery.digest
            && !is_unchanged
            && let Some(change) = change_from(&files.snapshot).await?
        {
            healthy = Some(Ancestor {
                change,
                digest: files.digest.clone(),
                live_copy: files.live_copy.clone(),
            });
        }
        Ok([recorded, healthy])
    }
}

/// The first of these from which the new files differ only in settings that need less than this.
pub(super) fn alike_below(ancestors: &[Option<Ancestor>], effect: Effect) -> Option<&Ancestor> {
    ancestors
        .iter()
        .flatten()
        .find(|ancestor| ancestor.change.effect() < Some(effect))
}

impl DeliveryRecord {
    /// Remembers which settings running pods lack after this change.
    pub(super) fn note_change(&mut self, change: &Change) {
        for change in &change.keys {
            self.needs_backup = true;
            let file = FileName::split_off_pod(&change.file).1;
            match (change.effect, &change.key) {
                (Effect::NextStart, Some(_)) => {
                    let mut keys = self
                        .next_start
                        .take()
                        .map(|earlier| earlier.keys)
                        .unwrap_or_default();
                    if keys.len() < MOST_NAMED_KEYS {
                        keys.insert(change.to_string());
                    }
                    self.next_start = Some(NextStart {
                        keys,
                        since: clock::now(),
                    });
                }
                (Effect::Reload, Some(key)) => {
                    let keys = self.unloaded_keys.entry(file.to_owned()).or_default();
                    keys.insert(if keys.len() < MOST_UNLOADED_KEYS {
                        key.clone()
                    } else {
                        Pointer::root()
                    });
                }
                _ => {}
            }
        }
    }
}

pub(super) fn differ_by_pod(files: &FileSet) -> bool {
    number_of_pods_in(files).is_some()
}

/// How many pods have every one of their own files. It is `None` if no file differs by pod.
pub(super) fn number_of_pods_in(files: &FileSet) -> Option<usize> {
    let mut counts = BTreeMap::new();
    for name in files.public().keys().chain(files.secret().keys()) {
        if let (Some(_), file) = FileName::split_off_pod(name.as_str()) {
            *counts.entry(file).or_insert(0) += 1;
        }
    }
    counts.into_values().min()
}

/// These names without those of any pod but the first.
pub(super) fn listed_in_templates<'a>(names: impl Iterator<Item = &'a FileName>) -> Vec<FileName> {
    names
        .filter(|name| FileName::split_off_pod(name.as_str()).0 <= Some(0))
        .cloned()
        .collect()
}
