//! What `sync` gives the author: the files that pods should get.

use occ_core::files::Rendered;
use occ_driver::snapshot::SnapshotRef;

use crate::Mount;

/// The snapshot that pods should mount. [`Pass::sync`](crate::Pass::sync) gives one.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use occ::{Active, Finding};
///
/// fn mount(config: &Active, deployment: &mut Deployment) -> Result<(), Finding> {
///     config.mount_at("/etc/app").path_variable("APP_CONFIG", "app.yaml").apply_to(deployment)
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Active {
    /// Its objects and files. For pods that [reload](crate::Pass::reload_with), these are a mutable copy of the snapshot.
    pub snapshot: SnapshotRef,
    /// Its values, hand edits under Seed included. After a rollback they are the last healthy ones.
    ///
    /// `None` if it is the last good snapshot of an earlier pass:
    /// then leave alone whatever is derived from those values. [`Pass::apply`](crate::Pass::apply) does so by itself
    /// with each object that mounts the snapshot.
    pub rendered: Option<Rendered>,
}

impl Active {
    /// Mounts all files as a folder.
    pub fn mount_at(&self, path: impl Into<String>) -> Mount {
        Mount::folder(&self.snapshot, path)
    }

    /// Mounts one file through `subPath`.
    pub fn mount_file(&self, file: impl Into<String>, path: impl Into<String>) -> Mount {
        Mount::file(&self.snapshot, file, path)
    }
}
