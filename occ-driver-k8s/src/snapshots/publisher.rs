//! Publishing the snapshots of one series, and remembering which of them pruning must keep.

use std::{fmt, sync::Arc};

use occ_core::model::{DigestKey, FileSet, ObjectName};
use occ_driver::{
    Error,
    snapshot::{Series, SnapshotDriver, SnapshotRef},
};
use serde::{Deserialize, Serialize};

/// Which snapshots of a series were used, made for a resource's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SnapshotLog {
    /// The last good snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    active: Option<SnapshotRef>,
    /// The objects of the snapshots before it that pruning keeps, latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Vec<ObjectName>>,
}

impl SnapshotLog {
    pub(crate) fn new(active: SnapshotRef, earlier: Vec<Vec<ObjectName>>) -> Self {
        Self {
            active: Some(active),
            earlier,
        }
    }

    pub(crate) fn earlier(&self) -> &[Vec<ObjectName>] {
        &self.earlier
    }

    /// The last good snapshot: the one that pods should mount.
    pub(crate) fn active(&self) -> Option<&SnapshotRef> {
        self.active.as_ref()
    }

    /// Whether no snapshot was published yet.
    pub(crate) fn is_empty(&self) -> bool {
        self.active.is_none()
    }

    fn activate(&mut self, snapshot: SnapshotRef, earlier_kept: usize) {
        let current: Vec<ObjectName> = snapshot.names().cloned().collect();
        if let Some(previous) = self.active.replace(snapshot) {
            self.earlier.insert(0, previous.names().cloned().collect());
        }
        self.earlier.retain(|earlier| *earlier != current);
        self.earlier.truncate(earlier_kept);
    }
}

/// Publishes the snapshots of one series, and keeps its [`SnapshotLog`].
#[derive(Clone)]
#[must_use]
pub(crate) struct Publisher {
    driver: Arc<dyn SnapshotDriver>,
    series: Series,
    key: Option<DigestKey>,
    /// How many snapshots before the active one pruning keeps. If this is `None`, nothing is pruned.
    earlier_kept: Option<usize>,
    pinned: Vec<ObjectName>,
}

impl Publisher {
    /// A publisher that keeps every snapshot.
    pub(crate) fn new(driver: impl SnapshotDriver + 'static, series: Series) -> Self {
        Self {
            driver: Arc::new(driver),
            series,
            key: None,
            earlier_kept: None,
            pinned: Vec::new(),
        }
    }

    /// Sets the key for the digest that names a snapshot of secret files. Without one, secret files are refused.
    pub(crate) fn digest_key(self, key: impl Into<Option<DigestKey>>) -> Self {
        Self {
            key: key.into(),
            ..self
        }
    }

    /// Lets [`prune`](Self::prune) delete all but the active snapshot, this many that were used before it,
    /// and those that something still mounts.
    pub(crate) fn keep_last(self, earlier: impl Into<Option<usize>>) -> Self {
        Self {
            earlier_kept: earlier.into(),
            ..self
        }
    }

    /// Keeps [`prune`](Self::prune) from deleting these objects, however old they are.
    pub(crate) fn pin(mut self, objects: impl IntoIterator<Item = ObjectName>) -> Self {
        self.pinned.extend(objects);
        self
    }

    /// Publishes files, and makes them the active snapshot.
    ///
    /// # Errors
    ///
    /// Fails if the files are too large, if secret files have no key, or if the driver cannot store them.
    pub(crate) async fn publish(
        &self,
        files: &FileSet,
        log: &mut SnapshotLog,
    ) -> Result<SnapshotRef, Error> {
        let snapshot = self.series.snapshot(files.clone(), self.key.as_ref())?;
        self.driver.publish(&snapshot).await?;
        let reference = snapshot.reference().clone();
        log.activate(reference.clone(), self.earlier_kept.unwrap_or_default());
        Ok(reference)
    }

    /// Deletes old snapshots if [`keep_last`](Self::keep_last) was set, and gives their names. Call it once
    /// the workloads have been updated.
    ///
    /// # Errors
    ///
    /// Fails if the driver cannot learn which snapshots are in use, or cannot delete one.
    pub(crate) async fn prune(&self, log: &SnapshotLog) -> Result<Vec<ObjectName>, Error> {
        if self.earlier_kept.is_none() {
            return Ok(Vec::new());
        }
        let Some(active) = &log.active else {
            return Ok(Vec::new());
        };
        let mut keep: Vec<ObjectName> = active.names().cloned().collect();
        keep.extend(log.earlier.iter().flatten().cloned());
        keep.extend(self.pinned.iter().cloned());
        self.driver.prune(&self.series, &keep).await
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher")
            .field("series", &self.series)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use occ_core::model::SecretValue;
    use occ_driver::{ErrorKind, Owner};
    use occ_driver_memory::MemorySnapshots;

    use super::*;

    fn series() -> Series {
        Series::new("shop".parse().unwrap(), "web".parse().unwrap())
    }

    fn files(text: &str) -> FileSet {
        let mut files = FileSet::default();
        files.add_public("app.conf".parse().unwrap(), text).unwrap();
        files
    }

    #[tokio::test]
    async fn snapshots_are_kept_unless_pruning_is_asked_for() {
        let store = MemorySnapshots::default();
        let mut log = SnapshotLog::default();
        let publisher = Publisher::new(store.clone(), series());
        for text in ["a", "b", "c"] {
            publisher.publish(&files(text), &mut log).await.unwrap();
        }
        assert_eq!(publisher.prune(&log).await.unwrap().len(), 0);
        assert_eq!(store.names().len(), 3);
    }

    #[tokio::test]
    async fn pruning_keeps_the_active_the_last_used_and_the_mounted() {
        let store = MemorySnapshots::default();
        let mut log = SnapshotLog::default();
        let mut published = Vec::new();
        let publisher = Publisher::new(store.clone(), series()).keep_last(1);
        // `a` is the oldest by creation, and the last but one by use.
        for text in ["a", "b", "c", "a", "d", "d"] {
            published.push(publisher.publish(&files(text), &mut log).await.unwrap());
        }
        store.set_mounted([&published[1]]);
        publisher.prune(&log).await.unwrap();
        let left = store.names();
        let is_left = |snapshot: &SnapshotRef| snapshot.names().all(|name| left.contains(name));
        let kept: Vec<bool> = published[..5].iter().map(is_left).collect();
        assert_eq!(kept, [true, true, false, true, true]);
    }

    fn publisher_with_owner(store: &MemorySnapshots, uid: &str) -> Publisher {
        let mut series = series();
        series.marks.owner = Some(Owner {
            api_version: "v1".into(),
            kind: "App".into(),
            name: "web".into(),
            uid: uid.into(),
        });
        Publisher::new(store.clone(), series).keep_last(0)
    }

    #[tokio::test]
    async fn another_owners_snapshot_is_neither_used_nor_pruned() {
        let store = MemorySnapshots::default();
        let first = publisher_with_owner(&store, "uid-1");
        let second = publisher_with_owner(&store, "uid-2");
        first
            .publish(&files("a"), &mut SnapshotLog::default())
            .await
            .unwrap();
        let mut log = SnapshotLog::default();
        assert_eq!(
            second
                .publish(&files("a"), &mut log)
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Foreign
        );
        second.publish(&files("b"), &mut log).await.unwrap();
        assert_eq!(second.prune(&log).await.unwrap(), []);
    }

    #[tokio::test]
    async fn files_that_are_too_large_are_refused_before_anything_is_written() {
        let store = MemorySnapshots::default();
        let mut files = files("small");
        files
            .add_secret("key".parse().unwrap(), SecretValue::new(vec![0; 1 << 20]))
            .unwrap();
        let publisher =
            Publisher::new(store.clone(), series()).digest_key(DigestKey::new([1; 32]).unwrap());
        let refused = publisher
            .publish(&files, &mut SnapshotLog::default())
            .await
            .unwrap_err();
        assert_eq!(refused.findings()[0].code(), "too-large");
        assert_eq!(store.names().len(), 0);
    }
}
