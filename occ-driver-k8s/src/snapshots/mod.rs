//! Snapshots as immutable ConfigMaps and Secrets.

mod objects;
mod pruning;
mod publisher;
mod stored_files;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Client, Resource, core::PartialObjectMeta};
use objects::PartObject;
use occ_core::model::ObjectName;
use occ_driver::{
    Deadline, Error, ErrorKind, Marks,
    snapshot::{Series, Snapshot, SnapshotDriver, SnapshotPart},
};

use crate::{
    api::Server,
    object::marks::{mark, marks_of, with_extras},
};

pub use objects::SnapshotObjects;
pub(crate) use pruning::{HeldSnapshots, mounting_kinds};
pub(crate) use publisher::{Publisher, SnapshotLog};
pub(crate) use stored_files::StoredFiles;

/// The [`SnapshotDriver`] for Kubernetes. The [`rbac`](crate::rbac) module has the rules for each of its jobs.
///
/// A pass has one of its own. Make one only to publish snapshots without a pass:
///
/// ```
/// use kube::Client;
/// use occ::{Error, driver::KubeSnapshots, model::FileSet};
/// use occ::driver::snapshot::{Series, SnapshotDriver, SnapshotRef};
///
/// async fn publish(client: Client, files: FileSet) -> Result<SnapshotRef, Error> {
///     let series = Series::new("shop".parse()?, "app-config".parse()?);
///     let snapshot = series.snapshot(files, None)?;
///     KubeSnapshots::new(client).publish(&snapshot).await?;
///     Ok(snapshot.reference().clone())
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KubeSnapshots {
    pub(crate) server: Server,
    /// Clear this to prune ConfigMaps alone, in an operator that has no secret files and no rights on Secrets.
    pub prunes_secrets: bool,
    /// The author's labels and annotations for new snapshots.
    pub(crate) extra_marks: Marks,
    /// The objects whose content need not be read again. Only a pass has these, since only its snapshots are
    /// always named by their content.
    pub(crate) checked: Option<CheckedSnapshots>,
    pub(crate) held: HeldSnapshots,
    /// A text that changes whenever a workload may have stopped mounting a snapshot. While it stays the same,
    /// pruning does not look again. With `None` it always looks.
    pub(crate) circumstances: Option<String>,
}

impl KubeSnapshots {
    /// A driver that uses this client.
    pub fn new(client: Client) -> Self {
        Self {
            server: Server::new(client),
            prunes_secrets: true,
            extra_marks: Marks::default(),
            checked: None,
            held: HeldSnapshots::default(),
            circumstances: None,
        }
    }

    /// How long each request may take.
    pub fn deadline(mut self, deadline: impl Into<Deadline>) -> Self {
        self.server.deadline = deadline.into();
        self
    }
}

#[async_trait]
impl SnapshotDriver for KubeSnapshots {
    async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error> {
        if let Some(part) = &snapshot.reference().public {
            self.publish_part::<ConfigMap>(snapshot, part).await?;
        }
        if let Some(part) = &snapshot.reference().secret {
            self.publish_part::<Secret>(snapshot, part).await?;
        }
        Ok(())
    }

    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error> {
        Ok(self.delete_unused(series, keep).await?.deleted)
    }
}

impl KubeSnapshots {
    /// Creates the object for one part, or checks that the existing one of that name may stand for it.
    async fn publish_part<K: PartObject>(
        &self,
        snapshot: &Snapshot,
        part: &SnapshotPart,
    ) -> Result<(), Error> {
        if self.is_checked::<K>(snapshot, part).await? {
            return Ok(());
        }
        let mut wanted = K::for_part(snapshot, part);
        mark(
            wanted.meta_mut(),
            &with_extras(&snapshot.marks, &self.extra_marks),
        );
        let objects = self.server.objects::<K>(snapshot.namespace.as_str());
        let mut found = objects.get_or_create(&wanted).await?;

        let name = part.name.as_str();
        if found.meta().deletion_timestamp.is_some() {
            let message = format!(
                "{}, which the pods are to mount, is being deleted; the operator makes it again once it \
                 is gone, so remove any finalizer that holds it",
                objects.describe(name)
            );
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        if !found.is_immutable() {
            let message = format!(
                "{}, which the pods are to mount, exists but is not immutable; delete it, and the \
                 operator makes it again",
                objects.describe(name)
            );
            return Err(Error::new(ErrorKind::Foreign, message));
        }
        let content = found.take_content();
        snapshot.accepts(part, &marks_of(found.meta()), &content)?;
        if let Some(checked) = &self.checked {
            checked.add(name, found.meta().uid.as_deref());
        }
        Ok(())
    }

    /// Whether the object is the very one whose content was once found right. An immutable one cannot have changed.
    async fn is_checked<K: Resource<DynamicType = ()>>(
        &self,
        snapshot: &Snapshot,
        part: &SnapshotPart,
    ) -> Result<bool, Error> {
        let Some(checked) = &self.checked else {
            return Ok(false);
        };
        let Some(uid) = checked.uid_of(part.name.as_str()) else {
            return Ok(false);
        };
        let objects = self
            .server
            .objects::<PartialObjectMeta<K>>(snapshot.namespace.as_str());
        let Some(found) = objects.get(part.name.as_str()).await? else {
            return Ok(false);
        };
        Ok(found.metadata.uid == Some(uid)
            && found.metadata.deletion_timestamp.is_none()
            && snapshot
                .marks
                .mismatch(&marks_of(&found.metadata))
                .is_none())
    }
}

/// The uids of the snapshots' objects whose content was found right, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct CheckedSnapshots(Arc<Mutex<BTreeMap<String, String>>>);

impl CheckedSnapshots {
    fn uids(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn uid_of(&self, name: &str) -> Option<String> {
        self.uids().get(name).cloned()
    }

    pub(crate) fn add(&self, name: &str, uid: Option<&str>) {
        if let Some(uid) = uid {
            self.uids().insert(name.to_owned(), uid.to_owned());
        }
    }
}
