//! Publishing the snapshots of one series, and remembering which of them pruning must keep.

use std::{fmt, sync::Arc};

use occ_core::{
    files::Rendered,
    management::{Outcome, Reason},
    model::{DigestKey, FileSet, ObjectName},
};
use serde::{Deserialize, Serialize};

use super::{Series, SnapshotDriver, SnapshotRef};
use crate::Error;

/// Which snapshots of a series were used, made for a resource's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct SnapshotLog {
    /// The last good snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    active: Option<SnapshotRef>,
    /// The objects of the snapshots before it that pruning keeps, latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Vec<ObjectName>>,
}

impl SnapshotLog {
    /// The last good snapshot: the one that pods should mount.
    pub fn active(&self) -> Option<&SnapshotRef> {
        self.active.as_ref()
    }

    /// Whether no snapshot was published yet.
    pub fn is_empty(&self) -> bool {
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

/// The log of a series that has had only this snapshot.
impl From<SnapshotRef> for SnapshotLog {
    fn from(active: SnapshotRef) -> Self {
        Self {
            active: Some(active),
            earlier: Vec::new(),
        }
    }
}

/// Publishes the snapshots of one series, and keeps its [`SnapshotLog`]. A pass does this for you, so you need a
/// publisher only without one.
///
/// ```
/// use occ_driver::{Error, occ_core::files::Files};
/// use occ_driver::snapshot::{Publisher, Series, SnapshotDriver, SnapshotLog};
///
/// async fn deliver(driver: impl SnapshotDriver + 'static, log: &mut SnapshotLog) -> Result<(), Error> {
///     let series = Series::new("shop".parse()?, "web-config".parse()?);
///     let publisher = Publisher::new(driver, series).keep_last(3);
///
///     let rendered = Files::new().protected_text("app.conf", "workers = 4\n").render()?;
///     let snapshot = publisher.publish(rendered.files(), log).await?;
///     // Store `log`, and have the workload mount `snapshot`. Only then delete the old snapshots.
///     publisher.prune(log).await?;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Publisher {
    driver: Arc<dyn SnapshotDriver>,
    series: Series,
    key: Option<DigestKey>,
    /// How many snapshots before the active one pruning keeps. If this is `None`, nothing is pruned.
    earlier_kept: Option<usize>,
    pinned: Vec<ObjectName>,
}

impl Publisher {
    /// A publisher that keeps every snapshot.
    pub fn new(driver: impl SnapshotDriver + 'static, series: Series) -> Self {
        Self {
            driver: Arc::new(driver),
            series,
            key: None,
            earlier_kept: None,
            pinned: Vec::new(),
        }
    }

    /// Sets the key for the digest that names a snapshot of secret files. Without one, secret files are refused.
    pub fn digest_key(self, key: impl Into<Option<DigestKey>>) -> Self {
        Self {
            key: key.into(),
            ..self
        }
    }

    /// Lets [`prune`](Self::prune) delete all but the active snapshot, this many that were used before it,
    /// and those that something still mounts.
    pub fn keep_last(self, earlier: impl Into<Option<usize>>) -> Self {
        Self {
            earlier_kept: earlier.into(),
            ..self
        }
    }

    /// Keeps [`prune`](Self::prune) from deleting these objects, however old they are.
    pub fn pin(mut self, objects: impl IntoIterator<Item = ObjectName>) -> Self {
        self.pinned.extend(objects);
        self
    }

    /// Publishes files, and makes them the active snapshot.
    ///
    /// # Errors
    ///
    /// Fails if the files are too large, if secret files have no key, or if the driver cannot store them.
    pub async fn publish(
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

    /// Publishes what a target holds after a pass, with the secret files of `rendered`, and gives those files.
    ///
    /// It gives `None`, and the last good snapshot stays active, if the outcome has no
    /// [settled](Outcome::settled) revision, or if that revision breaks protection or cannot be published. The outcome
    /// then says why.
    pub async fn follow(
        &self,
        outcome: &mut Outcome,
        rendered: &Rendered,
        log: &mut SnapshotLog,
    ) -> Option<Rendered> {
        let document = outcome.settled()?.document();
        let live = match rendered.with_live(document, outcome.last_applied()) {
            Ok(live) => live,
            Err(findings) => {
                outcome.report_unusable(Reason::EditRefused, findings.to_string());
                return None;
            }
        };
        if let Err(error) = self.publish(live.files(), log).await {
            outcome.report_unusable(error.reason(), error.to_string());
            return None;
        }
        Some(live)
    }

    /// Deletes old snapshots if [`keep_last`](Self::keep_last) was set, and gives their names. Call it once
    /// the workloads have been updated.
    ///
    /// # Errors
    ///
    /// Fails if the driver cannot learn which snapshots are in use, or cannot delete one.
    pub async fn prune(&self, log: &SnapshotLog) -> Result<Vec<ObjectName>, Error> {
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
