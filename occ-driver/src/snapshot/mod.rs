//! Immutable snapshots of files, which pods mount.
//!
//! ```
//! use occ_driver::{occ_core::model::FileSet, snapshot::Series};
//!
//! let mut files = FileSet::new();
//! files.add_public("app.conf".parse()?, "workers = 4\n")?;
//!
//! let snapshot = Series::new("shop".parse()?, "web-config".parse()?).snapshot(files, None)?;
//! let name = snapshot.reference().names().next().unwrap();
//! assert!(name.as_str().starts_with("web-config-"));
//! # Ok::<(), occ_driver::occ_core::Finding>(())
//! ```

mod content;
mod publisher;
mod reference;

use async_trait::async_trait;
pub use content::{Series, Snapshot};
use occ_core::model::ObjectName;
pub use publisher::{Publisher, SnapshotLog};
pub use reference::{SnapshotPart, SnapshotRef};

use crate::Error;

/// Stores [`Snapshot`]s. Public and secret files go into separate objects, and neither ever changes.
#[async_trait]
pub trait SnapshotDriver: Send + Sync {
    /// Stores the objects that do not exist yet. One that exists with other content, or is not ours, is
    /// [`Foreign`](crate::ErrorKind::Foreign).
    async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error>;

    /// Deletes the objects of a series that are neither in `keep` nor in use, and gives their names. If what
    /// is in use cannot be learnt, it deletes nothing.
    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error>;
}
