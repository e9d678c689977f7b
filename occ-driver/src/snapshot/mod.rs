//! Immutable snapshots of files, which pods mount.
//!
//! ```
//! use occ::{model::FileSet, driver::snapshot::Series};
//!
//! let mut files = FileSet::default();
//! files.add_public("app.conf".parse()?, "workers = 4\n")?;
//!
//! let snapshot = Series::new("shop".parse()?, "web-config".parse()?).snapshot(files, None)?;
//! let name = snapshot.reference().names().next().unwrap();
//! assert!(name.as_str().starts_with("web-config-"));
//! # Ok::<(), occ::Finding>(())
//! ```

mod content;
mod reference;
mod series;

use async_trait::async_trait;
pub use content::Snapshot;
use occ_core::model::ObjectName;
pub use reference::{SnapshotPart, SnapshotRef};
pub use series::Series;

use crate::Error;

/// Stores [`Snapshot`]s. Public and secret files go into separate objects, and neither ever changes.
#[async_trait]
pub trait SnapshotDriver: Send + Sync {
    /// Stores the objects that do not exist yet.
    ///
    /// # Errors
    ///
    /// [`Foreign`](crate::ErrorKind::Foreign) if an object of that name has other content, or is not ours. It also
    /// fails if the backend refuses a write or does not answer, and may then have stored one of the two objects.
    async fn publish(&self, snapshot: &Snapshot) -> Result<(), Error>;

    /// Deletes the objects of a series that are neither in `keep` nor in use, and gives their names.
    ///
    /// # Errors
    ///
    /// Fails if an object cannot be deleted. If it cannot learn which are in use, it fails before it deletes any.
    async fn prune(&self, series: &Series, keep: &[ObjectName]) -> Result<Vec<ObjectName>, Error>;
}
