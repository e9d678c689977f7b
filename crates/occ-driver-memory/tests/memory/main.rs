//! The traits' behaviour and the services over them, on the memory drivers.
#![cfg(test)]

mod abilities;
mod policies;
mod policy_properties;
mod snapshots;
mod world;

use occ_driver::{Target, conformance, snapshot::SnapshotDriver};
use occ_driver_memory::{MemorySnapshots, MemoryTarget};

#[tokio::test]
async fn the_target_conforms() {
    conformance::target(async || Box::new(MemoryTarget::new()) as Box<dyn Target>).await.unwrap();
}

#[tokio::test]
async fn the_snapshot_driver_conforms() {
    let fresh =
        async || (Box::new(MemorySnapshots::new()) as Box<dyn SnapshotDriver>, "test".parse().unwrap());
    conformance::snapshots(fresh).await.unwrap();
}
