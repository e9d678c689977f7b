//! Mounting an admitted revision.

use occ_driver::{configuration::Layout, snapshot::SnapshotRef};

use crate::Mount;

impl Mount {
    /// Mounts an admitted revision's snapshot where its layout says.
    pub fn revision(snapshot: &SnapshotRef, layout: &Layout) -> Self {
        let mut mount = Self::folder(snapshot, &layout.folder).volume_name(&layout.volume);
        if let Some(variable) = &layout.path_variable {
            mount = mount.path_variable(variable, layout.file.as_str());
        }
        mount
    }
}
